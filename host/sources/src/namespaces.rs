//! Which namespaces a grant is for.

use serde::Deserialize;

/// A list of names, each of which may end in `*`. The default is every namespace, and an empty list
/// is none.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Namespaces(Vec<String>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} cannot match a namespace; write lower-case names, as in [shop, \"team-*\"]")]
pub struct InvalidPattern(String);

impl Namespaces {
    pub fn contains(&self, namespace: &str) -> bool {
        self.0
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(start) => namespace.starts_with(start),
                None => namespace == pattern,
            })
    }
}

impl Default for Namespaces {
    fn default() -> Self {
        Self(vec!["*".into()])
    }
}

impl TryFrom<Vec<String>> for Namespaces {
    type Error = InvalidPattern;

    fn try_from(patterns: Vec<String>) -> Result<Self, InvalidPattern> {
        let is_valid = |pattern: &str| {
            let name = pattern.strip_suffix('*').unwrap_or(pattern);
            !pattern.is_empty()
                && name
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        match patterns.iter().find(|pattern| !is_valid(pattern)) {
            Some(pattern) => Err(InvalidPattern(pattern.clone())),
            None => Ok(Self(patterns)),
        }
    }
}
