//! The policy's JSON Schema.

use serde_json::{Value, json};

use super::Policy;
use crate::Lint;

impl Policy {
    /// Its JSON Schema (draft 2020-12), which TOML editors take too.
    pub fn schema() -> Value {
        let list = |about: &str| json!({"description": about, "type": "array", "items": {"type": "string"}});
        let globs = |about: &str| json!({"description": about, "type": "array", "items": {"type": "string"}, "minItems": 1});
        let flag = |about: &str| json!({"description": about, "type": "boolean"});
        let record = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
        let entries = |about: &str, mut properties: Value| {
            properties["files"] = globs("Only in these files: globs, relative to the policy.");
            properties["workflows"] = globs("Only in the workflows with these names: globs.");
            properties["steps"] = globs("Only in the steps with these names: globs.");
            json!({"description": about, "type": "array", "items": record(properties)})
        };
        let codes = || Lint::ALL.iter().map(|lint| lint.code());
        let level = json!({"enum": ["off", "note", "warning", "error"]});
        let mut schema = record(json!({
            "capabilities": list("Files that `kandev-workflow probe` printed, relative to the policy."),
            "families": list("The names of custom agents."),
            "agents": list("The only agents that people pick."),
            "host": json!({"description": "What runs the workflows: the engine alone, or the released Kandev too.", "enum": ["both", "engine"]}),
            "moves": json!({"description": "How tasks begin and move: in any way, which is the default, or only along the board.", "enum": ["board", "any"]}),
            "severity": record(codes().map(|code| (code, level.clone())).collect()),
            "allow": entries("Findings to leave out.", json!({"code": {"enum": Vec::from_iter(codes())}})),
            "require": entries("What steps must run with, on every path.", json!({
                "families": globs("The agents that will do."),
                "models": globs("The models that will do: globs."),
                "original": flag("The model that the task started with will do too."),
                "options": {"type": "object", "additionalProperties": globs("The values that will do: globs.")},
                "modes": globs("The permission modes that will do: globs."),
                "sees": globs("The steps whose turns must be in its conversation, wherever the task has been through them: globs."),
                "fresh_context": flag("The step begins with an empty conversation."),
                "enforce": flag("By default no prompt that breaks it is sent. With false, such a prompt only warns."),
                "fallback": list("The models that the engine tries, in order, before it holds the prompt."),
                "in_every_workflow": flag("A workflow with no such step is an error."),
            })),
        }));
        schema["properties"]["allow"]["items"]["required"] = json!(["code"]);
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        schema["title"] = json!("kandev-workflow policy");
        schema
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Policy {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "TeamPolicy".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = schemars::Schema::try_from(Self::schema()).unwrap_or_default();
        ["$schema", "title"].into_iter().for_each(|key| _ = schema.remove(key));
        schema
    }
}
