//! Runs each language's own toolchain, and turns a core module into a component where the toolchain
//! stops at one.

use std::{
    fs,
    io::stderr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use walkdir::WalkDir;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};

use super::sources::sources;
use crate::plugin::{
    project::{GENERATED, Language, Project},
    sdk,
};

const RUST_TARGET: &str = "wasm32-unknown-unknown";
/// The stack of a Rust or C plugin. The host wipes it after every call, and the linkers' own
/// choices are megabytes.
const STACK_BYTES: u32 = 256 << 10;

/// A program, and the command that installs it.
struct Tool {
    program: &'static str,
    install: &'static str,
}

const CARGO: Tool = Tool {
    program: "cargo",
    install: "micromamba install -c conda-forge rust rust-std-wasm32-unknown-unknown (or use rustup)",
};
const RUSTC: Tool = Tool {
    program: "rustc",
    ..CARGO
};
const COMPONENTIZE_PY: Tool = Tool {
    program: "componentize-py",
    install: "python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1",
};
const NODE: Tool = Tool {
    program: "node",
    install: "micromamba install -c conda-forge nodejs (or brew install node)",
};
const NPM: Tool = Tool {
    program: "npm",
    ..NODE
};
const GO: Tool = Tool {
    program: "go",
    install: "micromamba install -c conda-forge go-nocgo (or brew install go)",
};
const ZIG: Tool = Tool {
    program: "zig",
    install: "pip install ziglang==0.17.1 (or brew install zig)",
};
/// The name that it has when pip installs it.
const PIP_ZIG: Tool = Tool {
    program: "python-zig",
    ..ZIG
};

impl Tool {
    /// A command that runs in the project's folder. What it prints goes to standard error.
    fn command(&self, project: &Project) -> anyhow::Result<Command> {
        let Self { program, install } = self;
        let in_virtualenv =
            Some(project.dir.join(".venv/bin").join(program)).filter(|path| path.is_file());
        let path = in_virtualenv.or_else(|| which::which(program).ok()).with_context(|| {
            format!("building this plugin needs {program}, which is not on PATH; install it with:\n\n  {install}")
        })?;
        let mut command = Command::new(path);
        command
            .current_dir(&project.dir)
            .stdin(Stdio::null())
            .stdout(stderr())
            .stderr(Stdio::inherit());
        Ok(command)
    }
}

/// Builds a project whose SDK is installed, and returns the component.
pub fn compile(project: &Project) -> anyhow::Result<Vec<u8>> {
    let output = project.generated("build/output.wasm");
    fs::create_dir_all(project.generated("build"))?;
    match project.language {
        Language::Rust => rust(project),
        Language::Python => python(project, &output),
        Language::Typescript => typescript(project, &output),
        Language::Go => go(project, &output),
        Language::C => c(project, &output),
    }
}

fn rust(project: &Project) -> anyhow::Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct Artifact {
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
    }

    let mut cargo = CARGO.command(project)?;
    let library = capture(RUSTC.command(project)?.args([
        "--print",
        "target-libdir",
        "--target",
        RUST_TARGET,
    ]))?;
    ensure!(
        Path::new(library.trim()).is_dir(),
        "Rust's {RUST_TARGET} target is missing; install it with:\n\n  rustup target add {RUST_TARGET}"
    );
    cargo.args([
        "rustc",
        "--lib",
        "--release",
        "--target",
        RUST_TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    cargo.args(["--", &format!("-Clink-arg=-zstack-size={STACK_BYTES}")]);
    let module = capture(&mut cargo)?
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path.parent() == Some(&project.dir))
        .flat_map(|artifact| artifact.filenames)
        .find(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        })
        .context(
            "cargo built no .wasm file; set crate-type = [\"cdylib\"] under [lib] in Cargo.toml",
        )?;
    // The SDK's macro has put the world into the module, and this target uses no WASI.
    ComponentEncoder::default()
        .module(&fs::read(module)?)
        .and_then(|encoder| encoder.validate(true).encode())
        .context("the module is not a plugin")
}

fn python(project: &Project, output: &Path) -> anyhow::Result<Vec<u8>> {
    let mut command = COMPONENTIZE_PY.command(project)?;
    let virtualenv = project.dir.join(".venv");
    if virtualenv.is_dir() {
        command.env("VIRTUAL_ENV", virtualenv);
    }
    command
        .args(["--quiet", "--world", sdk::WORLD, "--wit-path"])
        .arg(project.generated("wit"));
    command.args([
        "componentize",
        "trimsail_main",
        "--python-path",
        ".",
        "--python-path",
    ]);
    run(command
        .arg(project.generated("sdk"))
        .arg("--output")
        .arg(output))?;
    Ok(fs::read(output)?)
}

fn typescript(project: &Project, output: &Path) -> anyhow::Result<Vec<u8>> {
    let mut node = NODE.command(project)?;
    // As cargo and go do, fetch what the project declares. Node also finds packages that a parent
    // folder holds.
    if !project
        .dir
        .ancestors()
        .any(|dir| dir.join("node_modules/componentize-qjs").is_dir())
    {
        run(NPM.command(project)?.args([
            "install",
            "--include=dev",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
        ]))?;
    }
    run(node.arg(project.generated("sdk/build.mjs")).arg(output))?;
    Ok(fs::read(output)?)
}

fn go(project: &Project, output: &Path) -> anyhow::Result<Vec<u8>> {
    let mut go = GO.command(project)?;
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    // The bindings' allocator reaches into the runtime, for calls that come before the runtime has
    // started.
    go.args([
        "build",
        "-buildmode=c-shared",
        "-trimpath",
        "-buildvcs=false",
        "-ldflags=-checklinkname=0 -s -w",
    ]);
    run(go.arg("-o").arg(output).arg("."))?;
    adapt(project, fs::read(output)?)
}

fn c(project: &Project, output: &Path) -> anyhow::Result<Vec<u8>> {
    let sdk_folder = Path::new(GENERATED).join("sdk");
    let sdk_files = WalkDir::new(project.generated("sdk"))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let mut zig = PIP_ZIG.command(project).or_else(|_| ZIG.command(project))?;
    zig.args([
        "cc",
        "-target",
        "wasm32-wasi",
        "-mexec-model=reactor",
        "-Os",
        "-s",
        "-I",
    ])
    .arg(sdk_folder);
    zig.arg(format!("-Wl,-z,stack-size={STACK_BYTES}"));
    // zig removes assertions when it optimises. They stay, and report through the SDK.
    zig.args(["-UNDEBUG", "-D__assert_fail=ts_assert_fail"]);
    if project.dir.join("compile_flags.txt").is_file() {
        zig.arg("@compile_flags.txt");
    }
    for entry in sources(project).chain(sdk_files) {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "c")
        {
            // Relative, since an assertion's message holds the path.
            zig.arg(Path::new(".").join(entry.path().strip_prefix(&project.dir)?));
        }
    }
    run(zig.arg("-o").arg(output))?;
    adapt(project, fs::read(output)?)
}

/// Wraps a WASI preview 1 module as a component of the plugin world.
fn adapt(project: &Project, mut module: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let (resolve, world) = sdk::world(project)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&module)
        .and_then(|encoder| {
            encoder.adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )
        })
        .and_then(|encoder| encoder.validate(true).encode())
        .context("the module is not a plugin")
}

fn run(command: &mut Command) -> anyhow::Result<Vec<u8>> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({}); its messages are above",
        output.status
    );
    Ok(output.stdout)
}

fn capture(command: &mut Command) -> anyhow::Result<String> {
    Ok(String::from_utf8(run(command.stdout(Stdio::piped()))?)?)
}
