//! Reads the file's YAML, and says where a mistake is and what belongs there.

use anyhow::anyhow;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_path_to_error::{Path, Segment, Track};
use serde_saphyr::{Error, UserMessageFormatter};

const MAX_DEPTH: usize = 16;

/// How each part is written, by its name.
const FORMS: [(&str, &str); 8] = [
    ("version", "1"),
    ("endpoints", "{NAME: {url: URL}}"),
    ("watchKinds", "[{apiVersion: v1, kind: ConfigMap}]"),
    ("podNetworks", "[10.0.0.0/8]"),
    ("registries", "[{prefix: HOST/PATH}]"),
    ("gce", "{projects: [{id: PROJECT, namespaces: [NAME]}]}"),
    ("namespaces", "[shop, \"team-*\"]"),
    ("headers", "{NAME: VALUE}"),
];

pub fn parse<T: Default + DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    // A snippet would copy header values into the log.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
        with_snippet: false,
    };
    let mut track = Track::new();
    let config = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Option::<T>::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    config
        .map(Option::unwrap_or_default)
        .map_err(|error| explain(&track.path(), &error))
}

/// Reads null as the default, since a section whose entries are all commented out is null.
pub fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn explain(path: &Path, error: &Error) -> anyhow::Error {
    let cause = error.render_with_formatter(&UserMessageFormatter);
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

    // The parser's message for a value of the wrong shape names no fix.
    let is_misshapen = matches!(
        error.without_snippet(),
        Error::Unexpected { .. }
            | Error::InvalidScalar { ty: "u32", .. }
            | Error::NullIntoString { .. }
    );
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
