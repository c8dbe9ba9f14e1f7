//! A host that could not keep checkpoints would lose baselines, so it stops before it changes
//! anything.

use anyhow::{bail, ensure};
use futures::future::try_join_all;
use trimsail_api::{Scaler, ScalerCheckpoint};

use crate::{Context, context::is_allowed, discovery::Kind};

const READ_VERBS: [&str; 2] = ["list", "watch"];
const WRITE_VERBS: [&str; 3] = ["create", "update", "delete"];

pub(crate) async fn check(context: &Context) -> anyhow::Result<()> {
    let catalog = context.catalog.get();
    for kind in [Kind::of::<Scaler>(), Kind::of::<ScalerCheckpoint>()] {
        ensure!(
            catalog.find(&kind.name()).is_ok(),
            "the cluster has no {} kind; install it with: trimsail crds | kubectl apply \
             --server-side --force-conflicts -f -",
            kind.resource.kind
        );
    }

    let namespaces = match context.settings.watch_namespaces.as_slice() {
        [] => &[String::new()],
        names => names,
    };
    let roles = try_join_all(namespaces.iter().map(|it| review_role(context, it))).await?;
    // Where some namespaces work, the others only make their own Scalers not `Ready`.
    if roles.contains(&Role::LacksCheckpoints) && !roles.contains(&Role::Complete) {
        let verbs = "get, list, watch, create, update, delete";
        let rule = Kind::of::<ScalerCheckpoint>().missing_rule("", verbs);
        bail!("cannot keep checkpoints: {rule}, or run helm upgrade with this version's chart");
    }
    Ok(())
}

/// What the host may do in one namespace.
#[derive(PartialEq)]
enum Role {
    Complete,
    /// It may watch Scalers there, so the role is an older version's.
    LacksCheckpoints,
    /// Not even that, as when the namespace has been deleted.
    Missing,
}

async fn review_role(context: &Context, namespace: &str) -> anyhow::Result<Role> {
    let (scalers, checkpoints) = (Kind::of::<Scaler>(), Kind::of::<ScalerCheckpoint>());
    let may = async |verb: &str, kind: &Kind| {
        let (group, plural) = (&kind.resource.group, &kind.resource.plural);
        is_allowed(&context.cluster, verb, group, plural, namespace).await
    };
    let writes = WRITE_VERBS
        .into_iter()
        .filter(|_| !context.settings.dry_run);
    let verbs = READ_VERBS.into_iter().chain(writes);
    let allowed = try_join_all(verbs.map(|verb| may(verb, &checkpoints))).await?;
    Ok(if !allowed.contains(&false) {
        Role::Complete
    } else if may("watch", &scalers).await? {
        Role::LacksCheckpoints
    } else {
        Role::Missing
    })
}
