//! Which autoscaler a Scaler means, with the host's own project and zone filled in, and whether it may have it.

use std::fmt;

use trimsail_api::scaler::{status::NotReadyReason, target::InstanceGroup};

use crate::{
    gce::{Home, HomeSubscription},
    not_ready::NotReady,
    notify::Subscription,
    targets::Access,
};

/// One autoscaler. Nothing in it is safe in a URL before [`GroupId::check`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GroupId {
    pub project: String,
    pub is_regional: bool,
    /// The zone or the region.
    pub location: String,
    pub name: String,
}

/// Completes a Scaler's `spec.target`.
pub(crate) struct Locator {
    /// Asked for only by a Scaler that leaves something out, in a namespace that has a grant.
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

    /// Holds each part to the characters that Compute Engine allows, none of which means anything in a URL.
    pub fn check(&self) -> Result<(), String> {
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
                return Err(format!(
                    "spec.target.{field}: GCE has no such {field}; use lower-case letters, digits and dashes"
                ));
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
    pub fn new(
        group: &InstanceGroup,
        Access {
            context,
            namespace,
            notify,
            ..
        }: Access<'_>,
    ) -> Self {
        let is_whole = group.project.is_some() && (group.zone.is_some() || group.region.is_some());
        let needs_home = !is_whole && context.settings.config.gce.serves(namespace);
        Self {
            home: needs_home.then(|| context.gce.home(notify)),
        }
    }

    pub fn locate(&self, group: &InstanceGroup, access: Access<'_>) -> Result<GroupId, NotReady> {
        let own = |part: fn(Home) -> String| match self.home.as_ref().map(Subscription::get) {
            Some(Some(Ok(home))) => Ok(part(home)),
            Some(Some(Err(cause))) => Err(NotReady::new(
                NotReadyReason::TargetUnavailable,
                format!(
                    "the host's own project and zone are not known ({cause}); set them in spec.target"
                ),
            )),
            Some(None) => Err(NotReady::starting("the host's own project and zone")),
            None => Err(NotReady::new(
                NotReadyReason::Forbidden,
                format!(
                    "no GCE project is granted to the namespace {}; the operator can add one to gce.projects in the \
                     host's --config",
                    access.namespace
                ),
            )),
        };
        let id = GroupId {
            project: group
                .project
                .clone()
                .map_or_else(|| own(|home| home.project), Ok)?,
            is_regional: group.region.is_some(),
            location: group
                .region
                .clone()
                .or(group.zone.clone())
                .map_or_else(|| own(|home| home.zone), Ok)?,
            name: group.name.clone(),
        };
        id.check()
            .map_err(|fault| NotReady::new(NotReadyReason::InvalidSpec, fault))?;
        // Before any claim is made, so that a namespace with no grant cannot stand in the way of one that has it.
        let granted = access
            .context
            .settings
            .config
            .gce
            .check(&id.project, access.namespace);
        granted
            .map(|()| id)
            .map_err(|refusal| NotReady::new(NotReadyReason::Forbidden, refusal))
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
