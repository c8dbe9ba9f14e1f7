//! Names for targets, which stay the same across API versions, restarts and restores.

use std::fmt;

use trimsail_api::{checkpoint::CheckpointTarget, scaler::KindName};

use super::gce::GroupId;
use crate::{discovery::Kind, watches::Key};

/// An object with a `/scale` subresource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkloadId {
    pub key: Key,
    pub kind: KindName,
}

/// A workload, together with its HPA if it has one, or a GCE autoscaler.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum TargetId {
    Workload(WorkloadId),
    Group(GroupId),
}

impl TargetId {
    /// The target of a checkpoint in `namespace`.
    pub fn of_checkpoint(namespace: &str, target: &CheckpointTarget) -> Self {
        if target.is_instance_group() {
            return Self::Group(GroupId::at(&target.location, &target.name));
        }
        Self::Workload(WorkloadId {
            kind: KindName::new(&target.api_version, &target.kind),
            key: Key::new(namespace, &target.name),
        })
    }

    pub fn workload(&self) -> Option<&WorkloadId> {
        match self {
            Self::Workload(workload) => Some(workload),
            Self::Group(_) => None,
        }
    }

    /// A GCE autoscaler has none.
    pub fn namespace(&self) -> Option<&str> {
        Some(&self.workload()?.key.namespace)
    }
}

impl Kind {
    /// Its group and kind, with no version.
    pub(crate) fn name(&self) -> KindName {
        KindName::new(&self.resource.api_version, &self.resource.kind)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.key)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload(workload) => workload.fmt(f),
            Self::Group(group) => group.fmt(f),
        }
    }
}
