//! `watch`: objects in the Scaler's namespace, read again whenever they change.

mod trusted;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;
use trimsail_api::scaler::{KindName, WatchSource};
use trimsail_engine::{Cadence, Labels, Reading, Sample, units::parse_quantity};
pub use trusted::Trusted;

use super::{
    document, limits,
    source::{Miss, Outcome, Rules, Source},
};
use crate::{
    Context,
    discovery::Catalog,
    notify::{Notify, Subscription},
    watches::{Object, Watches},
};

/// The least time between two looks, so that a busy namespace cannot keep a processor busy too.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Watched {
    spec: WatchSource,
    selector: Selector,
    namespace: String,
    rules: Rules,
    watches: Watches,
    notify: Notify,
    catalog: Subscription<Arc<Catalog>>,
    /// Absent while the cluster does not serve the kind.
    watch: Option<Trusted<Object>>,
    last: Option<Outcome>,
}

impl Watched {
    pub fn open(
        spec: &WatchSource,
        context: &Context,
        namespace: &str,
        rules: Rules,
    ) -> Result<Self, String> {
        context
            .settings
            .config
            .check_watch(&spec.api_version, &spec.kind, namespace)?;
        let selector = Selector::try_from(spec.selector.clone().unwrap_or_default())
            .map_err(|error| error.to_string())?;
        let (notify, watches) = (Notify::default(), context.watches.clone());
        let catalog = context.catalog.subscribe(&notify);
        let (spec, namespace) = (spec.clone(), namespace.into());
        Ok(Self {
            spec,
            selector,
            namespace,
            rules,
            watches,
            notify,
            catalog,
            watch: None,
            last: None,
        })
    }

    /// The selected objects, or `None` until they have been listed.
    fn objects(&mut self) -> Result<Option<Vec<Arc<Object>>>, String> {
        let held = self.watch.take();
        let kind = self
            .catalog
            .get()
            .find(&KindName::new(&self.spec.api_version, &self.spec.kind))?;
        if !kind.namespaced {
            return Err(format!(
                "a {} is in no namespace, and a Scaler reads only its own",
                self.spec.kind
            ));
        }
        // A pointer is written for one version, which need not be the preferred one.
        let mut kind = (*kind).clone();
        let version = self.spec.api_version.rsplit('/').next().unwrap_or_default();
        if version.is_empty()
            || !version
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Err("apiVersion must end in a version, such as v1".into());
        }
        if !kind.resource.group.is_empty() {
            kind.resource.api_version = format!("{}/{version}", kind.resource.group);
            kind.resource.version = version.into();
        }
        let watch =
            self.watch.insert(
                held.filter(|watch| *watch.kind() == kind)
                    .unwrap_or_else(|| {
                        Trusted::subscribe(
                            &self.watches,
                            &kind,
                            &self.namespace,
                            self.spec.name.as_deref(),
                            &self.notify,
                            self.rules,
                        )
                    }),
            );
        let selected = |object: &Arc<Object>| self.selector.matches(&object.meta().labels);
        Ok(watch
            .list()?
            .map(|objects| objects.into_iter().filter(selected).collect()))
    }

    async fn next_change(&mut self) -> Outcome {
        loop {
            if self.last.is_some() {
                tokio::time::sleep(PAUSE).await;
            }
            let outcome = self
                .objects()
                .transpose()
                .map(|objects| reading(&self.spec, &objects?, self.rules));
            if let Some(mut outcome) = outcome.filter(|outcome| self.last.as_ref() != Some(outcome))
            {
                self.last = Some(outcome.clone());
                // The time is no part of the comparison.
                if let Ok(Reading::Series { samples, .. }) = &mut outcome {
                    samples
                        .iter_mut()
                        .for_each(|sample| sample.at = Timestamp::now());
                }
                return outcome;
            }
            self.notify
                .notified_or(self.watch.as_ref().and_then(Trusted::expires))
                .await;
        }
    }
}

impl Source for Watched {
    fn name(&self) -> &'static str {
        "watch"
    }

    fn cadence(&self) -> Cadence {
        Cadence::Watched
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        self.next_change().boxed()
    }
}

fn reading(spec: &WatchSource, objects: &[Arc<Object>], rules: Rules) -> Outcome {
    let pointer = spec.pointer.as_deref().unwrap_or_default();
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for object in objects {
        let name = &object.meta().name;
        let json = object
            .parse()
            .map_err(|_| format!("{} {name} is nested too deeply to read", spec.kind))?;
        let Some(part) = document::part(json, pointer) else {
            continue;
        };
        bytes += part.to_string().len();
        if bytes > limits::REPLY_BYTES {
            let cause = limits::too_large("the result", limits::REPLY_BYTES);
            return Err(format!("{cause}; set a pointer, or select fewer objects").into());
        }
        parts.push((name, part));
    }
    match (&spec.name, parts.pop()) {
        (Some(name), None) if objects.is_empty() => Err(Miss::Empty(format!(
            "the result is empty: there is no {} named {name}",
            spec.kind
        ))),
        (None, None) if pointer.is_empty() && rules.default.is_none() => {
            Ok(Reading::Document("[]".into()))
        }
        (None, None) if objects.is_empty() => Err(Miss::Empty(format!(
            "the result is empty: no {} matches",
            spec.kind
        ))),
        (_, None) => Err(document::nothing_at(pointer)),
        (Some(_), Some((_, part))) => match document::text_of(part)? {
            // A blank list of dates is a list, so only a default makes it an empty result.
            text if text.trim().is_empty() && rules.default.is_some() => {
                Err(document::nothing_at(pointer))
            }
            text => Ok(Reading::Document(text)),
        },
        (None, Some(last)) => {
            parts.push(last);
            Ok(several(parts))
        }
    }
}

/// Numbers become the parts of one total, and anything else a JSON array.
fn several(parts: Vec<(&String, Value)>) -> Reading {
    let sample = |(name, part): &(&String, Value)| {
        let value = part
            .as_f64()
            .or_else(|| parse_quantity(part.as_str()?.trim()).ok())?;
        Some(Sample {
            labels: Labels::from([("name".into(), name.to_string())]),
            value,
            at: Timestamp::UNIX_EPOCH,
        })
    };
    match parts.iter().map(sample).collect() {
        Some(samples) => Reading::Series {
            samples,
            additive: true,
        },
        None => Reading::Document(
            parts
                .into_iter()
                .map(|(_, part)| part)
                .collect::<Value>()
                .to_string(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;
    use trimsail_api::scaler::Input;

    use super::*;
    use crate::{discovery::Kind, watches::Stored};

    /// Reads `/data/v` of objects that have these values there.
    fn read(name: Option<&str>, values: &[Value]) -> Outcome {
        let object = |value| json!({"metadata": {"name": "a"}, "data": {"v": value}}).to_string();
        let trim =
            |value| Arc::new(Object::trim(&Kind::of::<ConfigMap>(), &object(value)).unwrap());
        let spec = WatchSource {
            name: name.map(Into::into),
            pointer: Some("/data/v".into()),
            ..WatchSource::default()
        };
        reading(
            &spec,
            &values.iter().map(trim).collect::<Vec<_>>(),
            Rules::of(&Input::default()),
        )
    }

    #[test]
    fn one_object_gives_its_text_and_several_give_a_sum_or_an_array() {
        assert_eq!(
            read(Some("a"), &[json!("\u{feff}a\nb")]),
            Ok(Reading::Document("a\nb".into()))
        );
        assert_eq!(
            read(None, &[json!(2), Value::Null, json!("500m")])
                .unwrap()
                .number(),
            Ok(2.5)
        );
        assert_eq!(
            read(None, &[json!(2), json!("b")]),
            Ok(Reading::Document(r#"[2,"b"]"#.into()))
        );
    }

    #[test]
    fn no_object_or_no_field_is_empty_and_too_much_is_a_failure() {
        for name in [Some("a"), None] {
            assert!(matches!(read(name, &[]), Err(Miss::Empty(_))));
            assert!(matches!(read(name, &[Value::Null]), Err(Miss::Empty(_))));
        }
        let half = json!("a".repeat(limits::REPLY_BYTES / 2));
        assert!(
            matches!(read(None, &[half.clone(), half]), Err(Miss::Failed(cause)) if cause.contains("1 MiB"))
        );
    }
}
