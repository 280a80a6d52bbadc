//! Writes an edited document into the text that it came from, touching only what changed.

mod align;
mod emit;
mod layout;
mod outline;
mod splice;

pub use outline::Outline;

use align::same;

use crate::syntax::Node;
use crate::{Document, Path};

/// Why edits can't be written into a text safely. [`Document::to_yaml`] still works.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RewriteError {
    /// The value at this path comes from an anchor, or is one that an alias uses.
    #[error("{0} is shared through a YAML anchor, so an edit would change other places too")]
    Shared(Path),
    /// The result would not read back as the edited document.
    #[error("the edited text would not read back as intended, so make the change by hand")]
    Unsafe,
}

impl Document {
    /// `text`, which this document was read from, with the edits made since.
    ///
    /// Comments, quoting, order and line ends stay. In block YAML a new rule only adds lines, except
    /// that an empty `{}`, `[]` or `null` makes way for it. What is removed takes its own comments
    /// along, but a pin that gives way to actions leaves them in its step.
    /// A value under an anchor changes only if all its aliases change alike. The result is
    /// read again and compared.
    pub fn rewrite(&self, text: &str) -> Result<String, RewriteError> {
        let old = read_tree(text).ok_or(RewriteError::Unsafe)?;
        let new = self.to_node();
        if same(&old, &new) {
            return Ok(text.to_owned());
        }
        let outline = outline::parse(text).ok_or(RewriteError::Unsafe)?;
        let (rewritten, shared) = splice::apply(text, &outline, &old, &new);
        // Free these before reading again: for a document at the size limit, each takes hundreds of megabytes.
        drop((outline, old));
        if let Some(rewritten) = rewritten
            && read_tree(&rewritten).is_some_and(|result| same(&result, &new))
        {
            return Ok(rewritten);
        }
        Err(shared.map_or(RewriteError::Unsafe, RewriteError::Shared))
    }
}

/// The tree of the document in `text`, in the form in which it would be written back.
fn read_tree(text: &str) -> Option<Node> {
    Some(Document::read(text).into_document()?.to_node())
}
