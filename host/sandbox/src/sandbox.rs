//! From bytes to a plugin that can run: checks, the cache, the compiler and linking.

use std::{
    collections::HashMap,
    env,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Weak},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use trimsail_engine::PAUSE;
use wasmtime::component::Component;

use crate::{
    Allocation, Compiler, DiskCache, FairSemaphore, LoadError, Plugin, builtins,
    component::{Externs, short_message},
    digest,
    plugin::{ComponentInfo, Kind},
    read_component,
    runtime::Runtime,
};

/// Compiles that run at once, each for another tenant.
const COMPILES: usize = 2;
const CODE_CACHE_BYTES: u64 = 1 << 30;

/// How a [`Sandbox`] compiles.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub compiler: Compiler,
    /// Where native code is kept between runs. With none, every run compiles afresh.
    pub cache_dir: Option<PathBuf>,
}

/// wasmtime could not be set up.
#[derive(Debug, thiserror::Error)]
#[error("cannot start the plugin sandbox: {0:#}")]
pub struct StartError(wasmtime::Error);

/// Loads plugins, which then share its pool of instances. Cheap to clone.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    runtime: Arc<Runtime>,
    compiler: Compiler,
    compiles: FairSemaphore,
    code: Option<DiskCache>,
    /// Stands for wasmtime's version, its settings and the processor, on all of which native code
    /// depends.
    compatibility_hash: u64,
    /// By digest, so that the same bytes under many names are in memory once.
    loaded: Mutex<HashMap<Arc<str>, Weak<Plugin>>>,
    builtins: [OnceCell<Arc<Plugin>>; builtins::COUNT],
}

impl Settings {
    /// `TRIMSAIL_CACHE_DIR`, or else `trimsail` in the user's cache folder.
    pub fn user_cache_dir() -> Option<PathBuf> {
        let variable = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let user_cache =
            || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        variable("TRIMSAIL_CACHE_DIR").or_else(|| Some(user_cache()?.join("trimsail")))
    }
}

impl Sandbox {
    /// Pools the plugins' memory, unless the process's address space is too small for that.
    pub fn new(settings: Settings) -> Result<Self, StartError> {
        let runtime = Runtime::detect().map_err(StartError)?;
        Ok(Self::on(runtime, settings))
    }

    pub fn with_allocation(settings: Settings, allocation: Allocation) -> Result<Self, StartError> {
        let runtime = Runtime::new(allocation).map_err(StartError)?;
        Ok(Self::on(runtime, settings))
    }

    fn on(runtime: Runtime, settings: Settings) -> Self {
        let mut hasher = DefaultHasher::new();
        runtime
            .engine
            .precompile_compatibility_hash()
            .hash(&mut hasher);
        Self(Arc::new(Shared {
            runtime: Arc::new(runtime),
            compiler: settings.compiler,
            compiles: FairSemaphore::new(COMPILES, 1),
            code: settings
                .cache_dir
                .map(|dir| DiskCache::new(&dir, "code", CODE_CACHE_BYTES)),
            compatibility_hash: hasher.finish(),
            loaded: Mutex::default(),
            builtins: Default::default(),
        }))
    }

    /// The sandbox of a command that a person runs: this program compiles, and the user's cache
    /// folder keeps the code.
    pub fn for_user() -> Result<Self, StartError> {
        Self::new(Settings {
            compiler: Compiler::default(),
            cache_dir: Settings::user_cache_dir(),
        })
    }

    /// One sandbox for all the tests of a process. A test binary cannot be its own compiling child,
    /// so it compiles in this process, and keeps the code beside the binary.
    pub fn for_tests() -> Self {
        static SHARED: LazyLock<Sandbox> = LazyLock::new(|| {
            let cache_dir = env::current_exe()
                .ok()
                .map(|binary| binary.with_file_name("plugin-cache"));
            Sandbox::new(Settings {
                compiler: Compiler::InProcess,
                cache_dir,
            })
            .expect("a sandbox")
        });
        SHARED.clone()
    }

    /// Compiles a component, or finds it compiled, in the turn of `tenant`. Dropping the future
    /// stops the compiler.
    pub async fn load(&self, tenant: &str, component: Vec<u8>) -> Result<Arc<Plugin>, LoadError> {
        let (digest, component) = blocking(move || (digest(&component), component)).await;
        if let Some(plugin) = self.already_loaded(&digest) {
            return Ok(plugin);
        }
        let _permit = self.0.compiles.acquire(tenant).await;
        if let Some(plugin) = self.already_loaded(&digest) {
            return Ok(plugin);
        }
        let plugin = Arc::new(
            self.build(tenant, digest.clone(), component, Kind::Custom)
                .await?,
        );
        let mut loaded = self.0.loaded.lock();
        loaded.retain(|_, plugin| plugin.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&plugin));
        Ok(plugin)
    }

    /// [`Sandbox::load`] of a file.
    pub async fn load_file(&self, path: &Path) -> Result<Arc<Plugin>, LoadError> {
        let path = path.to_owned();
        self.load("", blocking(move || read_component(&path)).await?)
            .await
    }

    /// A built-in plugin, compiled at its first use and ahead of any queue.
    pub async fn builtin(&self, name: &str) -> Result<Arc<Plugin>, LoadError> {
        let index = builtins::index(name)
            .ok_or_else(|| LoadError::Host(format!("{name} is not built in")))?;
        let kind = if name == PAUSE {
            Kind::Pause
        } else {
            Kind::Builtin
        };
        let build = || async {
            let component = builtins::COMPONENTS[index];
            // Boxed, so that this large future does not enlarge every caller's.
            Box::pin(self.build("", digest(component), component.to_vec(), kind))
                .await
                .map(Arc::new)
        };
        self.0.builtins[index].get_or_try_init(build).await.cloned()
    }

    fn already_loaded(&self, digest: &str) -> Option<Arc<Plugin>> {
        self.0.loaded.lock().get(digest)?.upgrade()
    }

    async fn build(
        &self,
        tenant: &str,
        digest: Arc<str>,
        bytes: Vec<u8>,
        kind: Kind,
    ) -> Result<Plugin, LoadError> {
        let size = bytes.len();
        let key = format!("{digest} {:x}", self.0.compatibility_hash);
        let (shared, cache_key) = (self.0.clone(), key.clone());
        let (externs, cached, bytes) = blocking(move || {
            let externs = Externs::check(&bytes)?;
            let native = shared.code.as_ref().and_then(|cache| cache.get(&cache_key));
            Ok::<_, LoadError>((
                externs,
                native.and_then(|native| shared.deserialize(&native).ok()),
                bytes,
            ))
        })
        .await?;

        let component = match cached {
            Some(component) => component,
            None => {
                let allocation = self.0.runtime.allocation;
                let native = self.0.compiler.compile(bytes, allocation).await?;
                let shared = self.0.clone();
                blocking(move || {
                    let component = shared.deserialize(&native)?;
                    if let Some(cache) = &shared.code {
                        cache.put(&key, &native);
                    }
                    Ok::<_, LoadError>(component)
                })
                .await?
            }
        };

        let linked = self
            .0
            .runtime
            .linker
            .instantiate_pre(&component)
            .map_err(|error| externs.explain_link_error(&error))?;
        let info = ComponentInfo {
            digest,
            size,
            imports: externs.imports,
            kind,
        };
        Plugin::new(self.0.runtime.clone(), linked, info, tenant).await
    }
}

impl Shared {
    #[expect(
        unsafe_code,
        reason = "wasmtime cannot check native code, so loading it is unsafe"
    )]
    fn deserialize(&self, native: &[u8]) -> Result<Component, LoadError> {
        // SAFETY: the bytes come from this program's own compiler, either straight or through a
        // cache entry whose owner and checksum were checked. wasmtime itself refuses code of
        // another version or configuration.
        let component = unsafe { Component::deserialize(&self.runtime.engine, native) };
        // Preparing the memory images copies megabytes, which must not delay the first call.
        let prepared = component.and_then(|component| {
            component
                .initialize_copy_on_write_image()
                .map(|()| component)
        });
        prepared.map_err(|error| LoadError::Incompatible(short_message(error.root_cause())))
    }
}

/// Does slow work off the runtime's threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
