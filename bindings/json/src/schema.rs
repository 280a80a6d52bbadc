//! Derives `schema.json` from the types. It is kept as a file so that bindings don't carry this code.

use kandev_acp_model::Capabilities;
use kandev_session::AgentError;
use kandev_session::spawn::{LaunchError, SessionProfile, SpawnTask, Spawned};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::operation::remote::Need;
use crate::operation::{
    ChoiceRequest, EndTurnRequest, Ending, EnforceRequest, EnterStepRequest, InitializeRequest,
    RecordStepRequest, SpawnRequest,
};
use crate::reply::Answered;
use crate::sessions::SessionRow;
use crate::{ErrorCode, editor, methods};

pub(crate) struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

/// The schema of an object that has exactly these fields.
fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: serde_json::Map<String, Value> =
        fields.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    let mut required: Vec<&String> = properties.keys().collect();
    required.sort();
    json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
}

impl Schemas {
    /// The schemas of a method. The handler is passed only so that its types are inferred.
    pub(crate) fn method<S, Request: JsonSchema, Reply: JsonSchema>(
        &mut self,
        _handler: impl FnOnce(S, Request) -> Answered<Reply>,
    ) -> Value {
        record([("request", self.request::<Request>()), ("reply", self.reply::<Reply>())])
    }

    fn request<T: JsonSchema>(&mut self) -> Value {
        self.requests.subschema_for::<T>().into()
    }

    fn reply<T: JsonSchema>(&mut self) -> Value {
        self.replies.subschema_for::<T>().into()
    }

    /// The schemas of the host's `ok` and `error` answers to one kind of request.
    fn answer<T: JsonSchema, E: JsonSchema>(&mut self, kind: &str) -> [Value; 2] {
        [("ok", self.request::<T>()), ("error", self.request::<E>())]
            .map(|result| record([("kind", json!({"const": kind})), result]))
    }
}

/// The contents of `schema.json`.
pub fn derive_schema() -> Value {
    let settings = SchemaSettings::draft2020_12;
    let mut schemas = Schemas {
        requests: settings().for_deserialize().into(),
        replies: settings().for_serialize().into(),
    };
    let starts = [
        ("choose", schemas.request::<ChoiceRequest>()),
        ("end_turn", schemas.request::<EndTurnRequest>()),
        ("enforce", schemas.request::<EnforceRequest>()),
        ("enter_step", schemas.request::<EnterStepRequest>()),
        ("initialize", schemas.request::<InitializeRequest>()),
        ("record_choice", schemas.request::<ChoiceRequest>()),
        ("record_step", schemas.request::<RecordStepRequest>()),
        ("spawn", schemas.request::<SpawnRequest>()),
    ];
    let answers = [
        schemas.answer::<Vec<SessionRow>, String>("sessions"),
        schemas.answer::<(), String>("patch"),
        schemas.answer::<bool, String>("write_snapshot"),
        schemas.answer::<Option<Capabilities>, AgentError>("capabilities"),
        schemas.answer::<Option<Capabilities>, AgentError>("set"),
        schemas.answer::<Option<SpawnTask>, LaunchError>("task"),
        schemas.answer::<Option<SessionProfile>, LaunchError>("session"),
        schemas.answer::<Spawned, LaunchError>("launch"),
        schemas.answer::<(), LaunchError>("rename"),
    ];
    let next = json!({"anyOf": [schemas.reply::<Need<'_>>(), schemas.reply::<Ending>()]});
    let mut root = record([
        ("methods", record(methods::describe(&mut schemas))),
        (
            "operations",
            record([
                ("start", record(starts)),
                ("next", next),
                ("answer", json!({"anyOf": answers.concat()})),
            ]),
        ),
        (
            "editor",
            record([
                ("open", schemas.request::<editor::OpenRequest>()),
                ("methods", record(editor::describe(&mut schemas))),
            ]),
        ),
        (
            "error",
            record([
                ("code", schemas.reply::<ErrorCode>()),
                ("message", json!({"type": "string"})),
            ]),
        ),
    ]);
    root["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    root["title"] = json!("Api");
    root["description"] = json!(
        "Every request, and what a reply holds under `ok` or `error`. Replies may gain fields and cases."
    );
    // A type on both sides gets the request's schema, which requires less.
    root["$defs"] = schemas
        .replies
        .take_definitions(true)
        .into_iter()
        .chain(schemas.requests.take_definitions(true))
        .collect();
    root.sort_all_objects();
    root
}
