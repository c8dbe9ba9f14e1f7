//! Range queries to a Prometheus, or to anything that serves its HTTP API.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, StatusCode, Url, redirect};
use serde::Deserialize;
use trimsail_sandbox::one_line;

use crate::{
    series::Point,
    time::{Period, later},
};

/// Prometheus refuses a query of more than 11,000 points.
const POINTS_PER_QUERY: i32 = 10_000;
const MAX_REPLY_MIB: usize = 16;
const MAX_MESSAGE_BYTES: usize = 2000;
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Prometheus {
    client: Client,
    url: Url,
    token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PrometheusError {
    #[error(transparent)]
    Request(reqwest::Error),
    #[error("its reply is past the limit of {MAX_REPLY_MIB} MiB; aggregate the series")]
    TooLarge,
    #[error("it refused the query: {0}")]
    Refused(String),
    #[error("it answered {0} with no query result; check the URL and the credentials")]
    NoResult(StatusCode),
    #[error("the result may be partial ({0}); try again when all of its stores answer")]
    Partial(String),
    #[error("a sample has no valid time")]
    InvalidTime,
    #[error("the query gives several series at {0}; aggregate them, as with sum()")]
    SeveralSeries(Timestamp),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    error: Option<String>,
    data: Option<Matrix>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics sets this where others give a warning.
    #[serde(default)]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Stream>,
}

#[derive(Deserialize)]
struct Stream {
    #[serde(default)]
    values: Vec<(f64, String)>,
}

impl From<reqwest::Error> for PrometheusError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a password.
        Self::Request(error.without_url())
    }
}

impl Prometheus {
    pub fn new(mut url: Url, bearer_token: Option<String>) -> Result<Self, PrometheusError> {
        let prefix = url.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}/api/v1/query_range"));

        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .build()?;
        Ok(Self {
            client,
            url,
            token: bearer_token,
        })
    }

    /// The scheme, host and port, which are safe to print.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The query's value at every `step` of the period at which it has one, in order.
    pub(crate) async fn range(
        &self,
        query: &str,
        period: &Period,
        step: SignedDuration,
    ) -> Result<Vec<Point>, PrometheusError> {
        let mut points = Vec::new();
        let mut start = period.from;
        while start < period.to {
            let end = later(start, step * (POINTS_PER_QUERY - 1)).min(period.to);
            let parameters = [
                ("query", query.to_owned()),
                ("start", start.to_string()),
                ("end", end.to_string()),
                ("step", step.as_secs_f64().to_string()),
            ];
            points.extend(self.fetch(&parameters).await?);
            start = later(end, step);
        }

        points.sort_by_key(|&(at, _)| at);
        if let Some([(at, _), _]) = points.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(PrometheusError::SeveralSeries(*at));
        }
        Ok(points)
    }

    async fn fetch(&self, parameters: &[(&str, String)]) -> Result<Vec<Point>, PrometheusError> {
        let mut request = self.client.get(self.url.clone()).query(parameters);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }

        let mut response = request.send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > MAX_REPLY_MIB << 20 {
                return Err(PrometheusError::TooLarge);
            }
        }
        parse(response.status(), &body)
    }
}

fn parse(status: StatusCode, body: &[u8]) -> Result<Vec<Point>, PrometheusError> {
    let reply: Reply = serde_json::from_slice(body).unwrap_or_default();
    if let Some(error) = reply.error {
        return Err(PrometheusError::Refused(one_line(
            &error,
            MAX_MESSAGE_BYTES,
        )));
    }
    let Some(matrix) = reply.data.filter(|_| status.is_success()) else {
        return Err(PrometheusError::NoResult(status));
    };

    // A store that did not answer looks like a fall in load, so the host refuses such a result too. Warnings that
    // start with "PromQL" are about the query's style, and lose no data.
    let mut warnings = reply.warnings.iter().flatten();
    if let Some(warning) = warnings.find(|warning| !warning.starts_with("PromQL ")) {
        return Err(PrometheusError::Partial(one_line(
            warning,
            MAX_MESSAGE_BYTES,
        )));
    }
    if reply.is_partial {
        return Err(PrometheusError::Partial("isPartial is set".into()));
    }

    let samples = matrix.result.into_iter().flat_map(|stream| stream.values);
    samples
        .map(|(seconds, value)| point(seconds, &value))
        .collect()
}

fn point(seconds: f64, value: &str) -> Result<Point, PrometheusError> {
    let milliseconds = (seconds * 1000.0).round() as i64;
    let at = Timestamp::from_millisecond(milliseconds).map_err(|_| PrometheusError::InvalidTime)?;
    let value = value.parse::<f64>().ok().filter(|value| value.is_finite());
    Ok((at, value))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply_with(field: &str, value: Value) -> Result<Vec<Point>, PrometheusError> {
        let reply = json!({"data": {"result": [{"values": [[0, "7"]]}]}, field: value});
        parse(StatusCode::OK, reply.to_string().as_bytes())
    }

    #[test]
    fn a_partial_result_is_refused() {
        let warned = reply_with("warnings", json!(["PromQL info: a hint", "store down"]));
        assert!(matches!(warned, Err(PrometheusError::Partial(cause)) if cause == "store down"));

        let marked = reply_with("isPartial", true.into());
        assert!(matches!(marked, Err(PrometheusError::Partial(_))));
    }

    #[test]
    fn a_warning_about_the_query_alone_is_accepted() {
        let points = reply_with(
            "warnings",
            json!(["PromQL info: metric might not be a counter"]),
        );
        assert_eq!(points.unwrap(), [(Timestamp::UNIX_EPOCH, Some(7.0))]);
    }
}
