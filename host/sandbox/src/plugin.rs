//! A compiled plugin, and one call of it.

use std::{fmt, sync::Arc};

use serde::Serialize;
use serde_json::Value;
use trimsail_engine::{Decision, Direction, Evaluation, Failure, Snapshot, Usage, Verdict};
use wasmtime::{Store, component::InstancePre};

use crate::{
    FairSemaphore, Limits, LoadError, Permit,
    call::{Call, CallError, LimitExceeded},
    component::short_message,
    host::exports::trimsail::policy::{about, policy},
    limits::{MESSAGE_BYTES, REASON_BYTES, VERDICTS},
    one_line,
    runtime::{CALLS_OF_A_TENANT, Runtime},
    sandbox::blocking,
    schema::Schema,
    time_slices::OutOfTime,
};

/// One version of one plugin, ready to run. It keeps nothing from one call to the next.
pub struct Plugin {
    runtime: Arc<Runtime>,
    linked: InstancePre<Call>,
    policy: policy::GuestIndices,
    info: ComponentInfo,
    description: Option<Description>,
    schema: Option<Arc<Schema>>,
    /// Lets only a few of a tenant's calls of this plugin into the shared queue. A selector can
    /// have thousands waiting, which must not hold up the tenant's other plugins or a fixed
    /// version.
    admission: FairSemaphore,
}

/// What is known of a plugin's bytes.
pub struct ComponentInfo {
    pub digest: Arc<str>,
    pub size: usize,
    pub imports: Vec<String>,
    pub kind: Kind,
}

/// Decides which queue a plugin's calls wait in.
#[derive(Clone, Copy)]
pub enum Kind {
    Pause,
    Builtin,
    Custom,
}

/// What a plugin's optional `about` export says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub config_schema: Option<Value>,
}

impl Plugin {
    /// Starts the component once, to check its exports and to ask for its description.
    pub(crate) async fn new(
        runtime: Arc<Runtime>,
        linked: InstancePre<Call>,
        info: ComponentInfo,
        tenant: &str,
    ) -> Result<Self, LoadError> {
        let policy = policy::GuestIndices::new(&linked)
            .map_err(|error| LoadError::Incompatible(short_message(error.root_cause())))?;
        let mut plugin = Self {
            runtime,
            linked,
            policy,
            info,
            description: None,
            schema: None,
            admission: FairSemaphore::new(usize::MAX, CALLS_OF_A_TENANT),
        };
        if let Some(described) = plugin.probe(tenant).await? {
            if let Some(text) = described.config_schema {
                let schema = blocking(move || Schema::compile(&text)).await?;
                plugin.schema = Some(Arc::new(schema));
            }
            plugin.description = Some(Description {
                name: one_line(&described.name, 64),
                version: one_line(&described.version, 64),
                summary: one_line(&described.summary, REASON_BYTES),
                config_schema: plugin.schema.as_ref().map(|schema| schema.json().clone()),
            });
        }
        Ok(plugin)
    }

    /// `sha256:` and the hash of the component, in hex.
    pub fn digest(&self) -> &Arc<str> {
        &self.info.digest
    }

    /// The component's size in bytes.
    pub fn size(&self) -> usize {
        self.info.size
    }

    /// An upper estimate of the memory that it takes while it is loaded, apart from its calls.
    pub fn resident_bytes(&self) -> u64 {
        let component = self.linked.component();
        let image = component.image_range();
        let image_bytes = image.end.addr() - image.start.addr();
        // The initial contents of memories are held a second time, as copy-on-write images.
        let data_bytes = image_bytes - component.text().len();
        let schema_bytes = self.schema.as_ref().map_or(0, |it| it.resident_bytes());
        (image_bytes + data_bytes + schema_bytes) as u64
    }

    /// The interfaces that it imports, with their versions.
    pub fn imports(&self) -> &[String] {
        &self.info.imports
    }

    pub fn description(&self) -> Option<&Description> {
        self.description.as_ref()
    }

    /// Checks a config against the plugin's schema, if it has one.
    async fn check_config(&self, config: &str) -> Result<(), Failure> {
        let Some(schema) = &self.schema else {
            return Ok(());
        };
        let outcome = match schema.cached_result(config) {
            Some(outcome) => outcome,
            None => {
                let (schema, config) = (schema.clone(), config.to_owned());
                blocking(move || schema.check(&config)).await
            }
        };
        outcome.map_err(|error| Failure::Config(error.to_string()))
    }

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

    async fn evaluate_now(&self, config: &str, snapshot: &Snapshot, limits: &Limits) -> Evaluation {
        if let Err(failure) = self.check_config(config).await {
            return Evaluation {
                state: snapshot.state.clone(),
                ..Err(failure).into()
            };
        }

        let mut store = Call::store(&self.runtime.engine, snapshot.clone(), limits);
        let call = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            self.policy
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

        let fuel = limits
            .fuel
            .saturating_sub(store.get_fuel().unwrap_or_default());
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
            usage: Usage {
                fuel,
                memory_bytes: call.memory_bytes,
            },
        }
    }

    async fn probe(&self, tenant: &str) -> Result<Option<about::Description>, LoadError> {
        // The same bytes may serve Plugin objects with other limits, so only the ceiling can refuse
        // them here.
        let limits = Limits::CEILING;
        let about = about::GuestIndices::new(&self.linked).ok();
        let _permits = self.acquire(tenant).await;
        let mut store = Call::store(&self.runtime.engine, Snapshot::default(), &limits);
        let call = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            let exports = self.policy.load(&mut store, &instance);
            match exports.and_then(|_| {
                about
                    .map(|about| about.load(&mut store, &instance))
                    .transpose()
            }) {
                Ok(Some(about)) => Ok(Ok(Some(about.call_describe(&mut store).await?))),
                Ok(None) => Ok(Ok(None)),
                Err(error) => Ok(Err(LoadError::Incompatible(format!(
                    "an export's type: {}",
                    short_message(error.root_cause())
                )))),
            }
        };
        let outcome = self.runtime.ticker.run(limits.time, call).await;
        finished(outcome, &store, &limits)
            .map_err(|error| LoadError::Start(failure_message(&error.to_string())))?
    }

    /// Waits until a call of `tenant` may run.
    async fn acquire(&self, tenant: &str) -> (Permit, Option<Permit>) {
        let (calls, admitted) = match self.info.kind {
            Kind::Pause => (&self.runtime.pause_calls, None),
            Kind::Builtin => (&self.runtime.builtin_calls, None),
            Kind::Custom => {
                let admitted = self.admission.acquire(tenant).await;
                (&self.runtime.custom_calls, Some(admitted))
            }
        };
        (calls.acquire(tenant).await, admitted)
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(self.digest()).finish()
    }
}

/// What a call returned, or why it was stopped.
fn finished<T>(
    outcome: Result<wasmtime::Result<T>, OutOfTime>,
    store: &Store<Call>,
    limits: &Limits,
) -> Result<T, CallError> {
    outcome
        .map_err(|OutOfTime| LimitExceeded::Time(limits.time))?
        .map_err(|error| store.data().explain(&error))
}

fn failure_message(cause: &str) -> String {
    let message = one_line(cause, MESSAGE_BYTES);
    if message.is_empty() {
        "the plugin failed and gave no cause".into()
    } else {
        message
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
