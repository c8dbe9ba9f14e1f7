//! Reads a YAML value together with the line of each of its keys and items.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

/// A value, and where its parts are.
pub struct Node {
    value: Value,
    children: Vec<(String, Lines)>,
}

/// Where a value is, and its parts by their step in a field path: `name` or `[1]`.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    line: u64,
    children: Vec<(String, Lines)>,
}

impl Node {
    pub fn at(self, line: u64) -> (Value, Lines) {
        (
            self.value,
            Lines {
                line,
                children: self.children,
            },
        )
    }

    fn leaf(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            children: Vec::new(),
        }
    }
}

impl Lines {
    /// The line of as much of `path` as exists. The longest key wins, since keys such as
    /// annotations hold dots.
    pub fn find(&self, path: &str) -> u64 {
        let path = path.strip_prefix('.').unwrap_or(path);
        let steps = self
            .children
            .iter()
            .filter_map(|(step, lines)| Some((path.strip_prefix(step.as_str())?, lines)));
        let whole_steps = steps.filter(|(rest, _)| rest.is_empty() || rest.starts_with(['.', '[']));
        whole_steps
            .min_by_key(|(rest, _)| rest.len())
            .map_or(self.line, |(rest, lines)| lines.find(rest))
    }

    pub fn into_child(self, key: &str) -> Self {
        self.children
            .into_iter()
            .find(|(step, _)| step == key)
            .map(|(_, lines)| lines)
            .unwrap_or_default()
    }

    pub fn into_children(self) -> impl Iterator<Item = Self> {
        self.children.into_iter().map(|(_, lines)| lines)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::leaf(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::leaf(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::leaf(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::leaf(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        // kubectl sends 3.0 as 3, which an integer field accepts.
        let whole = value as i64;
        Ok(if whole as f64 == value {
            Node::leaf(whole)
        } else {
            Node::leaf(value)
        })
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::leaf(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut items, mut children) = (Vec::new(), Vec::new());
        while let Some(item) = access.next_element::<Spanned<Node>>()? {
            let (value, lines) = item.value.at(item.referenced.line());
            children.push((format!("[{}]", items.len()), lines));
            items.push(value);
        }
        Ok(Node {
            value: items.into(),
            children,
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut fields, mut children) = (serde_json::Map::new(), Vec::new());
        while let Some((key, node)) = access.next_entry::<Spanned<String>, Node>()? {
            let (value, lines) = node.at(key.referenced.line());
            children.push((key.value.clone(), lines));
            fields.insert(key.value, value);
        }
        Ok(Node {
            value: fields.into(),
            children,
        })
    }
}
