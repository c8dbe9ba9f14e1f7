//! One target's subscriptions to its Scaler's inputs.

use std::{collections::BTreeMap, sync::Arc};

use trimsail_engine::Reading;

use super::Surroundings;
use crate::{
    inputs::{InputSubscription, Request},
    targets::View,
};

pub(super) struct Feeds {
    /// The generation of the spec and the selector of the pods that they were made for.
    made_for: (i64, Option<Arc<str>>),
    subscriptions: Vec<InputSubscription>,
}

impl Feeds {
    /// The latest readings. Subscriptions that are out of date go only after the new ones have been made, so that a
    /// fetch that both need carries on.
    pub fn read(
        feeds: &mut Option<Self>,
        view: &View,
        around: &Surroundings<'_>,
    ) -> BTreeMap<String, Arc<Reading>> {
        let Surroundings {
            access,
            shift,
            spec,
            ..
        } = *around;
        let made_for = (spec.generation, view.pod_selector.clone());
        let feeds = match feeds {
            Some(feeds) if feeds.made_for == made_for => feeds,
            _ => {
                let request = |input| Request {
                    input,
                    namespace: access.namespace,
                    interval: spec.plan.interval.unsigned_abs(),
                    target_namespace: &view.target.reference.namespace,
                    pod_selector: view.pod_selector.as_deref(),
                };
                let requests = spec.inputs.iter().map(|(_, input)| request(input));
                let subscriptions = requests
                    .map(|it| shift.services.inputs.subscribe(it, access.notify))
                    .collect();
                feeds.insert(Self {
                    made_for,
                    subscriptions,
                })
            }
        };
        let names = spec.inputs.iter().map(|(name, _)| name.clone());
        names
            .zip(feeds.subscriptions.iter().map(InputSubscription::reading))
            .collect()
    }
}
