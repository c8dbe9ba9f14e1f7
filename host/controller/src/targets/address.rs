//! Names for targets, which stay the same across API versions and restarts.

use std::fmt;

use trimsail_api::scaler::{
    KindName,
    status::TargetStatus,
    target::{HPA_KIND, INSTANCE_GROUP_API_VERSION, INSTANCE_GROUP_KIND},
};

use super::gce::GroupId;
use crate::watches::Key;

/// An object with a `/scale` subresource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkloadId {
    pub key: Key,
    pub kind: KindName,
}

/// A target, and the way in which it is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Address {
    Workload(WorkloadId),
    /// An HPA in the workload's namespace.
    Hpa {
        name: String,
        workload: WorkloadId,
    },
    Group(GroupId),
}

impl Address {
    /// The target that an entry of status is about.
    pub fn of(entry: &TargetStatus) -> Self {
        let id = |api_version: &str, kind: &str, name: &str| WorkloadId {
            kind: KindName::new(api_version, kind),
            key: Key::new(&entry.namespace, name),
        };
        match &entry.workload {
            Some(it) => Self::Hpa {
                name: entry.name.clone(),
                workload: id(&it.api_version, &it.kind, &it.name),
            },
            None if entry.api_version == INSTANCE_GROUP_API_VERSION
                && entry.kind == INSTANCE_GROUP_KIND =>
            {
                Self::Group(GroupId::at(&entry.namespace, &entry.name))
            }
            None => Self::Workload(id(&entry.api_version, &entry.kind, &entry.name)),
        }
    }

    /// The workload whose count it governs, where that is in the cluster.
    pub fn workload(&self) -> Option<&WorkloadId> {
        let (Self::Workload(workload) | Self::Hpa { workload, .. }) = self else {
            return None;
        };
        Some(workload)
    }

    /// What two Scalers must not share, whichever way each reaches it.
    pub fn subject(&self) -> Self {
        self.workload()
            .map_or_else(|| self.clone(), |workload| Self::Workload(workload.clone()))
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.key)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload(workload) => workload.fmt(f),
            Self::Hpa { name, workload } => {
                write!(f, "{HPA_KIND} {}/{name}", workload.key.namespace)
            }
            Self::Group(id) => id.fmt(f),
        }
    }
}
