//! The names that an expression can use. An input is read only when the expression reaches it, so that the outage
//! of another neither fails the policy nor runs it.

use std::sync::OnceLock;

use expr::{Context, ContextProvider, Value};
use trimsail_sdk::{inputs::Shape, prelude::*};

/// The parser takes these for whole words even where they only begin a name.
const GREEDY_KEYWORDS: [&str; 4] = ["not", "nil", "true", "false"];

pub struct Scope {
    inputs: Vec<(String, OnceLock<Option<Value>>)>,
    counts: Context,
    failure: OnceLock<Failure>,
}

impl Scope {
    pub fn new() -> Self {
        let counts = [
            ("replicas", target::replicas()),
            ("actualReplicas", target::actual_replicas()),
            ("readyReplicas", target::ready_replicas()),
        ];
        Self {
            inputs: inputs::names()
                .into_iter()
                .map(|name| (name, OnceLock::new()))
                .collect(),
            counts: counts
                .into_iter()
                .map(|(name, count)| (name, Value::Integer(count.into())))
                .collect(),
            failure: OnceLock::new(),
        }
    }

    /// Why the first input that could not be read could not.
    pub fn failure(&self) -> Option<Failure> {
        self.failure.get().cloned()
    }

    /// Refuses the bare name of an input that the parser would take for something else, as `a-b` for a subtraction.
    pub fn check_names(&self, expression: &str) -> Result<(), String> {
        let in_a_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '"' | '\'' | '`');
        for (name, _) in &self.inputs {
            let misread = name.contains(['-', '.'])
                || GREEDY_KEYWORDS.iter().any(|word| name.starts_with(word));
            let is_bare = |(start, _): (usize, &str)| {
                let (before, after) = (&expression[..start], &expression[start + name.len()..]);
                let in_quotes = before.matches(['"', '\'', '`']).count() % 2 == 1;
                !in_quotes && !before.ends_with(in_a_name) && !after.starts_with(in_a_name)
            };
            if misread && expression.match_indices(name.as_str()).any(is_bare) {
                return Err(format!(
                    "{name} cannot be used as a bare name; write input({name:?})"
                ));
            }
        }
        Ok(())
    }

    /// `input("name")`: the same as the bare name.
    pub fn input(&self, args: &[Value]) -> expr::Result<Value> {
        self.call("input", args, value)
    }

    /// `samples("name")`: a list with the value of each series or pod, however many there are.
    pub fn samples(&self, args: &[Value]) -> expr::Result<Value> {
        self.call("samples", args, |name| match inputs::shape_of(name)? {
            Shape::PerPod => pod_values(name),
            _ => Ok(Value::Array(
                inputs::samples(name)?
                    .iter()
                    .map(|sample| sample.value.into())
                    .collect(),
            )),
        })
    }

    fn call(
        &self,
        function: &str,
        args: &[Value],
        read: fn(&str) -> Result<Value>,
    ) -> expr::Result<Value> {
        let [Value::String(name)] = args else {
            return Err(format!("{function}() takes the name of an input, in quotes").into());
        };
        self.note(read(name))
            .ok_or_else(|| format!("input {name} has no value").into())
    }

    fn note(&self, reading: Result<Value>) -> Option<Value> {
        reading
            .map_err(|failure| self.failure.get_or_init(|| failure))
            .ok()
    }
}

impl ContextProvider for Scope {
    fn get(&self, key: &str) -> Option<&Value> {
        match self.inputs.iter().find(|(name, _)| name == key) {
            Some((name, cell)) => cell.get_or_init(|| self.note(value(name))).as_ref(),
            None => self.counts.get(key),
        }
    }

    fn to_context(&self) -> Context {
        let mut context = self.counts.clone();
        for (name, _) in &self.inputs {
            context.insert(name, self.get(name).cloned().unwrap_or(Value::Nil));
        }
        context
    }
}

fn value(name: &str) -> Result<Value> {
    match inputs::shape_of(name)? {
        Shape::PerPod => pod_values(name),
        _ => Ok(inputs::number(name)?.into()),
    }
}

fn pod_values(name: &str) -> Result<Value> {
    let pods = inputs::pods(name)?.pods;
    let values = pods
        .iter()
        .filter(|sample| !sample.pod.is_leaving())
        .filter_map(|sample| sample.value);
    let values: Vec<_> = values.map(Value::Float).collect();
    // An empty list sums to 0, which is true of the load only when nothing is meant to run.
    if values.is_empty() && target::replicas() > 0 {
        return Err(Failure::other(format!("input {name}: no pod has a sample")));
    }
    Ok(Value::Array(values))
}
