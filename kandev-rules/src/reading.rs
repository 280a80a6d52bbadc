//! The result of reading a document.

use std::borrow::Cow;

use serde_json::Value;

use crate::path::Segment;
use crate::syntax::{self, Source, Tree};
use crate::{Code, Document, Invalid, Location, Path, Problem, limits, read};

/// As much of a document as could be read, and every problem in it.
#[derive(Debug, Clone)]
pub struct Reading<'a> {
    document: Option<Document>,
    problems: Vec<Problem>,
    is_workflow: bool,
    source: Option<Source<'a>>,
}

impl Document {
    /// Reads YAML or JSON in any of the four shapes.
    pub fn read(text: &str) -> Reading<'_> {
        Reading::of_text(text.into(), text.len(), None)
    }

    /// Reads a file's bytes: UTF-8, or UTF-16 with a byte order mark, as Kandev does.
    pub fn read_bytes(bytes: &[u8]) -> Reading<'_> {
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        Reading::of_text(text, bytes.len(), is_malformed.then(|| encoding.name()))
    }

    /// Reads a document that is already parsed. Its problems have paths but no lines.
    pub fn read_value(value: &Value) -> Reading<'static> {
        match syntax::from_value(value) {
            Ok(tree) => Reading::of(Some(&tree), Vec::new()),
            Err(problem) => Reading::of(None, vec![*problem]),
        }
    }
}

impl<'a> Reading<'a> {
    /// `bytes` is the size before decoding. `broken_encoding` names the encoding if the file was not valid in it.
    fn of_text(text: Cow<'a, str>, bytes: usize, broken_encoding: Option<&str>) -> Self {
        let mut problems = Vec::new();
        let (tree, source) = match refusal(&text, bytes, broken_encoding) {
            Some((problem, offset)) => {
                let (mark, source) = syntax::unparsed(text, offset);
                problems.push(Problem { mark, ..problem });
                (None, source)
            }
            None => syntax::parse(text, &mut problems),
        };
        let mut reading = Self::of(tree.as_ref(), problems);
        for problem in &mut reading.problems {
            problem.location = Some(source.locate(problem.mark));
        }
        reading.problems.sort_by_key(|problem| {
            problem.location.as_ref().map_or(0, |location| location.span.start)
        });
        // Wrong indentation or a conflict marker can end the document early, or make it one long text.
        let is_whole = tree.is_some_and(|tree| tree.root.is_map() || tree.root.is_list())
            && reading.problems.iter().all(|problem| problem.code != Code::ExtraDocument);
        if !reading.is_workflow && !is_whole {
            reading.is_workflow = read::mentions_workflow(&source.text);
        }
        Self { source: Some(source), ..reading }
    }

    pub(crate) fn of(tree: Option<&Tree>, mut problems: Vec<Problem>) -> Self {
        let document = tree.and_then(|tree| read::document(tree, &mut problems));
        let is_workflow = tree.is_some_and(|tree| read::resembles_workflow(&tree.root));
        Self { document, problems, is_workflow, source: None }
    }

    /// Adds an error if the export's version is above `highest`, the latest that the host can hold.
    #[must_use]
    #[doc(hidden)]
    pub fn up_to_version(mut self, highest: i64) -> Self {
        if let Some(version) = self.document().and_then(Document::version)
            && version > highest
        {
            let path = Path::default().key("version");
            let problem = Problem::new(
                Code::UnsupportedVersion,
                format!("version {version} is not supported here"),
            );
            let problem =
                problem.help(format!("the highest version that this host holds is {highest}"));
            self.problems.insert(0, Problem { location: self.locate(&path), path, ..problem });
        }
        self
    }

    /// The document, errors or not. There is none for bad syntax, an unknown shape or version, or a
    /// limit passed.
    pub fn document(&self) -> Option<&Document> {
        self.document.as_ref()
    }

    /// Takes the document, errors or not.
    pub fn into_document(self) -> Option<Document> {
        self.document
    }

    /// Takes the document if Kandev would accept it.
    pub fn into_valid(self) -> Result<Document, Invalid> {
        let mut document = self.document;
        if let Some(document) = &mut document {
            document.warnings.clone_from(&self.problems);
        }
        Invalid::or(document, self.problems)
    }

    /// Errors and warnings, in the order of the text.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Whether this was meant as a Kandev workflow, however broken, rather than as some other YAML.
    #[doc(hidden)]
    pub fn is_workflow(&self) -> bool {
        self.is_workflow
    }

    /// The text that locations refer to; empty if the document didn't come from text.
    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.text)
    }

    /// Whether the text is JSON, or YAML that is written like it.
    #[doc(hidden)]
    pub fn is_json(&self) -> bool {
        self.text().trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with(['{', '['])
    }

    /// Where the key is that a path ends with; otherwise as [`Self::locate`].
    #[doc(hidden)]
    pub fn locate_key(&self, path: &Path) -> Option<Location> {
        let Some((Segment::Key(key), parent)) = path.0.split_last() else {
            return self.locate(path);
        };
        let map = self.document.as_ref()?.root.nearest(&Path(parent.to_vec()));
        let source = self.source.as_ref()?;
        let node = map.entry(key).map_or(map, |(key, _)| key);
        Some(source.locate(node.mark()))
    }

    /// Where a path is in the text; if nothing is there, the nearest place on the way. A value that
    /// comes through an alias is found at its anchor.
    pub fn locate(&self, path: &Path) -> Option<Location> {
        let source = self.source.as_ref()?;
        let node = self.document.as_ref()?.root.nearest(path);
        Some(source.locate(node.mark()))
    }
}

/// Why a text is not even parsed, with the offset to report that at.
fn refusal(text: &str, bytes: usize, broken_encoding: Option<&str>) -> Option<(Problem, usize)> {
    if bytes > limits::DOCUMENT_BYTES {
        let message = format!("the document is larger than {} MiB", limits::DOCUMENT_BYTES >> 20);
        return Some((Problem::new(Code::LimitExceeded, message), 0));
    }
    let encoding = broken_encoding?;
    let problem = Problem::new(Code::Encoding, format!("the file is not valid {encoding}"));
    let first_bad_character = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
    Some((problem.help("save it as UTF-8"), first_bad_character))
}
