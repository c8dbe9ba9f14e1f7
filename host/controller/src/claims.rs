//! Which Scaler may write to a target. One that must give way keeps its claim until it has put the baseline back, so
//! the next finds the target at its own size.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{notify::Notify, targets::Address, watches::Key};

/// The claims of one term. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Claims(Arc<Mutex<Register>>);

#[derive(Default)]
struct Register {
    contests: HashMap<Arc<Address>, Contest>,
    next_id: u64,
}

#[derive(Default)]
struct Contest {
    holder: Option<u64>,
    claimants: Vec<(u64, Arc<Rank>, Notify)>,
}

/// The least wins: a Scaler that names its target before one that selects it, and then the older.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub by_selector: bool,
    pub created: Timestamp,
    pub scaler: Key,
}

/// A wish to write to a target, until it is dropped. Its bell rings when its standing may have changed.
pub(crate) struct Claim {
    claims: Claims,
    subject: Arc<Address>,
    id: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Holds,
    /// It holds the target, but must hand it to this Scaler.
    MustYield(Key),
    /// This Scaler has the better claim.
    Outranked(Key),
    /// It is next, once the holder has let go.
    Awaits(Key),
}

impl Claims {
    /// `resumes` says that the Scaler left the target away from its baseline in an earlier term.
    pub fn claim(
        &self,
        address: &Address,
        rank: Arc<Rank>,
        resumes: bool,
        notify: &Notify,
    ) -> Claim {
        let subject = Arc::new(address.subject());
        let mut register = self.0.lock();
        register.next_id += 1;
        let id = register.next_id;
        let contest = register.contests.entry(subject.clone()).or_default();
        contest.notify();
        contest.claimants.reserve_exact(1);
        contest.claimants.push((id, rank, notify.clone()));
        contest.holder = contest.holder.or(resumes.then_some(id));
        Claim {
            claims: self.clone(),
            subject,
            id,
        }
    }
}

impl Contest {
    fn notify(&self) {
        self.claimants
            .iter()
            .for_each(|(.., notify)| notify.notify());
    }

    fn rank_of(&self, id: u64) -> Option<&Arc<Rank>> {
        self.claimants
            .iter()
            .find(|claimant| claimant.0 == id)
            .map(|(_, rank, _)| rank)
    }
}

impl Claim {
    /// Where it stands at `rank`, which an edit of the Scaler can change. The best claim takes a free target.
    pub fn standing(&self, rank: &Arc<Rank>) -> Standing {
        let mut register = self.claims.0.lock();
        let contest = register.contests.entry(self.subject.clone()).or_default();
        if let Some(own) = contest
            .claimants
            .iter_mut()
            .find(|(id, own, _)| *id == self.id && own != rank)
        {
            own.1 = rank.clone();
            contest.notify();
        }
        let better = contest
            .claimants
            .iter()
            .map(|(_, other, _)| other)
            .filter(|other| *other < rank)
            .min();
        let better = better.map(|better| better.scaler.clone());
        if better.is_none() {
            contest.holder.get_or_insert(self.id);
        }
        match (contest.holder.filter(|&holder| holder != self.id), better) {
            (None, None) => Standing::Holds,
            (None, Some(better)) if contest.holder.is_some() => Standing::MustYield(better),
            (_, Some(better)) => Standing::Outranked(better),
            (Some(holder), None) => {
                Standing::Awaits(contest.rank_of(holder).unwrap_or(rank).scaler.clone())
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut register = self.claims.0.lock();
        let Some(contest) = register.contests.get_mut(&self.subject) else {
            return;
        };
        contest.claimants.retain(|&(id, ..)| id != self.id);
        contest.holder.take_if(|holder| *holder == self.id);
        contest.notify();
        if contest.claimants.is_empty() {
            register.contests.remove(&self.subject);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use trimsail_api::scaler::KindName;

    use super::*;
    use crate::targets::WorkloadId;

    fn web() -> WorkloadId {
        WorkloadId {
            kind: KindName::new("apps/v1", "Deployment"),
            key: Key::new("shop", "web"),
        }
    }

    fn rank(name: &str, by_selector: bool, created: i64) -> Arc<Rank> {
        Arc::new(Rank {
            by_selector,
            created: Timestamp::from_second(created).unwrap(),
            scaler: key(name),
        })
    }

    fn key(name: &str) -> Key {
        Key::new("shop", name)
    }

    #[test]
    fn a_named_scaler_waits_for_an_older_selector_to_hand_over() {
        let (claims, notify) = (Claims::default(), Notify::default());
        let (nights, named) = (rank("nights", true, 1), rank("named", false, 2));
        let held = claims.claim(
            &Address::Workload(web()),
            nights.clone(),
            false,
            &Notify::default(),
        );
        assert_eq!(held.standing(&nights), Standing::Holds);

        let through_hpa = Address::Hpa {
            name: "web".into(),
            workload: web(),
        };
        let next = claims.claim(&through_hpa, named.clone(), false, &notify);
        assert_eq!(next.standing(&named), Standing::Awaits(key("nights")));
        assert_eq!(held.standing(&nights), Standing::MustYield(key("named")));

        drop(held);
        assert_eq!(
            (notify.notified().now_or_never(), next.standing(&named)),
            (Some(()), Standing::Holds)
        );
        drop(next);
        assert!(claims.0.lock().contests.is_empty());
    }

    #[test]
    fn the_older_takes_a_free_target_but_not_one_that_is_owed_its_baseline() {
        let (older, newer) = (rank("z", false, 1), rank("a", false, 2));
        for (resumes, expected) in [
            (false, [Standing::Outranked(key("z")), Standing::Holds]),
            (
                true,
                [Standing::MustYield(key("z")), Standing::Awaits(key("a"))],
            ),
        ] {
            let (claims, address, notify) = (
                Claims::default(),
                Address::Workload(web()),
                Notify::default(),
            );
            let second = claims.claim(&address, older.clone(), false, &notify);
            let first = claims.claim(&address, newer.clone(), resumes, &notify);
            assert_eq!([first.standing(&newer), second.standing(&older)], expected);
        }
    }
}
