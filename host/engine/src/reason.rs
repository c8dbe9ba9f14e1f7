//! Puts a decision into one line for people.

use jiff::Timestamp;

use crate::{Limits, Opinion, PAUSE, Range, Stage, Step, Verdict, policy::Slot};

/// Why the count is what `steps` made it.
pub(crate) fn describe(
    steps: &[Step],
    slots: &[Slot],
    limits: Limits,
    switched_off: bool,
) -> String {
    if let Some(pause) = steps
        .iter()
        .rfind(|step| step.stage == Stage::Pause)
        .and_then(|step| step.by.as_ref())
        && matches!(
            pause.verdict,
            Verdict::Pin(_) | Verdict::Hold(crate::Direction::Both)
        )
    {
        return quote(pause, slots);
    }
    // The winner is the last verdict that moved the result, or a want that agrees with the baseline.
    let moved =
        |at: usize| steps[at].stage == Stage::Want || steps[at].result != steps[at - 1].result;
    let winner = (1..steps.len()).rfind(|&at| steps[at].by.is_some() && moved(at));
    let mut line = match winner.and_then(|at| steps[at].by.as_ref()) {
        Some(opinion) => quote(opinion, slots),
        None if switched_off => {
            "someone else scaled it to 0, so wants and minReplicas are off until it is scaled up"
                .into()
        }
        None => at_baseline(steps.first().map(|step| step.result), slots),
    };
    for at in winner.map_or(1, |at| at + 1)..steps.len() {
        let (before, after) = (steps[at - 1].result, steps[at].result);
        line += &match steps[at].stage {
            Stage::Damping => format!("; behavior slows the move to {before}"),
            Stage::NoShrink => "; not shrinking while a policy fails or the target sleeps".into(),
            Stage::Limits => format!("; held to {}", limit_passed(before, after, limits)),
            Stage::BackOff => "; shrinking waits while another writer keeps undoing it".into(),
            _ => continue,
        };
    }
    line
}

/// Says so when the limits kept a policy from getting what it asked for. A want under the minimum is routine.
pub(crate) fn cut_short(steps: &[Step], limits: Limits) -> Option<String> {
    let at = (1..steps.len()).rfind(|&at| steps[at].stage == Stage::Limits)?;
    let (before, after) = (steps[at - 1].result, steps[at].result);
    let asked = (1..at)
        .rfind(|&i| steps[i].stage == Stage::Want || steps[i].result != steps[i - 1].result)?;
    let Opinion {
        policy, verdict, ..
    } = steps[asked].by.as_ref()?;
    let limit = limit_passed(before, after, limits);
    match verdict {
        Verdict::Want(_) if after.max >= before.max => None,
        Verdict::Want(_) => Some(format!(
            "policy {policy} wants more than {limit}; raise it if the load is real"
        )),
        other => Some(format!(
            "policy {policy} says \"{other}\", which {limit} cuts short; change one of them"
        )),
    }
}

fn limit_passed(before: Range, after: Range, limits: Limits) -> String {
    match (limits.min, limits.max) {
        (_, Some(max)) if after.max < before.max => format!("maxReplicas {max}"),
        (min, _) => format!("minReplicas {}", min.unwrap_or(after.min)),
    }
}

fn quote(opinion: &Opinion, slots: &[Slot]) -> String {
    let Opinion {
        policy, verdict, ..
    } = opinion;
    match slots.iter().find(|slot| *slot.policy.name == **policy) {
        Some(slot) if slot.saved.failures > 0 => match verdict {
            Verdict::Want(count) => {
                format!("{policy} is failing, so its fallback of {count} applies")
            }
            Verdict::Hold(_) => format!("{policy} is failing, so the count is held"),
            _ => format!("{policy} is failing, so its last minimum stands"),
        },
        Some(slot) if !slot.saved.decision.reason.is_empty() => {
            format!("{policy}: {}", slot.saved.decision.reason)
        }
        _ => format!("{policy}: {verdict}"),
    }
}

/// Nothing moves the target, so name the policy that last changed its mind: that is what let it go.
fn at_baseline(baseline: Option<Range>, slots: &[Slot]) -> String {
    let line = baseline.map_or_else(String::new, |baseline| {
        format!("at its baseline of {baseline}")
    });
    if let Some(failing) = slots.iter().find(|slot| slot.saved.failures > 0) {
        return format!("{line} ({} is failing)", failing.policy.name);
    }
    // That it is not paused is news only after a pause.
    let is_news =
        |slot: &Slot| slot.policy.name != PAUSE || slot.verdicts_changed_at > Timestamp::MIN;
    let with_a_reason = slots
        .iter()
        .filter(|slot| is_news(slot) && !slot.saved.decision.reason.is_empty());
    match with_a_reason
        .rev()
        .max_by_key(|slot| slot.verdicts_changed_at)
    {
        Some(slot) => format!(
            "{line} ({}: {})",
            slot.policy.name, slot.saved.decision.reason
        ),
        None => line,
    }
}
