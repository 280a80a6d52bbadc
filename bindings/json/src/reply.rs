//! The envelope of every reply.

use std::fmt::Display;
use std::marker::PhantomData;

use kandev_acp_model::{Catalogue, Quoted};
use serde::Serialize;
use serde::de::{DeserializeOwned, Deserializer, Visitor};
use serde_json::json;

/// The stable `code` of an error reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// A pointer is NULL, or a string is not UTF-8.
    InvalidArgument,
    /// The request or answer is not JSON of the expected shape, or names something that isn't there.
    InvalidRequest,
    /// There is no such method.
    UnknownMethod,
    /// The answer is not of the pending request's kind. The request stays pending.
    WrongAnswer,
    /// The document or a session's row can't be read.
    Unreadable,
    /// An edit or a fix was refused, and nothing changed.
    Refused,
    /// A bug in the library. An operation that gives this can only be dropped.
    Panic,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    code: ErrorCode,
    message: String,
}

impl ErrorCode {
    pub(crate) fn because(self, cause: impl Display) -> Error {
        Error { code: self, message: cause.to_string() }
    }
}

/// The reply for an error that a binding meets before or around a call.
pub fn error_reply(code: ErrorCode, message: &str) -> String {
    json!({"error": {"code": code, "message": message}}).to_string()
}

/// A successful reply that holds a `T`, already as text, so that `T` may borrow from the handler.
pub(crate) struct Reply<T> {
    pub(crate) text: String,
    /// Tells the schema what the text holds.
    shape: PhantomData<T>,
}

/// What a method gives.
pub(crate) type Answered<T> = Result<Reply<T>, Error>;

/// The reply `{"ok": value}`. `T` is `value`'s type, with `'static` for its lifetimes.
pub(crate) fn ok<T>(value: &impl Serialize) -> Answered<T> {
    #[derive(Serialize)]
    struct Envelope<'a, T> {
        ok: &'a T,
    }
    match serde_json::to_string(&Envelope { ok: value }) {
        Ok(text) => Ok(Reply { text, shape: PhantomData }),
        Err(error) => Err(ErrorCode::Panic.because(error)),
    }
}

/// The text of a reply, whether it is a success or an error.
pub(crate) fn text(result: Result<String, Error>) -> String {
    result.unwrap_or_else(|error| error_reply(error.code, &error.message))
}

/// Reads only an object. Serde would also take each request as a list, and that code would enlarge the web package.
struct Object<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Object<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

pub(crate) fn parse<T: DeserializeOwned>(request: &str) -> Result<T, Error> {
    let mut json = serde_json::Deserializer::from_str(request);
    let unreadable = |error: serde_json::Error| {
        ErrorCode::InvalidRequest.because(format_args!("cannot read the request: {error}"))
    };
    let value = T::deserialize(Object(&mut json)).map_err(unreadable)?;
    json.end().map_err(unreadable)?;
    Ok(value)
}

pub(crate) fn unknown_method(method: &str, known: &[&str]) -> Error {
    ErrorCode::UnknownMethod.because(format_args!(
        "there is no method {}; the choices are {}",
        Quoted(method),
        known.join(", ")
    ))
}

pub(crate) fn or_builtin(catalogue: Option<&Catalogue>) -> &Catalogue {
    catalogue.unwrap_or(Catalogue::builtin())
}

requests! {
    #[serde(expecting = "`{}`")]
    pub(crate) struct Nothing {}
}
