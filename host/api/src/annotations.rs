//! The annotations that trimsail reads, for telling people when they have misspelt one.

use trimsail_engine::Labels;

/// Those that people write on workloads, Namespaces and Scalers, and those that the host writes
/// there.
const KNOWN: [&str; 12] = [
    "trimsail.dev/paused",
    "trimsail.dev/paused-replicas",
    "trimsail.dev/paused-until",
    "trimsail.dev/paused-scale-in",
    "trimsail.dev/paused-scale-out",
    "trimsail.dev/awake-until",
    crate::scaler::EXCLUDE,
    crate::compat::custom::PLUGIN,
    crate::compat::custom::INPUTS,
    "trimsail.dev/copied-annotations",
    "trimsail.dev/gce-location",
    "trimsail.dev/template-digest",
];

/// A key that is further than this from every known one may be a plugin's own.
const MOST_EDITS: usize = 3;

/// A message for each key that is nearly one of trimsail's, and so has no effect.
pub fn misspellings(annotations: &Labels) -> impl Iterator<Item = String> {
    let unknown = annotations
        .keys()
        .filter(|key| !KNOWN.contains(&key.as_str()));
    unknown.filter_map(|key| {
        let meant = nearest(&key.to_ascii_lowercase())?;
        Some(format!(
            "the annotation {key} has no effect; did you mean {meant}?"
        ))
    })
}

fn nearest(key: &str) -> Option<&'static str> {
    // Every reconcile comes here, and most keys are other tools'.
    if !key.starts_with("tr") {
        return None;
    }
    let distances = KNOWN.map(|known| (strsim::osa_distance(key, known), known));
    let (distance, known) = distances.into_iter().min()?;
    (distance <= MOST_EDITS).then_some(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(key: &str) -> Option<String> {
        misspellings(&[(key.into(), "true".into())].into()).next()
    }

    #[test]
    fn a_near_miss_is_named_with_the_key_that_was_meant() {
        for key in [
            "trimsail.dev/pasued",
            "trimsail.dev/pause",
            "trimsail.dev/Paused",
            "trimsail.io/paused",
            "trimsial.dev/paused",
        ] {
            let message = check(key).unwrap();
            assert!(message.ends_with("trimsail.dev/paused?"), "{message}");
        }
    }

    #[test]
    fn known_keys_and_those_of_other_tools_pass() {
        let others = ["trimsail.dev/my-plugins-key", "autoscaling.keda.sh/paused"];
        for key in KNOWN.into_iter().chain(others) {
            assert_eq!(check(key), None);
        }
    }
}
