//! Reads the file's YAML, and says where a mistake is and what belongs there.

use anyhow::anyhow;
use serde::Deserialize;
use serde_path_to_error::{Path, Segment, Track};
use serde_saphyr::UserMessageFormatter;

use super::HostConfig;

const MAX_DEPTH: usize = 16;

/// How each part is written, by its name.
const FORMS: [(&str, &str); 7] = [
    ("version", "1"),
    ("endpoints", "{NAME: {url: URL}}"),
    ("watchKinds", "[{apiVersion: v1, kind: ConfigMap}]"),
    ("registries", "[{prefix: HOST/PATH}]"),
    ("gce", "{projects: [{id: PROJECT, namespaces: [NAME]}]}"),
    ("namespaces", "[shop, \"team-*\"]"),
    ("headers", "{NAME: VALUE}"),
];

pub fn parse(text: &str) -> anyhow::Result<HostConfig> {
    // A snippet would copy header values into the log.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
        with_snippet: false,
    };
    let mut track = Track::new();
    let config = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Option::<HostConfig>::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    let explained = |error: serde_saphyr::Error| {
        explain(
            &track.path(),
            &error.render_with_formatter(&UserMessageFormatter),
        )
    };
    config.map(Option::unwrap_or_default).map_err(explained)
}

fn explain(path: &Path, cause: &str) -> anyhow::Error {
    let (mut place, mut form) = (String::new(), None);
    for segment in path {
        match segment {
            // A mistyped header's name may have its value in it.
            _ if place.ends_with(".headers") => break,
            Segment::Seq { .. } => place += &segment.to_string(),
            Segment::Map { key } => {
                place += &format!(".{key}");
                form = FORMS.iter().find(|(name, _)| name == key).or(form);
            }
            _ => {}
        }
    }
    // The parser's own words for a value of the wrong shape name no fix.
    let is_misshapen = [
        "expected mapping",
        "expected sequence",
        "invalid u32",
        "null is",
    ]
    .iter()
    .any(|words| cause.starts_with(words));
    match (place.strip_prefix('.'), form.filter(|_| is_misshapen)) {
        (Some(place), Some((name, form))) => anyhow!("{place}: {cause}; write {name}: {form}"),
        (Some(place), None) => anyhow!("{place}: {cause}"),
        (None, _) if is_misshapen => {
            anyhow!(
                "{cause}; write sections such as endpoints, with a plain space after each colon"
            )
        }
        (None, _) => anyhow!("{cause}"),
    }
}
