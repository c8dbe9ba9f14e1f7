//! Child processes and folders that never outlive this process, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

const LOG_LINES_ON_FAILURE: usize = 60;

/// A command that sees only `PATH` and an empty home, so it cannot find the caller's cluster or
/// credentials.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    static HOME: LazyLock<Scratch> = LazyLock::new(Scratch::new);
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap_or_default())
        .env("HOME", HOME.path());
    // Without a kubeconfig, kubectl and helm would try localhost:8080, which is not ours.
    command
        .env("KUBERNETES_MASTER", "http://127.0.0.1:0")
        .stdin(Stdio::null());
    command
}

/// Runs a command to its end: its exit code, standard output and standard error.
#[track_caller]
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!(
            "cannot run {:?}: {error}. ./dev installs the tools",
            command.get_program()
        ),
    };
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (
        output.status.code().unwrap_or(-1),
        text(&output.stdout),
        text(&output.stderr),
    )
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let (code, stdout, stderr) = run(command);
    assert_eq!(
        code,
        0,
        "{:?} {:?} failed:\n{stdout}{stderr}",
        command.get_program(),
        command.get_args()
    );
    stdout
}

/// A loopback port for a program that cannot choose its own.
///
/// It is below the range that the kernel hands out, so no connection takes it while the program
/// starts or restarts.
pub fn free_port() -> u16 {
    const FIRST: usize = 10_000;
    const COUNT: usize = 22_000;
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| rand::random_range(0..COUNT).into());
    (0..COUNT)
        .map(|_| (FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT) as u16)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a free port")
}

/// A shell that runs `script` if this process dies first. Destructors do not run for statics, nor
/// after a kill.
struct Undertaker(Child);

impl Undertaker {
    fn hire(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {script}"), "undertaker"])
            .arg(argument);
        // Its own group spares it the Ctrl-C that ends us. The read returns when our end of the
        // pipe closes.
        shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(shell.spawn().expect("sh starts"))
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder, on tmpfs where there is one.
pub struct Scratch {
    folder: tempfile::TempDir,
    _undertaker: Undertaker,
}

impl Scratch {
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        // A container's /dev/shm is often 64 MiB, which one etcd fills.
        let roomy =
            rustix::fs::statvfs("/dev/shm").is_ok_and(|fs| fs.f_bavail * fs.f_frsize > 4 << 30);
        let parent = if roomy {
            "/dev/shm".into()
        } else {
            env::temp_dir()
        };
        let folder =
            tempfile::TempDir::with_prefix_in("trimsail-", parent).expect("a temporary folder");
        Self {
            _undertaker: Undertaker::hire(r#"sleep 1; rm -rf "$1""#, folder.path()),
            folder,
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Creates or atomically replaces a file, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        let folder = path.parent().expect("it is inside the folder");
        fs::create_dir_all(folder).expect("the folder is writable");
        let draft = tempfile::NamedTempFile::new_in(folder).expect("the folder is writable");
        fs::write(&draft, contents).expect("the file is writable");
        draft.persist(&path).expect("the file can be replaced");
        path
    }
}

/// A background process. It is killed when dropped, and the end of its output is shown if a test is
/// failing.
pub struct Process {
    name: String,
    child: Child,
    log: File,
    undertaker: Option<Undertaker>,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let name = Path::new(command.get_program())
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let log = tempfile::Builder::new()
            .append(true)
            .tempfile()
            .expect("a log file")
            .into_file();
        let output = || log.try_clone().expect("a file descriptor");
        let child = match command.stdout(output()).stderr(output()).spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {name}: {error}. ./dev installs the tools"),
        };
        let undertaker = Some(Undertaker::hire(r#"kill -9 "$1""#, child.id().to_string()));
        Self {
            name,
            child,
            log,
            undertaker,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written to standard output and standard error.
    pub fn log(&self) -> String {
        use std::os::unix::fs::FileExt;
        let mut bytes = vec![0; self.log.metadata().expect("the log is open").len() as usize];
        self.log
            .read_exact_at(&mut bytes, 0)
            .expect("the log only grows");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// How it ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("it is our child")?;
        self.undertaker = None;
        Some(status)
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended with {status}", self.name);
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for(&format!("the end of {}", self.name), || self.exit_status())
    }

    /// Sends SIGTERM, and waits for it to end.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_for_exit()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.undertaker = None;
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGSTOP.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its id may be someone else's.
        self.assert_running();
        kill_process(Pid::from_child(&self.child), signal).expect("it is our child");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let has_ended = self.exit_status().is_some();
        self.kill();
        // A control plane that was still running has nothing to say about the failure, and says it
        // at length.
        if thread::panicking()
            && (has_ended || !(self.name.starts_with("kube-") || self.name == "etcd"))
        {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let end = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
            eprintln!(
                "--- the end of the log of {} ({})\n{}",
                self.name,
                self.id(),
                end.join("\n")
            );
        }
    }
}
