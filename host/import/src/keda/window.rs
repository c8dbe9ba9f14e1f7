//! One of KEDA's cron triggers.

use std::iter::successors;

use jiff::Timestamp;
use trimsail_api::compat::Field;
use trimsail_engine::calendar::{self, Dialect, Recurrence};

/// How many firings are compared, to learn whether a start and an end take turns.
const SAMPLES: usize = 64;

pub(super) struct Window {
    pub zone: String,
    pub start: String,
    pub end: String,
    pub replicas: u32,
}

impl Window {
    pub fn read(metadata: &Field<'_>) -> Option<Self> {
        let zone = metadata
            .get("timezone")
            .required_text("write an IANA name, such as Europe/Berlin")?;
        metadata.get("timezone").check(calendar::zone(&zone))?;
        let [start, end] = ["start", "end"].map(|key| {
            let text = metadata
                .get(key)
                .required_text("write a cron expression, such as \"0 8 * * *\"")?;
            let recurrence =
                metadata
                    .get(key)
                    .check(Recurrence::parse(&text, Dialect::Cron, ""))?;
            Some((text, firings(&recurrence)))
        });
        let replicas = metadata
            .get("desiredReplicas")
            .required("write the count for the window")?
            .count();
        let ((start, starts), (end, ends)) = (start?, end?);
        if starts == ends {
            return metadata
                .get("end")
                .refuse("it fires whenever start does; give them different times");
        }
        let mut edges: Vec<_> = starts
            .iter()
            .map(|at| (at, true))
            .chain(ends.iter().map(|at| (at, false)))
            .collect();
        edges.sort();
        if edges
            .windows(2)
            .take(SAMPLES)
            .any(|pair| pair[0].1 == pair[1].1)
        {
            metadata.get("end").note(
                "start and end do not take turns, and a window is open only from a start to the next end; check the \
                 result with trimsail simulate",
            );
        }
        Some(Self {
            zone,
            start,
            end,
            replicas: replicas?,
        })
    }
}

fn firings(recurrence: &Recurrence) -> Vec<Timestamp> {
    successors(Some(Timestamp::UNIX_EPOCH), |&at| recurrence.next(at).ok())
        .skip(1)
        .take(SAMPLES)
        .collect()
}
