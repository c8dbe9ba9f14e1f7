//! A Scaler names an endpoint where other systems write a URL.

use std::str::FromStr;

use trimsail_api::compat::Field;
use url::Url;

/// An endpoint that the user says the host has. It is written `NAME=URL`.
#[derive(Clone, Debug)]
pub struct Endpoint {
    name: String,
    url: Url,
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("write NAME=URL, such as prometheus=http://prometheus:9090")]
    NoName,
    #[error("it is not a URL; write one that starts with http:// or https://")]
    NotAUrl,
}

pub(crate) struct Endpoints<'a>(pub &'a [Endpoint]);

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let (name, url) = text.split_once('=').ok_or(EndpointError::NoName)?;
        Ok(Self {
            name: name.into(),
            url: web_url(url)?,
        })
    }
}

impl Endpoints<'_> {
    /// The endpoint for the whole of the URL in `field`.
    pub fn whole(&self, field: &Field<'_>) -> Option<String> {
        let url = read(field)?;
        if url.query().is_some() {
            field.loss("an endpoint's URL holds no query; put what it selects in the PromQL, or in headers");
        }
        let known = self
            .0
            .iter()
            .find(|known| prefix(&known.url) == prefix(&url));
        Some(known.map_or_else(|| propose(field, &prefix(&url)), |known| known.name.clone()))
    }

    /// An endpoint above the URL in `field`, and the path and query below it.
    pub fn split(&self, field: &Field<'_>) -> Option<(String, String)> {
        let url = read(field)?;
        let (origin, query) = (
            url.origin().ascii_serialization(),
            url.query().map(|query| format!("?{query}")),
        );
        let whole = format!("{origin}{}", url.path());
        let below = |known: &Endpoint| {
            let path = whole
                .strip_prefix(&prefix(&known.url))
                .filter(|path| path.is_empty() || path.starts_with('/'))?;
            Some((known.name.clone(), path.to_owned()))
        };
        let nearest = self
            .0
            .iter()
            .filter_map(below)
            .min_by_key(|(_, path)| path.len());
        let (name, path) = nearest.unwrap_or_else(|| (propose(field, &origin), url.path().into()));
        Some((name, path + &query.unwrap_or_default()))
    }
}

fn web_url(text: &str) -> Result<Url, EndpointError> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or(EndpointError::NotAUrl)
}

fn read(field: &Field<'_>) -> Option<Url> {
    let url = field.check(web_url(&field.required_text("write the service's URL")?))?;
    if !url.username().is_empty() || url.password().is_some() {
        field.loss("a Scaler holds no login; set username and passwordFile on the endpoint in the host's --config");
    }
    Some(url)
}

/// Without any login, query or final slash.
fn prefix(url: &Url) -> String {
    format!(
        "{}{}",
        url.origin().ascii_serialization(),
        url.path().trim_end_matches('/')
    )
}

/// A name that depends on the URL alone, so that separate imports agree.
fn propose(field: &Field<'_>, url: &str) -> String {
    let words = url
        .split(|c: char| !c.is_ascii_alphanumeric())
        .skip(1)
        .filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    field.note(format!(
        "the host needs --endpoint {name}={url}, or the same under endpoints in its --config"
    ));
    name
}
