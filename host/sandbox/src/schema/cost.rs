//! Bounds the validator's work. It runs outside the sandbox, on a schema and a config that one
//! tenant can both write, and a few references that each name the next twice would keep it busy for
//! years.

use serde_json::Value;

use super::{SchemaError, resolve};

pub const SCHEMA_DEPTH: usize = 32;
pub const PATTERNS: usize = 64;
const PATTERN_BYTES: usize = 256 << 10;
/// Pairs of a subschema and a value that one check may visit.
const STEPS: usize = 200_000;
/// How deep those visits may nest, which the validator does on the stack.
const NESTING: usize = 64;

/// Refuses what would make compiling costly, and references that [`affordable`] could not follow.
/// Returns the most bytes that the compiled patterns take.
pub fn check_schema(schema: &Value) -> Result<usize, SchemaError> {
    let mut patterns = Vec::new();
    let mut pending = vec![(schema, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > SCHEMA_DEPTH {
            return Err(SchemaError::TooDeep);
        }
        pending.extend(children(node).map(|child| (child, depth + 1)));
        for (keyword, value) in node.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) if resolve(schema, reference).is_some() => {}
                ("$id", _) if depth == 0 => {}
                ("$ref" | "$id" | "$dynamicRef" | "$recursiveRef", Value::String(_)) => {
                    return Err(SchemaError::UnsupportedReference(keyword.clone()));
                }
                ("$schema", Value::String(draft)) if draft.contains("draft-04") => {
                    return Err(SchemaError::Draft4);
                }
                ("pattern", Value::String(pattern)) => patterns.push(pattern),
                ("patternProperties", Value::Object(schemas)) => patterns.extend(schemas.keys()),
                _ => {}
            }
        }
    }

    if patterns.len() > PATTERNS {
        return Err(SchemaError::TooManyPatterns);
    }
    for pattern in &patterns {
        check_pattern(pattern)?;
    }
    Ok(patterns.len() * PATTERN_BYTES)
}

fn check_pattern(pattern: &str) -> Result<(), SchemaError> {
    // In a schema these classes are ASCII. Here they would be Unicode and far larger, so small ones
    // stand in.
    let stand_ins = [
        (r"\w", r"\s"),
        (r"\d", r"\s"),
        (r"\W", r"\S"),
        (r"\D", r"\S"),
    ];
    let sized = stand_ins
        .into_iter()
        .fold(pattern.to_owned(), |text, (class, small)| {
            text.replace(class, small)
        });
    match regex::RegexBuilder::new(&sized)
        .size_limit(PATTERN_BYTES)
        .build()
    {
        Ok(_) => Ok(()),
        Err(_) => Err(SchemaError::BadPattern(crate::one_line(pattern, 64))),
    }
}

/// Walks schema and config together, taking every branch that the validator might.
pub fn affordable(schema: &Value, config: &Value) -> bool {
    Walk {
        root: schema,
        steps_left: STEPS,
    }
    .visit(schema, config, NESTING)
    .is_some()
}

struct Walk<'a> {
    root: &'a Value,
    steps_left: usize,
}

impl Walk<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    fn visit(&mut self, schema: &Value, value: &Value, nesting: usize) -> Option<()> {
        let nesting = nesting.checked_sub(1)?;
        self.spend(1 + breadth(value))?;
        if let Value::Array(schemas) = schema {
            return schemas
                .iter()
                .try_for_each(|schema| self.visit(schema, value, nesting));
        }
        for (keyword, part) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "$ref" => self.visit(resolve(self.root, part.as_str()?)?, value, nesting)?,
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.visit(part, value, nesting)?
                }
                "dependentSchemas" | "dependencies" | "dependentRequired" => {
                    children(part).try_for_each(|schema| self.visit(schema, value, nesting))?;
                }
                "properties" => {
                    for (name, field) in value.as_object().into_iter().flatten() {
                        part.get(name)
                            .map_or(Some(()), |schema| self.visit(schema, field, nesting))?;
                    }
                }
                "patternProperties" => {
                    for schema in children(part) {
                        self.spend(1 + breadth(value))?;
                        children(value).try_for_each(|field| self.visit(schema, field, nesting))?;
                    }
                }
                "propertyNames" => {
                    for name in value
                        .as_object()
                        .into_iter()
                        .flat_map(|fields| fields.keys())
                    {
                        self.visit(part, &name.as_str().into(), nesting)?;
                    }
                }
                "additionalProperties" if part.is_boolean() => {}
                "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties" => {
                    children(value).try_for_each(|child| self.visit(part, child, nesting))?;
                }
                "enum" | "const" | "required" => self.spend(size(part) / 8)?,
                "uniqueItems" => self.spend(size(value))?,
                "pattern" => self.spend(value.as_str().map_or(0, str::len) / 4)?,
                _ => {}
            }
        }
        Some(())
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    value.as_array().into_iter().flatten().chain(fields)
}

/// The steps that one look at a value is worth, without its children's content.
fn breadth(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / 256,
        Value::Array(items) => items.len() / 16,
        Value::Object(fields) => fields.keys().map(|name| 1 + name.len()).sum::<usize>() / 32,
        _ => 0,
    }
}

/// The number of values in `value`, with long ones counted as several.
pub fn size(value: &Value) -> usize {
    1 + breadth(value) + children(value).map(size).sum::<usize>()
}
