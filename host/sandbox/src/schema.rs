//! Checks configs against the JSON Schema that a plugin describes, once for each config.

mod cost;
mod explain;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    component::brief,
    limits::{MESSAGE_BYTES, SCHEMA_BYTES, show_bytes},
    one_line,
};

const LOCATION: &str = "urn:trimsail:config";
/// More configs than one plugin has in use at once. Past it the record starts afresh.
const REMEMBERED: usize = 1 << 15;

/// A compiled schema.
pub struct Schema {
    json: Value,
    compiled: boon::Schemas,
    root: boon::SchemaIndex,
    /// By a hash whose key is secret, so that nobody can craft a config that passes for another.
    outcomes: Mutex<HashMap<u64, Result<(), Box<str>>>>,
    hasher: RandomState,
}

impl Schema {
    /// The error completes the sentence "the plugin's config schema ...".
    pub fn compile(text: &str) -> Result<Self, String> {
        if text.len() > SCHEMA_BYTES {
            return Err(format!(
                "is larger than {}; shorten it",
                show_bytes(SCHEMA_BYTES as u64)
            ));
        }
        let json: Value =
            serde_json::from_str(text).map_err(|error| format!("is not JSON: {error}"))?;
        cost::check_schema(&json)?;
        let mut compiler = boon::Compiler::new();
        // The default loader reads files, and the schema is a stranger's.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        let mut compiled = boon::Schemas::new();
        let invalid = |error| {
            format!(
                "is not a valid JSON Schema: {}",
                brief(format_args!("{error:#}"))
            )
        };
        compiler
            .add_resource(LOCATION, json.clone())
            .map_err(invalid)?;
        let root = compiler.compile(LOCATION, &mut compiled).map_err(invalid)?;
        Ok(Self {
            json,
            compiled,
            root,
            outcomes: Mutex::default(),
            hasher: RandomState::new(),
        })
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// What [`Schema::check`] said of this config before.
    pub fn recall(&self, config: &str) -> Option<Result<(), String>> {
        let key = self.hasher.hash_one(config);
        Some(
            self.outcomes
                .lock()
                .get(&key)?
                .clone()
                .map_err(String::from),
        )
    }

    /// Can take tens of milliseconds.
    pub fn check(&self, config: &str) -> Result<(), String> {
        let outcome = self
            .validate(config)
            .map_err(|cause| one_line(&cause, MESSAGE_BYTES));
        let mut outcomes = self.outcomes.lock();
        if outcomes.len() >= REMEMBERED {
            outcomes.clear();
        }
        outcomes.insert(
            self.hasher.hash_one(config),
            outcome.clone().map_err(Into::into),
        );
        outcome
    }

    fn validate(&self, config: &str) -> Result<(), String> {
        let config: Value =
            serde_json::from_str(config).map_err(|error| format!("config is not JSON: {error}"))?;
        if !cost::affordable(&self.json, &config) {
            return Err(
                "config is too costly to check against the plugin's schema; simplify one of them"
                    .into(),
            );
        }
        self.compiled
            .validate(&config, self.root)
            .map_err(|error| explain::first_fault(&self.json, &error))
    }
}

/// The part of `schema` that a reference such as `#/$defs/Step` names.
fn resolve<'a>(schema: &'a Value, reference: &str) -> Option<&'a Value> {
    schema.pointer(
        &percent_encoding::percent_decode_str(reference.strip_prefix('#')?)
            .decode_utf8()
            .ok()?,
    )
}

#[cfg(test)]
mod tests;
