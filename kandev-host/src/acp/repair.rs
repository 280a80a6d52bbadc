//! Finds the JSON-RPC message in a line, as agents really write them.

use kandev_acp_model::without_lone_surrogates;
use serde_json::{Deserializer, Value, json};

/// Each `{` in a terminal's title is a false start, and each costs a parse.
const MOST_STARTS: usize = 8;
const INTERNAL_ERROR: i32 = -32603;

/// The message in a form that the SDK takes; `None` for a line that holds none, such as a log's.
pub fn message(line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let line = without_lone_surrogates(&line);
    let mut starts = line.match_indices('{').take(MOST_STARTS).map(|(at, _)| line.split_at(at));
    starts.find_map(|(before, rest)| {
        let value: Value = Deserializer::from_str(rest).into_iter().next()?.ok()?;
        // A log line may quote a message. Only a reply does no harm by coming twice.
        let is_reply = value.get("jsonrpc").is_some() && value.get("method").is_none();
        Some(normalized(value).filter(|_| is_reply || is_invisible(before))?.to_string())
    })
}

fn is_invisible(text: &str) -> bool {
    let last_row = text.rsplit('\r').next().unwrap_or_default();
    let mut shown = anstream::adapter::strip_str(last_row).flat_map(str::chars);
    shown.all(|character| {
        character.is_whitespace() || matches!(character, '\u{feff}' | char::REPLACEMENT_CHARACTER)
    })
}

fn normalized(mut message: Value) -> Option<Value> {
    let mut take = |key: &str| message.get_mut(key).map(Value::take);
    let (id, method, params) = (take("id"), take("method"), take("params"));
    let (result, error) = (take("result"), take("error"));
    let is_reply = result.is_some() || error.is_some() || message.get("jsonrpc").is_some();
    let mut message = json!({"jsonrpc": "2.0"});
    match (method.filter(Value::is_string), error.filter(|error| !error.is_null())) {
        (Some(method), _) => {
            message["method"] = method;
            message["params"] = params.filter(Value::is_object).unwrap_or_else(|| json!({}));
        }
        _ if !is_reply => return None,
        (None, Some(error)) => message["error"] = normalized_error(error),
        (None, None) => message["result"] = result.unwrap_or_default(),
    }
    match id.filter(|id| id.is_string() || id.is_i64()) {
        Some(id) => message["id"] = id,
        None if message.get("method").is_none() => return None,
        None => {}
    }
    Some(message)
}

fn normalized_error(error: Value) -> Value {
    let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
    let text = error["message"].as_str().or(error.as_str()).unwrap_or("no reason was given");
    json!({"code": code.unwrap_or(INTERNAL_ERROR), "message": text, "data": error["data"]})
}
