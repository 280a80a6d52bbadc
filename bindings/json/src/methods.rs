//! The table of stateless methods.

use kandev_rules::schema;
use serde_json::{Value, json};

use crate::reply::{Answered, Nothing, ok};
use crate::setup::{with_checker, with_checker_for_any_file};
use crate::{
    ErrorCode, analysis, changes, documents, editor, error_reply, requirements, routing, sessions,
};

methods! { ();
    "analyze" => |(), request| analysis::analyze(request),
    "catalogue" => |(), request| sessions::catalogue(request),
    "check" => |(), request| with_checker_for_any_file(request, documents::check),
    "compare" => |(), request| with_checker(request, requirements::compare),
    "diff" => |(), request| with_checker(request, analysis::diff),
    "effective_configuration" => |(), request| sessions::effective_configuration(request),
    "explain" => |(), request| with_checker(request, analysis::explain),
    "find_original" => |(), request| sessions::find_original(request),
    "fix" => |(), request| with_checker(request, changes::fix),
    "graph" => |(), request| with_checker(request, analysis::graph),
    "launch_profile" => |(), request| sessions::launch_profile(request),
    "migrate" => |(), request| with_checker(request, changes::migrate),
    "read_policy" => |(), request| documents::read_policy(request),
    "replace" => |(), request| changes::replace(request),
    "resolve_family" => |(), request| sessions::resolve_family(request),
    "route" => |(), request| routing::route(request),
    "schemas" => |(), request| schemas(request),
    "selector" => |(), request| editor::selector(request),
    "set" => |(), request| changes::set(request),
    "spawn_tool" => |(), request| sessions::spawn_tool(request),
    "to_portable" => |(), request| documents::to_portable(request),
    "to_stored" => |(), request| documents::to_stored(request),
    "validate" => |(), request| documents::validate(request),
    "validate_step" => |(), request| documents::validate_step(request),
    "version" => |(), request| version(request),
}

/// Runs a stateless method, such as `check`. It is safe from any number of threads.
pub fn call(method: &str, request: &str) -> String {
    if crate::operation::METHODS.contains(&method) {
        return error_reply(
            ErrorCode::UnknownMethod,
            &format!("`{method}` needs the host, so it is started as an operation"),
        );
    }
    crate::reply::text(dispatch((), method, request))
}

replies! {
    struct Version {
        version: &'static str,
    }

    /// JSON Schemas, draft 2020-12.
    struct Schemas {
        action: Value,
        export: Value,
        snapshot: Value,
        /// This API's requests and replies.
        api: Value,
    }
}

fn version(_: Nothing) -> Answered<Version> {
    ok(&Version { version: env!("CARGO_PKG_VERSION") })
}

fn schemas(_: Nothing) -> Answered<Schemas> {
    let api = serde_json::from_str(include_str!("../schema.json")).unwrap_or_else(|_| json!({}));
    ok(&Schemas {
        action: schema::action(),
        export: schema::export(),
        snapshot: schema::snapshot(),
        api,
    })
}
