//! JSON Schemas of the types whose JSON is written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::Original;
use crate::spawn::{Conflict, SpawnError};

impl JsonSchema for Original<'_> {
    fn schema_name() -> Cow<'static, str> {
        "Original".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "session_id": {"type": ["string", "null"]},
                "basis": {"enum": ["marked", "earliest", "several_marked", "tied", "no_candidate"]},
                "reason": {"type": "string"},
            },
            "required": ["session_id", "basis", "reason"],
        })
    }
}

impl JsonSchema for SpawnError {
    fn schema_name() -> Cow<'static, str> {
        "SpawnError".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let details = json_schema!({
            "type": "object",
            "properties": {
                "reason": generator.subschema_for::<Conflict>(),
                "recoverable": {"type": "boolean"},
                "retry": {"type": "string"},
            },
            "required": ["reason", "recoverable", "retry"],
        });
        json_schema!({
            "type": "object",
            "properties": {"code": {"type": "string"}, "message": {"type": "string"}, "details": details},
            "required": ["code", "message"],
        })
    }
}
