//! Parts of the JSON that several commands print.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::to_raw_value;

/// An item with a `file` beside its own fields.
#[derive(Serialize)]
pub struct InFile<'a, T> {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub file: &'a str,
    #[serde(flatten)]
    pub item: T,
}

/// A list whose items the function makes while they are written, so that a long one is never in memory as a whole.
/// Each item stays on one line of the indented output.
pub struct Lines<F>(pub F);

impl<F, I> Serialize for Lines<F>
where
    F: Fn() -> I,
    I: IntoIterator<Item: Serialize>,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((self.0)().into_iter().map(OneLine))
    }
}

struct OneLine<T>(T);

impl<T: Serialize> Serialize for OneLine<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        to_raw_value(&self.0).map_err(S::Error::custom)?.serialize(serializer)
    }
}
