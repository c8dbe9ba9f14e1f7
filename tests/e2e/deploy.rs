//! What a platform team installs: the chart, the image's files, and the monitoring that comes with
//! them.

mod chart;
pub mod helm;
mod image;
mod lifecycle;
mod monitoring;
mod pod;
mod scenarios;
mod startup;
mod tenants;

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use trimsail_tests::*;

/// The elements of an array, or none if it is absent.
pub fn each(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn text(string: &Value) -> &str {
    string.as_str().expect("a string")
}

/// Whether the API server has the group of this object.
pub fn is_served(client: &Client, object: &Value) -> bool {
    let group = text(&object["apiVersion"]).split_once('/');
    group.is_none_or(|(group, _)| {
        client
            .call(Method::GET, &format!("/apis/{group}"), None)
            .is_ok()
    })
}

/// Has the API server check an object for `ns`, storing nothing. A warning, as Pod Security gives,
/// is a refusal too.
pub fn dry_run(ns: &Namespace, object: &Value) -> Result<(), String> {
    let mut object = object.clone();
    let metadata = object["metadata"]
        .as_object_mut()
        .ok_or("it has no metadata")?;
    metadata.remove("namespace");
    let name = metadata
        .get("name")
        .and_then(Value::as_str)
        .ok_or("it has no name")?
        .to_owned();
    let path = format!(
        "{}/{name}?dryRun=All&fieldManager=test&force=true&fieldValidation=Strict",
        ns.home_of(&object)
    );
    let request = ns
        .request(Method::PATCH, &path)
        .header(CONTENT_TYPE, "application/apply-patch+yaml");
    block_on(async {
        let reply = request
            .body(object.to_string())
            .send()
            .await
            .expect("the API server answers");
        match reply.headers().get("warning") {
            Some(warning) => Err(format!("{warning:?}")),
            None if reply.status().is_success() => Ok(()),
            None => Err(reply.text().await.unwrap_or_default()),
        }
    })
}
