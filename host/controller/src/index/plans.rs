//! Lets Scalers that decide alike, as those from one template do, hold one plan between them.

use std::{collections::VecDeque, sync::Arc};

use trimsail_engine::Plan;

/// Few enough to search in full.
const MOST_KEPT: usize = 32;

/// The plans that were used last, the latest first.
#[derive(Default)]
pub(super) struct RecentPlans(VecDeque<Arc<Plan>>);

impl RecentPlans {
    pub fn share(&mut self, plan: Plan) -> Arc<Plan> {
        let place = self.0.iter().position(|kept| **kept == plan);
        let kept = place.and_then(|place| self.0.remove(place));
        let shared = kept.unwrap_or_else(|| Arc::new(plan));
        self.0.push_front(shared.clone());
        self.0.truncate(MOST_KEPT);
        shared
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    fn every(seconds: i64) -> Plan {
        Plan {
            interval: SignedDuration::from_secs(seconds),
            ..Plan::default()
        }
    }

    #[test]
    fn a_plan_in_steady_use_is_shared_and_the_others_are_let_go() {
        let mut plans = RecentPlans::default();
        let (common, rare) = (plans.share(every(1)), plans.share(every(2)));
        for seconds in 3..100 {
            assert_eq!(*plans.share(every(seconds)), every(seconds));
            assert!(Arc::ptr_eq(&plans.share(every(1)), &common));
        }
        assert_eq!(Arc::strong_count(&rare), 1);
    }
}
