//! Reads from the resource, custom and external metrics APIs, through the API server's aggregation layer.

use std::sync::Arc;

use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use jiff::Timestamp;
use k8s_openapi::api::autoscaling::v2::MetricIdentifier;
use kube::{Client, client::Body, core::Selector};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use trimsail_engine::{Labels, Sample, units::parse_quantity};

use super::limits;
use crate::{cluster::CallError, discovery::missing_rule};

const CUSTOM: &str = "custom.metrics.k8s.io";
/// In order of preference. The fields that are read here differ only in the name of the window.
const CUSTOM_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

/// The connection to all three. Cheap to clone.
#[derive(Clone)]
pub struct MetricsApi {
    client: Client,
    /// Forgotten when a request fails, since the adapter may have been replaced.
    custom_version: Arc<Mutex<Option<&'static str>>>,
}

/// A metric's name and selector, fit for a URL.
pub struct Metric {
    pub name: String,
    pub selector: String,
}

/// An item of the custom or the external API.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricValue {
    #[serde(default)]
    pub described_object: Named,
    metric_labels: Option<Labels>,
    timestamp: Option<Timestamp>,
    #[serde(alias = "window")]
    pub window_seconds: Option<u32>,
    value: Quantity,
}

#[derive(Default, Deserialize)]
pub struct Named {
    #[serde(default)]
    pub name: String,
}

/// Kubernetes writes one as a string, and reads a bare number too.
#[derive(Deserialize)]
pub struct Quantity(Value);

#[derive(Deserialize)]
struct List<T> {
    /// Go writes an empty list as null, but never leaves it out.
    #[serde(
        deserialize_with = "Option::deserialize",
        bound = "T: DeserializeOwned"
    )]
    items: Option<Vec<T>>,
}

impl MetricsApi {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            custom_version: Arc::default(),
        }
    }

    /// The items at `path` below a group's version.
    pub async fn list<T: DeserializeOwned>(
        &self,
        group: &str,
        version: &str,
        path: &str,
    ) -> Result<Vec<T>, String> {
        let list: List<T> = self.get(group, &format!("/{version}/{path}")).await?;
        Ok(list.items.unwrap_or_default())
    }

    /// The items at `path` in the custom API, in whichever version the adapter serves.
    pub async fn list_custom(&self, path: &str) -> Result<Vec<MetricValue>, String> {
        let known = *self.custom_version.lock();
        let version = match known {
            Some(version) => version,
            None => {
                let group: Value = self.get(CUSTOM, "").await?;
                let served = group["versions"].as_array().map_or(&[][..], Vec::as_slice);
                let version = CUSTOM_VERSIONS
                    .into_iter()
                    .find(|name| served.iter().any(|it| it["version"] == *name));
                version.ok_or_else(|| format!("{CUSTOM} serves neither v1beta2 nor v1beta1"))?
            }
        };
        let items = self.list(CUSTOM, version, path).await;
        *self.custom_version.lock() = items.is_ok().then_some(version);
        items
    }

    async fn get<T: DeserializeOwned>(&self, group: &str, rest: &str) -> Result<T, String> {
        let request = http::Request::get(format!("/apis/{group}{rest}"))
            .header(http::header::ACCEPT, "application/json");
        let request = request
            .body(Body::empty())
            .map_err(|error| error.to_string())?;
        let response = self.client.send(request).await;
        let (head, body) = response
            .map_err(|error| format!("{group}: {}", CallError::from(error)))?
            .into_parts();
        let body = match Limited::new(body, limits::METRICS_API_BYTES)
            .collect()
            .await
        {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Err(limits::too_large(
                    &format!("the reply of {group}"),
                    limits::METRICS_API_BYTES,
                ));
            }
            Err(_) => return Err(format!("the reply of {group} was cut short")),
        };
        if !head.status.is_success() {
            return Err(refusal(group, head.status, &body));
        }
        serde_json::from_slice(&body)
            .map_err(|_| format!("the reply of {group} is not a list of metrics"))
    }
}

fn refusal(group: &str, status: StatusCode, body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let (server, resources) = if group == "metrics.k8s.io" {
        ("metrics-server", "pods")
    } else {
        ("an adapter", "*")
    };
    match (status, body["message"].as_str()) {
        (StatusCode::FORBIDDEN, Some(message)) if message.contains(" cannot ") => {
            missing_rule(group, resources, "get, list")
        }
        (
            StatusCode::NOT_FOUND,
            None | Some("the server could not find the requested resource"),
        ) => {
            format!(
                "{group} answered {status}; check that {server} is installed and serves this metric"
            )
        }
        (_, Some(message)) => format!("{group} answered {status}: {message}"),
        (_, None) => format!(
            "{group} answered {status}; see whether kubectl get apiservices shows it as available"
        ),
    }
}

impl Metric {
    pub fn new(metric: &MetricIdentifier) -> Result<Self, String> {
        let selector = Selector::try_from(metric.selector.clone().unwrap_or_default());
        let selector = selector.map_err(|error| format!("metric.selector: {error}"))?;
        Ok(Self {
            name: segment("metric.name", &metric.name)?,
            selector: selector.to_string(),
        })
    }
}

/// A Scaler's text as one segment of a path. A server would decode a slash, so none is allowed even in that form.
pub fn segment(field: &str, text: &str) -> Result<String, String> {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(format!("{field} must be a name, with no / or % in it"));
    }
    Ok(utf8_percent_encode(text, ENCODED).to_string())
}

/// The query that holds those of these selectors that are not empty.
pub fn query<const N: usize>(selectors: [(&str, &str); N]) -> String {
    let set = selectors
        .into_iter()
        .filter(|(_, selector)| !selector.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(set)
        .finish();
    if query.is_empty() {
        query
    } else {
        format!("?{query}")
    }
}

impl MetricValue {
    /// An adapter that gives no time is taken to mean the present.
    pub fn sample(self) -> Result<Sample, String> {
        let at = self.timestamp.unwrap_or_else(Timestamp::now);
        Ok(Sample {
            labels: self.metric_labels.unwrap_or_default(),
            value: self.value.number()?,
            at,
        })
    }
}

impl Quantity {
    pub fn number(&self) -> Result<f64, String> {
        self.0
            .as_str()
            .map_or_else(|| parse_quantity(&self.0.to_string()), parse_quantity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(
            segment("name", "a.b|c?d#e f"),
            Ok("a.b%7Cc%3Fd%23e%20f".into())
        );
        for text in ["", "..", "../../secrets", "a%2Fb"] {
            assert!(segment("name", text).is_err(), "{text}");
        }
        assert_eq!(query([("a", "b=c&d"), ("e", "")]), "?a=b%3Dc%26d");
    }

    #[test]
    fn null_is_an_empty_list_and_another_kind_of_object_is_none() {
        let items = |json| {
            serde_json::from_str::<List<MetricValue>>(json)
                .ok()
                .map(|list| list.items.unwrap_or_default())
        };
        assert!(items(r#"{"items": null}"#).unwrap().is_empty());
        assert!(items(r#"{"kind": "Status"}"#).is_none());
        let read = items(
            r#"{"items": [{"value": "1500m", "timestamp": null}, {"value": 2, "window": 30}]}"#,
        )
        .unwrap();
        let read: Vec<_> = read
            .into_iter()
            .map(|item| (item.window_seconds, item.sample().unwrap().value))
            .collect();
        assert_eq!(read, [(None, 1.5), (Some(30), 2.0)]);
    }
}
