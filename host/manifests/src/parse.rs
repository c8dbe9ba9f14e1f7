//! Parses YAML or JSON into manifests.

use std::sync::Arc;

use serde_saphyr::{Spanned, UserMessageFormatter};
use trimsail_text::yaml;

use crate::{
    lines::Node,
    manifest::Manifest,
    problem::{Location, Problem},
};

const LIMITS: yaml::Limits = yaml::Limits {
    depth: 64,
    values: 2_000_000,
};

/// The manifests in `text`. Scalars are read as kubectl reads them, so a bare `yes` is true and
/// `010` is 8.
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, Problem> {
    let file: Arc<str> = file.into();
    let mut options = LIMITS.options();
    options.legacy_octal_numbers = true;

    let documents: Vec<Spanned<Node>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| syntax_problem(file.clone(), &error, text))?;

    let mut manifests = Vec::new();
    for document in documents {
        let (object, lines) = document.value.at(document.referenced.line());
        Manifest::new(object, file.clone(), lines).unpack_into(&mut manifests);
    }
    Ok(manifests)
}

fn syntax_problem(file: Arc<str>, error: &serde_saphyr::Error, text: &str) -> Problem {
    let message = if yaml::is_past_limit(error) {
        format!("it passes a limit of {LIMITS}; split or simplify it")
    } else {
        let cause = error.render_with_formatter(&UserMessageFormatter);
        let hint = yaml::line_with_no_break_space(text)
            .map(|line| format!("; line {line} has a no-break space, so type its spaces again"))
            .unwrap_or_default();
        format!("it is not valid YAML or JSON: {cause}{hint}")
    };

    let line = error
        .location()
        .map(|at| at.line())
        .filter(|&line| line > 0);
    Problem {
        location: Location { file, line },
        message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "# a comment\n---\nkind: A\n---\n---\nkind: B\nmetadata:\n  annotations:\n    a: x\n    a.b/c: y\n\
                       spec:\n  policies:\n    - plugin: hpa\n    - plugin: schedule\n      config: {}\n";

    fn kinds(text: &str) -> Vec<String> {
        parse("f", text)
            .unwrap()
            .iter()
            .map(|manifest| manifest.kind().to_owned())
            .collect()
    }

    #[test]
    fn empty_documents_are_skipped() {
        assert_eq!(kinds(TWO), ["A", "B"]);
        assert_eq!(kinds(""), [""; 0]);
    }

    #[test]
    fn a_field_has_its_line_or_that_of_the_nearest_field_above() {
        let manifest = &parse("f", TWO).unwrap()[1];
        for (field, line) in [
            ("", 6),
            ("metadata.annotations.a", 9),
            ("metadata.annotations.a.b/c", 10),
            ("spec.policies[1]", 14),
            ("spec.policies[1].config.steps[0]", 15),
            ("spec.policies[10]", 12),
            ("spec.absent", 11),
        ] {
            assert_eq!(manifest.location(field).line, Some(line), "{field}");
        }
    }

    #[test]
    fn lists_are_unpacked_and_their_items_keep_their_lines() {
        let list = parse(
            "f",
            "apiVersion: v1\nitems:\n- kind: A\n- kind: B\n  spec: {}\nkind: List\n",
        )
        .unwrap();
        assert_eq!(list[1].location("spec").to_string(), "f:5");
        assert_eq!(
            kinds(r#"{"kind": "ScalerList", "items": [{}]}"#),
            ["Scaler"]
        );
        assert_eq!(
            kinds("[\n\t{\"kind\": \"A\"},\n\t{\"kind\": \"B\"}\n]"),
            ["A", "B"]
        );
        assert_eq!(kinds("kind: AllowList\nspec: {}"), ["AllowList"]);
    }

    #[test]
    fn anchors_and_merge_keys_are_resolved() {
        let manifests = parse("f", "a: &base {x: 1}\nb:\n  <<: *base\n  z: yes\n").unwrap();
        assert_eq!(
            manifests[0].object["b"],
            serde_json::json!({"x": 1, "z": true})
        );
    }

    #[test]
    fn many_objects_may_share_one_anchor() {
        let aliased = "- {kind: A, metadata: {labels: *labels}}\n".repeat(300);
        let text = format!("- {{kind: A, metadata: {{labels: &labels {{app: web}}}}}}\n{aliased}");
        let manifests = parse("f", &text).unwrap();
        assert_eq!(manifests[300].object["metadata"]["labels"]["app"], "web");
    }

    #[test]
    fn an_alias_bomb_is_refused_with_the_limits() {
        let bomb = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
        let problem = parse("f", &bomb).map(drop).unwrap_err();
        assert!(problem.message.contains("64 MiB of text"), "{problem}");
    }

    #[test]
    fn bad_syntax_and_repeated_keys_name_their_line() {
        assert_eq!(
            parse("f", "a: 1\nb: 2\na: 3\n").unwrap_err().location.line,
            Some(3)
        );
        assert_eq!(
            parse("f", "a: 1\nb: c: d\n").unwrap_err().location.line,
            Some(2)
        );
        assert!(
            parse("f", "a:\u{a0}1\nb: 2\n")
                .unwrap_err()
                .message
                .contains("line 1 has a no-break space")
        );
    }

    #[test]
    fn a_wrong_type_names_its_field_and_line() {
        let manifest = &parse("f", "a: [1]\nb:\n- 2\n- x\n").unwrap()[0];
        let problem = manifest
            .decode::<std::collections::BTreeMap<String, Vec<u8>>>()
            .unwrap_err();
        assert!(
            problem.to_string().starts_with("f:4: b[1]: invalid type"),
            "{problem}"
        );
    }

    #[test]
    fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
        let nested = |depth| format!("{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
        // As much stack as the main thread has.
        let check = move || {
            assert!(parse("f", &nested(LIMITS.depth)).is_ok());
            assert!(
                parse("f", &nested(LIMITS.depth + 1))
                    .unwrap_err()
                    .message
                    .contains("64 levels")
            );
        };
        std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(check)
            .unwrap()
            .join()
            .unwrap();
    }
}
