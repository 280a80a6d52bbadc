//! The whole engine as JSON in and JSON out, for the C, Go and web bindings. It holds no logic.
//!
//! [`call`] runs a stateless method, a [`JsonOperation`] runs the engine against the host's store and agent
//! by request and answer, and a [`JsonEditor`] keeps a document between edits. Every reply is
//! `{"ok": …}` or `{"error": {"code", "message"}}`; the method `schemas` describes them all.
//!
//! ```
//! let reply = kandev_json::call("resolve_family", r#"{"name": "Codex"}"#);
//! assert_eq!(reply, r#"{"ok":{"id":"codex-acp","candidates":["codex-acp"]}}"#);
//! ```

/// Declares types that are read from a request. Unknown fields are refused.
macro_rules! requests {
    ($($item:item)*) => {$(
        #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

/// Declares types that are written into a reply.
macro_rules! replies {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        $item
    )*};
}

/// Defines `dispatch` and, for the schemas, `describe`. Each handler takes `$state` and its request.
macro_rules! methods {
    ($state:ty; $($name:literal => $handler:expr,)*) => {
        fn dispatch(state: $state, method: &str, request: &str) -> Result<String, $crate::reply::Error> {
            match method {
                $($name => Ok($handler(state, $crate::reply::parse(request)?)?.text),)*
                _ => Err($crate::reply::unknown_method(method, &[$($name),*])),
            }
        }

        #[cfg(feature = "schemars")]
        pub(crate) fn describe(schemas: &mut $crate::schema::Schemas) -> Vec<(&'static str, serde_json::Value)> {
            vec![$(($name, schemas.method::<$state, _, _>($handler)),)*]
        }
    };
}

#[macro_use]
mod setup;

mod analysis;
mod changes;
mod documents;
mod editor;
mod methods;
mod operation;
mod reply;
mod requirements;
mod routing;
#[cfg(feature = "schemars")]
mod schema;
mod sessions;

pub use editor::JsonEditor;
pub use methods::call;
pub use operation::JsonOperation;
pub use reply::{ErrorCode, error_reply};
#[cfg(feature = "schemars")]
#[doc(hidden)]
pub use schema::derive_schema;
