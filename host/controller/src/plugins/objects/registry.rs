//! A component in an OCI registry, whose tag may move.

use std::time::Duration;

use oci_client::Reference;
use tokio::time::Instant;
use trimsail_api::plugin::NotReady;
use trimsail_sandbox::{LoadError, limits::COMPONENT_BYTES};

use super::supply::Supply;
use crate::{
    backoff::backoff,
    config::Registry,
    plugins::{
        oci::{Remote, parse_reference},
        reloader::after_host_faults,
        slot::Refusal,
    },
};

const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

struct Puller<'a> {
    supply: &'a Supply,
    reference: Reference,
    grant: &'a Registry,
    /// Kept while it works, for its connections and its token.
    remote: Option<Remote>,
    /// The digest of the manifest whose component was offered last.
    delivered: Option<String>,
    /// When to offer that component again, as the host has failed to compile it, and how many times it has.
    retry: Option<(Instant, u32)>,
}

pub async fn follow(supply: &Supply, reference: &str) {
    let refuse = |reason, cause| supply.reloader.refuse(Refusal::new(reason, cause));
    let reference = match parse_reference(reference) {
        Ok(reference) => reference,
        Err(cause) => {
            return refuse(NotReady::InvalidSpec, format!("spec.source.oci: {cause}")).await;
        }
    };
    let repository = format!(
        "{}/{}",
        reference.registry().to_ascii_lowercase(),
        reference.repository()
    );
    let grant = match supply
        .context
        .settings
        .config
        .registry(&repository, supply.namespace())
    {
        Ok(grant) => grant,
        Err(cause) => return refuse(NotReady::Forbidden, cause).await,
    };
    if let Some(pinned) = &supply.recipe.digest
        && !supply.needs_bytes(pinned).await
    {
        return;
    }
    let (mut puller, mut failures) = (
        Puller {
            supply,
            reference,
            grant,
            remote: None,
            delivered: None,
            retry: None,
        },
        0,
    );
    loop {
        let was_working = puller.remote.is_some();
        let wait = match puller.check().await {
            Ok(false) => return,
            Ok(true) => {
                failures = 0;
                let until_retry = puller
                    .retry
                    .map(|(at, _)| at.saturating_duration_since(Instant::now()));
                supply
                    .recipe
                    .interval
                    .min(until_retry.unwrap_or(Duration::MAX))
            }
            Err(cause) => {
                // One failure of a connection that worked may be a blip, or a login that has been renewed.
                if !was_working {
                    puller.delivered = None;
                    refuse(
                        NotReady::SourceUnavailable,
                        format!("cannot pull {}: {cause}", puller.reference),
                    )
                    .await;
                }
                failures += 1;
                backoff(RETRY.0, RETRY.1.min(supply.recipe.interval), failures)
            }
        };
        tokio::time::sleep(wait).await;
    }
}

impl Puller<'_> {
    /// Offers the component if it is new, or due for another try. Returns whether to check again.
    async fn check(&mut self) -> Result<bool, String> {
        let supply = self.supply;
        let remote = match self.remote.take() {
            Some(remote) => remote,
            None => Remote::open(self.reference.clone(), self.grant.clone()).await?,
        };
        let manifest = Some(remote.manifest_digest().await?);
        let mut may_change = self.reference.digest().is_none();
        let retry = self.retry.filter(|_| manifest == self.delivered);
        if manifest != self.delivered || retry.is_some_and(|(at, _)| at <= Instant::now()) {
            let _turn = supply.transfers.enter(supply.namespace()).await;
            let layer = remote.layer().await?;
            let mut must_retry = false;
            if layer.size > COMPONENT_BYTES as u64 {
                supply
                    .reloader
                    .refuse(Refusal::of_bytes(
                        layer.digest.as_str().into(),
                        LoadError::TooLarge,
                    ))
                    .await;
            } else if supply.needs_bytes(&layer.digest).await {
                let offered = supply
                    .reloader
                    .offer(remote.download(&layer).await?, supply.limits())
                    .await;
                must_retry = offered.is_err_and(|error| error.may_pass());
            }
            let faults = retry.map_or(1, |(_, faults)| faults + 1);
            self.retry = must_retry.then(|| (Instant::now() + after_host_faults(faults), faults));
            may_change &= supply.recipe.digest != Some(layer.digest);
        }
        (self.remote, self.delivered) = (Some(remote), manifest);
        Ok(may_change || self.retry.is_some())
    }
}
