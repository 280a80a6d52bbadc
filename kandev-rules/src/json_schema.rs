//! JSON Schemas of the types whose JSON is written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Rule, Step, format};

impl JsonSchema for Rule {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "agent_name": {"type": "string"},
                "operation": {"enum": format::OPERATIONS},
                "model": {"type": "string"},
                "config_options": {"type": "object", "additionalProperties": {"type": "string"}},
            },
            "required": ["agent_name", "operation"],
        })
    }
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "A step in Kandev's JSON.", "type": "object"})
    }
}
