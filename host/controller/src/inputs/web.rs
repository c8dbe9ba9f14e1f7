//! GETs to endpoints and pods: with the operator's credentials, within the limits, and never following a redirect.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use http::{StatusCode, header::AUTHORIZATION};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, ClientBuilder, Identity, Request, redirect::Policy};
use url::Url;

use super::limits;
use crate::config::{Endpoint, HostConfig};

pub const USER_AGENT: &str = concat!("trimsail/", env!("CARGO_PKG_VERSION"));
/// Headers whose values are no secret, and may well be part of a reply.
const PUBLIC_HEADERS: [&str; 5] = [
    "accept",
    "content-type",
    "host",
    "user-agent",
    "x-scope-orgid",
];
/// A shorter value would be found in replies by chance.
const SHORTEST_SECRET: usize = 6;

/// The HTTP clients of all inputs.
#[derive(Default)]
pub struct Web {
    endpoints: Mutex<HashMap<String, Arc<Connection>>>,
    pods: OnceLock<Result<Client, String>>,
}

/// The way to one endpoint.
pub struct Connection {
    name: String,
    endpoint: Endpoint,
    /// With the files that it was built from, since they may be replaced.
    client: Mutex<Option<(TlsFiles, Client)>>,
}

/// The CA, the certificate and the key.
type TlsFiles = [Option<String>; 3];

/// An answer of any status.
pub struct Reply {
    pub status: StatusCode,
    pub body: String,
}

impl Web {
    /// The endpoint called `name`, if it is granted to `namespace`.
    pub fn endpoint(
        &self,
        config: &HostConfig,
        name: &str,
        namespace: &str,
    ) -> Result<Arc<Connection>, String> {
        let endpoint = config.endpoint(name, namespace)?;
        let connect = || {
            Arc::new(Connection {
                name: name.into(),
                endpoint: endpoint.clone(),
                client: Mutex::default(),
            })
        };
        Ok(self
            .endpoints
            .lock()
            .entry(name.into())
            .or_insert_with(connect)
            .clone())
    }

    /// Keeps no connection open, which would be one for every pod.
    pub fn for_pods(&self) -> Result<Client, String> {
        self.pods
            .get_or_init(|| {
                builder()
                    .tls_certs_only([])
                    .pool_max_idle_per_host(0)
                    .build()
                    .map_err(cause)
            })
            .clone()
    }
}

impl Connection {
    /// The URL of a Scaler's `path`.
    pub fn url(&self, path: &str) -> Result<Url, String> {
        self.endpoint.url.join(path)
    }

    /// Puts the endpoint's name before a cause. Its URL is the operator's business.
    pub fn blame(&self, cause: &str) -> String {
        format!("endpoint {}: {cause}", self.name)
    }

    pub async fn get(&self, url: &Url) -> Result<Reply, String> {
        let Endpoint {
            headers,
            token_file,
            username,
            password_file,
            ..
        } = &self.endpoint;
        let client = self.client().await?;
        let mut request = client.get(url.clone()).headers(headers.0.clone());
        if let Some(token) = read("tokenFile", token_file).await? {
            request = request.bearer_auth(token);
        }
        let password = read("passwordFile", password_file).await?;
        if let Some(username) = username {
            request = request.basic_auth(username, password.as_ref());
        }
        let request = request
            .build()
            .map_err(|_| "its tokenFile must hold one line")?;
        let secrets: Vec<String> = secrets(&request).chain(password).collect();
        let mut reply = fetch(&client, request).await?;
        // A server may repeat the request, in an error or on a debugging page.
        for secret in secrets
            .iter()
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
        {
            reply.body = reply.body.replace(secret, "[redacted]");
        }
        Ok(reply)
    }

    async fn client(&self) -> Result<Client, String> {
        let Endpoint {
            url,
            ca_file,
            cert_file,
            key_file,
            ..
        } = &self.endpoint;
        let files = [
            read("caFile", ca_file).await?,
            read("certFile", cert_file).await?,
            read("keyFile", key_file).await?,
        ];
        let mut held = self.client.lock();
        if let Some((_, client)) = held.as_ref().filter(|(built_from, _)| *built_from == files) {
            return Ok(client.clone());
        }
        let mut builder = builder();
        if let Some(pem) = &files[0] {
            let roots = Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|roots| !roots.is_empty());
            builder =
                builder.tls_certs_only(roots.ok_or("its caFile holds no certificate in PEM form")?);
        } else if url.url().scheme() == "http" {
            // Otherwise the system's authorities are loaded, and there may be none.
            builder = builder.tls_certs_only([]);
        }
        if let [_, Some(certificate), Some(key)] = &files {
            let identity = Identity::from_pem(format!("{certificate}\n{key}\n").as_bytes());
            builder = builder
                .identity(identity.map_err(|_| "its certFile and keyFile must be in PEM form")?);
        }
        let client = builder
            .build()
            .map_err(|error| format!("cannot set up TLS: {}", cause(error)))?;
        Ok(held.insert((files, client)).1.clone())
    }
}

impl Reply {
    /// The body of a success. That of an error is not repeated, since it could hold anything.
    pub fn text(self) -> Result<String, String> {
        match self.status {
            status if status.is_success() => Ok(self.body),
            status if status.is_redirection() => Err(format!(
                "it answered {status}, and redirects are not followed"
            )),
            status => Err(format!("it answered {status}")),
        }
    }
}

/// Sends a request, and reads a reply of up to [`limits::REPLY_BYTES`].
pub async fn fetch(client: &Client, request: Request) -> Result<Reply, String> {
    let broken = |error| format!("the request failed: {}", cause(error));
    let mut response = client.execute(request).await.map_err(broken)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if bytes.len() + chunk.len() > limits::REPLY_BYTES {
            return Err(limits::too_large("the reply", limits::REPLY_BYTES));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status(),
        body: encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
    })
}

/// A client that follows no redirect and uses no proxy.
pub fn builder() -> ClientBuilder {
    Client::builder()
        .redirect(Policy::none())
        .no_proxy()
        .user_agent(USER_AGENT)
}

/// The words of a request's headers, less a scheme such as `Bearer`.
fn secrets(request: &Request) -> impl Iterator<Item = String> {
    let private = request
        .headers()
        .iter()
        .filter(|(name, _)| !PUBLIC_HEADERS.contains(&name.as_str()));
    private.flat_map(|(name, value)| {
        let value = value.to_str().unwrap_or_default();
        value
            .split_whitespace()
            .skip((name == AUTHORIZATION && value.contains(' ')).into())
            .map(String::from)
    })
}

/// The present content of one of an endpoint's files.
async fn read(field: &str, path: &Option<PathBuf>) -> Result<Option<String>, String> {
    let Some(path) = path else { return Ok(None) };
    let bytes = tokio::fs::read(path)
        .await
        .map_err(|error| format!("cannot read its {field}: {error}"))?;
    match encoding_rs::UTF_8.decode(&bytes).0.trim() {
        "" => Err(format!("its {field} is empty")),
        text => Ok(Some(text.into())),
    }
}

/// Why a request failed, without its URL.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_of_a_header_is_secret_but_a_scheme_and_what_is_public() {
        let mut request = Request::new(http::Method::GET, "http://127.0.0.1:0".parse().unwrap());
        for (name, value) in [
            ("authorization", "Bearer one"),
            ("x-keys", "two three"),
            ("x-scope-orgid", "shop"),
        ] {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let mut words: Vec<_> = secrets(&request).collect();
        words.sort();
        assert_eq!(words, ["one", "three", "two"]);
    }
}
