//! `http: {pods}`: one GET to each of the target's ready pods.

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
    sync::Arc,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use jiff::Timestamp;
use reqwest::{Client, Method, Request};
use tokio::time::{sleep, timeout};
use trimsail_api::scaler::HttpSource;
use trimsail_engine::{Readiness, Reading, units::parse_quantity};
use url::Url;

use super::{
    document, limits,
    pods::{Measure, PodRecord, TargetPods},
    source::{Miss, Outcome, Source},
    web,
};
use crate::config::Prefix;

pub struct HttpPods {
    client: Client,
    pods: TargetPods,
    /// Each pod's address takes the place of its host.
    url: Url,
    pointer: Option<String>,
}

impl HttpPods {
    pub fn open(
        spec: &HttpSource,
        port: u16,
        client: Client,
        pods: TargetPods,
    ) -> Result<Self, String> {
        let url = Prefix::try_from(format!("http://pod.invalid:{port}"))?.join(&spec.path)?;
        Ok(Self {
            client,
            pods,
            url,
            pointer: spec.pointer.clone(),
        })
    }

    async fn ask(&self, record: &PodRecord, default: Option<f64>) -> Result<Measure, String> {
        let mut url = self.url.clone();
        url.set_ip_host(address(record)?)
            .map_err(|()| "its address is not valid")?;
        let reply = timeout(
            limits::POD_TIME,
            web::fetch(&self.client, Request::new(Method::GET, url)),
        )
        .await;
        let body = reply
            .map_err(|_| limits::too_slow(limits::POD_TIME))??
            .text()?;
        let (value, text) = match (document::extract(body, self.pointer.as_deref()), default) {
            (Ok(text), _) => (parse_quantity(text.trim()).ok(), Some(text)),
            (Err(Miss::Empty(_)), Some(default)) => (Some(default), None),
            (Err(Miss::Empty(cause) | Miss::Failed(cause)), _) => return Err(cause),
        };
        Ok(Measure {
            value,
            text,
            at: Timestamp::now(),
            window_ms: 0,
        })
    }

    /// A pod that gives no answer has no sample. The reading fails when none gives one.
    async fn ask_all(&mut self) -> Outcome {
        let list = self.pods.list().await?;
        let is_ready = |record: &&Arc<PodRecord>| {
            record.is_running() && record.pod.readiness == Readiness::Ready
        };
        let (this, default) = (&*self, list.rules.default);
        let asks: Vec<_> = (list.pods.iter().filter(is_ready))
            .map(|record| {
                this.ask(record, default)
                    .map(|answer| (record.pod.name.clone(), answer))
                    .boxed()
            })
            .collect();
        let answers = stream::iter(asks)
            .buffer_unordered(limits::PODS_AT_ONCE)
            .take_until(sleep(limits::ALL_PODS_TIME));
        let mut answers = std::pin::pin!(answers);
        let (mut measures, mut failures, mut text_bytes) = (HashMap::new(), BTreeMap::new(), 0);
        while let Some((pod, answer)) = answers.next().await {
            match answer {
                Ok(measure) => {
                    text_bytes += measure.text.as_ref().map_or(0, String::len);
                    measures.insert(pod, measure);
                }
                Err(cause) => drop(failures.insert(pod, cause)),
            }
            if text_bytes > limits::POD_TEXT_BYTES {
                let cause = limits::too_large("the text of all pods", limits::POD_TEXT_BYTES);
                return Err(format!("{cause}; set a pointer to the part that is needed").into());
            }
        }
        match failures.pop_first() {
            Some((pod, cause)) if measures.is_empty() => {
                Err(format!("no pod gave a value; pod {pod}: {cause}").into())
            }
            _ => Ok(Reading::PerPod {
                resource: None,
                pods: list.samples(measures, |_| None),
            }),
        }
    }
}

impl Source for HttpPods {
    fn name(&self) -> &'static str {
        "http"
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        self.ask_all().boxed()
    }
}

/// Where a pod may be asked: not on its node, and not in the link-local range where clouds keep their credentials.
fn address(record: &PodRecord) -> Result<IpAddr, &'static str> {
    if record.host_network {
        return Err("it uses hostNetwork, so its address is the node's and is never asked");
    }
    let address = record.address.ok_or("it has no address")?.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    if is_link_local || address.is_unspecified() {
        Err("its address is not one that a pod can have")
    } else {
        Ok(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_on_the_pod_network_is_asked() {
        let allows = |text: &str, host_network| {
            let mut record = PodRecord::default();
            (record.address, record.host_network) = (text.parse().ok(), host_network);
            address(&record).is_ok()
        };
        assert!(allows("10.1.2.3", false) && allows("fd12::3", false));
        assert!(!allows("10.1.2.3", true));
        for text in [
            "",
            "0.0.0.0",
            "169.254.0.1",
            "::ffff:169.254.0.1",
            "fe80::1",
        ] {
            assert!(!allows(text, false), "{text}");
        }
    }
}
