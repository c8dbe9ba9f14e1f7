//! The `pause` policy: holds or pins a workload as the annotations on it, its Scaler and its Namespace say.

use trimsail_sdk::{annotations::Annotation, prelude::*};

/// The annotations that pause. On one object, an earlier count beats a later one.
const SWITCHES: [(&str, Switch); 10] = [
    ("trimsail.dev/paused-replicas", Switch::Replicas),
    ("autoscaling.keda.sh/paused-replicas", Switch::Replicas),
    (
        "v1.custompodautoscaler.com/paused-replicas",
        Switch::Replicas,
    ),
    ("trimsail.dev/paused", Switch::Hold(Direction::Both)),
    ("autoscaling.keda.sh/paused", Switch::Hold(Direction::Both)),
    ("trimsail.dev/paused-until", Switch::Until),
    (
        "trimsail.dev/paused-scale-in",
        Switch::Hold(Direction::Down),
    ),
    (
        "autoscaling.keda.sh/paused-scale-in",
        Switch::Hold(Direction::Down),
    ),
    ("trimsail.dev/paused-scale-out", Switch::Hold(Direction::Up)),
    (
        "autoscaling.keda.sh/paused-scale-out",
        Switch::Hold(Direction::Up),
    ),
];

#[derive(Clone, Copy)]
enum Switch {
    Replicas,
    Hold(Direction),
    Until,
}

/// Takes no config: it reads annotations on the target, the Scaler and the Namespace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pause {}

impl Policy for Pause {
    fn evaluate(self) -> Result<Decision> {
        clock::wake_at(Instant::NEVER);
        let mut found: Vec<_> = annotations::all()
            .filter_map(|annotation| {
                Some((
                    SWITCHES
                        .iter()
                        .position(|(key, _)| *key == annotation.key)?,
                    annotation,
                ))
            })
            .collect();
        found.sort_by_key(|(rank, annotation)| (annotation.on, *rank));

        let (mut pauses, mut fault) = (Vec::new(), None);
        for (rank, annotation) in &found {
            match SWITCHES[*rank].1.read(annotation) {
                Ok(pause) => pauses.extend(pause),
                Err(fix) => fault = fault.or_else(|| Some(unreadable(annotation, fix))),
            }
        }
        let first = |verdict| pauses.iter().find(|(given, _)| *given == verdict);

        if let Some((pin, reason)) = pauses
            .iter()
            .find(|(verdict, _)| matches!(verdict, Verdict::Pin(_)))
        {
            let reason = fault.map_or_else(|| reason.clone(), |fault| format!("{reason}; {fault}"));
            return Ok(Decision::new(reason).with(*pin));
        }
        if let Some(fault) = fault {
            return Err(Failure::Config(fault));
        }
        Ok(
            match [Direction::Both, Direction::Down, Direction::Up]
                .map(Verdict::Hold)
                .map(first)
            {
                [None, Some((_, down)), Some((_, up))] => {
                    Decision::new(format!("{down}; {up}")).hold(Direction::Both)
                }
                [Some((hold, reason)), ..]
                | [_, Some((hold, reason)), _]
                | [.., Some((hold, reason))] => Decision::new(reason).with(*hold),
                [None, None, None] => Decision::new("not paused"),
            },
        )
    }
}

impl Switch {
    /// The verdict and reason that the annotation calls for, if any, or how to write it.
    fn read(self, annotation: &Annotation) -> Result<Option<(Verdict, String)>, &'static str> {
        let value = annotation.value.trim();
        let (verdict, what) = match self {
            Self::Replicas => {
                let count = value
                    .parse::<i32>()
                    .ok()
                    .and_then(|count| u32::try_from(count).ok());
                let count = count.ok_or("a whole number of replicas, such as \"0\"")?;
                (Verdict::Pin(count), format!("paused at {count}"))
            }
            // Go's booleans, as KEDA reads them.
            Self::Hold(direction) => match (value.to_ascii_lowercase().as_str(), direction) {
                ("false" | "f" | "0", _) => return Ok(None),
                ("true" | "t" | "1", Direction::Both) => {
                    (Verdict::Hold(direction), "paused".into())
                }
                ("true" | "t" | "1", Direction::Down) => {
                    (Verdict::Hold(direction), "scale-in paused".into())
                }
                ("true" | "t" | "1", Direction::Up) => {
                    (Verdict::Hold(direction), "scale-out paused".into())
                }
                _ => return Err("\"true\" or \"false\""),
            },
            Self::Until => {
                let end = absolute_time(value)
                    .ok_or("a time with Z or an offset, such as 2027-11-26T08:00:00Z")?;
                if end <= clock::now() {
                    return Ok(None);
                }
                clock::wake_at(end);
                (
                    Verdict::Hold(Direction::Both),
                    format!("paused until {value}"),
                )
            }
        };
        Ok(Some((verdict, format!("{what} by {annotation}"))))
    }
}

/// A time that means the same in every zone. To guess the zone of any other could end a pause hours early.
fn absolute_time(text: &str) -> Option<Instant> {
    let at = calendar::parse_time(text, "").ok()?;
    (calendar::parse_time(text, "Etc/GMT+12") == Ok(at)).then_some(at)
}

fn unreadable(annotation: &Annotation, fix: &str) -> String {
    let start: String = annotation.value.chars().take(40).collect();
    format!("{annotation} is {start:?}; write {fix}, or remove it")
}

export!(Pause, name = "pause");
