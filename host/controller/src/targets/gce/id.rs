//! Which autoscaler a Scaler means, with the host's own project and zone filled in, and whether it
//! may have it.

use std::fmt;

use trimsail_api::scaler::{status::NotReadyReason, target::InstanceGroup};

use crate::{
    config::Gce,
    gce::{Home, HomeSubscription},
    not_ready::NotReady,
    targets::Access,
};

/// Names the field of `spec.target` that holds the name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.target.{0}: GCE has no such {0}; use lower-case letters, digits and dashes")]
struct InvalidName(&'static str);

/// One autoscaler. Nothing in it is safe in a URL before [`GroupId::check_grant`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GroupId {
    pub project: String,
    pub is_regional: bool,
    /// The zone or the region.
    pub location: String,
    pub name: String,
}

/// Fills in what a Scaler's `spec.target` leaves out.
#[derive(Default)]
pub(crate) struct Locator {
    /// Asked for only once a Scaler needs it, in a namespace that has a grant.
    home: Option<HomeSubscription>,
}

impl GroupId {
    /// The reverse of [`GroupId::place`].
    pub fn at(place: &str, name: &str) -> Self {
        let mut parts = place.splitn(3, '/');
        let [project, scope, location] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self {
            project: project.into(),
            is_regional: scope == "regions",
            location: location.into(),
            name: name.into(),
        }
    }

    /// Such as `my-project/zones/us-central1-a`.
    pub fn place(&self) -> String {
        format!(
            "{}/{}/{}",
            self.project,
            if self.is_regional { "regions" } else { "zones" },
            self.location
        )
    }

    /// Whether the Scalers of `namespace` may scale it.
    pub fn check_grant(&self, config: &Gce, namespace: &str) -> Result<(), NotReady> {
        self.check()
            .map_err(|fault| NotReady::new(NotReadyReason::InvalidSpec, fault.to_string()))?;
        config
            .check(&self.project, namespace)
            .map_err(|refusal| NotReady::new(NotReadyReason::Forbidden, refusal.to_string()))
    }

    /// Whether it agrees with all that `group` says.
    fn fits(&self, group: &InstanceGroup) -> bool {
        let location = group.region.as_ref().or(group.zone.as_ref());
        self.name == group.name
            && self.is_regional == group.region.is_some()
            && group.project.as_ref().is_none_or(|it| *it == self.project)
            && location.is_none_or(|it| *it == self.location)
    }

    /// Holds each part to the characters that Compute Engine allows, none of which means anything
    /// in a URL.
    fn check(&self) -> Result<(), InvalidName> {
        let location = if self.is_regional { "region" } else { "zone" };
        // A project may be scoped to a domain, as in `example.com:shop`.
        for (field, text, also) in [
            ("name", &self.name, "-"),
            (location, &self.location, "-"),
            ("project", &self.project, "-.:"),
        ] {
            let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
            if text.len() > 128
                || !text.starts_with(is_plain)
                || !text.chars().all(|c| is_plain(c) || also.contains(c))
            {
                return Err(InvalidName(field));
            }
        }
        Ok(())
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the GCE autoscaler {} in {}", self.name, self.place())
    }
}

impl Locator {
    /// `earlier` are the autoscalers that the Scaler has scaled. One of them comes before the
    /// host's own zone, since the next leader may run in another.
    pub fn locate(
        &mut self,
        group: &InstanceGroup,
        namespace: &str,
        earlier: impl IntoIterator<Item = GroupId>,
        access: Access<'_>,
    ) -> Result<GroupId, NotReady> {
        let id = match earlier.into_iter().find(|id| id.fits(group)) {
            Some(id) => id,
            None => GroupId {
                project: match &group.project {
                    Some(project) => project.clone(),
                    None => self.home(namespace, access)?.project,
                },
                is_regional: group.region.is_some(),
                location: match group.region.as_ref().or(group.zone.as_ref()) {
                    Some(location) => location.clone(),
                    None => self.home(namespace, access)?.zone,
                },
                name: group.name.clone(),
            },
        };
        id.check_grant(&access.context.settings.config.gce, namespace)?;
        Ok(id)
    }

    fn home(&mut self, namespace: &str, access: Access<'_>) -> Result<Home, NotReady> {
        if !access.context.settings.config.gce.serves(namespace) {
            let message = format!(
                "no GCE project is granted to the namespace {namespace}; the operator can add one \
                 to gce.projects in the host's --config"
            );
            return Err(NotReady::new(NotReadyReason::Forbidden, message));
        }
        let subscribe = || access.context.gce.home(access.notify);
        match self.home.get_or_insert_with(subscribe).get() {
            Some(Ok(home)) => Ok(home),
            Some(Err(cause)) => {
                let message = format!(
                    "the host's own project and zone are not known ({cause}); set them in spec.target"
                );
                Err(NotReady::new(NotReadyReason::TargetUnavailable, message))
            }
            None => Err(NotReady::starting("the host's own project and zone")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_reads_back_as_it_was_written() {
        for place in [
            "example.com:shop/zones/us-central1-a",
            "shop/regions/europe-west4",
        ] {
            let id = GroupId::at(place, "pool-1");
            assert_eq!((id.place().as_str(), id.check()), (place, Ok(())));
        }
    }

    #[test]
    fn an_earlier_autoscaler_fits_only_a_spec_that_does_not_contradict_it() {
        let earlier = GroupId::at("shop/zones/a", "pool");
        let fits = |name: &str, zone: Option<&str>, region: Option<&str>| {
            earlier.fits(&InstanceGroup {
                name: name.into(),
                project: None,
                zone: zone.map(Into::into),
                region: region.map(Into::into),
            })
        };
        assert!(fits("pool", None, None) && fits("pool", Some("a"), None));
        assert!(!fits("other", None, None));
        assert!(!fits("pool", Some("b"), None) && !fits("pool", None, Some("a")));
    }

    #[test]
    fn no_part_can_leave_its_segment() {
        for text in [
            "", "..", "a/../b", "a?b=c", "a&b", "a#", "a%2fb", "a b", "a\\b",
        ] {
            let good = GroupId::at("p/zones/z", "n");
            let (project, location, name) = (text.into(), text.into(), text.into());
            for id in [
                GroupId {
                    project,
                    ..good.clone()
                },
                GroupId {
                    location,
                    ..good.clone()
                },
                GroupId { name, ..good },
            ] {
                assert!(id.check().is_err(), "{id}");
            }
        }
    }
}
