//! Reads a cluster once, for the commands that report on it: its objects, and who scales which.

use std::{fmt, sync::Arc};

use anyhow::{Context, anyhow};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimsail_api::{
    Scaler,
    scaler::{
        KindName,
        status::{READY, TargetStatus},
    },
};
use trimsail_controller::{
    cluster::{CALL_TIMEOUT, CallError, Cluster, within},
    discovery::{Catalog, Kind},
    foreign_autoscalers,
};

use crate::output;

const PAGE: u32 = 500;

pub struct Survey {
    pub cluster: Cluster,
    pub catalog: Catalog,
}

/// One autoscaler's hold on one object.
pub struct Link {
    pub namespace: String,
    pub kind: KindName,
    pub name: String,
    pub by: ScaledBy,
}

#[derive(Clone, Serialize)]
pub struct ScaledBy {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// For a Scaler: `dry run`, or why it is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

impl Survey {
    pub async fn connect(config: kube::Config) -> anyhow::Result<Self> {
        let cluster = Cluster::new(config).context("cannot use the cluster's credentials")?;
        let unreachable = || {
            format!(
                "cannot use the API server at {}; check --kubeconfig, --context and the network",
                cluster.url()
            )
        };
        let catalog = Catalog::read(&cluster, &Catalog::default())
            .await
            .with_context(unreachable)?;
        Ok(Self { cluster, catalog })
    }

    /// The objects of a kind in one namespace or in all. `fields` is a field selector, or empty.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        fields: &str,
    ) -> Result<Vec<DynamicObject>, CallError> {
        let api: Api<DynamicObject> = match namespace.filter(|_| kind.namespaced) {
            Some(namespace) => {
                Api::namespaced_with(self.cluster.client(), namespace, &kind.resource)
            }
            None => Api::all_with(self.cluster.client(), &kind.resource),
        };
        let (mut objects, mut params) =
            (Vec::new(), ListParams::default().limit(PAGE).fields(fields));
        loop {
            let page = within(CALL_TIMEOUT, api.list(&params)).await?;
            objects.extend(page.items);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(objects),
            }
        }
    }

    /// The same, but a kind that cannot be read is noted and left out.
    pub async fn list_or_note(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        fields: &str,
    ) -> Vec<DynamicObject> {
        self.list(kind, namespace, fields)
            .await
            .unwrap_or_else(|error| {
                output::note(format_args!(
                    "{} are left out: {error}",
                    kind.resource.plural
                ));
                Vec::new()
            })
    }

    /// `None` if there is no such object.
    pub async fn get(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> anyhow::Result<Option<Value>> {
        match self.cluster.get(&kind.path(namespace, name)).await {
            Ok(json) => Ok(Some(serde_json::from_str(&json)?)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(anyhow!(
                "cannot read {} {namespace}/{name}: {error}",
                kind.resource.kind
            )),
        }
    }

    pub async fn scaler(&self, namespace: &str, name: &str) -> anyhow::Result<Option<Scaler>> {
        let found = self.get(&Kind::of::<Scaler>(), namespace, name).await?;
        found
            .map(serde_json::from_value)
            .transpose()
            .with_context(|| format!("cannot read Scaler {namespace}/{name}"))
    }

    /// The same, but its absence is an error that suggests another name.
    pub async fn existing_scaler(&self, namespace: &str, name: &str) -> anyhow::Result<Scaler> {
        if let Some(scaler) = self.scaler(namespace, name).await? {
            return Ok(scaler);
        }
        let others = self
            .list(&Kind::of::<Scaler>(), Some(namespace), "")
            .await
            .unwrap_or_default();
        let meant = trimsail_sandbox::closest(
            name,
            others
                .iter()
                .filter_map(|other| other.metadata.name.as_deref()),
        );
        let fix = meant.map_or_else(
            || "check the name and -n".into(),
            |meant| format!("did you mean {meant}?"),
        );
        Err(anyhow!(
            "there is no Scaler {name} in namespace {namespace}; {fix}"
        ))
    }

    /// Every Scaler that the user may see, since one in the admin namespace can reach into any other.
    pub async fn scalers(&self, namespace: Option<&str>) -> Vec<Scaler> {
        let kind = Kind::of::<Scaler>();
        let objects = match self.list(&kind, None, "").await {
            Ok(objects) => objects,
            Err(error) if error.code() == Some(404) => Vec::new(),
            Err(_) => self.list_or_note(&kind, namespace, "").await,
        };
        objects
            .into_iter()
            .filter_map(|object| object.try_parse().ok())
            .collect()
    }

    /// What `scalers` and the other autoscalers scale.
    pub async fn links(&self, scalers: &[Scaler], namespace: Option<&str>) -> Vec<Link> {
        let mut links: Vec<Link> = scalers.iter().flat_map(links_of_scaler).collect();
        for (api_version, name) in foreign_autoscalers::KINDS {
            let Ok(kind) = self.catalog.find(&KindName::new(api_version, name)) else {
                continue;
            };
            links.extend(
                self.list_or_note(&kind, namespace, "")
                    .await
                    .iter()
                    .filter_map(|object| link_of_rival(name, object)),
            );
        }
        links
    }

    /// A workload's configured count. `None` if it has none, or it cannot be read.
    pub async fn replicas(&self, kind: &Kind, namespace: &str, name: &str) -> Option<u32> {
        let scale = self
            .cluster
            .get(&format!("{}/scale", kind.path(namespace, name)))
            .await
            .ok()?;
        // A count of 0 is left out.
        Some(
            u32::deserialize(&serde_json::from_str::<Value>(&scale).ok()?["spec"]["replicas"])
                .unwrap_or(0),
        )
    }

    /// The kind that kubectl would take `word` for: a kind, a plural or a short name, with or without `.group`.
    pub fn kind_called(&self, word: &str) -> anyhow::Result<Arc<Kind>> {
        let (word, group) = word
            .split_once('.')
            .map_or((word, None), |(word, group)| (word, Some(group)));
        let found = self.catalog.kinds().find(|kind| {
            let mut names = [&kind.resource.kind, &kind.resource.plural]
                .into_iter()
                .chain(&kind.short_names);
            names.any(|name| name.eq_ignore_ascii_case(word))
                && group.is_none_or(|group| group == kind.resource.group)
        });
        found.cloned().with_context(|| {
            format!("the cluster has no kind {word}; write one such as deploy, sts or hpa")
        })
    }
}

impl Link {
    pub fn is_to(&self, kind: &Kind, namespace: &str, name: &str) -> bool {
        (self.namespace.as_str(), self.name.as_str(), &self.kind.kind)
            == (namespace, name, &kind.resource.kind)
            && self
                .kind
                .group
                .as_ref()
                .is_none_or(|group| *group == kind.resource.group)
    }
}

/// Such as `Scaler/web (dry run)`.
impl fmt::Display for ScaledBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        self.state
            .iter()
            .try_for_each(|state| write!(f, " ({state})"))
    }
}

/// An entry's own object and, for an HPA, its workload.
pub fn objects_of(entry: &TargetStatus) -> impl Iterator<Item = (KindName, &str)> {
    let workload = entry
        .workload
        .iter()
        .map(|it| (KindName::new(&it.api_version, &it.kind), it.name.as_str()));
    std::iter::once((
        KindName::new(&entry.api_version, &entry.kind),
        entry.name.as_str(),
    ))
    .chain(workload)
}

fn links_of_scaler(scaler: &Scaler) -> Vec<Link> {
    let state = match scaler
        .status
        .as_ref()
        .and_then(|status| status.condition(READY))
    {
        None => Some("no host runs it".into()),
        Some(ready) if ready.status != "True" => Some(ready.reason.clone()),
        Some(_) => scaler.spec.dry_run.then(|| "dry run".into()),
    };
    let by = ScaledBy {
        kind: "Scaler".into(),
        namespace: scaler.namespace().unwrap_or_default(),
        name: scaler.name_any(),
        state,
    };
    let link = |namespace: &str, kind, name: &str| Link {
        namespace: namespace.into(),
        kind,
        name: name.into(),
        by: by.clone(),
    };
    let entries = scaler.status.iter().flat_map(|status| &status.targets);
    let mut links: Vec<Link> = entries
        .flat_map(|entry| objects_of(entry).map(|(kind, name)| link(&entry.namespace, kind, name)))
        .collect();
    let target = &scaler.spec.target;
    if let Some((kind, name)) = target
        .kind
        .as_ref()
        .zip(target.name.as_ref())
        .filter(|_| links.is_empty())
    {
        links.push(link(
            &by.namespace,
            kind_name(target.api_version.as_deref(), kind),
            name,
        ));
    }
    links
}

fn link_of_rival(kind: &str, object: &DynamicObject) -> Option<Link> {
    let field = |name: &str| {
        object.data["spec"]["scaleTargetRef"][name]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let by = ScaledBy {
        kind: kind.into(),
        namespace: object.namespace()?,
        name: object.name_any(),
        state: None,
    };
    let kind = kind_name(field("apiVersion"), field("kind").unwrap_or("Deployment"));
    Some(Link {
        namespace: by.namespace.clone(),
        kind,
        name: field("name")?.into(),
        by,
    })
}

fn kind_name(api_version: Option<&str>, kind: &str) -> KindName {
    api_version.map_or_else(
        || KindName {
            group: None,
            kind: kind.into(),
        },
        |version| KindName::new(version, kind),
    )
}
