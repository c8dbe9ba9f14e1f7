//! A semaphore at which tenants take turns, and of which no tenant can hold every permit.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use trimsail_engine::fair::Queue;

/// Cheap to clone.
#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

/// Released when dropped.
pub struct Permit {
    semaphore: Option<FairSemaphore>,
    tenant: String,
}

struct State {
    free: usize,
    share: usize,
    held: HashMap<String, usize>,
    waiting: Queue<(String, oneshot::Sender<Permit>)>,
}

impl FairSemaphore {
    /// A semaphore with `permits`, of which one tenant can hold at most `share`.
    pub fn new(permits: usize, share: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            free: permits,
            share,
            held: HashMap::new(),
            waiting: Queue::default(),
        })))
    }

    /// Waits for the tenant's turn. Dropping the future leaves the queue.
    pub async fn acquire(&self, tenant: &str) -> Permit {
        let turn = {
            let mut state = self.0.lock();
            // A permit is free only while no waiter may take it, so this overtakes nobody.
            if state.free > 0
                && state
                    .held
                    .get(tenant)
                    .is_none_or(|count| *count < state.share)
            {
                state.admit(tenant);
                return Permit {
                    semaphore: Some(self.clone()),
                    tenant: tenant.to_owned(),
                };
            }
            let (sender, turn) = oneshot::channel();
            state.waiting.push(tenant, (tenant.to_owned(), sender));
            turn
        };
        turn.await
            .expect("the semaphore outlives its waiters and answers each")
    }
}

impl State {
    fn admit(&mut self, tenant: &str) {
        self.free -= 1;
        *self.held.entry(tenant.to_owned()).or_default() += 1;
    }

    fn release(&mut self, tenant: &str) {
        self.free += 1;
        match self.held.get_mut(tenant) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.held.remove(tenant)),
        }
    }

    fn admit_next(&mut self) -> Option<(String, oneshot::Sender<Permit>)> {
        let Self {
            waiting,
            held,
            share,
            ..
        } = self;
        let next =
            waiting.pop_where(|tenant| held.get(tenant).is_none_or(|count| count < share))?;
        self.admit(&next.0);
        Some(next)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some(semaphore) = self.semaphore.take() else {
            return;
        };
        let mut leaving = std::mem::take(&mut self.tenant);
        // A loop and not a recursive drop, since thousands of waiters may have given up.
        loop {
            let next = {
                let mut state = semaphore.0.lock();
                state.release(&leaving);
                state.admit_next()
            };
            let Some((tenant, waiter)) = next else { return };
            let Err(mut unwanted) = waiter.send(Self {
                semaphore: Some(semaphore.clone()),
                tenant,
            }) else {
                return;
            };
            unwanted.semaphore = None;
            leaving = std::mem::take(&mut unwanted.tenant);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::{Pin, pin},
        task::{Context, Poll, Waker},
    };

    use super::*;

    fn now(turn: Pin<&mut impl Future<Output = Permit>>) -> Option<Permit> {
        match turn.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(permit) => Some(permit),
            Poll::Pending => None,
        }
    }

    #[test]
    fn a_tenant_at_its_share_waits_while_another_acquires() {
        let semaphore = FairSemaphore::new(2, 1);
        let first = now(pin!(semaphore.acquire("flood")));
        let mut second = pin!(semaphore.acquire("flood"));
        assert!(first.is_some() && now(second.as_mut()).is_none());
        assert!(now(pin!(semaphore.acquire("quiet"))).is_some());
        assert!(now(second.as_mut()).is_none());
        drop(first);
        assert!(now(second).is_some());
    }

    #[test]
    fn waiting_tenants_take_turns() {
        let semaphore = FairSemaphore::new(1, 1);
        let first = now(pin!(semaphore.acquire("flood")));
        let mut turns =
            ["flood", "flood", "quiet"].map(|tenant| Box::pin(semaphore.acquire(tenant)));
        assert!(turns.iter_mut().all(|turn| now(turn.as_mut()).is_none()));
        drop(first);
        for next in [0, 2, 1] {
            assert!(now(turns[next].as_mut()).is_some(), "waiter {next}");
        }
    }

    #[test]
    fn waiters_that_gave_up_hold_no_permit() {
        let semaphore = FairSemaphore::new(1, 1);
        let first = now(pin!(semaphore.acquire("a")));
        for _ in 0..50_000 {
            assert!(now(pin!(semaphore.acquire("b"))).is_none());
        }
        let mut admitted_but_gone = Box::pin(semaphore.acquire("b"));
        assert!(now(admitted_but_gone.as_mut()).is_none());
        drop(first);
        drop(admitted_but_gone);
        assert!(now(pin!(semaphore.acquire("c"))).is_some());
    }
}
