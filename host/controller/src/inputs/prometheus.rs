//! `prometheus`: an instant query.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use trimsail_api::scaler::PrometheusSource;
use trimsail_engine::{Labels, Reading, Sample};
use url::Url;

use super::{
    source::{Outcome, Source},
    web::{Connection, Reply},
};

const NOT_A_RESULT: &str = "the reply is not a Prometheus result";
const CHECK_URL: &str = "its url should be the part before /api/v1/query";

pub struct Prometheus {
    connection: Arc<Connection>,
    url: Url,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    status: String,
    data: Option<Data>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics says this where others give a warning.
    #[serde(default)]
    is_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Box<RawValue>,
}

#[derive(Deserialize)]
struct Series {
    #[serde(default)]
    metric: Labels,
    /// Absent from a native histogram.
    value: Option<Point>,
}

/// Unix seconds, and a number as text.
type Point = (f64, String);

impl Prometheus {
    pub fn open(spec: &PrometheusSource, connection: Arc<Connection>) -> Result<Self, String> {
        let mut url = connection.url("api/v1/query")?;
        url.query_pairs_mut().append_pair("query", &spec.query);
        Ok(Self { connection, url })
    }
}

impl Source for Prometheus {
    fn name(&self) -> &'static str {
        "prometheus"
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        async {
            let samples = self.connection.get(&self.url).await.and_then(samples);
            Ok(Reading::Series {
                samples: samples.map_err(|cause| self.connection.blame(&cause))?,
                additive: false,
            })
        }
        .boxed()
    }
}

fn samples(reply: Reply) -> Result<Vec<Sample>, String> {
    let answer = serde_json::from_str::<Answer>(&reply.body).ok();
    if let Some(error) = answer
        .as_ref()
        .and_then(|answer| answer.error.as_ref())
        .filter(|error| !error.is_empty())
    {
        return Err(format!("the query failed: {error}"));
    }
    if reply.status == http::StatusCode::NOT_FOUND {
        return Err(format!("it answered {}; {CHECK_URL}", reply.status));
    }
    reply.text()?;
    let answer = answer.filter(|answer| answer.status == "success");
    let answer = answer.ok_or_else(|| format!("{NOT_A_RESULT}; {CHECK_URL}"))?;
    // Remarks on the query itself start with "PromQL". Any other warning means that a store did not answer, and a sum
    // without its share would pass for a fall in load.
    if let Some(warning) = answer
        .warnings
        .iter()
        .flatten()
        .find(|warning| !warning.starts_with("PromQL "))
    {
        return Err(format!("the result may be partial: {warning}"));
    }
    if answer.is_partial {
        return Err("the result is partial".into());
    }
    let Data {
        result_type,
        result,
    } = answer.data.ok_or(NOT_A_RESULT)?;
    let series = match result_type.as_str() {
        "vector" => {
            serde_json::from_str::<Option<Vec<Series>>>(result.get()).map(Option::unwrap_or_default)
        }
        "scalar" => serde_json::from_str(result.get()).map(|value| {
            vec![Series {
                metric: Labels::new(),
                value,
            }]
        }),
        other => {
            return Err(format!(
                "the result is a {other}; write a query that gives an instant vector or a scalar"
            ));
        }
    };
    series
        .map_err(|_| NOT_A_RESULT)?
        .into_iter()
        .map(sample)
        .collect()
}

fn sample(series: Series) -> Result<Sample, String> {
    let (seconds, value) = series
        .value
        .ok_or("a series is a histogram; reduce it, as with histogram_quantile()")?;
    let at =
        Timestamp::from_millisecond((seconds * 1000.0).round() as i64).map_err(|_| NOT_A_RESULT)?;
    Ok(Sample {
        labels: series.metric,
        value: value.parse().map_err(|_| NOT_A_RESULT)?,
        at,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn values(status: u16, body: &Value) -> Result<Vec<f64>, String> {
        let reply = Reply {
            status: status.try_into().unwrap(),
            body: body.to_string(),
        };
        Ok(samples(reply)?.iter().map(|sample| sample.value).collect())
    }

    fn success(kind: &str, result: Value) -> Value {
        json!({"status": "success", "data": {"resultType": kind, "result": result}})
    }

    #[test]
    fn a_vector_or_a_scalar_gives_its_samples() {
        let vector = json!([{"metric": {"a": "b"}, "value": [1.5, "7"]}, {"value": [1, "+Inf"]}]);
        assert_eq!(
            values(200, &success("vector", vector)),
            Ok(vec![7.0, f64::INFINITY])
        );
        assert_eq!(
            values(200, &success("scalar", json!([1, "1e3"]))),
            Ok(vec![1000.0])
        );
        assert_eq!(values(200, &success("vector", Value::Null)), Ok(vec![]));
    }

    #[test]
    fn a_partial_result_fails_and_a_remark_on_the_query_does_not() {
        let with = |field: &str, value: Value| {
            let mut body = success("scalar", json!([1, "1"]));
            body[field] = value;
            values(200, &body)
        };
        assert_eq!(
            with(
                "warnings",
                json!(["PromQL info: metric might not be a counter"])
            ),
            Ok(vec![1.0])
        );
        assert_eq!(
            with("warnings", json!(["store down"])),
            Err("the result may be partial: store down".into())
        );
        assert_eq!(
            with("isPartial", true.into()),
            Err("the result is partial".into())
        );
    }

    #[test]
    fn any_other_reply_fails_with_its_cause() {
        for (status, body, cause) in [
            (
                400,
                json!({"status": "error", "error": "parse error"}),
                "the query failed: parse error",
            ),
            (
                404,
                json!("page not found"),
                "the part before /api/v1/query",
            ),
            (503, success("vector", json!([])), "503"),
            (200, json!({"status": "success"}), "not a Prometheus result"),
            (200, json!("<html>"), "not a Prometheus result"),
            (200, success("matrix", json!([])), "instant vector"),
            (
                200,
                success("vector", json!([{"histogram": [1, {}]}])),
                "histogram_quantile",
            ),
            (
                200,
                success("scalar", json!([1e300, "1"])),
                "not a Prometheus result",
            ),
        ] {
            assert!(values(status, &body).unwrap_err().contains(cause), "{body}");
        }
    }
}
