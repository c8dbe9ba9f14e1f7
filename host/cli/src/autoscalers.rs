//! Who scales a workload: the Scalers that match it, and the other autoscalers that name it.

mod foreign;
mod index;
mod rules;
#[cfg(test)]
mod tests;

use std::fmt;

pub use foreign::ForeignAutoscalers;
pub use index::{ScalerIndex, Workload, objects_of};
pub use rules::skips;
use serde::Serialize;
use trimsail_engine::RuleId;

use crate::hosts::Hosts;

/// One autoscaler of one workload.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ScaledBy {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    /// For a Scaler, its part in this workload's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Why it has that role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// For a Scaler: `dry run`, or why it is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The Lease of the host that runs it.
    #[serde(skip)]
    pub lease: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Applies,
    /// It applies, but a higher priority sets the count.
    Overridden,
    DryRun,
    /// It has no priority, and another Scaler is the base.
    Hidden,
    /// Its selector matches, but it leaves the workload alone.
    Skipped,
}

const NO_HOST: &str = "no host runs it";

impl ScaledBy {
    pub fn id(&self) -> RuleId {
        RuleId::new(&self.namespace, &self.name)
    }

    /// Whether its verdicts count.
    pub fn is_in_force(&self) -> bool {
        matches!(self.role, Some(Role::Applies | Role::Overridden))
    }

    pub fn is_left_out(&self) -> bool {
        matches!(self.role, Some(Role::Hidden | Role::Skipped))
    }

    /// A stopped host's last word is no longer the Scaler's state.
    pub fn note_host(&mut self, hosts: &Hosts) {
        if hosts.is_stopped(self.lease.as_deref()) {
            self.state = Some(NO_HOST.into());
        }
    }
}

/// Such as `Scaler/web (priority 10, overridden)`.
impl fmt::Display for ScaledBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let priority = self.priority.map(|it| format!("priority {it}"));
        let role = self.role.filter(|&role| role != Role::Applies);
        let mut remarks = Vec::from_iter(priority);
        remarks.extend(role.map(|role| role.to_string()));
        remarks.extend(self.state.clone());
        remarks.dedup_by(|a, b| a.eq_ignore_ascii_case(b));

        write!(f, "{}/{}", self.kind, self.name)?;
        if remarks.is_empty() {
            return Ok(());
        }
        write!(f, " ({})", remarks.join(", "))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Applies => "applies",
            Self::Overridden => "overridden",
            Self::DryRun => "dry run",
            Self::Hidden => "hidden",
            Self::Skipped => "skipped",
        })
    }
}
