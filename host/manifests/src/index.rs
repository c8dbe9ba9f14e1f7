//! Looks manifests up by kind and name, so that one object can refer to another without a scan of
//! them all.

use std::collections::HashMap;

use crate::manifest::Manifest;

/// Where several manifests have one identity, the first is kept.
pub struct Index<'a> {
    manifests: Vec<&'a Manifest>,
    /// Positions by kind, namespace and name.
    by_identity: HashMap<(&'a str, Option<&'a str>, &'a str), usize>,
    /// Positions by kind and name.
    by_name: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Index<'a> {
    pub fn new(manifests: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let manifests: Vec<_> = manifests.into_iter().collect();
        let mut by_identity = HashMap::new();
        let mut by_name = HashMap::new();
        for (position, manifest) in manifests.iter().enumerate() {
            let (kind, name) = (manifest.kind(), manifest.name());
            by_identity
                .entry((kind, manifest.namespace(), name))
                .or_insert(position);
            by_name.entry((kind, name)).or_insert(position);
        }
        Self {
            manifests,
            by_identity,
            by_name,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Manifest> {
        self.manifests.iter().copied()
    }

    /// The manifest with exactly this namespace, or with none.
    pub fn get(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Manifest> {
        let position = self.by_identity.get(&(kind, namespace, name))?;
        Some(self.manifests[*position])
    }

    /// Like [`Self::get`], but a missing namespace on either side matches any, as
    /// `kubectl apply -n` may supply it.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Manifest> {
        let position = match namespace {
            None => self.by_name.get(&(kind, name)),
            Some(_) => [namespace, None]
                .into_iter()
                .filter_map(|namespace| self.by_identity.get(&(kind, namespace, name)))
                .min(),
        };
        Some(self.manifests[*position?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::parse;

    #[test]
    fn only_find_lets_a_missing_namespace_match_any() {
        let text = "- {kind: A, metadata: {name: web, namespace: shop}}\n- {kind: A, metadata: {name: web}}\n\
                    - {kind: A, metadata: {name: db, namespace: shop}}\n";
        let manifests = parse("f", text).unwrap();
        let index = Index::new(&manifests);
        let line = |found: Option<&Manifest>| found?.location("").line;

        assert_eq!(line(index.get("A", None, "web")), Some(2));
        assert_eq!(line(index.get("A", Some("bank"), "web")), None);
        assert_eq!(line(index.find("A", Some("shop"), "web")), Some(1));
        assert_eq!(line(index.find("A", Some("bank"), "web")), Some(2));
        assert_eq!(line(index.find("A", None, "db")), Some(3));
        assert_eq!(line(index.find("A", Some("bank"), "db")), None);
    }
}
