//! Which namespaces may scale which Google Cloud projects.

use std::path::PathBuf;

use serde::Deserialize;
use trimsail_sources::{Namespaces, endpoint::UrlPrefix};

use super::{error::GrantError, yaml};

/// The `gce` section. Without it no Scaler may name an instance group.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Gce {
    #[serde(deserialize_with = "yaml::or_empty")]
    pub projects: Vec<Project>,
    /// A service account's key, in place of Application Default Credentials.
    pub credentials_file: Option<PathBuf>,
    /// In place of `https://compute.googleapis.com/compute/v1`.
    pub api_url: Option<UrlPrefix>,
}

/// One entry of `gce.projects`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub id: String,
    /// Has no default, since a project is not for every tenant unless the operator says so.
    pub namespaces: Namespaces,
}

impl Gce {
    /// Whether any project is granted to `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        self.projects
            .iter()
            .any(|project| project.namespaces.contains(namespace))
    }

    /// Checks that the Scalers of `namespace` may scale the groups of `project`.
    pub fn check(&self, project: &str, namespace: &str) -> Result<(), GrantError> {
        if self
            .projects
            .iter()
            .any(|grant| grant.id == project && grant.namespaces.contains(namespace))
        {
            return Ok(());
        }
        Err(GrantError::Project {
            project: project.into(),
            namespace: namespace.into(),
        })
    }
}
