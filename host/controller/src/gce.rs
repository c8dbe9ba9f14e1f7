//! Calls to the Compute Engine API, and what its refusals mean.

mod credentials;
mod metadata;

use std::{sync::OnceLock, time::Duration};

use credentials::Credentials;
use http::{Method, StatusCode};
use metadata::Metadata;
pub(crate) use metadata::{Home, HomeSubscription};
use serde_json::Value;
use trimsail_sources::{
    http::{self as web, HttpError},
    limits::REPLY_BYTES,
};

use crate::{cluster::CallError, config::Gce, notify::Notify};

const DEFAULT_URL: &str = "https://compute.googleapis.com/compute/v1";
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Rate limits refill each minute, so to ask again at once only prolongs them.
const AFTER_RATE_LIMIT: Duration = Duration::from_secs(5);
const RATE_LIMITS: [&str; 3] = [
    "rateLimitExceeded",
    "userRateLimitExceeded",
    "RESOURCE_OPERATION_RATE_EXCEEDED",
];
const DENIALS: [&str; 2] = ["forbidden", "insufficientPermissions"];

/// The Compute Engine client. It makes no request until it is called.
pub(crate) struct Compute {
    metadata: Metadata,
    url: String,
    credentials: Credentials,
    client: OnceLock<Result<reqwest::Client, HttpError>>,
}

impl Compute {
    pub fn new(config: &Gce) -> Self {
        Self {
            metadata: Metadata::default(),
            url: config
                .api_url
                .as_ref()
                .map_or(DEFAULT_URL, |it| it.url().as_str().trim_end_matches('/'))
                .into(),
            credentials: Credentials::new(config.credentials_file.clone()),
            client: OnceLock::new(),
        }
    }

    /// The project and zone that this host runs in. The first call starts to look them up.
    pub fn home(&self, notify: &Notify) -> HomeSubscription {
        self.metadata.home(notify)
    }

    /// `path` is below `place`, such as `my-project/zones/us-central1-a`. A token that is refused
    /// is replaced, once.
    pub(crate) async fn call(
        &self,
        method: Method,
        place: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, CallError> {
        let client = self.client.get_or_init(|| {
            web::builder()
                .timeout(CALL_TIMEOUT)
                .build()
                .map_err(HttpError::setup)
        });
        let client = client
            .as_ref()
            .map_err(|cause| refused(400, cause.to_string()))?;
        let mut stale = None;
        loop {
            let token = self.credentials.token(stale.as_ref()).await;
            let token = token.map_err(|cause| {
                refused(401, format!("there is no Google access token: {cause}"))
            })?;
            let request = client.request(
                method.clone(),
                format!("{}/projects/{place}/{path}", self.url),
            );
            let request = body
                .into_iter()
                .fold(request.bearer_auth(token.as_str()), |request, body| {
                    request.json(body)
                });
            let request = request
                .build()
                .map_err(|_| refused(401, "the access token is malformed".into()))?;
            let reply = web::fetch(client, request, REPLY_BYTES)
                .await
                .map_err(|error| CallError::NoAnswer(error.to_string()))?;
            if reply.status == StatusCode::UNAUTHORIZED && stale.replace(token).is_none() {
                continue;
            }
            let json = serde_json::from_str::<Value>(&reply.body);
            if !reply.status.is_success() {
                return Err(refusal(
                    reply.status.as_u16(),
                    &json.unwrap_or_default()["error"],
                ));
            }
            return json
                .map_err(|_| CallError::NoAnswer("Compute Engine's answer is not JSON".into()));
        }
    }
}

pub(crate) fn refused(code: u16, message: String) -> CallError {
    CallError::Refused {
        code,
        message,
        retry_after: None,
    }
}

/// The `error` of a reply or of an operation, in the writer's terms. A 403 may be a denial, a quota
/// or a rate limit, and only its reason tells which.
pub(crate) fn refusal(status: u16, error: &Value) -> CallError {
    let first = &error["errors"][0];
    let reason = first["reason"]
        .as_str()
        .or(first["code"].as_str())
        .unwrap_or_default();
    let said = error["message"].as_str().or(first["message"].as_str());
    let said = said.map_or_else(
        || format!("it answered {status}"),
        |said| format!("{said:.512}"),
    );
    match status {
        // To the writer, a 429 is the API server's, and slows every write.
        _ if status == 429 || RATE_LIMITS.contains(&reason) => CallError::Refused {
            code: 503,
            message: format!(
                "Compute Engine's rate limit is reached, so the call will be repeated: {said}"
            ),
            retry_after: Some(AFTER_RATE_LIMIT),
        },
        403 if DENIALS.contains(&reason) => refused(
            403,
            format!("Compute Engine says that the host cannot do this: {said}"),
        ),
        403 | 409 => refused(400, format!("Compute Engine: {said}")),
        _ => refused(status, format!("Compute Engine: {said}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_403_is_a_denial_a_rate_limit_or_neither_by_its_reason() {
        for (entry, is_denied, waits) in [
            (json!({"reason": "forbidden"}), true, false),
            (json!({"reason": "rateLimitExceeded"}), false, true),
            (
                json!({"code": "RESOURCE_OPERATION_RATE_EXCEEDED"}),
                false,
                true,
            ),
            (json!({"reason": "quotaExceeded"}), false, false),
        ] {
            let error = refusal(
                403,
                &json!({"message": "you cannot go on", "errors": [entry]}),
            );
            assert_eq!(
                (error.is_denied(), error.retry_after().is_some()),
                (is_denied, waits),
                "{error}"
            );
            assert!(error.to_string().ends_with("you cannot go on"));
        }
    }
}
