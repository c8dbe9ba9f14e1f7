//! The metadata server of the machine that the host runs on. Nothing is asked of it until a Scaler needs that.

use std::{sync::OnceLock, time::Duration};

use tokio_util::task::AbortOnDropHandle;

use crate::{
    backoff::backoff,
    cluster::CALL_TIMEOUT,
    inputs::web,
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

#[derive(Default)]
pub(crate) struct Metadata {
    home: Observable<Option<Result<Home, String>>>,
    finder: OnceLock<AbortOnDropHandle<()>>,
}

impl Metadata {
    /// `None` until the first try has ended. It is tried until it is known.
    pub fn home(&self, notify: &Notify) -> Subscription<Option<Result<Home, String>>> {
        self.finder
            .get_or_init(|| AbortOnDropHandle::new(tokio::spawn(find_home(self.home.clone()))));
        self.home.subscribe(notify)
    }
}

async fn find_home(home: Observable<Option<Result<Home, String>>>) {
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
pub(super) async fn get(path: &str) -> Result<String, String> {
    let host = std::env::var(HOST_VARIABLE)
        .ok()
        .filter(|host| !host.is_empty());
    let url = format!(
        "http://{}/computeMetadata/v1/{path}",
        host.as_deref().unwrap_or(DEFAULT_HOST)
    );
    let ask = async {
        let client = web::builder()
            .tls_certs_only([])
            .timeout(CALL_TIMEOUT)
            .build()
            .map_err(|it| it.to_string())?;
        let request = client
            .get(url)
            .header("Metadata-Flavor", "Google")
            .build()
            .map_err(|it| it.to_string())?;
        web::fetch(&client, request)
            .await?
            .text()
            .map(|text| text.trim().to_owned())
    };
    ask.await
        .map_err(|cause| format!("the metadata server: {cause}"))
}
