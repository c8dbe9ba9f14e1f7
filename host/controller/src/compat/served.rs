//! A foreign kind that this host serves, and its objects.

use std::sync::Arc;

use serde_json::Value;
use trimsail_api::compat::{DesiredState, ForeignKind};

use crate::{Context, discovery::Kind, watches::Object};

pub(super) struct ServedKind {
    pub context: Arc<Context>,
    pub foreign: ForeignKind,
    pub kind: Arc<Kind>,
}

/// One version of an object, and what it asks for.
pub(super) struct ParsedObject {
    pub object: Arc<Object>,
    pub json: Value,
    pub desired: DesiredState,
}

impl ServedKind {
    pub fn parse(&self, object: Arc<Object>) -> ParsedObject {
        // An object that is nested too deeply to parse reads as empty, and so is reported as
        // invalid.
        let json = object.parse().unwrap_or_default();
        let desired = self
            .foreign
            .desired_state(&json, self.context.settings.cpa_pods);
        ParsedObject {
            object,
            json,
            desired,
        }
    }
}
