//! Where a ScheduledScaler's instance group is.
//!
//! Its spec has no field for that: the original uses the project and zone that it runs in. A new
//! leader can be in another zone, so the host records the location once, in an annotation.

use std::{fmt, str::FromStr};

use crate::{
    Scaler,
    scaler::{TargetSpec, target::INSTANCE_GROUP_KIND},
};

/// The annotation that holds a [`Location`].
pub const LOCATION: &str = "trimsail.dev/gce-location";

/// Written `PROJECT/zones/ZONE` or `PROJECT/regions/REGION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub project: String,
    pub is_regional: bool,
    /// The zone or the region.
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a location; write one such as my-project/zones/us-central1-a")]
pub struct InvalidLocation(String);

impl Location {
    /// Where a Scaler's instance group is: by its spec, or else by the group that it last scaled.
    pub fn of(scaler: &Scaler) -> Option<Self> {
        let in_status = || {
            let mut targets = scaler.status.as_ref()?.targets.iter();
            let group = targets.find(|target| target.kind == INSTANCE_GROUP_KIND)?;
            group.namespace.parse().ok()
        };
        Self::in_spec(&scaler.spec.target).or_else(in_status)
    }

    fn in_spec(target: &TargetSpec) -> Option<Self> {
        Some(Self {
            project: target.project.clone()?,
            is_regional: target.region.is_some(),
            name: target.region.clone().or_else(|| target.zone.clone())?,
        })
    }

    pub fn apply_to(&self, target: &mut TargetSpec) {
        target.project = Some(self.project.clone());
        target.zone = (!self.is_regional).then(|| self.name.clone());
        target.region = self.is_regional.then(|| self.name.clone());
    }
}

impl FromStr for Location {
    type Err = InvalidLocation;

    fn from_str(text: &str) -> Result<Self, InvalidLocation> {
        match text.trim().split('/').collect::<Vec<_>>()[..] {
            [project, scope @ ("zones" | "regions"), name]
                if !project.is_empty() && !name.is_empty() =>
            {
                Ok(Self {
                    project: project.into(),
                    is_regional: scope == "regions",
                    name: name.into(),
                })
            }
            _ => Err(InvalidLocation(text.into())),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.is_regional { "regions" } else { "zones" };
        write!(f, "{}/{scope}/{}", self.project, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ScalerSpec, ScalerStatus, scaler::status::TargetStatus};

    #[test]
    fn a_location_reads_back_as_written_and_nothing_else_parses() {
        for text in [
            "example.com:shop/zones/us-central1-a",
            "shop/regions/europe-west4",
        ] {
            assert_eq!(text.parse::<Location>().unwrap().to_string(), text);
        }
        for text in [
            "us-central1-a",
            "shop/zone/a",
            "/zones/a",
            "shop/zones/",
            "a/zones/b/c",
        ] {
            assert!(text.parse::<Location>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_scaler_with_no_zone_is_where_its_status_says() {
        let location = |text: &str| text.parse::<Location>().unwrap();
        let mut scaler = Scaler::new("pool", ScalerSpec::default());
        assert_eq!(Location::of(&scaler), None);

        let group = TargetStatus {
            kind: INSTANCE_GROUP_KIND.into(),
            namespace: "shop/zones/a".into(),
            ..TargetStatus::default()
        };
        scaler.status = Some(ScalerStatus {
            targets: vec![group],
            ..ScalerStatus::default()
        });
        assert_eq!(Location::of(&scaler), Some(location("shop/zones/a")));

        location("shop/regions/b").apply_to(&mut scaler.spec.target);
        assert_eq!(Location::of(&scaler), Some(location("shop/regions/b")));
    }
}
