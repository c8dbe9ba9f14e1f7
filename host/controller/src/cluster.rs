//! Single calls to the API server, each with a deadline and no hidden retry.

use std::time::Duration;

use http::{Method, header};
use kube::{Client, client::Body};
use serde::Deserialize;

/// The name under which our writes appear in `managedFields`.
pub const FIELD_MANAGER: &str = "trimsail";

/// The longest that one call may take.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The longest `Retry-After` that is honoured, so that work resumes soon after an overload.
pub(crate) const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);

/// The connection to the API server. Cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    url: http::Uri,
}

/// Why a call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("{message}")]
    Refused {
        code: u16,
        message: String,
        retry_after: Option<Duration>,
    },
    /// The request may still have been carried out.
    #[error("{0}")]
    NoAnswer(String),
    #[error("this host no longer leads")]
    NotLeader,
}

impl CallError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self {
            Some(*code)
        } else {
            None
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Refused { retry_after, .. } = self {
            *retry_after
        } else {
            None
        }
    }

    /// Whether the request may have been carried out, or may yet be.
    pub fn may_have_landed(&self) -> bool {
        matches!(self, Self::NoAnswer(_) | Self::Refused { code: 504, .. })
    }

    /// Whether RBAC refused it.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Refused { code, message, .. } if is_rbac_denial(*code, message))
    }
}

/// RBAC and admission control both answer 403 with the reason `Forbidden`, so only the message
/// tells whether a role would fix it.
pub(crate) fn is_rbac_denial(code: u16, message: &str) -> bool {
    code == 403 && message.contains(" cannot ")
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let seconds = status
                    .details
                    .as_ref()
                    .map_or(0, |details| details.retry_after_seconds);
                let retry_after = (seconds > 0)
                    .then(|| Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER));
                Self::Refused {
                    code: status.code,
                    message: status.message,
                    retry_after,
                }
            }
            other => Self::NoAnswer(anyhow::Error::new(other).root_cause().to_string()),
        }
    }
}

impl Cluster {
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // kube's own retries run for minutes, so a write could land after the Lease is lost.
        config.default_retry = false;
        Ok(Self {
            url: config.cluster_url.clone(),
            client: Client::try_from(config)?,
        })
    }

    /// For watches and typed reads. Give each call a deadline, and leave writes to the writer.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn url(&self) -> &http::Uri {
        &self.url
    }

    /// The JSON at `path`.
    pub async fn get(&self, path: &str) -> Result<String, CallError> {
        self.call(Method::GET, path, String::new()).await
    }

    /// Sends `body` as JSON, or for a PATCH as a merge patch, and returns the reply.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<String, CallError> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let request = request
            .body(Body::from(body.into_bytes()))
            .map_err(|error| CallError::NoAnswer(error.to_string()))?;
        within(CALL_TIMEOUT, async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let body = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
            if head.status.is_success() {
                Ok(body)
            } else {
                Err(refusal(&head, &body))
            }
        })
        .await
    }
}

/// Gives up on `call` after `limit`.
pub async fn within<T, E: Into<CallError>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, CallError> {
    let timed_out = |_| CallError::NoAnswer("the server did not answer in time".into());
    tokio::time::timeout(limit, call)
        .await
        .map_err(timed_out)?
        .map_err(Into::into)
}

fn refusal(head: &http::response::Parts, body: &str) -> CallError {
    #[derive(Deserialize)]
    struct Status {
        message: String,
    }
    let seconds = head
        .headers
        .get(header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    CallError::Refused {
        code: head.status.as_u16(),
        message: serde_json::from_str::<Status>(body).map_or_else(
            |_| format!("the server answered {}", head.status),
            |status| status.message.chars().take(512).collect(),
        ),
        retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
    }
}
