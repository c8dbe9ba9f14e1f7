//! One generation of a Scaler's spec, checked.

use std::sync::Arc;

use serde::Deserialize;
use trimsail_api::{
    ScalerSpec,
    scaler::{Input, Selection, status::NotReadyReason},
};
use trimsail_engine::Plan;

use crate::{Settings, not_ready::NotReady, watches::Object};

pub(super) struct Spec {
    pub generation: i64,
    /// What it selects, or what is wrong with it.
    pub selection: Result<Selection, NotReady>,
    /// For a spec that is wrong, one with no policies, which is enough to give baselines back.
    pub plan: Arc<Plan>,
    pub inputs: Box<[(String, Input)]>,
    /// Whether deleting the Scaler gives its targets their baselines back.
    pub restores: bool,
}

impl Spec {
    pub fn read(scaler: &Object, settings: &Settings) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            spec: ScalerSpec,
        }
        let invalid = |cause: &dyn std::fmt::Display| {
            NotReady::new(NotReadyReason::InvalidSpec, cause.to_string())
        };
        let (spec, checked) = match scaler.parse() {
            Ok(Envelope { spec }) => {
                let checked = spec
                    .plan()
                    .and_then(|plan| Ok((plan, spec.target.selection()?)));
                (spec, checked.map_err(|faults| invalid(&faults)))
            }
            Err(error) => (
                ScalerSpec::default(),
                Err(invalid(&format_args!("spec cannot be read: {error}"))),
            ),
        };
        let (plan, selection) = match checked {
            Ok((plan, selection)) => (plan, Ok(selection)),
            Err(trouble) => (Plan::default(), Err(trouble)),
        };
        Self {
            generation: scaler.meta().generation,
            selection,
            plan: Arc::new(Plan {
                dry_run: spec.dry_run || settings.dry_run,
                ..plan
            }),
            restores: spec.restores() && !spec.dry_run,
            inputs: spec.inputs.into_iter().collect(),
        }
    }

    pub fn is_selector(&self) -> bool {
        matches!(self.selection, Ok(Selection::Matching { .. }))
    }
}
