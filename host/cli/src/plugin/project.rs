//! A plugin project: a folder whose files tell its language, and whose own name is the plugin's.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;

/// Holds all that trimsail writes into a project, but for the component. It can be deleted at any
/// time.
pub const GENERATED: &str = ".trimsail";

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
    #[value(alias = "golang")]
    Go,
    C,
}

impl Language {
    /// Its folder under `sdk/`.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Typescript => "typescript",
            Self::Go => "go",
            Self::C => "c",
        }
    }

    /// The file that marks a project as being in this language.
    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "policy.py",
            Self::Typescript => "policy.ts",
            Self::Go => "go.mod",
            Self::C => "policy.c",
        }
    }

    /// The language of the project in a folder, if there is one.
    pub fn of(dir: &Path) -> anyhow::Result<Option<Self>> {
        let mut found = Self::value_variants()
            .iter()
            .filter(|language| dir.join(language.marker()).is_file());
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => bail!(
                "{} holds both {} and {}; give each plugin a folder of its own",
                dir.display(),
                one.marker(),
                other.marker()
            ),
            (language, _) => Ok(language.copied()),
        }
    }
}

#[derive(Debug)]
pub struct Project {
    /// Absolute, since toolchains run inside it.
    pub dir: PathBuf,
    pub name: String,
    pub language: Language,
}

impl Project {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let dir = dir
            .canonicalize()
            .with_context(|| format!("cannot open the project {}", dir.display()))?;
        let Some(language) = Language::of(&dir)? else {
            let markers: Vec<_> = Language::value_variants()
                .iter()
                .map(|language| language.marker())
                .collect();
            bail!(
                "{} is not a plugin project, as it has none of {}; start one with `trimsail plugin new NAME --lang LANGUAGE`",
                dir.display(),
                markers.join(", ")
            );
        };
        let name = dir
            .file_name()
            .context("a project needs a folder of its own")?
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            dir,
            name,
            language,
        })
    }

    /// A path inside [`GENERATED`].
    pub fn generated(&self, path: &str) -> PathBuf {
        self.dir.join(GENERATED).join(path)
    }

    /// The component's file name, which a host's `--plugin-dir` takes the plugin's name from.
    pub fn file_name(&self) -> String {
        format!("{}.wasm", self.name)
    }
}

/// Refuses a name that a Plugin object could not have.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let well_formed = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    ensure!(
        well_formed,
        "{name:?} cannot name a plugin; use up to 63 lower-case letters, digits and inner hyphens, starting with a letter"
    );
    ensure!(
        !trimsail_sandbox::BUILTIN_NAMES.contains(&name),
        "{name} is a built-in plugin's name; choose another"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_suit_a_plugin_object() {
        for good in ["a", "queue-backlog", "k8s"] {
            assert!(check_name(good).is_ok(), "{good}");
        }
        for bad in [
            "",
            "Backlog",
            "my_policy",
            "2fast",
            "end-",
            "a b",
            "hpa",
            &"a".repeat(64),
        ] {
            assert!(check_name(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_folder_has_one_language_or_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        assert!(
            Project::open(dir.path())
                .unwrap_err()
                .to_string()
                .contains("trimsail plugin new")
        );
        std::fs::write(dir.path().join("go.mod"), "").unwrap();
        assert_eq!(Project::open(dir.path()).unwrap().language, Language::Go);
        std::fs::write(dir.path().join("policy.c"), "").unwrap();
        assert!(
            Project::open(dir.path())
                .unwrap_err()
                .to_string()
                .contains("both go.mod and policy.c")
        );
    }
}
