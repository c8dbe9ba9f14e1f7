//! etcd, kube-apiserver and kube-controller-manager on loopback. There is no node, so no pod ever
//! runs.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Certificate, Client, Process, Scratch, command, condition, eventually_within, free_port,
    succeed, trimsail,
};

const START_PATIENCE: Duration = Duration::from_secs(240);

/// Bodies are kept for writes, which are what a check of the log is about.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - {level: None, users: ['system:apiserver']}
  - {level: RequestResponse, verbs: [create, update, patch]}
  - {level: Metadata}
";

/// Which output of `trimsail crds` to install.
#[derive(Clone, Copy, Default)]
pub enum Crds {
    None,
    #[default]
    Own,
    /// ScheduledScaler and CustomPodAutoscaler too.
    Compat,
}

#[derive(Clone, Default)]
pub struct Options {
    pub crds: Crds,
    /// Whether to keep [`ControlPlane::audit_log`].
    pub audit: bool,
    /// kube-controller-manager's names for the controllers to run. With none, it is not started.
    pub controllers: &'static [&'static str],
    pub controller_manager_args: Vec<String>,
}

/// A control plane, with every method of a [`Client`] in `default`. It stops when its last clone is
/// dropped.
#[derive(Clone)]
pub struct ControlPlane(Arc<Running>);

struct Running {
    client: Client,
    controller_manager: Mutex<Option<Process>>,
    api_server: Mutex<(Process, Command)>,
    _etcd: Process,
    etcd_url: String,
    certificate: Certificate,
    secret: String,
    folder: Scratch,
}

impl ControlPlane {
    /// The one that most tests of a process share: every CRD, and no controller. Keep to a
    /// namespace of your own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| {
            ControlPlane::start(Options {
                crds: Crds::Compat,
                ..Options::default()
            })
        });
        &SHARED
    }

    /// A second shared one, where Deployments get pods, garbage is collected, and HPAs act every
    /// second.
    pub fn shared_with_controllers() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| {
            ControlPlane::start(Options {
                crds: Crds::Compat,
                controllers: &[
                    "deployment",
                    "replicaset",
                    "garbagecollector",
                    "horizontalpodautoscaling",
                ],
                controller_manager_args: vec![
                    "--horizontal-pod-autoscaler-sync-period=1s".into(),
                    "--horizontal-pod-autoscaler-downscale-stabilization=0s".into(),
                ],
                ..Options::default()
            })
        });
        &SHARED
    }

    /// A private one, for a test that changes or observes the whole cluster. It costs several
    /// seconds of CPU.
    pub fn start(options: Options) -> Self {
        let folder = Scratch::new();
        let certificate = Certificate::generate();
        let secret = format!("{:032x}", rand::random::<u128>());
        let (etcd_url, port) = (format!("http://127.0.0.1:{}", free_port()), free_port());
        let etcd = Process::spawn(&mut etcd_command(&folder, &etcd_url));
        let mut api_server = api_server_command(&folder, &certificate, &secret, options.audit);
        api_server.args([
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
        ]);
        let plane = Self(Arc::new(Running {
            client: Client::new(
                format!("https://127.0.0.1:{port}"),
                &certificate,
                format!("admin-{secret}"),
            ),
            controller_manager: Mutex::default(),
            api_server: Mutex::new((Process::spawn(&mut api_server), api_server)),
            _etcd: etcd,
            etcd_url,
            certificate,
            secret,
            folder,
        }));
        plane.wait_for_api_server();
        plane.install_crds(options.crds);
        if !options.controllers.is_empty() {
            let process =
                plane.run_controllers(options.controllers, &options.controller_manager_args);
            *plane.0.controller_manager.lock() = Some(process);
        }
        plane
    }

    pub fn install_crds(&self, crds: Crds) {
        match crds {
            Crds::None => return,
            Crds::Own => self.apply(&succeed(trimsail().arg("crds"))),
            Crds::Compat => self.apply(&succeed(trimsail().args(["crds", "--compat"]))),
        };
    }

    /// Starts a kube-controller-manager, as the user `controllers`.
    pub fn run_controllers(&self, controllers: &[&str], args: &[String]) -> Process {
        let mut manager = command("kube-controller-manager");
        manager
            .arg("--kubeconfig")
            .arg(self.kubeconfig_for(&self.url, &self.token("controllers")));
        manager.args([
            "--leader-elect=false",
            "--secure-port=0",
            &format!("--controllers={}", controllers.join(",")),
        ]);
        Process::spawn(manager.args(args))
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for(&self.url, &self.token("admin"))
    }

    /// A kubeconfig that has only a ServiceAccount's permissions.
    #[track_caller]
    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> PathBuf {
        self.kubeconfig_for(&self.url, &self.service_account_token(namespace, name))
    }

    #[track_caller]
    pub(crate) fn service_account_token(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let reply = self
            .call(Method::POST, &path, Some(&request))
            .expect("the ServiceAccount exists");
        reply["status"]["token"].as_str().expect("a token").into()
    }

    pub fn kubectl(&self) -> Command {
        let mut kubectl = command("kubectl");
        kubectl.arg("--kubeconfig").arg(self.kubeconfig());
        kubectl
    }

    /// Routes an API group through the aggregation layer to a TLS server on loopback, and waits
    /// until it is available. The server must answer `/apis/GROUP/VERSION`.
    #[track_caller]
    pub fn register_api(&self, group: &str, version: &str, port: u16) {
        let name = self.declare_api(group, version, port);
        self.wait_until(&format!("apiservice/{name}"), |api| {
            condition(api, "Available")["status"] == "True"
        });
    }

    /// [`Self::register_api`] without the wait. It returns the APIService's name.
    #[track_caller]
    pub fn declare_api(&self, group: &str, version: &str, port: u16) -> String {
        self.apply(&format!(
            "
            apiVersion: v1
            kind: Service
            metadata: {{name: loopback, namespace: kube-system}}
            spec: {{type: ExternalName, externalName: localhost}}
            ---
            apiVersion: apiregistration.k8s.io/v1
            kind: APIService
            metadata: {{name: {version}.{group}}}
            spec:
              group: {group}
              version: {version}
              service: {{name: loopback, namespace: kube-system, port: {port}}}
              insecureSkipTLSVerify: true
              groupPriorityMinimum: 100
              versionPriority: 100
            "
        ));
        format!("{version}.{group}")
    }

    /// Kills the API server, runs `meanwhile`, and starts it again on the same port and data.
    pub fn restart_api_server(&self, meanwhile: impl FnOnce()) {
        {
            let (process, command) = &mut *self.0.api_server.lock();
            process.kill();
            meanwhile();
            *process = Process::spawn(command);
        }
        self.wait_for_api_server();
    }

    /// Discards etcd's history, so that a watch cannot resume from an old version.
    pub fn compact(&self) {
        let etcdctl = |args: &[&str]| {
            succeed(
                command("etcdctl")
                    .args(["--endpoints", &self.0.etcd_url])
                    .args(args),
            )
        };
        let put: Value =
            serde_json::from_str(&etcdctl(&["put", "harness", "", "--write-out=json"]))
                .expect("JSON");
        etcdctl(&["compaction", &put["header"]["revision"].to_string()]);
    }

    /// The audit Events so far, given [`Options::audit`]. Hosts are the user `trimsail`, and the
    /// test is `admin`.
    pub fn audit_log(&self) -> Vec<Value> {
        self.audit_log_with("")
    }

    /// Those whose line contains `text`, which spares reading the rest of a long log.
    pub fn audit_log_with(&self, text: &str) -> Vec<Value> {
        let log =
            fs::read_to_string(self.folder().join("audit.log")).expect("Options::audit is set");
        // A line may be half written, or have been cut short by a kill.
        log.lines()
            .filter(|line| line.contains(text))
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub(crate) fn certificate(&self) -> &Certificate {
        &self.0.certificate
    }

    pub(crate) fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.0.secret)
    }

    pub(crate) fn kubeconfig_for(&self, url: &str, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": self.folder().join("tls.crt")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        self.0.folder.write(
            &format!("kubeconfig-{:08x}", rand::random::<u32>()),
            config.to_string(),
        )
    }

    fn folder(&self) -> &Path {
        self.0.folder.path()
    }

    fn wait_for_api_server(&self) {
        eventually_within(START_PATIENCE, "the API server is ready", || {
            self.0.api_server.lock().0.assert_running();
            ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| self.call(Method::GET, path, None).is_ok())
        });
    }
}

impl Deref for ControlPlane {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0.client
    }
}

fn etcd_command(folder: &Scratch, url: &str) -> Command {
    let peer = format!("http://127.0.0.1:{}", free_port());
    let mut etcd = command("etcd");
    etcd.arg("--data-dir").arg(folder.path().join("etcd"));
    etcd.args(["--listen-client-urls", url, "--advertise-client-urls", url]);
    etcd.args([
        "--listen-peer-urls",
        &peer,
        "--initial-advertise-peer-urls",
        &peer,
    ]);
    etcd.args(["--initial-cluster", &format!("default={peer}")]);
    etcd
}

fn api_server_command(
    folder: &Scratch,
    certificate: &Certificate,
    secret: &str,
    audit: bool,
) -> Command {
    let users = ["admin", "trimsail", "controllers"]
        .map(|user| format!("{user}-{secret},{user},{user},system:masters\n"));
    let signer = rcgen::KeyPair::generate().expect("a key");
    let mut server = command("kube-apiserver");
    server
        .arg("--tls-cert-file")
        .arg(folder.write("tls.crt", &certificate.pem));
    server
        .arg("--token-auth-file")
        .arg(folder.write("tokens.csv", users.concat()));
    server
        .arg("--tls-private-key-file")
        .arg(folder.write("tls.key", &certificate.key_pem));
    server
        .arg("--service-account-key-file")
        .arg(folder.write("signer.pub", signer.public_key_pem()));
    server
        .arg("--service-account-signing-key-file")
        .arg(folder.write("signer.key", signer.serialize_pem()));
    server.args([
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--authorization-mode=RBAC",
    ]);
    if audit {
        server
            .arg("--audit-policy-file")
            .arg(folder.write("audit.yaml", AUDIT_POLICY));
        server
            .arg("--audit-log-path")
            .arg(folder.path().join("audit.log"))
            .arg("--audit-log-maxsize=10000");
    }
    server
}
