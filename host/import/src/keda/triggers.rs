//! A ScaledObject's triggers, as inputs and metrics of `hpa`.

use serde_json::{Value, json};
use trimsail_api::{
    compat::Field,
    scaler::{
        Input,
        input::{HttpSource, PrometheusSource},
    },
};

use super::window::Window;
use crate::{
    endpoints::Endpoints,
    hpa::{self, Inputs},
};

const CREDENTIALS: &str = "a Scaler holds no credentials or TLS settings; put them on the endpoint in the host's --config";

#[derive(Default)]
pub(super) struct Triggers {
    pub inputs: Inputs,
    /// Metrics of the whole workload, which can wake it.
    pub totals: Vec<Value>,
    /// CPU and memory.
    pub per_pod: Vec<Value>,
    pub windows: Vec<Window>,
    /// Whether something that decides the count is missing, so that the Scaler must not act as it
    /// is.
    pub is_partial: bool,
}

impl Triggers {
    pub fn read(list: &Field<'_>, endpoints: &Endpoints) -> Self {
        let (mut triggers, items) = (Self::default(), list.items());
        if items.is_empty() {
            list.fault("it is empty; list at least one");
        }
        for trigger in &items {
            triggers.add(trigger, endpoints);
        }
        triggers
    }

    fn add(&mut self, trigger: &Field<'_>, endpoints: &Endpoints) -> Option<()> {
        let kind = trigger
            .get("type")
            .required_text("write one such as prometheus")?;
        let name = trigger.get("name").text().unwrap_or_else(|| kind.clone());
        let metadata = trigger.get("metadata");
        // Inputs are always polled at the interval, and a metric's name was only ever for KEDA's
        // HPA.
        trigger.get("useCachedMetrics").take();
        metadata.get("metricName").take();
        let (input, level, activation) = match kind.as_str() {
            "cron" => {
                trigger.get("metricType").take();
                self.windows.push(Window::read(&metadata)?);
                return Some(());
            }
            "cpu" | "memory" => (
                hpa::resource(&kind, metadata.get("containerName").text()),
                "value",
                None,
            ),
            "prometheus" => (
                prometheus(&metadata, endpoints)?,
                "threshold",
                Some("activationThreshold"),
            ),
            "metrics-api" => (
                metrics_api(&metadata, endpoints)?,
                "targetValue",
                Some("activationTargetValue"),
            ),
            other => {
                trigger.loss(format!(
                    "there is no {other} input; read that number through a prometheus, http or externalMetric input, \
                     then remove dryRun from the Scaler"
                ));
                self.is_partial = true;
                return None;
            }
        };
        trigger.get("authenticationRef").loss_if_set(CREDENTIALS);
        for key in [
            "authModes",
            "authMode",
            "unsafeSsl",
            "customHeaders",
            "keyParamName",
        ] {
            metadata.get(key).loss_if_set(CREDENTIALS);
        }

        // Before KEDA 2.18, CPU and memory could have their type among the metadata.
        let older = input
            .resource
            .as_ref()
            .and_then(|_| metadata.get("type").text());
        let kind = trigger
            .get("metricType")
            .text()
            .or(older)
            .unwrap_or_else(|| "AverageValue".into());
        let key = hpa::goal(&trigger.get("metricType"), &kind, &input)?;
        let mut metric = json!({key: hpa::level(&metadata.get(level), key)?, "input": self.inputs.add(&name, input)});
        match activation {
            Some(activation) => {
                metric["activation"] = hpa::quantity(&metadata.get(activation))
                    .map_or(0.into(), |(written, _)| written);
                self.totals.push(metric);
            }
            None => self.per_pod.push(metric),
        }
        Some(())
    }
}

fn prometheus(metadata: &Field<'_>, endpoints: &Endpoints) -> Option<Input> {
    let endpoint = endpoints.whole(&metadata.get("serverAddress"));
    let query = metadata.get("query").required_text("write the PromQL")?;
    for key in ["namespace", "queryParameters"] {
        metadata.get(key).loss_if_set(
            "a query is sent with no other parameter; select the series in the PromQL",
        );
    }
    Some(Input {
        prometheus: Some(PrometheusSource {
            endpoint: endpoint?,
            query: query.trim().into(),
        }),
        default: metadata
            .get("ignoreNullValues")
            .flag()
            .unwrap_or(true)
            .then_some(0.0),
        ..Input::default()
    })
}

fn metrics_api(metadata: &Field<'_>, endpoints: &Endpoints) -> Option<Input> {
    let format = metadata.get("format");
    if format
        .text()
        .is_some_and(|format| !format.eq_ignore_ascii_case("json"))
    {
        return format.refuse(
            "an http input reads JSON; have the service answer in that, or Prometheus scrape it",
        );
    }
    let location = metadata.get("valueLocation");
    let pointer = location.check(pointer(
        &location.required_text("write the path to the number")?,
    ))?;
    let (endpoint, path) = endpoints.split(&metadata.get("url"))?;
    let http = HttpSource {
        endpoint: Some(endpoint),
        pods: None,
        path,
        pointer: Some(pointer),
    };
    Some(Input {
        http: Some(http),
        ..Input::default()
    })
}

#[derive(Debug, thiserror::Error)]
#[error("a JSON pointer cannot search or count; write a plain path, such as queues.0.depth")]
struct NotAPlainPath;

/// The JSON pointer for a GJSON path that has only names and indexes.
fn pointer(path: &str) -> Result<String, NotAPlainPath> {
    let (mut pointer, mut is_escaped) = (String::from("/"), false);
    for character in path.trim().chars() {
        match (character, std::mem::take(&mut is_escaped)) {
            ('\\', false) => is_escaped = true,
            ('.', false) => pointer.push('/'),
            ('#' | '*' | '?' | '@' | '|' | '[' | '{', false) => {
                return Err(NotAPlainPath);
            }
            ('~', _) => pointer.push_str("~0"),
            ('/', _) => pointer.push_str("~1"),
            (other, _) => pointer.push(other),
        }
    }
    Ok(pointer)
}
