//! The whole engine as JSON in and JSON out, for the C, Go and web bindings. It holds no logic.
//!
//! [`call`] runs a stateless method, an [`Operation`] runs the engine against the host's store and agent
//! by request and answer, and an [`Editor`] keeps a document between edits. Every reply is
//! `{"ok": …}` or `{"error": {"code", "message"}}`; the method `schemas` describes them all.
//!
//! ```
//! let reply = kandev_json::call("resolve_family", r#"{"name": "Codex"}"#);
//! assert_eq!(reply, r#"{"ok":{"id":"codex-acp","candidates":["codex-acp"]}}"#);
//! ```

/// Declares the shapes of requests and of replies.
macro_rules! requests {
    ($($item:item)*) => {$(
        #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

macro_rules! replies {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        $item
    )*};
}

mod analysis;
mod changes;
mod documents;
mod editor;
mod methods;
mod operation;
mod reply;
mod routing;
#[cfg(feature = "schemars")]
mod schema;
mod sessions;

pub use editor::Editor;
pub use methods::call;
pub use operation::Operation;
pub use reply::{ErrorCode, error_reply};
#[cfg(feature = "schemars")]
#[doc(hidden)]
pub use schema::derive_schema;
