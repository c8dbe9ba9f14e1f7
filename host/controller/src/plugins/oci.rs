//! Plugins as OCI artifacts, in the CNCF's layout for WebAssembly.

mod login;
mod push;

use std::{fs, time::Duration};

use anyhow::Context as _;
use futures::TryStreamExt;
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    errors::{OciDistributionError, OciErrorCode},
    manifest::{
        IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
        WASM_LAYER_MEDIA_TYPE,
    },
    secrets::RegistryAuth,
};
pub use push::{Pushed, push};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::Deserialize;
use trimsail_sandbox::{limits::COMPONENT_BYTES, one_line};

use crate::{config::Registry, inputs::web};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const MANIFEST_TIMEOUT: Duration = Duration::from_secs(30);
const BLOB_TIMEOUT: Duration = Duration::from_secs(300);

/// One artifact in a registry. Each error gives the cause and the fix, and holds no login and no URL.
pub(super) struct Remote {
    client: Client,
    login: RegistryAuth,
    reference: Reference,
}

/// The layer of an artifact that holds the component. Any other URL that it names is left out, and so never fetched.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    pub digest: String,
    pub size: u64,
    media_type: String,
    #[serde(default)]
    annotations: trimsail_engine::Labels,
}

/// Reads a reference as Docker does, with or without `oci://` before it.
pub fn parse_reference(text: &str) -> Result<Reference, String> {
    let text = text.trim();
    text.strip_prefix("oci://").unwrap_or(text).parse().map_err(|error| {
        format!(
            "{error}; write HOST/PATH:TAG in lower case and with no scheme, such as registry.example/team/backlog:1.4"
        )
    })
}

impl Remote {
    /// Reads the grant's files afresh, so a new one picks up a new login.
    pub async fn open(reference: Reference, grant: Registry) -> Result<Self, String> {
        let open = move || {
            let login =
                login::from_file(grant.docker_config_file.as_deref(), reference.registry())?;
            let mut authorities = Vec::new();
            if let Some(path) = &grant.ca_file {
                let pem = fs::read(path).context("cannot read the registry's caFile")?;
                for certificate in CertificateDer::pem_slice_iter(&pem) {
                    let data = certificate
                        .context("the registry's caFile is not PEM")?
                        .to_vec();
                    authorities.push(Certificate {
                        encoding: CertificateEncoding::Der,
                        data,
                    });
                }
            }
            anyhow::Ok(Self {
                client: client(grant.plain_http, authorities)?,
                login,
                reference,
            })
        };
        // The library panics where the system has no certificate authorities.
        let opened = tokio::task::spawn_blocking(open)
            .await
            .unwrap_or_else(|error| Err(error.into()));
        opened.map_err(|error| format!("{error:#}"))
    }

    /// What the tag points at. Registries do not count this request as a pull.
    pub async fn manifest_digest(&self) -> Result<String, String> {
        within(MANIFEST_TIMEOUT, async {
            self.client
                .fetch_manifest_digest(&self.reference, &self.login)
                .await
                .map_err(explain)
        })
        .await
    }

    pub async fn layer(&self) -> Result<Layer, String> {
        let types = [
            OCI_IMAGE_MEDIA_TYPE,
            IMAGE_MANIFEST_MEDIA_TYPE,
            OCI_IMAGE_INDEX_MEDIA_TYPE,
        ];
        let pull = async {
            self.client
                .pull_manifest_raw(&self.reference, &self.login, &types)
                .await
                .map_err(explain)
        };
        component_layer(&within(MANIFEST_TIMEOUT, pull).await?.0)
    }

    /// The layer's bytes, checked against its digest.
    pub async fn download(&self, layer: &Layer) -> Result<Vec<u8>, String> {
        within(BLOB_TIMEOUT, async {
            let mut chunks =
                self.client.pull_blob_stream(&self.reference, layer.digest.as_str()).await.map_err(explain)?;
            let most = layer.size.min(COMPONENT_BYTES as u64) as usize;
            let mut bytes = Vec::with_capacity(most);
            let broken = |_| "the download broke off, or does not match its digest; if that lasts, push it again";
            while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
                if bytes.len() + chunk.len() > most {
                    return Err("the layer is larger than its manifest says; push it again".into());
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        })
        .await
    }
}

/// Blocks, since it reads the system's certificate authorities.
fn client(plain_http: bool, extra_root_certificates: Vec<Certificate>) -> anyhow::Result<Client> {
    let config = ClientConfig {
        protocol: if plain_http {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        extra_root_certificates,
        connect_timeout: Some(Duration::from_secs(10)),
        user_agent: web::USER_AGENT,
        // Every registry takes a blob in one piece, and some take it in no other way.
        use_monolithic_push: true,
        ..ClientConfig::default()
    };
    Client::try_from(config)
        .context("cannot set up TLS; install the system's certificate authorities")
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    tokio::time::timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(format!("the registry took more than {limit:?}")))
}

fn component_layer(manifest: &[u8]) -> Result<Layer, String> {
    #[derive(Deserialize)]
    struct Manifest {
        #[serde(default)]
        layers: Vec<Layer>,
    }
    const FIX: &str = "push the .wasm file with `trimsail plugin push`";
    let manifest: Manifest =
        serde_json::from_slice(manifest).map_err(|_| format!("its manifest is damaged; {FIX}"))?;
    // oras gives a file the type of a tar archive unless it is told another, but keeps its name.
    let is_component = |layer: &Layer| {
        [LAYER_TYPE, WASM_LAYER_MEDIA_TYPE].contains(&layer.media_type.as_str())
            || layer
                .annotations
                .get("org.opencontainers.image.title")
                .is_some_and(|name| name.ends_with(".wasm"))
    };
    let mut layers = manifest.layers.into_iter().filter(is_component);
    // The digest becomes part of a URL.
    let is_hash = |hash: &str| {
        hash.len() == 64
            && hash
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    match (layers.next(), layers.next()) {
        (Some(layer), None) if layer.digest.strip_prefix("sha256:").is_some_and(is_hash) => {
            Ok(layer)
        }
        (Some(_), None) => Err(format!("its layer's digest is not a SHA-256; {FIX}")),
        (Some(_), Some(_)) => Err(format!("it has more than one WebAssembly layer; {FIX}")),
        (None, _) => Err(format!(
            "it has no {LAYER_TYPE} layer, and may be a container image; {FIX}"
        )),
    }
}

fn explain(error: OciDistributionError) -> String {
    use OciDistributionError::{
        AuthenticationFailure, RegistryError, RequestError, ServerError, UnauthorizedError,
    };
    use OciErrorCode::{Denied, ManifestUnknown, NameUnknown, NotFound, Unauthorized};
    const DENIED: &str =
        "the registry denies access; check the repository's name, and the login for that registry";
    const ABSENT: &str = "the registry has no such artifact; check its name and tag, or push it";
    match error {
        AuthenticationFailure(_)
        | UnauthorizedError { .. }
        | ServerError {
            code: 401 | 403, ..
        } => DENIED.into(),
        ServerError { code: 404, .. } => ABSENT.into(),
        ServerError { code, .. } => format!("the registry answered with status {code}"),
        RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
            Some(Denied | Unauthorized) => DENIED.into(),
            Some(ManifestUnknown | NameUnknown | NotFound) => ABSENT.into(),
            _ => format!(
                "the registry refuses: {}",
                one_line(&envelope.to_string(), 200)
            ),
        },
        RequestError(error) => format!(
            "cannot reach the registry ({}); check its address, its certificate, and whether it uses plain HTTP",
            one_line(&web::cause(error), 200)
        ),
        OciDistributionError::RegistryTokenDecodeError(_) => {
            "the registry's token is not readable".into()
        }
        other => one_line(&other.to_string(), 200),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn layer(media_type: &str) -> Value {
        json!({"mediaType": media_type, "digest": format!("sha256:{}", "a".repeat(64)), "size": 7})
    }

    fn pick(layers: &[Value]) -> Result<u64, String> {
        component_layer(json!({"layers": layers}).to_string().as_bytes()).map(|layer| layer.size)
    }

    #[test]
    fn the_one_webassembly_layer_is_the_component() {
        let tar = layer("application/vnd.oci.image.layer.v1.tar");
        assert_eq!(pick(&[tar.clone(), layer(LAYER_TYPE)]), Ok(7));
        assert_eq!(pick(&[layer(WASM_LAYER_MEDIA_TYPE)]), Ok(7));
        assert!(
            pick(&[tar])
                .unwrap_err()
                .contains("may be a container image")
        );
        assert!(
            pick(&[layer(LAYER_TYPE), layer(LAYER_TYPE)])
                .unwrap_err()
                .contains("more than one")
        );
        assert!(component_layer(b"<html>").unwrap_err().contains("damaged"));
    }

    #[test]
    fn a_digest_cannot_lead_to_another_repository() {
        let mut climbing = layer(LAYER_TYPE);
        climbing["digest"] = format!("../../other/blobs/sha256:{}", "a".repeat(64)).into();
        assert!(pick(&[climbing]).unwrap_err().contains("not a SHA-256"));
    }

    #[test]
    fn a_reference_is_read_as_docker_and_helm_write_it() {
        for written in [
            "r.example/team/a:latest",
            "oci://r.example/team/a",
            " r.example/team/a\n",
        ] {
            assert_eq!(
                parse_reference(written).unwrap().whole(),
                "r.example/team/a:latest"
            );
        }
        for wrong in [
            "https://r.example/a",
            "r.example/team/../other",
            "r.example/A",
            "",
        ] {
            assert!(
                parse_reference(wrong)
                    .unwrap_err()
                    .contains("HOST/PATH:TAG"),
                "{wrong}"
            );
        }
    }
}
