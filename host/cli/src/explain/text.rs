//! `explain`'s report in plain words.

use jiff::tz::TimeZone;
use trimsail_engine::PAUSE;

use super::{
    events::RECENT_CHANGES,
    report::{PastChange, Policy, Report, ScalerReport, Target},
};
use crate::{
    autoscalers::{Role, ScaledBy},
    decision::NextChange,
    output::{DIM, GOOD, Page, WARN, count, local_time, plain, span, styled},
    times,
};

pub fn describe_workload(page: &mut Page, report: &Report, subject: &str, replicas: Option<u32>) {
    let size = replicas.map(|it| format!(", which has {}", count(it as usize, "replica")));
    let size = size.unwrap_or_default();
    if report.scalers.is_empty() {
        page.heading(format_args!("No Scaler scales {subject}{size}"));
    } else if report.scalers.iter().all(|it| it.targets.is_empty()) {
        page.heading(format_args!("No Scaler holds {subject}{size}"));
        page.line("  It has no checkpoint to restore, and no status lists it.");
    } else {
        describe_sizes(page, report);
    }
    describe_rules(
        page,
        &report.rules,
        report.scalers.iter().any(|it| it.targets.is_empty()),
    );
    describe_details(page, report);

    if !report.other_autoscalers.is_empty() {
        page.heading("Other autoscalers of it");
        page.table(2, report.other_autoscalers.iter().map(|it| [plain(it)]));
    }
}

/// A report on one Scaler.
pub fn describe(page: &mut Page, report: &Report) {
    for scaler in &report.scalers {
        match &scaler.targets[..] {
            [] => page.heading(format_args!("{} scales nothing at present", title(scaler))),
            [_] => describe_sizes(page, report),
            several => {
                let (title, total) = (title(scaler), several.len() + scaler.omitted_targets);
                page.heading(format_args!(
                    "{title} has {total} targets; explain one as KIND/NAME for more"
                ));
                let row = |it: &Target| [plain(&it.target), plain(it.current), plain(&it.reason)];
                page.table(2, several.iter().map(row));
            }
        }
        if scaler.omitted_targets > 0 {
            let omitted = scaler.omitted_targets;
            page.line(format_args!(
                "  Its status has no room for {omitted} more; `trimsail targets` lists them."
            ));
        }
    }
    describe_rules(page, &report.rules, false);
    describe_details(page, report);
}

/// Where the one target is: by the rule that sets its count, and by each dry run.
fn describe_sizes(page: &mut Page, report: &Report) {
    let role = |scaler: &ScalerReport| {
        let mut rules = report.rules.iter();
        rules
            .find(|it| (&it.namespace, &it.name) == (&scaler.namespace, &scaler.name))?
            .role
    };
    let with_targets = || (report.scalers.iter()).filter_map(|it| Some((it, it.targets.first()?)));
    let real = with_targets().filter(|(it, _)| role(it) != Some(Role::DryRun));
    let deciding = real.min_by_key(|(it, _)| role(it) != Some(Role::Applies));
    let dry_runs = with_targets().filter(|(it, _)| role(it) == Some(Role::DryRun));

    for (scaler, target) in deciding.into_iter().chain(dry_runs) {
        // An overridden Scaler reports the count that a layer sets.
        let layer = report
            .rules
            .iter()
            .find(|it| it.role == Some(Role::Applies));
        let name = match layer.filter(|_| role(scaler) == Some(Role::Overridden)) {
            Some(layer) => format!("Scaler {}", layer.id()),
            None => title(scaler),
        };
        describe_size(page, scaler, &name, target);
    }
}

fn describe_size(page: &mut Page, scaler: &ScalerReport, name: &str, target: &Target) {
    let (current, desired) = (target.current, target.desired);
    let verb = if scaler.is_host_stopped { "was" } else { "is" };
    page.heading(format_args!("{} {verb} at {current}", target.target));

    let mut say = |sentence: String| page.line(format_args!("  {}", plain(sentence)));
    say(if scaler.is_host_stopped {
        format!("{name} wanted it at {desired} when its host stopped.")
    } else if scaler.dry_run {
        format!("{name} is a dry run and writes nothing. It would have it at {desired}.")
    } else if current == desired {
        format!("{name} keeps it there.")
    } else {
        format!("{name} has yet to take it to {desired}.")
    });
    if !target.reason.is_empty() {
        say(format!("Why: {}.", target.reason));
    }
    if target.baseline != desired {
        let baseline = target.baseline;
        say(format!(
            "With no bound, pin or hold it would be at its baseline of {baseline}."
        ));
    }
    if let Some(actual) = target.actual.filter(|&actual| actual != current.replicas) {
        say(format!("Its pods have yet to follow: it has {actual}."));
    }
}

/// A single plain Scaler has been named already, so it gets a table only if `always`.
fn describe_rules(page: &mut Page, rules: &[ScaledBy], always: bool) {
    let is_plain = |rule: &ScaledBy| rule.priority.is_none() && !rule.is_left_out();
    if !always && rules.len() <= 1 && rules.iter().all(is_plain) {
        return;
    }

    page.heading("Rules, in the order that they apply");
    let row = |rule: &ScaledBy| {
        let layer = match rule.priority {
            Some(priority) => format!("priority {priority}"),
            None if rule.is_in_force() => "base".into(),
            None => "no priority".into(),
        };
        let style = if rule.role == Some(Role::Applies) {
            GOOD
        } else {
            WARN
        };
        [
            plain(format_args!("Scaler {}", rule.id())),
            layer,
            styled(style, rule.role.unwrap_or(Role::Applies)),
            plain(
                rule.detail
                    .as_ref()
                    .or(rule.state.as_ref())
                    .map_or("", String::as_str),
            ),
        ]
    };
    page.table(2, rules.iter().map(row));
}

fn describe_details(page: &mut Page, report: &Report) {
    let scalers = &report.scalers;
    for scaler in scalers {
        let owner = match scalers.len() {
            1 => String::new(),
            _ => format!(" of {}", title(scaler)),
        };
        describe_policies(page, scaler, &owner);
        describe_problems(page, scaler, &owner);
    }
    if scalers.is_empty() {
        return;
    }

    let zone = scalers.iter().find_map(|scaler| scaler.zone.clone());
    let zone = zone.unwrap_or(TimeZone::UTC);
    describe_changes(page, scalers, &zone);
    // Those in force come first, and all have the target's own coming changes.
    let mut only_targets = scalers.iter().filter(|it| it.targets.len() == 1);
    if let Some(scaler) = only_targets.next() {
        NextChange::list(page, &scaler.targets[0].next_changes, &zone);
    }
}

fn describe_policies(page: &mut Page, scaler: &ScalerReport, owner: &str) {
    let [target] = &scaler.targets[..] else {
        return;
    };
    let is_idle_pause = |it: &Policy| it.name == PAUSE && it.result.verdicts() == Some(&[]);
    let shown = target.policies.iter().filter(|it| !is_idle_pause(it));
    let rows: Vec<[String; 3]> = shown
        .map(|policy| {
            let mut verdicts = policy.result.cell();
            if target.winner.as_ref() == Some(&policy.name) {
                verdicts += &format!(" {}", styled(GOOD, "(wins)"));
            }
            [plain(&policy.name), verdicts, plain(policy.result.why())]
        })
        .collect();

    if !rows.is_empty() {
        page.heading(format_args!(
            "Policies{owner}, when status was last written"
        ));
        page.table(2, rows);
    }
}

fn describe_problems(page: &mut Page, scaler: &ScalerReport, owner: &str) {
    if scaler.problems.is_empty() {
        return;
    }
    page.heading(match scaler.ready {
        Some(true) => format!("Restrictions{owner}"),
        _ => format!("Problems{owner}"),
    });
    let problems = scaler.problems.iter();
    page.table(
        2,
        problems.map(|it| [styled(WARN, &it.reason), plain(&it.message)]),
    );
}

fn describe_changes(page: &mut Page, scalers: &[ScalerReport], zone: &TimeZone) {
    let mut changes: Vec<&PastChange> = scalers.iter().flat_map(|it| &it.changes).collect();
    changes.sort_by_key(|change| change.at);
    let changes = &changes[changes.len().saturating_sub(RECENT_CHANGES)..];

    page.heading(format_args!("Recent changes ({})", times::zone_name(zone)));
    if changes.is_empty() {
        let whom = if scalers.len() == 1 {
            "this Scaler"
        } else {
            "these Scalers"
        };
        page.line(format_args!(
            "  None by {whom}, as far back as the cluster keeps Events."
        ));
    }

    let row = |change: &&PastChange| {
        let mut message = change.message.clone();
        if let [only] = scalers {
            message = message.replacen(&format!(" by {}", title(only)), "", 1);
            if only.targets.len() > 1 {
                message = format!("{}: {message}", change.object);
            }
        }
        let age = span(times::now().duration_since(change.at));
        [
            local_time(change.at, zone),
            styled(DIM, format_args!("{age} ago")),
            plain(message),
        ]
    };
    page.table(2, changes.iter().map(row));
}

fn title(scaler: &ScalerReport) -> String {
    format!("Scaler {}/{}", scaler.namespace, scaler.name)
}
