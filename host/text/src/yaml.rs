//! The limits within which YAML is read.

use std::fmt;

use serde_saphyr::{Error, Options};

/// The most text that a file's scalars may hold once its aliases are expanded.
const MAX_TEXT_MIB: usize = 64;

/// Bounds the size of a file with its aliases expanded. That stops an alias bomb, and leaves
/// ordinary aliases alone.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub depth: usize,
    /// Every key, scalar, list and map counts as one.
    pub values: usize,
}

impl Limits {
    /// The parser's options. Errors quote no snippet, since a file may hold credentials.
    pub fn options(self) -> Options {
        // A value is one or two events, and an alias or a document adds up to two more.
        let events = 4 * self.values;
        let mut options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_depth: self.depth,
                max_nodes: self.values,
                max_documents: self.values,
                max_aliases: self.values,
                max_anchors: self.values,
                max_merge_keys: self.values,
                max_events: events,
                max_recorded_anchor_events: events,
                max_buffered_comment_events: events,
                max_total_scalar_bytes: MAX_TEXT_MIB << 20,
                // This heuristic refuses any file that uses one anchor 100 times.
                enforce_alias_anchor_ratio: false,
            },
            with_snippet: false,
        };
        options.alias_limits.max_total_replayed_events = events;
        options
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { depth, values } = self;
        write!(
            f,
            "{depth} levels of nesting, {values} values or {MAX_TEXT_MIB} MiB of text, with aliases expanded"
        )
    }
}

/// Whether the parser stopped at a limit, and not at a mistake.
pub fn is_past_limit(error: &Error) -> bool {
    match error.without_snippet() {
        Error::AliasError { error, .. } => is_past_limit(error),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => true,
        _ => false,
    }
}

/// The first line with a no-break space. Text copied from a web page has them, and they look like
/// indentation.
pub fn line_with_no_break_space(text: &str) -> Option<usize> {
    let index = text.lines().position(|line| line.contains('\u{a0}'))?;
    Some(index + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(text: &str) -> Result<Value, Box<Error>> {
        let limits = Limits {
            depth: 16,
            values: 20_000,
        };
        Ok(serde_saphyr::from_str_with_options(text, limits.options())?)
    }

    #[test]
    fn one_anchor_may_be_used_many_times() {
        let uses = "- *labels\n- {<<: *labels, tier: db}\n".repeat(500);
        let list = parse(&format!("- &labels {{app: web}}\n{uses}")).unwrap();
        assert_eq!(list[999], json!({"app": "web"}));
        assert_eq!(list[1000], json!({"app": "web", "tier": "db"}));
    }

    #[test]
    fn a_long_comment_may_lead_a_list_item() {
        let comment = "  # Why.\n".repeat(100);
        let parsed = parse(&format!("a:\n{comment}  -\n{comment}    b: 1\n")).unwrap();
        assert_eq!(parsed, json!({"a": [{"b": 1}]}));
    }

    #[test]
    fn aliases_that_expand_to_too_many_values_are_refused() {
        let mut bomb = String::from("a0: &a0 [x]\n");
        for level in 1..10 {
            let aliases = format!("*a{},", level - 1).repeat(10);
            bomb += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        let error = parse(&bomb).unwrap_err();
        assert!(is_past_limit(&error), "{error:?}");
    }

    #[test]
    fn aliases_that_expand_to_too_much_text_are_refused() {
        let bomb = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000));
        let error = parse(&bomb).map(drop).unwrap_err();
        assert!(is_past_limit(&error), "{error:?}");
        assert!(!is_past_limit(&parse("a: b: c").unwrap_err()));
    }
}
