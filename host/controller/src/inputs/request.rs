//! What a subscriber asks for.

use std::time::Duration;

use trimsail_api::scaler::{Input, Source};
use trimsail_engine::units::parse_duration;
use trimsail_sources::ReadOptions;

/// One input, for one target.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub input: &'a Input,
    /// The Scaler's namespace, which grants apply to.
    pub namespace: &'a str,
    pub interval: Duration,
    /// Where the target's pods are.
    pub target_namespace: &'a str,
    /// The `status.selector` of the target's scale. `None` when it is empty or there is none.
    pub pod_selector: Option<&'a str>,
}

impl Request<'_> {
    pub(super) fn options(self) -> ReadOptions {
        // A cloud's adapter can lag by many minutes, and the HPA accepts its samples at any age.
        let is_from_adapter = matches!(
            self.input.source(),
            Some(Source::PodsMetric(_) | Source::ObjectMetric(_) | Source::ExternalMetric(_))
        );
        let default_max_age = (!is_from_adapter).then_some(ReadOptions::DEFAULT_MAX_AGE);
        let max_age = self.input.max_age.as_deref().map(parse_duration);
        ReadOptions {
            default: self.input.default,
            max_age: max_age.and_then(Result::ok).or(default_max_age),
        }
    }

    /// Everything that the reading depends on. Requests with the same key share a poller.
    pub(super) fn sharing_key(self) -> String {
        let scope = match self.input.source() {
            Some(source) if source.is_per_pod() => (self.target_namespace, self.pod_selector),
            // An endpoint gives every namespace the same answer.
            Some(Source::Prometheus(_) | Source::Http(_)) => ("", None),
            _ => (self.namespace, None),
        };
        serde_json::json!([self.input, scope]).to_string()
    }
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_adapters_sample_may_have_any_age_unless_max_age_is_set() {
        let metric =
            json!({"metric": {"name": "a"}, "describedObject": {"kind": "Pod", "name": "a"}});
        for (input, is_accepted) in [
            (json!({"externalMetric": metric}), true),
            (json!({"objectMetric": metric}), true),
            (json!({"podsMetric": metric}), true),
            (json!({"externalMetric": metric, "maxAge": "10m"}), false),
            (json!({"resource": {"name": "cpu"}}), false),
            (json!({"resource": {"name": "cpu"}, "maxAge": "2h"}), true),
        ] {
            let request = Request {
                input: &serde_json::from_value(input.clone()).unwrap(),
                namespace: "shop",
                interval: Duration::ZERO,
                target_namespace: "shop",
                pod_selector: None,
            };
            let now = Timestamp::UNIX_EPOCH;
            let checked = request
                .options()
                .check_age(now - SignedDuration::from_hours(1), now);
            assert_eq!(checked.is_ok(), is_accepted, "{input}");
        }
    }
}
