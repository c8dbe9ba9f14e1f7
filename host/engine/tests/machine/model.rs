//! A seeded model test. Three Scalers with random schedules overlap on one target, while people
//! edit and release it, Scalers come, go and turn into dry runs, hosts are killed or fail over
//! between any two writes, and the namespace is restored from backups.
//!
//! The invariants:
//! - After every single write, a successor would work out an acceptable baseline.
//! - Once the host is idle, the target is where the rules put that baseline.
//! - A deleted Scaler is released only then, and not during a pause.
//! - Nothing is written to a paused target, and a dry run asks for no write at all.
//! - With every Scaler gone, the baseline is back and no checkpoint is left.

mod events;
mod history;
mod oracle;

use proptest::{collection::vec, prelude::*};

use self::{
    events::{event, schedules},
    history::History,
};
use crate::harness::{Harness, seeded};

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_workload_is_where_its_rules_put_it_and_never_loses_its_baseline(
        schedules in schedules(),
        events in vec(event(), 1..60),
    ) {
        History::new(Harness::at(4), schedules).play(events);
    }

    #[test]
    fn an_hpa_is_where_its_rules_put_it_and_never_loses_its_own_range(
        schedules in schedules(),
        events in vec(event(), 1..60),
    ) {
        History::new(Harness::at(4).hpa(2, 8), schedules).play(events);
    }
}
