//! In which namespaces the watches can be acted on. A fault in one leaves the others working.

use tokio::time::Instant;

use crate::{
    Settings,
    not_ready::NotReady,
    watches::{Freshness, Stored, Watch},
};

/// The namespaces in which a watch cannot be acted on, and why. `None` stands for all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Outages(Vec<(Option<String>, NotReady)>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Availability {
    pub scalers: Outages,
    pub checkpoints: Outages,
    pub namespaces: Outages,
    pub hpas: Outages,
    pub other_autoscalers: Outages,
    /// Watches that have long shown only what they saw last.
    pub cut_off: Outages,
    /// For a one-off decision, the namespaces whose Scalers it looks at. Empty for all.
    pub horizon: Vec<String>,
}

impl Outages {
    /// Only a list begun at or after `since` counts.
    pub fn read<T: Stored>(watch: &Watch<T>, since: Option<Instant>) -> Self {
        Self::read_except(watch, since, |_| false)
    }

    /// As [`Outages::read`], but a kind that is not installed counts as having no objects.
    pub fn read_optional<T: Stored>(watch: &Watch<T>, since: Option<Instant>) -> Self {
        let is_missing =
            |it: &Freshness| matches!(it, Freshness::Failed(error) if error.code() == Some(404));
        Self::read_except(watch, since, is_missing)
    }

    /// Where the watch has been failing for a while. What it saw last is still acted on.
    pub fn read_cut_off<T: Stored>(watch: &Watch<T>) -> Self {
        let outages = watch.lasting_errors().map(|(namespace, error)| {
            (
                namespace.map(String::from),
                NotReady::of_watch(watch.kind(), &error),
            )
        });
        Self(outages.collect())
    }

    fn read_except<T: Stored>(
        watch: &Watch<T>,
        since: Option<Instant>,
        is_harmless: impl Fn(&Freshness) -> bool,
    ) -> Self {
        let shards = watch.freshness_by_namespace(since);
        let shards = shards.filter(|(_, freshness)| !is_harmless(freshness));
        let outages = shards.filter_map(|(namespace, freshness)| {
            let problem = NotReady::of_freshness(watch.kind(), &freshness)?;
            Some((namespace.map(String::from), problem))
        });
        Self(outages.collect())
    }

    pub fn of(&self, namespace: &str) -> Option<NotReady> {
        let outages = self.0.iter();
        let covering = outages.filter(|(it, _)| it.as_ref().is_none_or(|it| it == namespace));
        NotReady::worst(covering.map(|(_, problem)| problem.clone()))
    }

    /// The worst in any namespace.
    pub fn any(&self) -> Option<NotReady> {
        NotReady::worst(self.0.iter().map(|(_, problem)| problem.clone()))
    }

    pub fn is_listing(&self, namespace: &str) -> bool {
        self.of(namespace).is_some_and(|it| it.is_starting())
    }
}

impl FromIterator<Self> for Outages {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|outages| outages.0).collect())
    }
}

impl Availability {
    /// Why nothing in `namespace` may be decided.
    pub fn obstacle(&self, namespace: &str, settings: &Settings) -> Option<NotReady> {
        // An admin's Scaler may apply anywhere, but a fault there must not stop every namespace.
        let admin_scalers = self.scalers.of(&settings.admin_namespace);
        // A role may lack the autoscalers for good, so scaling goes on without them.
        let hpas = self.hpas.of(namespace).filter(|it| !it.is_forbidden());
        let other_autoscalers = self.other_autoscalers.of(namespace);
        let obstacles = [
            self.scalers.of(namespace),
            self.checkpoints.of(namespace),
            // A Namespace may hold a pause.
            self.namespaces.of(namespace),
            admin_scalers.filter(NotReady::is_starting),
            hpas,
            other_autoscalers.filter(NotReady::is_starting),
        ];
        NotReady::worst(obstacles.into_iter().flatten())
    }

    /// Something that cannot be watched in `namespace`, though scaling goes on.
    pub fn blind_spot(&self, namespace: &str) -> Option<NotReady> {
        let hpas = self.hpas.of(namespace);
        hpas.or_else(|| self.other_autoscalers.of(namespace))
            .or_else(|| self.cut_off.of(namespace))
    }

    /// Whether a Scaler of `namespace` may exist though the index lacks it.
    pub fn hides_scalers(&self, namespace: &str) -> bool {
        let is_in_sight = self.horizon.is_empty() || self.horizon.iter().any(|it| it == namespace);
        !is_in_sight || self.scalers.of(namespace).is_some()
    }
}

#[cfg(test)]
mod tests {
    use trimsail_api::scaler::status::NotReadyReason;

    use super::*;

    fn outage(namespace: &str, reason: NotReadyReason) -> Outages {
        Outages(vec![(Some(namespace.into()), NotReady::new(reason, ""))])
    }

    #[test]
    fn the_admin_namespace_is_waited_for_but_its_failure_stops_no_other() {
        let settings = Settings::default();
        let with = |reason| Availability {
            scalers: outage(&settings.admin_namespace, reason),
            ..Availability::default()
        };
        assert!(
            with(NotReadyReason::Starting)
                .obstacle("shop", &settings)
                .is_some()
        );

        let denied = with(NotReadyReason::Forbidden);
        assert_eq!(denied.obstacle("shop", &settings), None);
        assert!(denied.hides_scalers(&settings.admin_namespace));
        assert!(!denied.hides_scalers("shop"));
    }
}
