//! A host's operations, through the C functions.

use std::ffi::{CStr, CString, c_char};

use kandev::{kandev_answer, kandev_call, kandev_drop, kandev_free, kandev_next, kandev_start};
use kandev_workflow::session::Agent;
use pollster::block_on;
use serde_json::{Value, json};

use crate::driver::text;
use crate::host::Connection;

pub fn run(connection: Connection<'_>, method: &str, mut request: Value) -> Value {
    let Connection { session_id, applied_profile, .. } = connection;
    request["session"] =
        json!({"task_id": "task", "id": session_id, "applied_profile": applied_profile});
    if let Some(policy) = request.get_mut("policy") {
        let toml = c_json(&json!({"text": policy}));
        // SAFETY: Both strings outlive the call, whose reply is taken once.
        let mut reply = unsafe { take(kandev_call(c"read_policy".as_ptr(), toml.as_ptr())) };
        *policy = reply["policy"].take();
    }
    let (method, request) = (CString::new(method).unwrap(), c_json(&request));
    // SAFETY: Each string outlives its call, each reply is taken once, and the handle is dropped last.
    unsafe {
        let operation = kandev_start(method.as_ptr(), request.as_ptr());
        let mut next = take(kandev_next(operation));
        while next["kind"] != "outcome" {
            let answer = c_json(&perform(connection, &next));
            next = take(kandev_answer(operation, answer.as_ptr()));
        }
        kandev_drop(operation);
        next
    }
}

/// Gives the answer to one request.
fn perform(Connection { rows, agent, .. }: Connection<'_>, need: &Value) -> Value {
    let kind = text(&need["kind"]);
    let result = match kind.as_str() {
        "sessions" => Ok(rows.all()),
        "patch" => {
            rows.patch(&text(&need["session_id"]), &need["patch"]);
            Ok(Value::Null)
        }
        "write_snapshot" => {
            Ok(json!(rows.write_snapshot(&text(&need["session_id"]), &need["snapshot"])))
        }
        "capabilities" => block_on(agent.capabilities()).map(|list| json!(list)),
        "set" => {
            let field = serde_json::from_value(need["field"].clone()).unwrap();
            block_on(agent.set(&field, &text(&need["value"]))).map(|list| json!(list))
        }
        _ => panic!("no session asks for {need}"),
    };
    match result {
        Ok(value) => json!({"kind": kind, "ok": value}),
        Err(error) => json!({"kind": kind, "error": error}),
    }
}

fn c_json(value: &Value) -> CString {
    CString::new(value.to_string()).unwrap()
}

/// Frees a reply, and gives its `ok`.
///
/// # Safety
///
/// `reply` is from the library, and is not used again.
unsafe fn take(reply: *mut c_char) -> Value {
    // SAFETY: The library's replies are C strings, and this one has not been freed.
    let parsed = serde_json::from_slice(unsafe { CStr::from_ptr(reply) }.to_bytes());
    // SAFETY: Nothing borrows it any more.
    unsafe { kandev_free(reply) };
    let mut envelope: Value = parsed.unwrap();
    assert_eq!(envelope.get("error"), None);
    envelope["ok"].take()
}
