//! Label selectors in their text form, as flags and a scale's `status.selector` have them.

use kube::core::{Expression, Selector};

/// Holds the first term that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a label selector; write one such as app=web,tier in (a,b)")]
pub struct InvalidSelector(String);

/// Reads a selector such as `app=web,tier in (a,b),!canary`. An empty one selects everything.
pub fn parse_selector(text: &str) -> Result<Selector, InvalidSelector> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    terms
        .map(str::trim)
        .map(|term| expression(term).ok_or_else(|| InvalidSelector(term.into())))
        .collect()
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = head.trim_end().rsplit_once(' ')?;
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        return match operator {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(if let Some((name, value)) = term.split_once("!=") {
        Expression::NotEqual(key(name)?, word(value)?)
    } else if let Some((name, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        Expression::Equal(key(name)?, word(value)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}

fn key(text: &str) -> Option<String> {
    word(text).filter(|key| !key.is_empty())
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        .then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_is_read_however_it_is_spaced() {
        let selector =
            parse_selector("a.io/b = c, d==e,f!=g,h in (i, j),k notin(l) , m,!n,o=").unwrap();
        assert_eq!(
            selector.to_string(),
            "a.io/b=c,d=e,f!=g,h in (i,j),k notin (l),m,!n,o="
        );
        assert!(parse_selector(" ").unwrap().selects_all());
    }

    #[test]
    fn what_is_not_a_selector_is_refused() {
        for text in [
            "a,",
            "=b",
            "a: b",
            "a in (b",
            "a has (b)",
            "in (a)",
            "a=b=c",
            "a>1",
            "!a=b",
            "map[a:b]",
        ] {
            assert!(parse_selector(text).is_err(), "{text}");
        }
    }
}
