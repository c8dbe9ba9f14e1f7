//! `trimsail plugin new`: a project that builds and passes its tests as it is.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};

use super::{
    embedded,
    project::{self, GENERATED, Language, Project},
    sdk,
};

/// What the templates call the plugin, so that each is a working project itself.
const PLACEHOLDER: &str = "starter";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail plugin new job-queue --lang python")]
pub struct Args {
    /// The folder to make. Its last part names the plugin
    name: PathBuf,

    /// The language to write it in
    #[arg(long, short, value_name = "LANGUAGE", ignore_case = true)]
    lang: Language,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let dir = &args.name;
    let name = dir.file_name().unwrap_or(dir.as_os_str()).to_string_lossy();
    project::check_name(&name)?;
    let vacant =
        !dir.exists() || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        vacant,
        "{} exists and is not an empty folder; choose another name",
        dir.display()
    );

    let own_files = embedded::files(&format!("{}/template", args.lang.folder()));
    for (path, text) in embedded::files("template").chain(own_files) {
        sdk::write_if_changed(&dir.join(path), text.replace(PLACEHOLDER, &name).as_bytes())?;
    }
    let output = match args.lang {
        Language::Rust => "/target/\n",
        Language::Python => "/.venv/\n__pycache__/\n",
        Language::Typescript => "/node_modules/\n",
        Language::Go | Language::C => "",
    };
    fs::write(
        dir.join(".gitignore"),
        format!("/{GENERATED}/\n/*.wasm\n{output}"),
    )
    .with_context(|| format!("cannot write to {}", dir.display()))?;
    sdk::install(&Project::open(dir)?)?;

    anstream::eprintln!(
        "Created {0}. To build and test it:\n\n  cd {0}\n  trimsail plugin test",
        dir.display()
    );
    Ok(())
}
