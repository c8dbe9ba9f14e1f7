//! The metadata server of the machine that the host runs on. Nothing is asked of it until a Scaler
//! needs that.

use std::{sync::OnceLock, time::Duration};

use tokio_util::task::AbortOnDropHandle;
use trimsail_sources::{
    http::{self, HttpError},
    limits::REPLY_BYTES,
};

use crate::{
    backoff::backoff,
    cluster::CALL_TIMEOUT,
    notify::{Notify, Observable, Subscription},
};

/// Google's libraries all honour it.
const HOST_VARIABLE: &str = "GCE_METADATA_HOST";
const DEFAULT_HOST: &str = "metadata.google.internal";

/// Where the host runs.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub project: String,
    pub zone: String,
}

/// `None` until the first try has ended. A failed lookup is retried until it succeeds.
pub(crate) type HomeSubscription = Subscription<Option<Result<Home, MetadataError>>>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the metadata server: {0}")]
pub(crate) struct MetadataError(HttpError);

#[derive(Default)]
pub(crate) struct Metadata {
    home: Observable<Option<Result<Home, MetadataError>>>,
    finder: OnceLock<AbortOnDropHandle<()>>,
}

impl Metadata {
    pub fn home(&self, notify: &Notify) -> HomeSubscription {
        self.finder
            .get_or_init(|| AbortOnDropHandle::new(tokio::spawn(find_home(self.home.clone()))));
        self.home.subscribe(notify)
    }
}

async fn find_home(home: Observable<Option<Result<Home, MetadataError>>>) {
    for failures in 1.. {
        match tokio::try_join!(get("project/project-id"), get("instance/zone")) {
            // The zone comes as `projects/NUMBER/zones/NAME`.
            Ok((project, zone)) => {
                return home.publish(Some(Ok(Home {
                    project,
                    zone: zone.rsplit('/').next().unwrap_or_default().into(),
                })));
            }
            Err(cause) => home.publish(Some(Err(cause))),
        }
        tokio::time::sleep(backoff(
            Duration::from_secs(1),
            Duration::from_secs(300),
            failures,
        ))
        .await;
    }
}

/// The text at `path`. It is asked for seldom, so no connection is kept.
pub(super) async fn get(path: &str) -> Result<String, MetadataError> {
    let host = std::env::var(HOST_VARIABLE)
        .ok()
        .filter(|host| !host.is_empty());
    let url = format!(
        "http://{}/computeMetadata/v1/{path}",
        host.as_deref().unwrap_or(DEFAULT_HOST)
    );
    let ask = async {
        let client = http::builder()
            .tls_certs_only([])
            .timeout(CALL_TIMEOUT)
            .build()
            .map_err(HttpError::setup)?;
        let request = client
            .get(url)
            .header("Metadata-Flavor", "Google")
            .build()
            .map_err(HttpError::request)?;
        http::fetch(&client, request, REPLY_BYTES)
            .await?
            .text()
            .map(|text| text.trim().to_owned())
    };
    ask.await.map_err(MetadataError)
}
