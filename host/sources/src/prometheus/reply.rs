//! Parses the replies to instant and range queries.

use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use trimsail_engine::{Labels, Sample};

use crate::http::{HttpError, Reply};

const CHECK_URL: &str = "its url should be the part before /api/v1/query";

/// Why a reply has no usable result. The text in it is the server's, and is not sanitised.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("the query failed: {0}")]
    Refused(String),
    #[error("it answered 404 Not Found; {CHECK_URL}")]
    NotFound,
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("the reply is not a Prometheus result; {CHECK_URL}")]
    Malformed,
    /// A sum that lacks one store's share would look like a fall in load.
    #[error("the result may be partial: {0}")]
    Partial(String),
    #[error("the result is a {0}; write a query that gives an instant vector or a scalar")]
    WrongType(String),
    #[error("a series is a histogram; reduce it, as with histogram_quantile()")]
    Histogram,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Envelope {
    status: String,
    data: Option<Data>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics sets this where others give a warning.
    is_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Box<RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Series {
    metric: Labels,
    /// An instant query's sample. A native histogram has none.
    value: Option<Point>,
    /// A range query's samples.
    values: Vec<Point>,
}

/// Unix seconds, and a number as text.
#[derive(Deserialize)]
struct Point(f64, String);

/// One sample for each series of an instant vector, or the one sample of a scalar.
pub fn parse_instant(reply: Reply) -> Result<Vec<Sample>, QueryError> {
    let data = Data::of(reply)?;
    let series: Vec<Series> = match data.result_type.as_str() {
        "vector" => data.parse()?,
        "scalar" => vec![Series {
            value: data.parse()?,
            ..Series::default()
        }],
        _ => return Err(QueryError::WrongType(data.result_type)),
    };

    let sample = |series: Series| {
        let (at, value) = series.value.ok_or(QueryError::Histogram)?.parse()?;
        let labels = series.metric;
        Ok(Sample { labels, value, at })
    };
    series.into_iter().map(sample).collect()
}

/// The times and values of every series of a range query, one series after another.
pub fn parse_range(reply: Reply) -> Result<Vec<(Timestamp, f64)>, QueryError> {
    let series: Vec<Series> = Data::of(reply)?.parse()?;
    let points = series.into_iter().flat_map(|series| series.values);
    points.map(Point::parse).collect()
}

impl Data {
    /// The data of a successful and complete result.
    fn of(reply: Reply) -> Result<Self, QueryError> {
        let envelope: Envelope = serde_json::from_str(&reply.body).unwrap_or_default();
        if let Some(error) = envelope.error.filter(|error| !error.is_empty()) {
            return Err(QueryError::Refused(error));
        }
        if reply.status == StatusCode::NOT_FOUND {
            return Err(QueryError::NotFound);
        }
        reply.text()?;
        if envelope.status != "success" {
            return Err(QueryError::Malformed);
        }

        // A warning that starts with "PromQL" is about the query's style, and loses no data.
        let mut warnings = envelope.warnings.into_iter().flatten();
        if let Some(warning) = warnings.find(|warning| !warning.starts_with("PromQL ")) {
            return Err(QueryError::Partial(warning));
        }
        if envelope.is_partial {
            return Err(QueryError::Partial("isPartial is set".into()));
        }
        envelope.data.ok_or(QueryError::Malformed)
    }

    /// Go writes an empty list as null, which reads as the default.
    fn parse<T: DeserializeOwned + Default>(&self) -> Result<T, QueryError> {
        serde_json::from_str(self.result.get())
            .map(Option::unwrap_or_default)
            .map_err(|_| QueryError::Malformed)
    }
}

impl Point {
    fn parse(self) -> Result<(Timestamp, f64), QueryError> {
        let Self(seconds, value) = self;
        let at = Timestamp::from_millisecond((seconds * 1000.0).round() as i64);
        at.ok().zip(value.parse().ok()).ok_or(QueryError::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply(status: u16, body: &Value) -> Reply {
        Reply {
            status: status.try_into().unwrap(),
            body: body.to_string(),
        }
    }

    fn values(status: u16, body: &Value) -> Result<Vec<f64>, QueryError> {
        let samples = parse_instant(reply(status, body))?;
        Ok(samples.iter().map(|sample| sample.value).collect())
    }

    fn success(kind: &str, result: Value) -> Value {
        json!({"status": "success", "data": {"resultType": kind, "result": result}})
    }

    #[test]
    fn a_vector_or_a_scalar_gives_its_samples() {
        let vector = json!([{"metric": {"a": "b"}, "value": [1.5, "7"]}, {"value": [1, "+Inf"]}]);
        for (body, expected) in [
            (success("vector", vector), vec![7.0, f64::INFINITY]),
            (success("scalar", json!([1, "1e3"])), vec![1000.0]),
            (success("vector", Value::Null), vec![]),
        ] {
            assert_eq!(values(200, &body), Ok(expected));
        }
    }

    #[test]
    fn a_partial_result_fails_and_a_warning_about_the_query_does_not() {
        let hint = "PromQL info: metric might not be a counter";
        for (field, value, cause) in [
            ("warnings", json!([hint]), None),
            ("warnings", json!([hint, "store down"]), Some("store down")),
            ("isPartial", json!(true), Some("isPartial is set")),
        ] {
            let mut instant = success("scalar", json!([0, "7"]));
            let mut range = success("matrix", json!([{"values": [[0, "7"]]}]));
            (instant[field], range[field]) = (value.clone(), value);

            let error = || cause.map(|cause| QueryError::Partial(cause.into()));
            assert_eq!(values(200, &instant), error().map_or(Ok(vec![7.0]), Err));
            assert_eq!(
                parse_range(reply(200, &range)),
                error().map_or(Ok(vec![(Timestamp::UNIX_EPOCH, 7.0)]), Err)
            );
        }
    }

    #[test]
    fn any_other_reply_fails_with_its_cause() {
        let refusal = json!({"status": "error", "error": "parse error"});
        let histogram = success("vector", json!([{"histogram": [1, {}]}]));
        let far_future = success("scalar", json!([1e300, "1"]));
        for (status, body, cause) in [
            (400, refusal, "the query failed: parse error"),
            (
                404,
                json!("page not found"),
                "the part before /api/v1/query",
            ),
            (503, success("vector", json!([])), "503"),
            (200, json!({"status": "success"}), "not a Prometheus result"),
            (200, json!("<html>"), "not a Prometheus result"),
            (200, success("matrix", json!([])), "instant vector"),
            (200, histogram, "histogram_quantile"),
            (200, far_future, "not a Prometheus result"),
        ] {
            let error = values(status, &body).unwrap_err();
            assert!(error.to_string().contains(cause), "{body}");
        }
    }
}
