//! What the Scalers of one host share.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use crate::{
    Context, claims::Claims, clock, foreign_autoscalers, inputs::Inputs, lease::Term,
    not_ready::NotReady, notify::Observable, plugins::Plugins,
};

/// The sources that last as long as the host.
pub(crate) struct Services {
    pub context: Arc<Context>,
    pub plugins: Plugins,
    pub inputs: Inputs,
    pub rivals: Observable<foreign_autoscalers::Known>,
    pub clock_jumps: Observable<()>,
    _followers: [AbortOnDropHandle<()>; 2],
}

/// One spell as the leader or as a standby. Nothing that was decided in one is carried into the next.
pub(super) struct Shift {
    pub services: Arc<Services>,
    pub term: Option<Term>,
    pub claims: Claims,
}

impl Services {
    pub async fn start(context: &Arc<Context>) -> anyhow::Result<Arc<Self>> {
        let (rivals, clock_jumps) = (
            Observable::new(Err(NotReady::starting("the other autoscalers"))),
            Observable::new(()),
        );
        Ok(Arc::new(Self {
            _followers: [
                AbortOnDropHandle::new(tokio::spawn(foreign_autoscalers::follow(
                    context.clone(),
                    rivals.clone(),
                ))),
                AbortOnDropHandle::new(tokio::spawn(clock::follow(
                    jiff::Timestamp::now,
                    clock_jumps.clone(),
                ))),
            ],
            plugins: Plugins::start(context).await?,
            inputs: Inputs::new(context),
            context: context.clone(),
            rivals,
            clock_jumps,
        }))
    }
}

impl Shift {
    pub fn begin(services: &Arc<Services>, term: Option<Term>) -> Arc<Self> {
        Arc::new(Self {
            services: services.clone(),
            term,
            claims: Claims::default(),
        })
    }
}
