//! Turns the validator's tree of errors into one sentence that names the field and the fix.

use boon::{ErrorKind, InstanceToken, Type, ValidationError};
use serde_json::Value;

use super::resolve;
use crate::closest;

type Fault<'a> = &'a ValidationError<'a, 'a>;

pub fn first_fault(schema: &Value, error: Fault<'_>) -> String {
    let faults = likeliest(error);
    let fault = faults[0];
    let field = path(fault);
    match &fault.kind {
        ErrorKind::AdditionalProperties { got } => {
            let unknown = got.first().map_or("", |name| name);
            let known = known_fields(schema, fault);
            match closest(unknown, known.iter().copied()) {
                Some(meant) => {
                    format!("{field}.{unknown} is not a known field; did you mean {meant}?")
                }
                None if known.is_empty() => {
                    format!("{field}.{unknown} is not a known field; remove it")
                }
                None => format!(
                    "{field}.{unknown} is not a known field; the fields are {}",
                    known.join(", ")
                ),
            }
        }
        ErrorKind::Required { want } => {
            format!("{field}.{} is missing; add it", want.first().unwrap_or(&""))
        }
        ErrorKind::Type { got, .. } => {
            let wanted = alternatives(&faults);
            let quote = wanted.contains("a string")
                && matches!(got, Type::Number | Type::Integer | Type::Boolean);
            format!(
                "{field} must be {wanted}, not {}{}",
                noun(*got),
                if quote { "; put it in quotes" } else { "" }
            )
        }
        ErrorKind::Enum { .. } | ErrorKind::Const { .. } => {
            format!("{field} must be {}", alternatives(&faults))
        }
        ErrorKind::Minimum { got, want } => format!("{field} must be at least {want}, not {got}"),
        ErrorKind::Maximum { got, want } => format!("{field} must be at most {want}, not {got}"),
        ErrorKind::ExclusiveMinimum { got, want } => {
            format!("{field} must be above {want}, not {got}")
        }
        ErrorKind::ExclusiveMaximum { got, want } => {
            format!("{field} must be below {want}, not {got}")
        }
        ErrorKind::MinItems { got, want } => {
            format!("{field} has {got} items and needs at least {want}")
        }
        ErrorKind::MaxItems { got, want } => {
            format!("{field} has {got} items and can have at most {want}")
        }
        ErrorKind::FalseSchema => format!("{field} is not allowed; remove it"),
        other => format!("{field}: {other}"),
    }
}

/// The leaves that best explain the error, of which there is at least one. When no alternative of a
/// union fits, the one that got deepest is the one that was meant, and a misspelt field explains a
/// missing one.
fn likeliest(error: Fault<'_>) -> Vec<Fault<'_>> {
    let (mut leaves, mut pending) = (Vec::new(), vec![error]);
    while let Some(error) = pending.pop() {
        if error.causes.is_empty() {
            leaves.push(error);
        }
        pending.extend(error.causes.iter().rev());
    }
    let rank = |fault: Fault<'_>| {
        let telling = match fault.kind {
            ErrorKind::AdditionalProperties { .. } => 2,
            ErrorKind::Type { .. } => 0,
            _ => 1,
        };
        (fault.instance_location.tokens.len(), telling)
    };
    let best = leaves.iter().map(|fault| rank(fault)).max();
    leaves.retain(|fault| Some(rank(fault)) == best);
    let first = path(leaves[0]);
    leaves.retain(|fault| path(fault) == first);
    leaves
}

fn path(fault: Fault<'_>) -> String {
    fault
        .instance_location
        .tokens
        .iter()
        .fold("config".to_owned(), |path, token| match token {
            InstanceToken::Prop(name) => format!("{path}.{}", crate::one_line(name, 64)),
            InstanceToken::Item(index) => format!("{path}[{index}]"),
        })
}

fn known_fields<'a>(schema: &'a Value, fault: Fault<'_>) -> Vec<&'a str> {
    let object = fault
        .schema_url
        .find('#')
        .and_then(|start| resolve(schema, &fault.schema_url[start..]));
    let fields = object.and_then(|object| object.get("properties")?.as_object());
    fields
        .into_iter()
        .flat_map(|fields| fields.keys())
        .map(String::as_str)
        .collect()
}

/// All the types or values that would have done, as in `"up", "down" or "both"`.
fn alternatives(faults: &[Fault<'_>]) -> String {
    let mut choices: Vec<String> = Vec::new();
    for fault in faults.iter().take(32) {
        let offered: Vec<String> = match &fault.kind {
            ErrorKind::Type { want, .. } => want.iter().map(|kind| noun(kind).to_owned()).collect(),
            ErrorKind::Enum { want } => want.iter().take(32).map(Value::to_string).collect(),
            ErrorKind::Const { want } => vec![want.to_string()],
            _ => Vec::new(),
        };
        for choice in offered {
            if choice != "null" && !choices.contains(&choice) {
                choices.push(choice);
            }
        }
    }
    match choices.split_last() {
        None => "null".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

fn noun(kind: Type) -> &'static str {
    match kind {
        Type::Null => "null",
        Type::Boolean => "true or false",
        Type::Number => "a number",
        Type::Integer => "a whole number",
        Type::String => "a string",
        Type::Array => "a list",
        Type::Object => "a map",
    }
}
