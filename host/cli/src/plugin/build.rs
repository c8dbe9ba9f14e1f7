//! `trimsail plugin build`: a project becomes a component, once or whenever it changes.

mod sources;
mod toolchain;

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use indicatif::HumanBytes;

use self::sources::sources;
use super::{project::Project, sdk};

/// How often `--watch` polls. Polling, unlike change events, also works on network and container
/// mounts.
const WATCH_PERIOD: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail plugin build
  trimsail plugin build --watch --plugin-dir ~/plugins")]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// Write NAME.wasm here, for a host with the same --plugin-dir [default: the project's folder]
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,

    /// Write the component to this file
    #[arg(long, short, value_name = "FILE", conflicts_with = "plugin_dir")]
    output: Option<PathBuf>,

    /// Build again whenever a source changes. A failed build leaves the last component in place
    #[arg(long, short)]
    watch: bool,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let project = Project::open(&args.dir)?;
    let folder = args.plugin_dir.as_ref().unwrap_or(&args.dir);
    let output = args
        .output
        .clone()
        .unwrap_or_else(|| folder.join(project.file_name()));
    if !args.watch {
        return build(&project, &output);
    }
    loop {
        // Taken first, so that an edit made during the build causes another.
        let built = fingerprint(&project);
        if let Err(error) = build(&project, &output) {
            crate::output::error(format_args!("{error:#}"));
        }
        anstream::eprintln!(
            "Watching {} for changes. Stop with Ctrl-C.",
            args.dir.display()
        );
        while fingerprint(&project) == built {
            tokio::time::sleep(WATCH_PERIOD).await;
        }
    }
}

pub fn build(project: &Project, output: &Path) -> anyhow::Result<()> {
    let started = Instant::now();
    sdk::install(project)?;
    let component = toolchain::compile(project)?;
    replace(output, &component).with_context(|| format!("cannot write {}", output.display()))?;
    let size = HumanBytes(component.len() as u64);
    anstream::eprintln!(
        "Built {} ({size}) in {:.1} s",
        output.display(),
        started.elapsed().as_secs_f64()
    );
    Ok(())
}

/// Renames the file into place, so that a host which is watching the folder never reads half of it.
fn replace(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(contents)?;
    file.persist(&path)?;
    Ok(())
}

fn fingerprint(project: &Project) -> Vec<(PathBuf, u64, SystemTime)> {
    sources(project)
        .filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((entry.into_path(), metadata.len(), metadata.modified().ok()?))
        })
        .collect()
}
