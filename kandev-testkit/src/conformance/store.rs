//! The promises of a [`TaskStore`] that a `Session` relies on.

use std::sync::Barrier;

use kandev_acp_model::{Configuration, Field};
use kandev_session::{Layer, Patch, SNAPSHOT_KEY, StoreError, TaskStore, find_original};
use serde_json::{Value, json};

use super::{Broken, Verdict, WRITERS, expect, race};
use crate::MemoryStore;

const ROUNDS: usize = 25;
/// Names that break a store which puts them into SQL or a JSON path unescaped.
const AWKWARD: [&str; 9] = [
    "a.b",
    "$.x[0]",
    "it's",
    "say \"hi\"",
    "back\\slash",
    "{a,b}",
    "模型 🙂",
    "<&>",
    "'); DROP TABLE task_sessions; --",
];

/// The suite's way into an empty database. Its methods may panic when the database fails.
pub trait StoreFixture: Sync {
    /// The store under test.
    type Store: TaskStore;

    /// A new handle on the database, as another process would have.
    fn open(&self) -> Self::Store;

    /// Adds a session with exactly this text as its metadata, started after all earlier ones, and
    /// with `{"agent_name": "codex-acp"}` as its profile snapshot.
    fn insert(&self, task_id: &str, session_id: &str, metadata: &str);

    /// The text of a session's metadata.
    fn metadata(&self, session_id: &str) -> String;

    /// Drives one of the store's futures, from any thread. A store that needs Tokio overrides this.
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        pollster::block_on(future)
    }
}

/// Checks every promise of a store, with several threads where they race. It blocks, so call it from
/// a plain `#[test]`.
pub fn check_store(fixture: &impl StoreFixture) -> Result<(), Broken> {
    let suite = Suite { fixture };
    Broken::among([
        ("a task's sessions are read, and no others", suite.reads()),
        ("a patch sets and removes only the fields it names", suite.patches()),
        ("other keys of the metadata stay as they are", suite.keeps_other_keys()),
        ("empty and null metadata count as an empty object", suite.takes_empty_metadata()),
        ("ids, option names and values are data", suite.takes_awkward_names()),
        ("the snapshot is written once", suite.writes_snapshot_once()),
        ("concurrent patches lose no update", suite.loses_no_update()),
        ("one of several racing snapshots is kept", suite.settles_snapshot_race()),
        ("an unknown session is an error", suite.refuses_unknown_session()),
        ("unreadable metadata is an error, and is never overwritten", suite.keeps_unreadable()),
    ])
}

/// A patch that sets one override.
fn setting(field: Field, value: &str) -> Patch {
    let mut patch = Patch::new();
    patch.set(Layer::Overrides, field, value);
    patch
}

/// The checks. They read and write through separate handles, so that a store cannot pass by answering from a cache.
struct Suite<'a, F> {
    fixture: &'a F,
}

impl<F: StoreFixture> Suite<'_, F> {
    /// Adds a session in a task of the same name.
    fn add(&self, id: &str, metadata: &Value) {
        self.fixture.insert(id, id, &metadata.to_string());
    }

    fn stored(&self, id: &str) -> Verdict<Value> {
        Ok(serde_json::from_str(&self.fixture.metadata(id))?)
    }

    fn patch(&self, id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.fixture.block_on(self.fixture.open().save(id, patch))
    }

    fn snapshot(&self, id: &str, model: &str) -> Result<bool, StoreError> {
        self.fixture.block_on(
            self.fixture.open().save_snapshot(id, &Configuration::new().with_model(model)),
        )
    }

    fn race<T: Send>(
        &self,
        work: impl Fn(&F::Store, usize, &Barrier) -> T + Sync,
    ) -> Verdict<Vec<T>> {
        race(|writer, barrier| work(&self.fixture.open(), writer, barrier))
    }

    fn reads(&self) -> Verdict {
        self.fixture.insert("read", "read-b", r#"{"runtime_config_overrides": {"model": "luna"}}"#);
        self.fixture.insert("read", "read-a", "{}");
        self.fixture.insert("read-other", "read-c", "{}");
        let store = self.fixture.open();
        let sessions = self.fixture.block_on(store.load("read"))?;
        expect("sessions", sessions.len(), 2)?;
        let first = find_original(&sessions)
            .session()
            .ok_or("`started_at` tells no session from another")?;
        expect("the session that started first", first.id.as_str(), "read-b")?;
        expect("its agent", first.agent_name(), Some("codex-acp"))?;
        expect("its model", first.layers().overrides.model.as_deref(), Some("luna"))?;
        expect("an unknown task's sessions", self.fixture.block_on(store.load("none"))?.len(), 0)
    }

    fn patches(&self) -> Verdict {
        let layer = json!({"model": "sol", "mode": "plan", "config_options": {"a": "1", "b": "2", "c": "3"}});
        let before = json!({"runtime_config": layer, "runtime_config_overrides": layer});
        self.add("patch", &before);
        self.add("patch-other", &before);
        let mut patch = setting(Field::option("a"), "9");
        patch
            .set(Layer::Overrides, Field::Model, "luna")
            .remove(Layer::Overrides, Field::option("b"));
        patch.remove(Layer::Runtime, Field::Model).remove(Layer::Runtime, Field::option("absent"));
        self.patch("patch", &patch)?;
        self.patch("patch", &Patch::new())?;
        let after = json!({
            "runtime_config": {"mode": "plan", "config_options": layer["config_options"]},
            "runtime_config_overrides": {"model": "luna", "mode": "plan", "config_options": {"a": "9", "c": "3"}},
        });
        expect("the metadata", self.stored("patch")?, after)?;
        expect("another session's metadata", self.stored("patch-other")?, before)
    }

    fn keeps_other_keys(&self) -> Verdict {
        let mut metadata = json!({
            "origin": "task_initial", "nothing": null, "large": u64::MAX, "nested": {"list": [1.5, {"x": null}]},
            "runtime_config_overrides": {"later": {"x": null}, "config_options": {"odd": null}},
        });
        self.add("keys", &metadata);
        self.patch("keys", &setting(Field::option("effort"), "max"))?;
        self.snapshot("keys", "sol")?;
        metadata["runtime_config_overrides"]["config_options"]["effort"] = json!("max");
        metadata[SNAPSHOT_KEY] = json!({"model": "sol"});
        expect("the metadata", self.stored("keys")?, metadata)
    }

    fn takes_empty_metadata(&self) -> Verdict {
        let hollow = [
            r#"{"runtime_config_overrides": null}"#,
            r#"{"runtime_config_overrides": {"config_options": null}}"#,
        ];
        for text in ["", "null", "{}"].into_iter().chain(hollow) {
            let id = format!("empty {text}");
            self.fixture.insert(&id, &id, text);
            self.fixture.block_on(self.fixture.open().load(&id))?;
            self.patch(&id, &setting(Field::option("a"), "1"))?;
            let after = json!({"runtime_config_overrides": {"config_options": {"a": "1"}}});
            expect(&format!("`{text}` after a patch"), self.stored(&id)?, after)?;
        }
        Ok(())
    }

    fn takes_awkward_names(&self) -> Verdict {
        for name in AWKWARD {
            // Go writes these three characters as escapes.
            let old = json!({"runtime_config": {"config_options": {name: "old"}}}).to_string();
            self.fixture.insert(name, name, &old.replace("<&>", r"\u003c\u0026\u003e"));
            self.patch(
                name,
                setting(Field::option(name), name).remove(Layer::Runtime, Field::option(name)),
            )?;
            self.snapshot(name, name)?;
            let after = json!({
                "runtime_config": {"config_options": {}},
                "runtime_config_overrides": {"config_options": {name: name}},
                SNAPSHOT_KEY: {"model": name},
            });
            expect("the metadata", self.stored(name)?, after)?;
            expect("sessions", self.fixture.block_on(self.fixture.open().load(name))?.len(), 1)?;
        }
        Ok(())
    }

    fn writes_snapshot_once(&self) -> Verdict {
        self.add("once", &json!({}));
        expect(
            "the answers to two writes",
            [self.snapshot("once", "sol")?, self.snapshot("once", "luna")?],
            [true, false],
        )?;
        expect("the snapshot", &self.stored("once")?[SNAPSHOT_KEY], &json!({"model": "sol"}))?;
        self.add("once-null", &json!({SNAPSHOT_KEY: null}));
        expect("the answer where the key is null", self.snapshot("once-null", "sol")?, false)?;
        expect("a null snapshot", self.stored("once-null")?, json!({SNAPSHOT_KEY: null}))
    }

    fn loses_no_update(&self) -> Verdict {
        self.add("lost", &json!({}));
        let results = self.race(|store, writer, barrier| {
            let write = |round| {
                barrier.wait();
                self.fixture.block_on(
                    store.save("lost", &setting(Field::option(format!("{writer}-{round}")), "set")),
                )
            };
            (0..ROUNDS).map(write).collect::<Vec<_>>()
        })?;
        results.into_iter().flatten().collect::<Result<(), _>>()?;
        let options = &self.stored("lost")?["runtime_config_overrides"]["config_options"];
        expect(
            "stored options",
            options.as_object().map_or(0, |options| options.len()),
            WRITERS * ROUNDS,
        )
    }

    fn settles_snapshot_race(&self) -> Verdict {
        let ids: Vec<String> = (0..ROUNDS).map(|round| format!("race-{round}")).collect();
        for id in &ids {
            self.add(id, &json!({}));
        }
        let answers = self.race(|store, writer, barrier| {
            let write = |id: &String| {
                barrier.wait();
                self.fixture.block_on(
                    store.save_snapshot(id, &Configuration::new().with_model(writer.to_string())),
                )
            };
            // Play every round even after an error, or the other writers would wait at the barrier forever.
            let results: Vec<_> = ids.iter().map(write).collect();
            results.into_iter().collect::<Result<Vec<bool>, _>>()
        })?;
        let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
        for (round, id) in ids.iter().enumerate() {
            let winners = (0..WRITERS)
                .filter(|&writer| answers[writer][round])
                .map(|writer| json!(writer.to_string()));
            expect(
                "the writers told that they won",
                winners.collect(),
                vec![self.stored(id)?[SNAPSHOT_KEY]["model"].take()],
            )?;
        }
        Ok(())
    }

    fn refuses_unknown_session(&self) -> Verdict {
        let results = [
            self.patch("none", &setting(Field::Model, "luna")),
            self.snapshot("none", "sol").map(drop),
        ];
        match results.iter().find(|result| !matches!(result, Err(StoreError::UnknownSession(_)))) {
            Some(result) => Err(format!("a write gave {result:?}, not `UnknownSession`").into()),
            None => Ok(()),
        }
    }

    fn keeps_unreadable(&self) -> Verdict {
        for text in [r#"{"cut": "#, "[1]", "7", "{unquoted: 1}"] {
            let id = format!("unreadable {text}");
            self.fixture.insert(&id, &id, text);
            let results = [
                self.fixture.block_on(self.fixture.open().load(&id)).map(drop),
                self.patch(&id, &setting(Field::Model, "luna")),
                self.snapshot(&id, "sol").map(drop),
            ];
            expect("the metadata", self.fixture.metadata(&id).as_str(), text)?;
            let is_unreadable_error = |result: &&Result<(), _>| matches!(result, Err(StoreError::Unreadable { session_id, .. }) if *session_id == id);
            if let Some(result) = results.iter().find(|result| !is_unreadable_error(result)) {
                return Err(format!(
                    "`{text}` gave {result:?}, not `Unreadable` with the session's id"
                )
                .into());
            }
        }
        Ok(())
    }
}

impl StoreFixture for MemoryStore {
    type Store = Self;

    fn open(&self) -> Self {
        self.clone()
    }

    fn insert(&self, task_id: &str, session_id: &str, metadata: &str) {
        self.create_session(task_id, session_id, "codex-acp");
        // Text that isn't JSON is kept as a string, which is just as unreadable.
        let unparsed = |_| if metadata.is_empty() { Value::Null } else { json!(metadata) };
        self.set_metadata(session_id, serde_json::from_str(metadata).unwrap_or_else(unparsed));
    }

    fn metadata(&self, session_id: &str) -> String {
        match self.metadata(session_id) {
            Value::String(text) => text,
            value => value.to_string(),
        }
    }
}
