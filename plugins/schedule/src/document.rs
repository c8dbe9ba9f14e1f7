//! The list of days in an input: lines, CSV, YAML or JSON. A date that is not plainly an item of that list is
//! refused, since a feed's own timestamp would otherwise put workloads to sleep on a working day.

use serde_json::{Map, Value};

use crate::dates::{Dates, FIX, Line, quoted};

const POINTER: &str = "give the input a `pointer` to the list of days";

/// Adds the listed days. A document may be empty, but not all other text, which means the wrong document.
pub fn read(text: &str, dates: &mut Dates) -> Result<(), String> {
    let before = dates.count();
    let mut reader = Reader {
        dates,
        saw_text: false,
    };
    reader.text(text)?;
    if reader.saw_text && dates.count() == before {
        return Err(format!("it lists no date; {FIX}"));
    }
    Ok(())
}

struct Reader<'a> {
    dates: &'a mut Dates,
    saw_text: bool,
}

/// Where a value is in a JSON document.
#[derive(Clone, Default)]
struct Place {
    /// Its JSON pointer without list indexes, so that all items of a list have the same.
    path: String,
    in_list: bool,
    /// Whether an object around it has other fields.
    has_siblings: bool,
}

impl Reader<'_> {
    fn text(&mut self, text: &str) -> Result<(), String> {
        let text = text.trim_start_matches('\u{feff}');
        if text.starts_with("BEGIN:VCALENDAR") {
            return Err(format!("it is an iCalendar file; {FIX}, a line each"));
        }
        if text.trim_start().starts_with(['[', '{'])
            && let Ok(json) = serde_json::from_str(text)
        {
            return self.json(&json, &Place::default(), &mut None);
        }

        let mut layout = None;
        for (number, line) in (1..).zip(text.lines()) {
            // A lone carriage return ends a line too.
            for line in line.split('\r').map(without_comment) {
                self.line(line, &mut layout).map_err(|fault| {
                    if line == text {
                        fault
                    } else {
                        format!("line {number}: {fault}")
                    }
                })?;
            }
        }
        Ok(())
    }

    /// `layout` is that of the first line with a date, which the others must share.
    fn line(&mut self, line: &str, layout: &mut Option<Line>) -> Result<(), String> {
        match self.dates.add_line(line)? {
            Line::Blank => Ok(()),
            Line::Text => {
                self.saw_text = true;
                Ok(())
            }
            found if found != Line::Prose && found == *layout.get_or_insert(found) => Ok(()),
            _ => Err(format!(
                "{} has a date that may not be a listed day; start each line with its one date, or {POINTER}",
                quoted(line.trim())
            )),
        }
    }

    /// `list` is the path of the first date found, which the others must share.
    fn json(
        &mut self,
        json: &Value,
        place: &Place,
        list: &mut Option<String>,
    ) -> Result<(), String> {
        match json {
            Value::String(text) => self.scalar(text, place, list),
            Value::Number(number) => self.scalar(&number.to_string(), place, list),
            Value::Array(items) => {
                let place = Place {
                    in_list: true,
                    ..place.clone()
                };
                items
                    .iter()
                    .try_for_each(|item| self.json(item, &place, list))
            }
            Value::Object(fields) if is_kubernetes_object(fields) => self.object_content(fields),
            Value::Object(fields) => self.fields(fields, place, list),
            Value::Bool(_) | Value::Null => Ok(()),
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        place: &Place,
        list: &mut Option<String>,
    ) -> Result<(), String> {
        let before = self.dates.count();
        self.text(text)?;
        let added = self.dates.count() - before;
        if added == 0 {
            return Ok(());
        }

        let is_listed = place.in_list
            || added > 1
            || text.contains(['\n', '['])
            || place.path.ends_with("/dates");
        if place.has_siblings && !is_listed {
            return Err(format!(
                "the date at {} is in no list; {POINTER}",
                place.path
            ));
        }
        only_list(list, &place.path)
    }

    fn fields(
        &mut self,
        fields: &Map<String, Value>,
        place: &Place,
        list: &mut Option<String>,
    ) -> Result<(), String> {
        // The other fields of such an item describe its day.
        if let Some(date) = fields.get("date").filter(|_| place.in_list) {
            return self.json(date, &place.field("date", fields), list);
        }
        for (key, value) in fields {
            if !key.starts_with(|c: char| c.is_ascii_digit()) {
                self.json(value, &place.field(key, fields), list)?;
            } else if self.dates.add_line(key)? == Line::Text {
                // A number such as a year is an index.
                self.json(
                    value,
                    &Place {
                        in_list: true,
                        ..place.clone()
                    },
                    list,
                )?;
            } else {
                // The key is the day, and the value its label.
                only_list(list, &place.path)?;
            }
        }
        Ok(())
    }

    /// The timestamps in metadata and status are no part of it, and each key of `data` is a list of its own.
    fn object_content(&mut self, object: &Map<String, Value>) -> Result<(), String> {
        for name in ["data", "spec", "items"] {
            let place = Place {
                path: format!("/{name}"),
                ..Place::default()
            };
            match object.get(name) {
                Some(Value::Object(files)) if name == "data" => {
                    for (key, value) in files {
                        let file = Map::from_iter([(key.clone(), value.clone())]);
                        let place = Place {
                            has_siblings: files.len() > 1,
                            ..place.clone()
                        };
                        self.fields(&file, &place, &mut None)?;
                    }
                }
                Some(content) => self.json(content, &place, &mut None)?,
                None => {}
            }
        }
        Ok(())
    }
}

impl Place {
    fn field(&self, key: &str, fields: &Map<String, Value>) -> Self {
        Self {
            path: format!("{}/{key}", self.path),
            in_list: self.in_list,
            has_siblings: self.has_siblings || fields.len() > 1,
        }
    }
}

fn only_list(list: &mut Option<String>, path: &str) -> Result<(), String> {
    let first = list.get_or_insert_with(|| path.into());
    if first != path {
        return Err(format!(
            "it has dates at both {first:?} and {path:?}; {POINTER}"
        ));
    }
    Ok(())
}

fn is_kubernetes_object(fields: &Map<String, Value>) -> bool {
    fields
        .get("metadata")
        .is_some_and(|metadata| fields.contains_key("kind") || metadata.get("name").is_some())
}

/// `#` or `//` begins a comment at the start of a line or after a space.
fn without_comment(line: &str) -> &str {
    let begins = |(at, _): &(usize, &str)| *at == 0 || line[..*at].ends_with([' ', '\t']);
    let starts = [
        line.match_indices('#').find(begins),
        line.match_indices("//").find(begins),
    ];
    &line[..starts
        .into_iter()
        .flatten()
        .map(|(at, _)| at)
        .min()
        .unwrap_or(line.len())]
}
