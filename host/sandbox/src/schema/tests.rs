use serde_json::json;

use super::*;

fn compile(schema: &Value) -> Result<Schema, SchemaError> {
    Schema::compile(&schema.to_string())
}

fn schedule() -> Schema {
    compile(&json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "timeZone": {"type": ["string", "null"]},
            "steps": {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/Step"}, {"type": "null"}]}},
        },
        "$defs": {"Step": {
            "type": "object",
            "additionalProperties": false,
            "required": ["cron"],
            "properties": {
                "cron": {"type": "string", "pattern": r"^[\w*/, -]{1,200}$"},
                "min": {"type": "integer", "minimum": 0},
                "hold": {"oneOf": [{"const": "up"}, {"const": "down"}, {"const": "both"}]},
            },
        }},
    }))
    .unwrap()
}

#[test]
fn a_fault_is_named_with_its_field_and_fix() {
    let schema = schedule();
    for (config, message) in [
        (
            json!({"timezone": "UTC"}),
            "config.timezone is not a known field; did you mean timeZone?",
        ),
        (
            json!({"colour": 1}),
            "config.colour is not a known field; the fields are ",
        ),
        (
            json!({"timeZone": 1}),
            "config.timeZone must be a string, not a number; put it in quotes",
        ),
        (
            json!({"steps": [{"corn": "*"}]}),
            "config.steps[0].corn is not a known field; did you mean cron?",
        ),
        (
            json!({"steps": [null, {}]}),
            "config.steps[1].cron is missing; add it",
        ),
        (
            json!({"steps": [{"cron": "*", "min": -1}]}),
            "config.steps[0].min must be at least 0, not -1",
        ),
        (
            json!({"steps": [{"cron": "*", "min": "2"}]}),
            "config.steps[0].min must be a whole number, not a string",
        ),
        (
            json!({"steps": [{"cron": "*", "hold": "x"}]}),
            r#"config.steps[0].hold must be "up", "down" or "both""#,
        ),
        (json!([]), "config must be a map, not a list"),
    ] {
        let said = schema.check(&config.to_string()).unwrap_err().to_string();
        assert!(said.starts_with(message), "{config}: {said}");
    }
}

#[test]
fn a_config_is_checked_once() {
    let schema = schedule();
    let config =
        json!({"steps": vec![json!({"cron": "0 8 * * mon-fri", "min": 2, "hold": "up"}); 1000]})
            .to_string();
    assert_eq!(schema.cached_result(&config), None);
    assert_eq!(schema.check(&config), Ok(()));
    assert_eq!(schema.cached_result(&config), Some(Ok(())));
}

#[test]
fn a_schema_cannot_refer_outside_itself() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let url = format!("file://{}", file.path().display());
    assert!(
        compile(&json!({"$ref": url}))
            .err()
            .unwrap()
            .to_string()
            .contains("refer only to its own parts")
    );
    assert!(
        compile(&json!({"$schema": url}))
            .err()
            .unwrap()
            .to_string()
            .contains("not a valid JSON Schema")
    );
}

#[test]
fn a_schema_that_would_keep_the_validator_busy_is_refused_at_once() {
    let mut doubling = json!({"$ref": "#/$defs/0", "$defs": {"18": false}});
    for level in 0..18 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        doubling["$defs"][level.to_string()] = json!({"anyOf": [next, next]});
    }
    for schema in [doubling, json!({"$ref": "#"})] {
        assert!(
            compile(&schema)
                .unwrap()
                .check("{}")
                .unwrap_err()
                .to_string()
                .contains("too costly")
        );
    }
    assert!(
        compile(&json!({"pattern": "(a{1000}){100}"}))
            .err()
            .unwrap()
            .to_string()
            .contains("too large")
    );
}

#[test]
fn a_recursive_schema_checks_a_nested_config() {
    let schema = compile(&json!({"type": "object", "properties": {"of": {"$ref": "#"}}})).unwrap();
    assert_eq!(schema.check(r#"{"of": {"of": {}}}"#), Ok(()));
    assert_eq!(
        schema
            .check(r#"{"of": {"of": 1}}"#)
            .unwrap_err()
            .to_string(),
        "config.of.of must be a map, not a number"
    );
}
