//! A URL prefix that inputs may fetch from, and how the host proves itself there.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::{Namespaces, locate};

/// A path that is percent-encoded more times over than this is refused.
const MAX_DECODINGS: usize = 3;

/// One entry of `endpoints`. Its files are read again as they change.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Endpoint {
    pub url: Prefix,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Holds a bearer token.
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "super::or_empty")]
    pub headers: Headers,
    #[serde(default)]
    pub namespaces: Namespaces,
}

/// An http or https URL, which every request to its endpoint stays at or below.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Prefix(Url);

/// Headers whose values `Debug` does not show.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Headers(pub HeaderMap);

impl Endpoint {
    /// Has no credentials, and is for every namespace.
    pub(super) fn open(url: Prefix) -> Self {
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

    /// Makes its paths start at `folder`, and checks that its fields fit together.
    pub(super) fn settle(&mut self, folder: &Path) -> anyhow::Result<()> {
        ensure!(
            self.cert_file.is_some() == self.key_file.is_some(),
            "set certFile and keyFile together"
        );
        ensure!(
            self.username.is_some() == self.password_file.is_some(),
            "set username and passwordFile together"
        );
        let logins = [
            self.token_file.is_some(),
            self.username.is_some(),
            self.headers.0.contains_key(AUTHORIZATION),
        ];
        ensure!(
            logins.into_iter().filter(|&set| set).count() <= 1,
            "set only one of tokenFile, username and an Authorization header"
        );
        ensure!(
            self.url.0.scheme() == "https" || (self.ca_file.is_none() && self.cert_file.is_none()),
            "caFile and certFile need a url that starts with https://"
        );
        locate(
            folder,
            [
                ("caFile", &mut self.ca_file),
                ("certFile", &mut self.cert_file),
                ("keyFile", &mut self.key_file),
                ("tokenFile", &mut self.token_file),
                ("passwordFile", &mut self.password_file),
            ],
        )
    }
}

impl Prefix {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The URL of `path`, which is a Scaler's text and may end in a query.
    pub fn join(&self, path: &str) -> Result<Url, String> {
        let (path, query) = path
            .split_once('?')
            .map_or((path, None), |(path, query)| (path, Some(query)));
        if !stays_below(path) {
            return Err("the path could leave its prefix; write a plain path such as /queue/depth, with no \"..\", \
                        backslash or URL in it"
                .into());
        }
        let mut url = self.0.clone();
        if !path.is_empty() {
            url.set_path(&format!(
                "{}/{}",
                self.0.path().trim_end_matches('/'),
                path.trim_start_matches('/')
            ));
        }
        url.set_query(query);
        Ok(url)
    }
}

/// Servers and the proxies before them may each decode a path once, and some drop what follows a `;` in a segment.
fn stays_below(path: &str) -> bool {
    let climbs = |segment: &str| segment.trim_start().starts_with("..");
    let mut path = path.to_owned();
    for _ in 0..=MAX_DECODINGS {
        if path.contains("://")
            || path.contains(|c: char| c == '\\' || c.is_control())
            || path.split('/').any(climbs)
        {
            return false;
        }
        let decoded = percent_decode_str(&path).decode_utf8_lossy().into_owned();
        if decoded == path {
            return true;
        }
        path = decoded;
    }
    false
}

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let form = "write a URL such as http://prometheus.monitoring:9090";
        let url =
            Url::parse(&text).map_err(|error| format!("the url is not valid ({error}); {form}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(format!(
                "the url must start with http:// or https://; {form}"
            ));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "the url holds a login; set username and passwordFile in --config instead".into(),
            );
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(
                "the url is a prefix, so it cannot hold ? or #; put a query in the input's path"
                    .into(),
            );
        }
        Ok(Self(url))
    }
}

impl TryFrom<BTreeMap<String, String>> for Headers {
    type Error = String;

    fn try_from(headers: BTreeMap<String, String>) -> Result<Self, String> {
        let parse = |(name, value): (String, String)| {
            // A mistyped name may have its value in it.
            let name = HeaderName::try_from(name)
                .map_err(|_| "a header's name is not valid; write Name: value")?;
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
                format!(
                    "the value of the header {name} is not valid; write it in ASCII, on one line"
                )
            })?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        headers
            .into_iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}
