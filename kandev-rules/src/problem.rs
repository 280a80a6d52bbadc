//! What can be wrong with a document.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use serde::{Serialize, Serializer};

use crate::Path;
use crate::syntax::Mark;

/// How much a problem matters, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing; never fails a check.
    Note,
    /// Kandev accepts it, but it is probably not what was meant.
    Warning,
    /// Kandev rejects it.
    Error,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal,)*) => {
        /// The stable name of a kind of problem.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as it is printed, such as `invalid-operation`.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

codes! {
    /// The bytes are not text.
    Encoding = "encoding",
    /// The text is neither YAML nor JSON.
    Syntax = "syntax",
    /// The document passes one of the [`limits`](crate::limits).
    LimitExceeded = "limit-exceeded",
    /// The document has none of the four shapes.
    UnknownShape = "unknown-shape",
    /// A second YAML document follows, which nobody reads.
    ExtraDocument = "extra-document",
    /// A map holds a key twice.
    DuplicateKey = "duplicate-key",
    /// A value is of the wrong kind.
    WrongType = "wrong-type",
    /// A required value is absent or empty.
    MissingValue = "missing-value",
    /// A value is of the right kind but not allowed.
    InvalidValue = "invalid-value",
    /// The export's version is not 1, 2 or 3.
    UnsupportedVersion = "unsupported-version",
    /// A rule that versions 2 and 3 of the export add is broken.
    VersionRule = "version-rule",
    /// Two steps have one position.
    DuplicatePosition = "duplicate-position",
    /// A move or a feeder names no step.
    UnknownTarget = "unknown-target",
    /// A step pulls from itself, directly or through others.
    FeederCycle = "feeder-cycle",
    /// A `configure_session` action has no rules.
    EmptyRules = "empty-rules",
    /// A rule's operation is none of the three.
    InvalidOperation = "invalid-operation",
    /// A `set` names neither a model nor an option.
    EmptySet = "empty-set",
    /// A `keep` or `restore_original` has a model or options.
    UnexpectedSettings = "unexpected-settings",
    /// Two rules have one agent name.
    DuplicateAgent = "duplicate-agent",
    /// A step has a second `configure_session` action.
    DuplicateAction = "duplicate-action",
    /// A step has both rules and a pinned profile.
    RulesWithProfile = "rules-with-profile",
    /// A conversion left out a profile that the host could not map.
    UnmappedProfile = "unmapped-profile",
    /// A conversion chose the first of several profiles that match.
    AmbiguousProfile = "ambiguous-profile",
    /// A step has both rules and a `session_target`.
    RulesWithTarget = "rules-with-target",
}

impl Display for Code {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A place in a document's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Location {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The bytes of a single value; for a list or a map, an empty range at its start.
    #[serde(skip)]
    pub span: Range<usize>,
}

impl Location {
    /// The place of some bytes of any text.
    #[doc(hidden)]
    pub fn of(text: &str, span: Range<usize>) -> Self {
        crate::syntax::Source::locate_span(text, span)
    }
}

/// Something that is wrong with a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Problem {
    /// The kind of problem.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub code: Code,
    /// Whether Kandev would reject it.
    pub severity: Severity,
    /// What is wrong, in one line.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// What was most likely meant in place of the misspelt text at its location.
    #[serde(skip)]
    pub correction: Option<&'static str>,
    /// Where it is in the document's structure.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub path: Path,
    /// Where it is in the text, if the document came from text.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The workflow that it is in, as an index into [`Document::workflows`](crate::Document::workflows).
    #[serde(skip)]
    pub workflow: Option<usize>,
    /// The step that it is in, as an index into [`Workflow::steps`](crate::Workflow::steps).
    #[serde(skip)]
    pub step: Option<usize>,
    #[serde(skip)]
    pub(crate) mark: Mark,
}

impl Problem {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Error,
            message: message.into(),
            help: None,
            correction: None,
            path: Path::default(),
            location: None,
            workflow: None,
            step: None,
            mark: Mark::NONE,
        }
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Adds "did you mean" and a correction if there is a likely word, and the help `otherwise` if there is not.
    pub(crate) fn correcting(self, meant: Option<&'static str>, otherwise: &str) -> Self {
        match meant {
            Some(word) => {
                Self { correction: meant, ..self.help(format!("did you mean `{word}`?")) }
            }
            None => self.help(otherwise),
        }
    }

    pub(crate) fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    pub(crate) fn warning(self) -> Self {
        self.severity(Severity::Warning)
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(Location { line, column, .. }) = &self.location {
            write!(f, "line {line}, column {column}: ")?;
        }
        if !self.path.0.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, " ({help})")?;
        }
        Ok(())
    }
}

/// A document or step that Kandev would reject.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Invalid(Vec<Problem>);

impl Invalid {
    /// Every error; there is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    /// The value, if there is one and no problem is an error.
    pub(crate) fn or<T>(value: Option<T>, mut problems: Vec<Problem>) -> Result<T, Self> {
        problems.retain(|problem| problem.severity == Severity::Error);
        match value {
            Some(value) if problems.is_empty() => Ok(value),
            _ => Err(Self(problems)),
        }
    }
}
