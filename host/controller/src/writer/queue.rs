//! Which write starts next, and how many are under way at once.
//!
//! An API server serves its requests side by side, so each one that is under way slows an urgent one. A small burst
//! therefore takes only a few places, and a large one all that the limit allows.

use trimsail_engine::fair;

const COUNTS: Pace = Pace {
    fewest: 4,
    waiting_per_place: 16,
};
const OTHERS: Pace = Pace {
    fewest: 1,
    waiting_per_place: 64,
};

/// Who goes first. Within each, namespaces take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// As `Scale`, for a pause that a person asked for. It overtakes the writes of its own namespace only.
    Pause,
    /// A count or a range, and what must be saved before one.
    Scale,
    /// Status, and objects that we keep for others.
    Report,
    Event,
}

/// The writes that wait, and a count of those under way.
pub(super) struct Queue<T> {
    limit: usize,
    counts: fair::Queue<T>,
    reports: fair::Queue<T>,
    events: fair::Queue<T>,
    scaling: Flow,
    reporting: Flow,
}

/// A write that has started. Give it back with [`Queue::finish`].
pub(super) struct Place {
    is_scaling: bool,
    is_slow: bool,
}

/// The writes of counts, or all the others.
#[derive(Default)]
struct Flow {
    running: usize,
    /// Of those, the ones that have taken so long that they are no longer waited for.
    slow: usize,
    /// The most that have waited since none did.
    burst: usize,
}

/// How many places a burst takes.
#[derive(Clone, Copy)]
struct Pace {
    fewest: usize,
    waiting_per_place: usize,
}

impl Priority {
    /// The label of its metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pause | Self::Scale => "scale",
            Self::Report => "report",
            Self::Event => "event",
        }
    }
}

impl<T> Queue<T> {
    pub fn new(limit: usize) -> Self {
        let (counts, reports, events, scaling, reporting) = Default::default();
        Self {
            limit: limit.max(1),
            counts,
            reports,
            events,
            scaling,
            reporting,
        }
    }

    pub fn push(&mut self, namespace: &str, priority: Priority, job: T) {
        match priority {
            Priority::Pause => self.counts.push_ahead(namespace, job),
            Priority::Scale => self.counts.push(namespace, job),
            Priority::Report => self.reports.push(namespace, job),
            Priority::Event => self.events.push(namespace, job),
        }
    }

    /// The write to start now, if there is room for it.
    pub fn start(&mut self) -> Option<(T, Place)> {
        self.scaling.note_waiting(self.counts.len());
        self.reporting
            .note_waiting(self.reports.len() + self.events.len());
        if self.scaling.running + self.reporting.running >= self.limit {
            return None;
        }
        let is_scaling = self.has_counts();
        let job = if is_scaling {
            self.scaling.has_room(COUNTS).then(|| self.counts.pop())
        } else {
            // Some room is always left for a count, however slow the reports are.
            let has_room = self.reporting.running < (self.limit * 3).div_ceil(4)
                && self.reporting.has_room(OTHERS);
            has_room.then(|| self.reports.pop().or_else(|| self.events.pop()))
        }??;
        let place = Place {
            is_scaling,
            is_slow: false,
        };
        self.flow(&place).running += 1;
        Some((job, place))
    }

    /// Stops waiting for a write, which from now on counts against the limit alone.
    pub fn note_slow(&mut self, place: &mut Place) {
        self.flow(place).slow += usize::from(!std::mem::replace(&mut place.is_slow, true));
    }

    pub fn finish(&mut self, place: Place) {
        let flow = self.flow(&place);
        flow.running -= 1;
        flow.slow -= usize::from(place.is_slow);
    }

    pub fn has_counts(&self) -> bool {
        !self.counts.is_empty()
    }

    pub fn waiting_events(&self) -> usize {
        self.events.len()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty() && self.reports.is_empty() && self.events.is_empty()
    }

    pub fn is_at_rest(&self) -> bool {
        self.scaling.running + self.reporting.running == 0
    }

    fn flow(&mut self, place: &Place) -> &mut Flow {
        if place.is_scaling {
            &mut self.scaling
        } else {
            &mut self.reporting
        }
    }
}

impl Flow {
    fn note_waiting(&mut self, waiting: usize) {
        self.burst = if waiting == 0 {
            0
        } else {
            self.burst.max(waiting)
        };
    }

    fn has_room(&self, pace: Pace) -> bool {
        self.running - self.slow < pace.fewest.max(self.burst / pace.waiting_per_place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(priority: Priority, jobs: usize) -> Queue<usize> {
        let mut queue = Queue::new(16);
        (0..jobs).for_each(|job| queue.push("shop", priority, job));
        queue
    }

    fn start_all(queue: &mut Queue<usize>) -> Vec<Place> {
        std::iter::from_fn(|| queue.start())
            .map(|(_, place)| place)
            .collect()
    }

    #[test]
    fn a_burst_takes_places_by_its_size_and_reports_never_take_all() {
        let places = |priority, jobs| start_all(&mut holding(priority, jobs)).len();
        assert_eq!(
            [3, 40, 128, 5000].map(|jobs| places(Priority::Scale, jobs)),
            [3, 4, 8, 16]
        );
        assert_eq!(
            [3, 40, 128, 5000].map(|jobs| places(Priority::Report, jobs)),
            [1, 1, 2, 12]
        );
    }

    #[test]
    fn a_large_burst_keeps_its_places_to_its_end() {
        let mut queue = holding(Priority::Scale, 320);
        for _ in 0..20 {
            let places = start_all(&mut queue);
            assert_eq!(places.len(), 16);
            places.into_iter().for_each(|place| queue.finish(place));
        }
        assert!(queue.is_empty() && queue.is_at_rest());
    }

    #[test]
    fn slow_writes_hold_back_nothing_below_the_limit() {
        let mut queue = holding(Priority::Scale, 40);
        let rounds = [(); 5].map(|()| {
            start_all(&mut queue)
                .iter_mut()
                .map(|place| queue.note_slow(place))
                .count()
        });
        assert_eq!(rounds, [4, 4, 4, 4, 0]);
    }

    #[test]
    fn a_pause_goes_ahead_of_its_namespaces_counts() {
        let mut queue = holding(Priority::Scale, 40);
        queue.push("shop", Priority::Pause, 99);
        assert_eq!(queue.start().map(|(job, _)| job), Some(99));
    }
}
