//! Loopback HTTP servers, and the one runtime that carries all of the harness's I/O.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, LazyLock};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use crate::PATIENCE;

/// The runtime of every server and client in this process.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));
    &RUNTIME
}

/// Runs async code from a test.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

/// The one TLS provider, which this also makes the process's default.
pub fn tls_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "only for its lack of post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default()
        .expect("one is installed")
        .clone()
}

pub(crate) fn http_client(trusted: &[&Certificate]) -> reqwest::Client {
    tls_provider();
    let roots = trusted
        .iter()
        .map(|root| reqwest::Certificate::from_pem(root.pem.as_bytes()).expect("PEM"));
    let builder = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(roots)
        .user_agent("harness");
    builder.build().expect("an HTTP client")
}

/// The status and body of a plain HTTP GET, or `None` when nothing answers.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| http_client(&[]));
    block_on(async {
        let response = CLIENT.get(url).timeout(PATIENCE).send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    })
}

/// A self-signed certificate for `localhost` and `127.0.0.1`. Trust `pem` as a CA.
#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub key_pem: String,
}

impl Certificate {
    pub fn generate() -> Self {
        let names = ["localhost", "127.0.0.1"].map(String::from);
        let generated = rcgen::generate_simple_self_signed(names).expect("a certificate");
        Self {
            pem: generated.cert.pem(),
            key_pem: generated.signing_key.serialize_pem(),
        }
    }

    fn server_config(&self) -> rustls::ServerConfig {
        let chain = vec![CertificateDer::from_pem_slice(self.pem.as_bytes()).expect("PEM")];
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).expect("PEM");
        let builder = rustls::ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions();
        builder
            .expect("ring supports them")
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .expect("a matching key")
    }
}

/// As an extension of a response, closes the connection in place of sending it.
#[derive(Clone)]
pub(crate) struct HangUp;

/// A router served on loopback. Dropping it closes the port and every connection.
pub struct Server {
    scheme: &'static str,
    port: u16,
    task: JoinHandle<()>,
}

impl Server {
    pub fn http(router: Router) -> Self {
        Self::start(router, None)
    }

    pub fn https(router: Router, certificate: &Certificate) -> Self {
        Self::with_tls(router, certificate.server_config())
    }

    /// For a server that asks for client certificates, say.
    pub fn with_tls(router: Router, config: rustls::ServerConfig) -> Self {
        Self::start(router, Some(Arc::new(config).into()))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Without a final slash.
    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme, self.port)
    }

    fn start(router: Router, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        listener
            .set_nonblocking(true)
            .expect("a non-blocking socket");
        let port = listener.local_addr().expect("it is bound").port();
        let scheme = if tls.is_some() { "https" } else { "http" };
        Self {
            scheme,
            port,
            task: runtime().spawn(accept(listener, router, tls)),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, router: Router, tls: Option<TlsAcceptor>) {
    let listener = tokio::net::TcpListener::from_std(listener).expect("the runtime has I/O");
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        let Ok((socket, _)) = listener.accept().await else {
            continue;
        };
        let _ = socket.set_nodelay(true);
        let (router, tls) = (router.clone(), tls.clone());
        connections.spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(socket).await?, router).await,
                None => serve(socket, router).await,
            }
        });
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, router: Router) -> io::Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let response = router.call(request);
        async move {
            let Ok(response) = response.await;
            match response.extensions().get() {
                Some(HangUp) => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
                None => Ok(response),
            }
        }
    });
    http1::Builder::new()
        .serve_connection(TokioIo::new(socket), service)
        .await
        .map_err(io::Error::other)
}
