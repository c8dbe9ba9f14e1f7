//! A policy's answers at the times that it will ask to wake, worked out early. Policies are pure, so the clock alone
//! cannot make them wrong.

use jiff::Timestamp;

use crate::{
    Decision, Plugins, Policy, Snapshot,
    policy::{Context, wake_time},
};

/// How many of a policy's coming runs are worked out.
const DEPTH: usize = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Foresight {
    pub answers: Vec<(Timestamp, Decision)>,
    /// The wake time after the last answer, and the state that the policy will have then.
    next: Option<Timestamp>,
    state: Option<String>,
}

impl Foresight {
    pub fn starting(at: Option<Timestamp>, state: Option<&str>) -> Self {
        Self {
            answers: Vec::new(),
            next: at,
            state: at.and(state).map(String::from),
        }
    }

    /// What is left once the first answer has come true, so that an edge costs one early run and not all of them.
    pub fn after(mut self, decision: &Decision, wake_at: Option<Timestamp>) -> Option<Self> {
        let [(_, first), (second_at, _), ..] = &self.answers[..] else {
            return None;
        };
        (first == decision && Some(*second_at) == wake_at).then(|| {
            self.answers.remove(0);
            self
        })
    }

    pub async fn extend(&mut self, policy: &Policy, context: &Context<'_, impl Plugins>) {
        while let Some(now) = self.next.filter(|_| self.answers.len() < DEPTH) {
            let snapshot = Snapshot {
                now,
                world: context.world.clone(),
                state: self.state.clone(),
            };
            let evaluation = context.evaluate(policy, &snapshot).await;
            (self.next, self.state) = (wake_time(&evaluation, now), evaluation.state);
            match evaluation.result {
                Ok(decision) => self.answers.push((now, decision)),
                Err(_) => self.next = None,
            }
        }
    }

    /// The last time for which the answer is known, if the policy goes on waking after it.
    pub fn known_until(&self) -> Option<Timestamp> {
        self.next.and(self.answers.last()).map(|&(at, _)| at)
    }

    /// The answer that will be in force at `at`, if it is not the present one.
    pub fn at(&self, at: Timestamp) -> Option<&Decision> {
        self.answers
            .iter()
            .rfind(|(from, _)| *from <= at)
            .map(|(_, decision)| decision)
    }
}
