//! Access tokens from Application Default Credentials: a key file, gcloud's login, or the metadata
//! server.
//!
//! gcp_auth's own search is not used, since it ignores `GCE_METADATA_HOST` and ends by running
//! `gcloud`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use gcp_auth::{ConfigDefaultCredentials, CustomServiceAccount, Token, TokenProvider};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::metadata::{self, MetadataError};

const SCOPE: &str = "https://www.googleapis.com/auth/compute";
const KEY_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
/// Below the home folder.
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";
const TOKEN_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Credentials {
    key_file: Option<PathBuf>,
    token: Mutex<Option<Arc<Token>>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TokenError {
    #[error("no token came in time")]
    TimedOut,
    #[error("the key or the token is malformed")]
    Malformed,
    #[error("the service account key {}: {error}", path.display())]
    KeyFile {
        path: PathBuf,
        error: gcp_auth::Error,
    },
    #[error("gcloud's login: {0}")]
    Gcloud(gcp_auth::Error),
    #[error("{0}; outside Google Cloud, set gce.credentialsFile in --config")]
    Metadata(MetadataError),
    #[error("the metadata server sent no token")]
    NoToken,
}

impl Credentials {
    pub fn new(configured: Option<PathBuf>) -> Self {
        let from_environment = || {
            std::env::var_os(KEY_VARIABLE)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        };
        Self {
            key_file: configured.or_else(from_environment),
            token: Mutex::default(),
        }
    }

    /// A token that has not expired and is not `refused`.
    pub async fn token(&self, refused: Option<&Arc<Token>>) -> Result<Arc<Token>, TokenError> {
        let mut held = self.token.lock().await;
        let is_good = |token: &&Arc<Token>| {
            !token.has_expired() && refused.is_none_or(|it| !Arc::ptr_eq(it, token))
        };
        if let Some(token) = held.as_ref().filter(is_good) {
            return Ok(token.clone());
        }
        // In a task of its own, as gcp_auth panics at a malformed `token_uri` or lifetime.
        let fetching = AbortOnDropHandle::new(tokio::spawn(fetch(self.key_file.clone())));
        let fetched = tokio::time::timeout(TOKEN_TIMEOUT, fetching)
            .await
            .map_err(|_| TokenError::TimedOut)?;
        Ok(held
            .insert(fetched.map_err(|_| TokenError::Malformed)??)
            .clone())
    }
}

/// Files are read afresh each time, so a key can be rotated.
async fn fetch(key_file: Option<PathBuf>) -> Result<Arc<Token>, TokenError> {
    if let Some(path) = key_file {
        let token = async {
            CustomServiceAccount::from_file(&path)?
                .token(&[SCOPE])
                .await
        };
        return token
            .await
            .map_err(|error| TokenError::KeyFile { path, error });
    }
    if std::env::home_dir().is_some_and(|home| home.join(GCLOUD_LOGIN).is_file()) {
        let token = async { ConfigDefaultCredentials::new().await?.token(&[SCOPE]).await };
        return token.await.map_err(TokenError::Gcloud);
    }
    let reply = metadata::get("instance/service-accounts/default/token").await;
    let reply = reply.map_err(TokenError::Metadata)?;
    serde_json::from_str(&reply).map_err(|_| TokenError::NoToken)
}
