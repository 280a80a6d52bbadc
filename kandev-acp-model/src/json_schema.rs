//! JSON Schemas of the types whose JSON is written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Capabilities, Probe};

impl JsonSchema for Capabilities {
    fn schema_name() -> Cow<'static, str> {
        "Capabilities".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "ACP's `configOptions`, or Kandev's spelling of it with `current_value`.",
            "type": "array",
            "items": {"type": "object"},
        })
    }
}

impl JsonSchema for Probe {
    fn schema_name() -> Cow<'static, str> {
        "Probe".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let reply =
            json_schema!({"description": "Any of Kandev's capability replies.", "type": "object"});
        json_schema!({"anyOf": [generator.subschema_for::<Capabilities>(), reply]})
    }
}
