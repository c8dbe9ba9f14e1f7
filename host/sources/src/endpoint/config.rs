//! One entry of `endpoints` in the host's config.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use serde::Deserialize;

use super::prefix::UrlPrefix;
use crate::{
    files::{self, UnreadableFile},
    namespaces::Namespaces,
};

/// A URL prefix and its credentials. The files are read at each request, so they can be rotated.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Endpoint {
    pub url: UrlPrefix,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Holds a bearer token.
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub namespaces: Namespaces,
}

/// Headers whose values `Debug` does not show.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Option<BTreeMap<String, String>>")]
pub struct Headers(pub HeaderMap);

#[derive(Debug, thiserror::Error)]
pub enum InvalidEndpoint {
    #[error("set {0} and {1} together")]
    Unpaired(&'static str, &'static str),
    #[error("set only one of tokenFile, username and an Authorization header")]
    SeveralLogins,
    #[error("caFile and certFile need a url that starts with https://")]
    CertificateWithoutTls,
    /// The name is not shown, since a mistyped one may include its value.
    #[error("a header's name is not valid; write Name: value")]
    HeaderName,
    #[error("the value of the header {0} is not valid; write it in ASCII, on one line")]
    HeaderValue(HeaderName),
    #[error(transparent)]
    File(#[from] UnreadableFile),
}

impl Endpoint {
    /// An endpoint with no credentials, for every namespace.
    pub fn new(url: UrlPrefix) -> Self {
        Self {
            url,
            ca_file: None,
            cert_file: None,
            key_file: None,
            token_file: None,
            username: None,
            password_file: None,
            headers: Headers::default(),
            namespaces: Namespaces::default(),
        }
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.url.url().scheme() == "https"
    }

    /// Checks that its fields fit together, and resolves its paths against `folder`.
    pub fn resolve(&mut self, folder: &Path) -> Result<(), InvalidEndpoint> {
        self.validate()?;
        let fields = [
            ("caFile", &mut self.ca_file),
            ("certFile", &mut self.cert_file),
            ("keyFile", &mut self.key_file),
            ("tokenFile", &mut self.token_file),
            ("passwordFile", &mut self.password_file),
        ];
        Ok(files::resolve(folder, fields)?)
    }

    fn validate(&self) -> Result<(), InvalidEndpoint> {
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(InvalidEndpoint::Unpaired("certFile", "keyFile"));
        }
        if self.username.is_some() != self.password_file.is_some() {
            return Err(InvalidEndpoint::Unpaired("username", "passwordFile"));
        }

        let logins = [
            self.token_file.is_some(),
            self.username.is_some(),
            self.headers.0.contains_key(AUTHORIZATION),
        ];
        if logins.into_iter().filter(|&is_set| is_set).count() > 1 {
            return Err(InvalidEndpoint::SeveralLogins);
        }

        if !self.uses_tls() && (self.ca_file.is_some() || self.cert_file.is_some()) {
            return Err(InvalidEndpoint::CertificateWithoutTls);
        }
        Ok(())
    }
}

/// A YAML map whose entries are all commented out is null.
impl TryFrom<Option<BTreeMap<String, String>>> for Headers {
    type Error = InvalidEndpoint;

    fn try_from(entries: Option<BTreeMap<String, String>>) -> Result<Self, InvalidEndpoint> {
        let mut headers = HeaderMap::new();
        for (name, value) in entries.unwrap_or_default() {
            let name = HeaderName::try_from(name).map_err(|_| InvalidEndpoint::HeaderName)?;
            let Ok(mut value) = HeaderValue::try_from(value.trim()) else {
                return Err(InvalidEndpoint::HeaderValue(name));
            };
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(Self(headers))
    }
}
