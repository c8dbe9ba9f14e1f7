//! The built-in plugins, which are ordinary components embedded in the binary.

use std::sync::{Arc, LazyLock};

macro_rules! builtins {
    ($($name:literal),*) => {
        /// The names of the built-in plugins, which no Plugin object can take.
        pub const BUILTIN_NAMES: [&str; COUNT] = [$($name),*];
        pub static COMPONENTS: [&[u8]; COUNT] = [$(include_bytes!(concat!("../builtins/", $name, ".wasm"))),*];
    };
}

pub const COUNT: usize = 5;
builtins!("formula", "gradient", "hpa", "pause", "schedule");

/// A built-in plugin's index in [`BUILTIN_NAMES`] and [`COMPONENTS`].
pub fn index(name: &str) -> Option<usize> {
    BUILTIN_NAMES.iter().position(|builtin| *builtin == name)
}

/// A built-in plugin's digest, which is known without compiling it.
pub fn builtin_digest(name: &str) -> Option<Arc<str>> {
    static DIGESTS: LazyLock<[Arc<str>; COUNT]> = LazyLock::new(|| COMPONENTS.map(crate::digest));
    index(name).map(|index| DIGESTS[index].clone())
}
