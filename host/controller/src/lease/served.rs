//! The namespaces that a host serves. Its Lease says so, for other hosts to read.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use trimsail_engine::Labels;

use crate::labels::parse_selector;

const NAMESPACES: &str = "trimsail.dev/watch-namespaces";
const SELECTOR: &str = "trimsail.dev/namespace-selector";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Served {
    /// Empty for all.
    pub names: Vec<String>,
    pub selector: Selector,
}

impl Served {
    /// Where the Lease does not say, its holder is taken to serve every namespace.
    pub fn of(lease: &Lease) -> Self {
        let annotation = |key| lease.annotations().get(key).map_or("", String::as_str);
        let names = annotation(NAMESPACES).split_terminator(',');
        Self {
            names: names.map(String::from).collect(),
            selector: parse_selector(annotation(SELECTOR)).unwrap_or_default(),
        }
    }

    pub fn write_to(&self, lease: &mut Lease) {
        lease.annotations_mut().extend([
            (NAMESPACES.into(), self.names.join(",")),
            (SELECTOR.into(), self.selector.to_string()),
        ]);
    }

    pub fn includes(&self, name: &str, labels: &Labels) -> bool {
        let is_named = self.names.is_empty() || self.names.iter().any(|it| it == name);
        is_named && self.selector.matches(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_tells_which_namespaces_its_holder_serves() {
        let mut lease = Lease::default();
        assert!(Served::of(&lease).includes("any", &Labels::new()));

        let served = Served {
            names: vec!["shop".into(), "mail".into()],
            selector: parse_selector("shard=a").unwrap(),
        };
        served.write_to(&mut lease);
        let (served, labels) = (Served::of(&lease), [("shard".into(), "a".into())].into());
        assert!(served.includes("mail", &labels));
        assert!(!served.includes("other", &labels));
        assert!(!served.includes("mail", &Labels::new()));
    }
}
