//! `trimsail explain`: why a count is what it is, from a Scaler's status and its Events.

mod forecast;
mod story;

use std::process::ExitCode;

use anyhow::bail;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use serde::Serialize;
use trimsail_api::{Scaler, scaler::status::TargetStatus};
use trimsail_controller::discovery::Kind;

use self::story::{PastChange, Story};
use crate::{
    cluster::ClusterArgs,
    flags::Namespace,
    output::{Output, Page, count, plain},
    survey::{ScaledBy, Survey, objects_of},
};

const RECENT_CHANGES: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trimsail explain web -n shop
  trimsail explain deploy/web -n shop")]
pub struct Args {
    /// A Scaler's name, or a workload such as deploy/web or hpa/web
    #[arg(value_name = "[KIND/]NAME")]
    subject: String,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    scalers: Vec<Story>,
    /// For a workload, the autoscalers other than Scalers that scale it.
    other_autoscalers: Vec<ScaledBy>,
}

pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let config = args.cluster.config().await?;
    let namespace = args.namespace.or_default(&config);
    let survey = Survey::connect(config).await?;
    let (kind, name) = match args.subject.split_once('/') {
        Some((kind, name)) => (Some(survey.kind_called(kind)?), name),
        None => (None, args.subject.as_str()),
    };
    if !name.split('.').all(trimsail_manifests::names::is_dns_label) {
        bail!("{name:?} is not a name; write a Scaler's, or a workload such as deploy/web");
    }
    let Some(kind) = kind.filter(|kind| kind.resource != Kind::of::<Scaler>().resource) else {
        let scaler = survey.existing_scaler(&namespace, name).await?;
        let report = Report {
            scalers: vec![tell(&survey, &scaler, |_| true).await],
            ..Report::default()
        };
        args.output
            .format
            .print(&report, |page| report.scalers[0].describe(page))?;
        return Ok(ExitCode::SUCCESS);
    };

    let subject = format!("{} {namespace}/{name}", kind.resource.kind);
    let Some(object) = survey.get(&kind, &namespace, name).await? else {
        bail!("there is no {subject}; check the name and -n")
    };
    let scalers = survey.scalers(Some(&namespace)).await;
    let mut links = survey.links(&scalers, Some(&namespace)).await;
    links.retain(|link| link.is_to(&kind, &namespace, name));
    let mut report = Report::default();
    for scaler in &scalers {
        let is_linked = links.iter().any(|link| {
            link.by.kind == "Scaler"
                && link.by.name == scaler.name_any()
                && Some(&link.by.namespace) == scaler.metadata.namespace.as_ref()
        });
        // A ScheduledScaler or a CustomPodAutoscaler is explained by the Scaler that it owns.
        let is_owned = scaler
            .owner_references()
            .iter()
            .any(|owner| object["metadata"]["uid"] == owner.uid);
        let is_subject = |entry: &TargetStatus| {
            is_owned
                || entry.namespace == namespace
                    && objects_of(entry)
                        .any(|(its, called)| its.kind == kind.resource.kind && called == name)
        };
        if is_linked || is_owned {
            report.scalers.push(tell(&survey, scaler, is_subject).await);
        }
    }
    report.other_autoscalers = links
        .into_iter()
        .map(|link| link.by)
        .filter(|by| by.kind != "Scaler")
        .collect();
    let replicas = if report.scalers.is_empty() && kind.scalable {
        survey.replicas(&kind, &namespace, name).await
    } else {
        None
    };
    args.output
        .format
        .print(&report, |page| describe(page, &report, &subject, replicas))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(page: &mut Page, report: &Report, subject: &str, replicas: Option<u32>) {
    report.scalers.iter().for_each(|story| story.describe(page));
    if report.scalers.is_empty() {
        let size =
            replicas.map(|replicas| format!(", which has {}", count(replicas as usize, "replica")));
        page.heading(format_args!(
            "No Scaler scales {subject}{}",
            size.unwrap_or_default()
        ));
    }
    if !report.other_autoscalers.is_empty() {
        page.heading("Other autoscalers of it");
        page.table(
            2,
            report.other_autoscalers.iter().map(|other| [plain(other)]),
        );
    }
}

/// The story of those of a Scaler's targets that `is_subject` accepts.
async fn tell(
    survey: &Survey,
    scaler: &Scaler,
    is_subject: impl Fn(&TargetStatus) -> bool,
) -> Story {
    let entries: Vec<&TargetStatus> = scaler
        .status
        .iter()
        .flat_map(|status| &status.targets)
        .filter(|entry| is_subject(entry))
        .collect();
    let mut story = Story::new(scaler, &entries);
    if let ([entry], [target]) = (&entries[..], &mut story.targets[..]) {
        target
            .next_changes
            .extend(forecast::after_the_next(scaler, entry).await);
    }

    // An Event is in the namespace of its workload. A GCE autoscaler has none, so its Events are the Scaler's.
    let namespace = match &entries[..] {
        [only] if only.api_version != trimsail_api::scaler::target::INSTANCE_GROUP_API_VERSION => {
            Some(only.namespace.as_str())
        }
        _ => scaler
            .metadata
            .namespace
            .as_deref()
            .filter(|_| scaler.spec.target.namespace_selector.is_none()),
    };
    let events = survey
        .list_or_note(&Kind::of::<Event>(), namespace, "reason=Scaled")
        .await;
    let changes = events.into_iter().filter_map(|event| {
        let event: Event = event.try_parse().ok()?;
        let (regarding, related) = (event.involved_object, event.related.unwrap_or_default());
        let (kind, name) = (regarding.kind?, regarding.name?);
        let is_about = |entry: &&TargetStatus| {
            objects_of(entry).any(|(its, called)| its.kind == kind && called == name)
        };
        let is_ours = regarding.uid == scaler.metadata.uid
            || related.uid == scaler.metadata.uid && entries.iter().any(is_about);
        is_ours.then_some(PastChange {
            at: event.event_time?.0,
            object: format!("{kind}/{name}"),
            message: event.message?,
        })
    });
    story.changes = changes.collect();
    story.changes.sort_by_key(|change| change.at);
    story
        .changes
        .drain(..story.changes.len().saturating_sub(RECENT_CHANGES));
    story
}
