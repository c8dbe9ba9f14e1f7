//! Lets a few pieces of work run at once, taking turns between tenants and giving no tenant every place.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use trimsail_engine::fair::Queue;

/// A fair semaphore.
#[derive(Clone)]
pub struct Gate(Arc<Mutex<State>>);

/// One place, given up when dropped.
pub struct Pass {
    gate: Option<Gate>,
    tenant: String,
}

struct State {
    free: usize,
    share: usize,
    inside: HashMap<String, usize>,
    waiting: Queue<(String, oneshot::Sender<Pass>)>,
}

impl Gate {
    /// A gate with `places`, of which one tenant can hold at most `share`.
    pub fn new(places: usize, share: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            free: places,
            share,
            inside: HashMap::new(),
            waiting: Queue::default(),
        })))
    }

    /// Waits for the tenant's turn. Dropping the future gives the turn up.
    pub async fn enter(&self, tenant: &str) -> Pass {
        let turn = {
            let mut state = self.0.lock();
            // A place is free only while no waiter may take it, so this jumps no queue.
            if state.free > 0
                && state
                    .inside
                    .get(tenant)
                    .is_none_or(|held| *held < state.share)
            {
                state.admit(tenant);
                return Pass {
                    gate: Some(self.clone()),
                    tenant: tenant.to_owned(),
                };
            }
            let (sender, turn) = oneshot::channel();
            state.waiting.push(tenant, (tenant.to_owned(), sender));
            turn
        };
        turn.await
            .expect("the gate outlives its waiters and answers each")
    }
}

impl State {
    fn admit(&mut self, tenant: &str) {
        self.free -= 1;
        *self.inside.entry(tenant.to_owned()).or_default() += 1;
    }

    fn release(&mut self, tenant: &str) {
        self.free += 1;
        match self.inside.get_mut(tenant) {
            Some(held) if *held > 1 => *held -= 1,
            _ => drop(self.inside.remove(tenant)),
        }
    }

    fn admit_next(&mut self) -> Option<(String, oneshot::Sender<Pass>)> {
        let Self {
            waiting,
            inside,
            share,
            ..
        } = self;
        let next =
            waiting.pop_where(|tenant| inside.get(tenant).is_none_or(|held| held < share))?;
        self.admit(&next.0);
        Some(next)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let Some(gate) = self.gate.take() else { return };
        let mut leaving = std::mem::take(&mut self.tenant);
        // A loop and not a recursive drop, since thousands of waiters may have given up.
        loop {
            let next = {
                let mut state = gate.0.lock();
                state.release(&leaving);
                state.admit_next()
            };
            let Some((tenant, waiter)) = next else { return };
            let Err(mut unwanted) = waiter.send(Self {
                gate: Some(gate.clone()),
                tenant,
            }) else {
                return;
            };
            unwanted.gate = None;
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

    fn now(turn: Pin<&mut impl Future<Output = Pass>>) -> Option<Pass> {
        match turn.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(pass) => Some(pass),
            Poll::Pending => None,
        }
    }

    #[test]
    fn a_tenant_at_its_share_waits_while_another_enters() {
        let gate = Gate::new(2, 1);
        let first = now(pin!(gate.enter("flood")));
        let mut second = pin!(gate.enter("flood"));
        assert!(first.is_some() && now(second.as_mut()).is_none());
        assert!(now(pin!(gate.enter("quiet"))).is_some());
        assert!(now(second.as_mut()).is_none());
        drop(first);
        assert!(now(second).is_some());
    }

    #[test]
    fn waiting_tenants_take_turns() {
        let gate = Gate::new(1, 1);
        let held = now(pin!(gate.enter("flood")));
        let mut turns = ["flood", "flood", "quiet"].map(|tenant| Box::pin(gate.enter(tenant)));
        assert!(turns.iter_mut().all(|turn| now(turn.as_mut()).is_none()));
        drop(held);
        for next in [0, 2, 1] {
            assert!(now(turns[next].as_mut()).is_some(), "waiter {next}");
        }
    }

    #[test]
    fn waiters_that_gave_up_hold_no_place() {
        let gate = Gate::new(1, 1);
        let held = now(pin!(gate.enter("a")));
        for _ in 0..50_000 {
            assert!(now(pin!(gate.enter("b"))).is_none());
        }
        let mut admitted_but_gone = Box::pin(gate.enter("b"));
        assert!(now(admitted_but_gone.as_mut()).is_none());
        drop(held);
        drop(admitted_but_gone);
        assert!(now(pin!(gate.enter("c"))).is_some());
    }
}
