//! Range queries to a Prometheus, or to anything that serves its HTTP API.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use reqwest::Url;
use serde::Deserialize;

use super::{Period, series::Point};
use crate::{files, output::plain, times::later};

/// Prometheus refuses a query of more than 11,000 points.
const POINTS_A_QUERY: i32 = 10_000;
const REPLY_MIB: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[group(id = "prometheus_flags")]
pub struct Flags {
    /// Ask this Prometheus for the history of each prometheus input that has no --input
    #[arg(long, value_name = "URL", value_parser = http_url, value_hint = clap::ValueHint::Url)]
    prometheus: Option<Url>,

    /// A file that holds a bearer token for it
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_token_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Reply {
    error: Option<String>,
    data: Option<Matrix>,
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

impl Flags {
    pub fn is_set(&self) -> bool {
        self.prometheus.is_some()
    }

    /// The query's value at every `step` of the period at which it has one, in order.
    pub async fn range(
        &self,
        query: &str,
        period: &Period,
        step: SignedDuration,
    ) -> anyhow::Result<Vec<Point>> {
        let mut url = self.prometheus.clone().context("pass --prometheus")?;
        url.set_path(&format!(
            "{}/api/v1/query_range",
            url.path().trim_end_matches('/')
        ));
        let token = self.prometheus_token_file.as_deref().map(|path| {
            files::read_text(path, 1).map_err(|message| anyhow!("{}: {message}", files::name(path)))
        });
        let token = token.transpose()?;
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT)
            .build()?;

        let (mut points, mut start) = (Vec::new(), period.from);
        while start < period.to {
            let end = later(start, step * (POINTS_A_QUERY - 1)).min(period.to);
            let span = [
                ("start", start.to_string()),
                ("end", end.to_string()),
                ("step", step.as_secs_f64().to_string()),
            ];
            let mut request = client
                .get(url.clone())
                .query(&[("query", query)])
                .query(&span);
            if let Some(token) = &token {
                request = request.bearer_auth(token.trim());
            }
            // The URL may hold a password.
            let failed = || {
                format!(
                    "cannot query Prometheus at {}",
                    url.origin().ascii_serialization()
                )
            };
            points.extend(fetch(request).await.with_context(failed)?);
            start = later(end, step);
        }
        points.sort_by_key(|&(at, _)| at);
        if let Some([(at, _), _]) = points.array_windows().find(|[a, b]| a.0 == b.0) {
            bail!("the query gives several series at {at}; aggregate them, as with sum()");
        }
        Ok(points)
    }
}

async fn fetch(request: reqwest::RequestBuilder) -> anyhow::Result<Vec<Point>> {
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        body.extend(chunk);
        ensure!(
            body.len() <= REPLY_MIB << 20,
            "its reply is past the limit of {REPLY_MIB} MiB; aggregate the series"
        );
    }
    let streams = match serde_json::from_slice(&body) {
        Ok(Reply {
            error: Some(error), ..
        }) => bail!("it refused the query: {}", plain(error)),
        Ok(Reply {
            data: Some(matrix), ..
        }) if response.status().is_success() => matrix.result,
        _ => bail!(
            "it answered {} with no query result; check the URL and the credentials",
            response.status()
        ),
    };
    let point = |(seconds, value): (f64, String)| {
        let at = Timestamp::from_millisecond((seconds * 1000.0).round() as i64)
            .context("a sample has no valid time")?;
        Ok((
            at,
            value.parse::<f64>().ok().filter(|value| value.is_finite()),
        ))
    };
    streams
        .into_iter()
        .flat_map(|stream| stream.values)
        .map(point)
        .collect()
}

fn http_url(text: &str) -> Result<Url, String> {
    let url = text
        .parse::<Url>()
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| "write a URL such as http://localhost:9090".into())
}
