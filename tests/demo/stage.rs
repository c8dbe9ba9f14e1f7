//! What the demo runs on, and how it tells what happens.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use axum::Json;
use serde_json::{Value, json};
use trimsail_tests::*;

pub struct Stage {
    host: Host,
    ns: Namespace,
    plugins: Scratch,
    queue: Endpoint,
    started: Instant,
}

impl Stage {
    pub fn start() -> Self {
        let controllers = &["deployment", "replicaset", "garbagecollector"];
        let plane = ControlPlane::start(Options {
            crds: Crds::Compat,
            controllers,
            ..Options::default()
        });
        let (plugins, queue) = (Scratch::new(), Endpoint::start());
        let host = plane
            .host()
            .plugin_dir(plugins.path())
            .arg(format!("--endpoint=queue={}", queue.url()))
            .start();
        Self {
            host,
            ns: plane.namespace_named("default"),
            plugins,
            queue,
            started: Instant::now(),
        }
    }

    pub fn heading(&self, text: &str) {
        println!("\n== {text}");
    }

    pub fn say(&self, text: &str) {
        println!("{:>4}s  {text}", self.started.elapsed().as_secs());
    }

    /// Shows a command and its output.
    pub fn kubectl(&self, args: &[&str]) {
        self.say(&format!("$ kubectl {}", args.join(" ")));
        succeed(self.ns.kubectl().args(args).current_dir(checkout("")))
            .lines()
            .for_each(|line| println!("{:7}{line}", ""));
    }

    pub fn install(&self, what: &str, bytes: &[u8]) {
        self.say(&format!("writing sizer.wasm: {what}"));
        self.plugins.write("sizer.wasm", bytes);
    }

    pub fn fill_queue(&self, waiting: u32) {
        self.say(&format!("the queue holds {waiting} jobs"));
        self.queue.set("/stats", Json(json!({"waiting": waiting})));
    }

    pub fn replicas(&self, name: &str) -> u32 {
        self.ns.replicas(&format!("deployment/{name}"))
    }

    /// Waits for a Deployment to have this count, and gives its Scaler's reason.
    pub fn expect(&self, name: &str, count: u32) {
        let scaler = self.ns.wait_until(&format!("scaler/{name}"), |scaler| {
            scaler["status"]["currentReplicas"] == count
                && scaler["status"]["desiredReplicas"] == count
                && self.replicas(name) == count
        });
        self.say(&format!(
            "{name} is at {count}: {}",
            text(&scaler["status"]["reason"])
        ));
    }

    /// Waits for the host to log that it will not use a plugin's new bytes.
    pub fn expect_refusal(&self) {
        let is_refusal = |line: &Value| line["message"] == "plugin refused";
        let line = wait_for("the host to refuse the file", || {
            self.host.records().into_iter().find(is_refusal)
        });
        self.say(&format!("the host refuses it: {}", text(&line["cause"])));
    }

    /// Says how to reach everything, and leaves it running until this process is ended.
    pub fn keep(&mut self) -> ! {
        let path = env::var_os("PATH").unwrap_or_default();
        let tools = env::split_paths(&path)
            .find(|folder| folder.join("kubectl").is_file())
            .expect("kubectl has run");
        let program = fs::canonicalize(trimsail_path()).expect("it has run");
        println!(
            "
It is all still up. In another terminal:

  export KUBECONFIG='{}'
  export PATH='{}':'{}':\"$PATH\"
  kubectl get scalers --watch
  trimsail explain web

Plugins load from {}, and metrics are at http://{}/metrics.
There is no node, so pods stay Pending. Ctrl-C stops everything and removes it.",
            self.ns.plane().kubeconfig().display(),
            program.parent().expect("it is in a folder").display(),
            tools.display(),
            self.plugins.path().display(),
            self.host.address(),
        );
        loop {
            thread::sleep(Duration::from_secs(1));
            self.host.assert_running();
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
