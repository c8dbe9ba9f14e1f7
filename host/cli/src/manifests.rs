//! The one reader of manifests: files, folders and standard input, as YAML or JSON, with the line of every field.

mod lines;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use lines::{Lines, Node};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{Spanned, UserMessageFormatter};

use crate::files;

const MAX_FILE_MIB: u64 = 16;
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 2_000_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The `-f` flag.
#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. Repeat it for more
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1.., value_hint = clap::ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

/// One document, or one item of a List.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Value,
    file: Arc<str>,
    lines: Lines,
}

/// A file, and a line where one is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: Option<u64>,
}

/// Something that cannot be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

impl Files {
    /// Every manifest, or the first problem.
    pub fn read(&self) -> Result<Vec<Manifest>, Problem> {
        read_all(&self.paths)
    }

    /// What reports call them.
    pub fn label(&self) -> String {
        self.paths
            .iter()
            .map(|path| files::name(path))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Every manifest under `paths`, or the first problem.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Manifest>, Problem> {
    read(paths).into_iter().collect()
}

/// Every manifest under `paths`, in order, with a problem in the place of each file that cannot be read.
pub fn read(paths: &[PathBuf]) -> Vec<Result<Manifest, Problem>> {
    let read_file = |path: PathBuf| {
        let name = files::name(&path);
        let text = files::read_text(&path, MAX_FILE_MIB)
            .map_err(|message| Problem::of_file(&name, message))?;
        parse(&name, &text)
    };
    let mut found = Vec::new();
    for file in paths.iter().flat_map(|path| files_under(path)) {
        match file.and_then(read_file) {
            Ok(manifests) => found.extend(manifests.into_iter().map(Ok)),
            Err(problem) => found.push(Err(problem)),
        }
    }
    found
}

/// The path itself or, for a folder, the manifest files at any depth that are not hidden.
fn files_under(root: &Path) -> Vec<Result<PathBuf, Problem>> {
    if !root.is_dir() {
        return vec![Ok(root.into())];
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|found| {
            EXTENSIONS
                .iter()
                .any(|known| found.eq_ignore_ascii_case(known))
        }) && path.is_file()
    };
    let entries = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    entries
        .filter_map(|entry| match entry {
            Ok(entry) => is_manifest(entry.path()).then(|| Ok(entry.into_path())),
            Err(error) => Some(Err(Problem::of_file(
                &files::name(error.path().unwrap_or(root)),
                error.to_string(),
            ))),
        })
        .collect()
}

/// The manifests in `text`. Scalars are read as kubectl reads them, so a bare `yes` is true and `010` is 8.
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, Problem> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
        },
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    let file: Arc<str> = file.into();
    let documents: Vec<Spanned<Node>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| {
            let place = Place {
                file: file.clone(),
                line: error
                    .location()
                    .map(|at| at.line())
                    .filter(|&line| line > 0),
            };
            Problem {
                place,
                message: syntax_message(&error, text),
            }
        })?;
    let mut manifests = Vec::new();
    for document in documents {
        let (object, lines) = document.value.at(document.referenced.line());
        Manifest {
            object,
            file: file.clone(),
            lines,
        }
        .unpack_into(&mut manifests);
    }
    Ok(manifests)
}

fn syntax_message(error: &serde_saphyr::Error, text: &str) -> String {
    // Text copied from a web page has these, and they look like spaces.
    let hint = text
        .lines()
        .position(|line| line.contains('\u{a0}'))
        .map(|index| {
            format!(
                "; line {} has a no-break space, so type its spaces again",
                index + 1
            )
        });
    match error {
        serde_saphyr::Error::Budget { .. } => {
            format!(
                "it passes a limit: {MAX_DEPTH} levels of nesting, {MAX_NODES} values, or too many aliases"
            )
        }
        _ => format!(
            "it is not valid YAML or JSON: {}{}",
            error.render_with_formatter(&UserMessageFormatter),
            hint.unwrap_or_default()
        ),
    }
}

impl Manifest {
    /// Empty where there is none, as are the kind and the name.
    pub fn api_version(&self) -> &str {
        self.text("/apiVersion")
    }

    /// The API group, which is empty for the core one.
    pub fn group(&self) -> &str {
        self.api_version()
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.text("/metadata/namespace")).filter(|namespace| !namespace.is_empty())
    }

    /// Where a field such as `spec.policies[1].name` is or, if it is absent, the nearest field above it. The empty
    /// path is the object itself.
    pub fn place(&self, field: &str) -> Place {
        Place {
            file: self.file.clone(),
            line: Some(self.lines.find(field)),
        }
    }

    /// A problem with a field, as `file:line: field: message`.
    pub fn problem(&self, field: &str, message: impl fmt::Display) -> Problem {
        let message = if field.is_empty() {
            message.to_string()
        } else {
            format!("{field}: {message}")
        };
        Problem {
            place: self.place(field),
            message,
        }
    }

    /// The object as a `T`. Unknown fields are ignored, unless `T` denies them.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_path_to_error::deserialize(&self.object).map_err(|error| {
            let field = error.path().to_string();
            self.problem(field.trim_start_matches('.'), error.inner())
        })
    }

    fn text(&self, pointer: &str) -> &str {
        self.object
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// Adds the items of a List or a bare array, or else the manifest itself.
    fn unpack_into(mut self, manifests: &mut Vec<Self>) {
        let item_kind = self.kind().strip_suffix("List").map(str::to_owned);
        let api_version = self.api_version().to_owned();
        let (items, lines) = match self.object.get_mut("items") {
            Some(Value::Array(items)) if item_kind.is_some() => {
                (std::mem::take(items), self.lines.into_child("items"))
            }
            _ => match self.object {
                Value::Array(items) => (items, self.lines),
                Value::Null => return,
                _ => return manifests.push(self),
            },
        };
        for (mut object, lines) in items.into_iter().zip(lines.into_children()) {
            // The API server leaves these out of the items of a list of one kind.
            if let Some((fields, kind)) = object
                .as_object_mut()
                .zip(item_kind.as_deref().filter(|k| !k.is_empty()))
            {
                fields
                    .entry("apiVersion")
                    .or_insert_with(|| api_version.as_str().into());
                fields.entry("kind").or_insert_with(|| kind.into());
            }
            Self {
                object,
                file: self.file.clone(),
                lines,
            }
            .unpack_into(manifests);
        }
    }
}

impl Problem {
    fn of_file(file: &str, message: String) -> Self {
        Self {
            place: Place {
                file: file.into(),
                line: None,
            },
            message,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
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
            assert_eq!(manifest.place(field).line, Some(line), "{field}");
        }
    }

    #[test]
    fn lists_are_unpacked_and_their_items_keep_their_lines() {
        let list = parse(
            "f",
            "apiVersion: v1\nitems:\n- kind: A\n- kind: B\n  spec: {}\nkind: List\n",
        )
        .unwrap();
        assert_eq!(list[1].place("spec").to_string(), "f:5");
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
    fn bad_syntax_and_repeated_keys_name_their_line() {
        assert_eq!(
            parse("f", "a: 1\nb: 2\na: 3\n").unwrap_err().place.line,
            Some(3)
        );
        assert_eq!(
            parse("f", "a: 1\nb: c: d\n").unwrap_err().place.line,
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
            assert!(parse("f", &nested(MAX_DEPTH)).is_ok());
            assert!(
                parse("f", &nested(MAX_DEPTH + 1))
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

    #[test]
    fn a_folder_gives_its_manifests_in_order_and_goes_on_past_a_bad_file() {
        let folder = tempfile::tempdir().unwrap();
        let utf16: Vec<u8> = "\u{feff}kind: C\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for (name, bytes) in [
            ("a.yaml", &b"\xef\xbb\xbfkind: A"[..]),
            ("b.json", b"{"),
            ("c/c.YML", &utf16),
            (".git/d.yaml", b"kind: D"),
            ("e.txt", b"kind: E"),
        ] {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        let found = read(&[folder.path().into()]);
        let found: Vec<_> = found
            .iter()
            .map(|found| found.as_ref().ok().map(Manifest::kind))
            .collect();
        assert_eq!(found, [Some("A"), None, Some("C")]);
    }
}
