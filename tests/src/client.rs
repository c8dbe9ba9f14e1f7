//! The test's own connection to the API server. Objects are JSON, and are named as kubectl names
//! them.

use std::fmt;
use std::sync::Arc;

use futures::future::ok;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server::http_client;
use crate::wait::poll;
use crate::{Certificate, PATIENCE, block_on, documents, wait_for};

const AGGREGATED_DISCOVERY: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A refusal by the API server. `code` is 0 when it could not be reached.
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl From<reqwest::Error> for ApiError {
    fn from(error: reqwest::Error) -> Self {
        Self {
            code: 0,
            message: format!("{error:?}"),
        }
    }
}

#[derive(Clone)]
struct Resource {
    group: String,
    version: String,
    kind: String,
    plural: String,
    namespaced: bool,
}

impl Resource {
    fn is_called(&self, name: &str) -> bool {
        let (kind, group) = name.split_once('.').unwrap_or((name, &self.group));
        let kind = if kind == "hpa" {
            "HorizontalPodAutoscaler"
        } else {
            kind
        };
        group == self.group && (kind.eq_ignore_ascii_case(&self.kind) || kind == self.plural)
    }

    fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    fn path(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if self.namespaced {
            format!("/namespaces/{namespace}")
        } else {
            String::new()
        };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }
}

/// An administrator's client, with a current namespace.
///
/// A *reference* is `KIND[.GROUP]/NAME[/SUBRESOURCE]`: `deployment/web`, `hpa/web/status`,
/// `namespace/shop`.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: reqwest::Client,
    pub(crate) url: String,
    token: String,
    namespace: String,
    resources: Arc<Mutex<Vec<Resource>>>,
}

impl Client {
    pub(crate) fn new(url: String, certificate: &Certificate, token: String) -> Self {
        Self {
            http: http_client(&[certificate]),
            url,
            token,
            namespace: "default".into(),
            resources: Arc::default(),
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self.clone()
        }
    }

    /// Server-side applies each document, and returns the last as stored. It takes over fields that
    /// others own.
    #[track_caller]
    pub fn apply(&self, manifests: &str) -> Value {
        accepted("apply", self.try_apply(manifests))
    }

    #[track_caller]
    pub fn try_apply(&self, manifests: &str) -> Result<Value, ApiError> {
        documents(manifests)
            .iter()
            .try_fold(Value::Null, |_, object| self.try_apply_object(object))
    }

    #[track_caller]
    pub fn apply_object(&self, object: &Value) -> Value {
        accepted("apply", self.try_apply_object(object))
    }

    /// Unknown fields are refused, as kubectl has them refused. A CRD is waited for until it is
    /// served.
    #[track_caller]
    pub fn try_apply_object(&self, object: &Value) -> Result<Value, ApiError> {
        let name = object["metadata"]["name"]
            .as_str()
            .expect("the object has a name");
        let path = format!(
            "{}/{name}?fieldManager=harness&force=true&fieldValidation=Strict",
            self.home_of(object)
        );
        let request = self
            .request(Method::PATCH, &path)
            .header(CONTENT_TYPE, "application/apply-patch+yaml");
        let stored = block_on(Self::send(request.body(object.to_string())))?;
        if object["kind"] == "CustomResourceDefinition" {
            self.resources.lock().clear();
            self.path(name);
        }
        Ok(stored)
    }

    /// Creates many objects quickly.
    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        self.call_all(
            Method::POST,
            objects
                .into_iter()
                .map(|object| (self.home_of(&object), object)),
        );
    }

    /// Sends each body to its path, from 16 connections.
    #[track_caller]
    pub fn call_all(&self, method: Method, calls: impl IntoIterator<Item = (String, Value)>) {
        let calls: Vec<(String, Value)> = calls.into_iter().collect();
        let replies = stream::iter(&calls)
            .map(|(path, body)| self.call_async(method.clone(), path, Some(body)));
        accepted(
            "one of many calls",
            block_on(
                replies
                    .buffer_unordered(16)
                    .try_fold(Value::Null, |_, last| ok(last)),
            ),
        );
    }

    #[track_caller]
    pub fn get(&self, reference: &str) -> Value {
        accepted(
            reference,
            self.call(Method::GET, &self.path(reference), None),
        )
    }

    /// `None` if it does not exist.
    #[track_caller]
    pub fn find(&self, reference: &str) -> Option<Value> {
        match self.call(Method::GET, &self.path(reference), None) {
            Err(ApiError { code: 404, .. }) => None,
            other => Some(accepted(reference, other)),
        }
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.get(kind)["items"]).to_vec()
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, reference: &str, patch: Value) -> Value {
        accepted(
            reference,
            self.call(Method::PATCH, &self.path(reference), Some(&patch)),
        )
    }

    #[track_caller]
    pub fn delete(&self, reference: &str) {
        accepted(
            reference,
            self.call(Method::DELETE, &self.path(reference), None),
        );
    }

    /// Sets an annotation, or removes it if given `None`.
    #[track_caller]
    pub fn annotate<'a>(&self, reference: &str, key: &str, value: impl Into<Option<&'a str>>) {
        self.patch(
            reference,
            json!({"metadata": {"annotations": {key: value.into()}}}),
        );
    }

    /// Sets a label, or removes it if given `None`.
    #[track_caller]
    pub fn label<'a>(&self, reference: &str, key: &str, value: impl Into<Option<&'a str>>) {
        self.patch(
            reference,
            json!({"metadata": {"labels": {key: value.into()}}}),
        );
    }

    /// Waits until the object exists and satisfies `holds`, and returns it.
    #[track_caller]
    pub fn wait_until(&self, reference: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut last = None;
        let found = poll(PATIENCE, || {
            last = self.find(reference);
            last.clone().filter(&holds)
        });
        let Some(found) = found else {
            panic!(
                "timed out waiting for {reference}, which is {}",
                summary(last)
            )
        };
        found
    }

    #[track_caller]
    pub fn wait_until_gone(&self, reference: &str) {
        let gone = poll(PATIENCE, || self.find(reference).is_none().then_some(()));
        assert!(
            gone.is_some(),
            "timed out waiting for the end of {reference}: {}",
            summary(self.find(reference))
        );
    }

    /// Any request. The body of a PATCH is a JSON merge patch.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, ApiError> {
        block_on(self.call_async(method, path, body))
    }

    pub async fn call_async(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, ApiError> {
        let format = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self.request(method, path).header(CONTENT_TYPE, format);
        Self::send(request.body(body.map(Value::to_string).unwrap_or_default())).await
    }

    /// An authenticated request, for what [`Self::call`] cannot say.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.token)
    }

    /// The URL path of a reference, or of a kind's collection.
    #[track_caller]
    pub fn path(&self, reference: &str) -> String {
        let (kind, rest) = reference.split_at(reference.find('/').unwrap_or(reference.len()));
        self.resource(kind, |resource| resource.is_called(kind))
            .path(&self.namespace)
            + rest
    }

    /// The URL path of the collection that an object belongs in.
    #[track_caller]
    pub fn home_of(&self, object: &Value) -> String {
        let (api_version, kind) = (&object["apiVersion"], &object["kind"]);
        let resource = self.resource(&format!("{kind} of {api_version}"), |resource| {
            *kind == resource.kind && *api_version == resource.api_version()
        });
        resource.path(
            object["metadata"]["namespace"]
                .as_str()
                .unwrap_or(&self.namespace),
        )
    }

    async fn send(request: reqwest::RequestBuilder) -> Result<Value, ApiError> {
        let response = request.timeout(PATIENCE).send().await?;
        let status = response.status();
        let text = response.text().await?;
        let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.as_str()));
        if status.is_success() {
            return Ok(body);
        }
        Err(ApiError {
            code: status.as_u16(),
            message: body["message"].as_str().unwrap_or(&text).into(),
        })
    }

    #[track_caller]
    fn resource(&self, name: &str, matches: impl Fn(&Resource) -> bool) -> Resource {
        let known = || {
            self.resources
                .lock()
                .iter()
                .find(|resource| matches(resource))
                .cloned()
        };
        wait_for(&format!("the API server to serve {name}"), || {
            known().or_else(|| {
                let discovered = self.discover().ok()?;
                *self.resources.lock() = discovered;
                known()
            })
        })
    }

    /// Everything served, preferred groups and versions first.
    fn discover(&self) -> Result<Vec<Resource>, ApiError> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut resources = Vec::new();
        for root in ["/api", "/apis"] {
            let groups = block_on(Self::send(
                self.request(Method::GET, root)
                    .header(ACCEPT, AGGREGATED_DISCOVERY),
            ))?;
            for group in items(&groups["items"]) {
                for version in items(&group["versions"]) {
                    resources.extend(items(&version["resources"]).iter().map(|resource| {
                        Resource {
                            group: text(&group["metadata"]["name"]),
                            version: text(&version["version"]),
                            kind: text(&resource["responseKind"]["kind"]),
                            plural: text(&resource["resource"]),
                            namespaced: resource["scope"] == "Namespaced",
                        }
                    }));
                }
            }
        }
        Ok(resources)
    }
}

pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn accepted(what: &str, result: Result<Value, ApiError>) -> Value {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{what}: {error}"),
    }
}

fn summary(object: Option<Value>) -> String {
    let Some(mut object) = object else {
        return "absent".into();
    };
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    object.to_string()
}
