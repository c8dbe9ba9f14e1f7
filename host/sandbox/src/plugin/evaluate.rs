//! One call of a policy.

use trimsail_engine::{Decision, Direction, Evaluation, Failure, Snapshot, Verdict};
use wasmtime::{Store, component::Instance};

use super::{Described, Exports, Plugin, failure_message, finished, wrong_export_type};
use crate::{
    Limits, builtin_digest,
    call::{Call, LimitExceeded},
    host::exports::trimsail::policy::{about, policy},
    limits::{REASON_BYTES, VERDICTS},
    one_line,
    queues::Queue,
};

const NOT_A_POLICY: &str = "the plugin is a source, not a policy; name it in an input's source";

impl Plugin {
    /// Runs the policy in a fresh instance, in the turn of the target's namespace. `config` is
    /// JSON.
    ///
    /// Dropping the future cancels the call, whether it is queued or running, and frees its
    /// instance.
    pub async fn evaluate(&self, config: &str, snapshot: &Snapshot, limits: &Limits) -> Evaluation {
        let tenant = &snapshot.world.target.reference.namespace;
        let _permits = self.acquire(tenant).await;
        // Boxed, so that the many calls that wait do not each hold this large future.
        Box::pin(self.evaluate_now(config, snapshot, limits)).await
    }

    /// The same for an answer that is not obeyed. It takes no turn from those that are.
    pub async fn evaluate_in_shadow(
        &self,
        config: &str,
        snapshot: &Snapshot,
        limits: &Limits,
    ) -> Evaluation {
        let tenant = &snapshot.world.target.reference.namespace;
        let _permit = self.runtime.queues.acquire(Queue::Shadow, tenant).await;
        Box::pin(self.evaluate_now(config, snapshot, limits)).await
    }

    async fn evaluate_now(&self, config: &str, snapshot: &Snapshot, limits: &Limits) -> Evaluation {
        let refuse = |cause: String| Evaluation {
            state: snapshot.state.clone(),
            ..Err(Failure::Config(cause)).into()
        };
        let Exports::Policy(policy) = &self.exports else {
            return refuse(NOT_A_POLICY.into());
        };
        if let Err(error) = self.check_config(config).await {
            return refuse(error.to_string());
        }

        let mut store = Call::store(&self.runtime.engine, snapshot.clone(), limits);
        let call = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            policy
                .load(&mut store, &instance)?
                .call_evaluate(&mut store, config)
                .await
        };
        let outcome = self.runtime.ticker.run(limits.time, call).await;

        let result = match finished(outcome, &store, limits) {
            Ok(Ok(decision)) => accept(decision),
            Ok(Err(policy::Failure::Config(cause))) => {
                Err(Failure::Config(failure_message(&cause)))
            }
            Ok(Err(policy::Failure::Other(cause))) => Err(Failure::Other(failure_message(&cause))),
            Err(error) => Err(Failure::Other(failure_message(&error.to_string()))),
        };

        let usage = Call::usage(&store);
        let call = store.into_data();
        Evaluation {
            state: if result.is_ok() {
                call.snapshot.state
            } else {
                snapshot.state.clone()
            },
            result,
            wake_at: call.wake_at,
            inputs_read: call.inputs_read,
            logs: call.log.take_lines(),
            usage,
            ignores_time: !call.has_read_time
                && (!call.has_read_samples || self.ignores_sample_times()),
        }
    }

    /// Of most plugins that cannot be known. The built-in `hpa` reads samples only to add up their
    /// values, and simulations spend most of their time in it.
    fn ignores_sample_times(&self) -> bool {
        builtin_digest("hpa").as_ref() == Some(&self.info.digest)
    }

    pub(super) async fn describe_policy(
        &self,
        policy: &policy::GuestIndices,
        store: &mut Store<Call>,
        instance: &Instance,
    ) -> Described {
        let about = about::GuestIndices::new(&self.linked).ok();
        let about = policy
            .load(&mut *store, instance)
            .and_then(|_| about.map(|it| it.load(&mut *store, instance)).transpose());
        Ok(match about {
            Ok(Some(about)) => Ok(Some(about.call_describe(store).await?)),
            Ok(None) => Ok(None),
            Err(error) => Err(wrong_export_type(&error)),
        })
    }
}

fn accept(decision: policy::Decision) -> Result<Decision, Failure> {
    if decision.verdicts.len() > VERDICTS {
        return Err(Failure::Other(LimitExceeded::Verdicts.to_string()));
    }
    let verdicts = decision.verdicts.into_iter().map(|verdict| match verdict {
        policy::Verdict::Want(count) => Verdict::Want(count),
        policy::Verdict::Bound(policy::Bounds { min, max }) => Verdict::Bound { min, max },
        policy::Verdict::Pin(count) => Verdict::Pin(count),
        policy::Verdict::Hold(policy::Direction::Up) => Verdict::Hold(Direction::Up),
        policy::Verdict::Hold(policy::Direction::Down) => Verdict::Hold(Direction::Down),
        policy::Verdict::Hold(policy::Direction::Both) => Verdict::Hold(Direction::Both),
    });
    Ok(Decision {
        verdicts: verdicts.collect(),
        reason: one_line(&decision.reason, REASON_BYTES),
    })
}
