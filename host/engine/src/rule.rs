//! A Scaler as its targets see it, and the order in which several apply to one target.

use std::{collections::BTreeMap, fmt, sync::Arc};

use jiff::Timestamp;

use crate::{Labels, Plan, Reading};

/// A Scaler's namespace and name. It has no UID, so that it stays the same across a restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

/// One version of a Scaler, shared by all of its targets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub id: RuleId,
    /// With a priority it is a layer over the target's base. Without, it may be the base.
    pub priority: Option<u32>,
    pub is_selector: bool,
    pub created: Timestamp,
    /// `onDelete: Keep`.
    pub keeps_on_delete: bool,
    pub plan: Arc<Plan>,
    pub annotations: Arc<Labels>,
}

/// A rule's relation to one target.
#[derive(Clone, Debug)]
pub struct Match {
    pub rule: Arc<Rule>,
    pub state: MatchState,
    /// The latest readings of the rule's inputs for this target.
    pub inputs: BTreeMap<String, Arc<Reading>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchState {
    Applies,
    /// Its spec cannot be used, so its policies do not run and their last verdicts stand.
    Suspended,
    /// The Scaler exists but has no say: it is hidden, in conflict, a dry run, or no match.
    Withdrawn,
    Deleting,
}

impl RuleId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Rule {
    /// An unnamed base rule, for trying a plan on its own.
    pub fn of(plan: Plan) -> Self {
        Self {
            plan: Arc::new(plan),
            ..Self::default()
        }
    }
}

impl Match {
    /// `rule` applies, and has no readings.
    pub fn new(rule: Arc<Rule>) -> Self {
        Self {
            rule,
            state: MatchState::Applies,
            inputs: BTreeMap::new(),
        }
    }
}

impl MatchState {
    /// Whether the rule's verdicts count.
    pub fn has_a_say(self) -> bool {
        matches!(self, Self::Applies | Self::Suspended)
    }
}

/// The base among the rules of one target: of those with no priority, the oldest that names the
/// target, else the oldest selector. It hides the others that have no priority.
pub fn base_of<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Option<&'a Rule> {
    rules
        .into_iter()
        .filter(|rule| rule.priority.is_none())
        .min_by_key(|rule| (rule.is_selector, rule.created, &rule.id))
}
