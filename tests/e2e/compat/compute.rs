//! A loopback stand-in for Google: the Compute API's autoscalers and operations, tokens, and the
//! metadata server.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock};

use axum::extract::{Path, Query, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, post};
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use parking_lot::{Mutex, MutexGuard};

use super::*;

/// The project and the zone that the metadata server gives.
pub const HOME: &str = "home/zones/us-central1-a";

pub struct Google {
    server: Server,
    cloud: Shared,
    folder: Scratch,
}

#[derive(Default)]
pub struct Cloud {
    /// By `PROJECT/zones/ZONE/NAME` or `PROJECT/regions/REGION/NAME`.
    pub autoscalers: HashMap<String, Value>,
    /// The body of each PATCH that was accepted.
    pub patches: Vec<Value>,
    /// The reasons of the 403s that the next PATCHes get.
    pub refusals: VecDeque<&'static str>,
    /// While set, operations end in this error.
    pub failure: Option<&'static str>,
    /// Who asked for each token. Only the last is honoured.
    pub tokens: Vec<&'static str>,
    /// The zone that the metadata server gives, in place of that of [`HOME`].
    pub zone: Option<&'static str>,
    /// The path of every request.
    pub requests: Vec<String>,
    /// The autoscaler of each operation, and how often it has been asked about.
    operations: Vec<(String, u32)>,
}

type Shared = Arc<Mutex<Cloud>>;
type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

impl Google {
    pub fn start() -> Self {
        let cloud = Shared::default();
        let place = "/compute/v1/projects/{project}/{scope}/{location}";
        let router = Router::new()
            .route(&format!("{place}/autoscalers/{{name}}"), get(read))
            .route(&format!("{place}/autoscalers"), patch(write))
            .route(&format!("{place}/operations/{{name}}"), get(operation))
            .route("/token", post(exchange))
            .route("/computeMetadata/v1/{*path}", get(metadata))
            .layer(middleware::from_fn_with_state(cloud.clone(), admit));
        Self {
            server: Server::http(router.with_state(cloud.clone())),
            cloud,
            folder: Scratch::new(),
        }
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock()
    }

    /// A host that knows no Google but this one. `granted` may scale the projects `home` and
    /// `other`.
    pub fn host(&self, ns: &Namespace, granted: &str) -> HostBuilder {
        let projects = ["home", "other"].map(|id| json!({"id": id, "namespaces": [granted]}));
        let config = json!({"gce": {"apiUrl": format!("{}/compute/v1", self.server.url()), "projects": projects}});
        ns.host().config(&config.to_string()).env(
            "GCE_METADATA_HOST",
            format!("127.0.0.1:{}", self.server.port()),
        )
    }

    /// A service account's key, whose tokens come from here.
    pub fn key_file(&self) -> std::path::PathBuf {
        static KEY: LazyLock<String> =
            LazyLock::new(|| succeed(command("openssl").args(["genpkey", "-algorithm", "RSA"])));
        let token_uri = format!("{}/token", self.server.url());
        let key = json!({"type": "service_account", "client_email": "host@test.example", "private_key": *KEY, "token_uri": token_uri});
        self.folder.write("key.json", key.to_string())
    }

    pub fn put(&self, autoscaler: &str, min: u32, max: u32) {
        let policy = json!({"minNumReplicas": min, "maxNumReplicas": max, "coolDownPeriodSec": 60});
        let object = json!({"kind": "compute#autoscaler", "id": "1", "recommendedSize": min, "autoscalingPolicy": policy});
        self.cloud().autoscalers.insert(autoscaler.into(), object);
    }

    pub fn range(&self, autoscaler: &str) -> Value {
        let policy = &self.cloud().autoscalers[autoscaler]["autoscalingPolicy"];
        json!([policy["minNumReplicas"], policy["maxNumReplicas"]])
    }

    #[track_caller]
    pub fn wait_for_range(&self, autoscaler: &str, min: u32, max: u32) {
        eventually(&format!("{autoscaler} has {min}..{max}"), || {
            self.range(autoscaler) == json!([min, max])
        });
    }
}

fn error(status: StatusCode, reason: &str) -> (StatusCode, Json<Value>) {
    let errors = json!([{"domain": "global", "reason": reason, "message": reason}]);
    (
        status,
        Json(json!({"error": {"code": status.as_u16(), "message": reason, "errors": errors}})),
    )
}

async fn admit(State(cloud): State<Shared>, request: Request, next: Next) -> Response {
    let path = request.uri().path().to_owned();
    let token = format!("Bearer token-{}", cloud.lock().tokens.len());
    let is_refused = path.starts_with("/compute/")
        && request
            .headers()
            .get("authorization")
            .is_none_or(|it| *it != *token);
    cloud.lock().requests.push(path);
    if is_refused {
        error(StatusCode::UNAUTHORIZED, "authError").into_response()
    } else {
        next.run(request).await
    }
}

fn issue(cloud: &Shared, to: &'static str) -> Json<Value> {
    let tokens = &mut cloud.lock().tokens;
    tokens.push(to);
    Json(
        json!({"access_token": format!("token-{}", tokens.len()), "expires_in": 3599, "token_type": "Bearer"}),
    )
}

async fn exchange(State(cloud): State<Shared>, form: String) -> Answer {
    let is_signed = form.contains("grant-type%3Ajwt-bearer") && form.matches('.').count() == 2;
    if is_signed {
        Ok(issue(&cloud, "key"))
    } else {
        Err(error(StatusCode::BAD_REQUEST, "invalid_grant"))
    }
}

async fn metadata(
    State(cloud): State<Shared>,
    Path(path): Path<String>,
    headers: HeaderMap,
) -> Response {
    match path.as_str() {
        _ if headers
            .get("metadata-flavor")
            .is_none_or(|it| it != "Google") =>
        {
            StatusCode::FORBIDDEN.into_response()
        }
        "project/project-id" => "home".into_response(),
        "instance/zone" => {
            let zone = cloud.lock().zone.unwrap_or("us-central1-a");
            format!("projects/123456/zones/{zone}").into_response()
        }
        "instance/service-accounts/default/token" => issue(&cloud, "machine").into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn read(State(cloud): State<Shared>, Path(parts): Path<Vec<String>>) -> Answer {
    cloud
        .lock()
        .autoscalers
        .get(&parts.join("/"))
        .cloned()
        .map(Json)
        .ok_or(error(StatusCode::NOT_FOUND, "notFound"))
}

async fn write(
    State(cloud): State<Shared>,
    Path(place): Path<Vec<String>>,
    Query(query): Query<HashMap<String, String>>,
    Json(patch): Json<Value>,
) -> Answer {
    let mut cloud = cloud.lock();
    let name = query
        .get("autoscaler")
        .ok_or(error(StatusCode::BAD_REQUEST, "required"))?;
    if let Some(reason) = cloud.refusals.pop_front() {
        return Err(error(StatusCode::FORBIDDEN, reason));
    }
    cloud
        .operations
        .push((format!("{}/{name}", place.join("/")), 0));
    cloud.patches.push(patch);
    Ok(Json(
        json!({"kind": "compute#operation", "name": format!("op-{}", cloud.patches.len() - 1), "status": "PENDING"}),
    ))
}

/// An operation takes effect only when it is asked about for the second time.
async fn operation(State(cloud): State<Shared>, Path(parts): Path<Vec<String>>) -> Answer {
    let Cloud {
        autoscalers,
        operations,
        patches,
        failure,
        ..
    } = &mut *cloud.lock();
    let index: usize = parts[3]
        .trim_start_matches("op-")
        .parse()
        .expect("one of our names");
    let (autoscaler, asked) = &mut operations[index];
    *asked += 1;
    let mut operation =
        json!({"name": parts[3], "status": if *asked == 1 { "RUNNING" } else { "DONE" }});
    match (*asked, failure) {
        (1, _) => {}
        (_, Some(message)) => {
            operation["httpErrorStatusCode"] = 400.into();
            operation["error"] =
                json!({"errors": [{"code": "INVALID_FIELD_VALUE", "message": message}]});
        }
        (_, None) => {
            for (field, value) in patches[index]["autoscalingPolicy"]
                .as_object()
                .expect("a policy")
            {
                autoscalers.get_mut(autoscaler).expect("it was read")["autoscalingPolicy"][field] =
                    value.clone();
            }
        }
    }
    Ok(Json(operation))
}
