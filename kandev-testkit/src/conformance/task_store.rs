//! The promises of a [`TaskStore`] that the `Engine` adds: switches and the history.

use kandev_acp_model::{Catalogue, Configuration, Field};
use kandev_session::{
    AgentProfile, Draft, DraftScope, Event, EventCause, Layer, NewRow, Original, Patch,
    SNAPSHOT_KEY, SessionRecord, SessionState, StoreError, Switch, TaskStore, find_original,
};
use serde_json::{Value, json};

use super::{Broken, Verdict, WRITERS, expect, race};
use crate::MemoryStore;

const ROUNDS: usize = 10;

/// The suite's way into an empty database. Its methods may panic when the database fails.
pub trait TaskStoreFixture: Sync {
    /// The store under test.
    type TaskStore: TaskStore;

    /// A new handle on the database, as another process would have. Its history is checked if it
    /// has one.
    fn connect(&self) -> Self::TaskStore;

    /// Adds a task without sessions, for a database that must know a task before it takes any.
    fn add_task(&self, _task_id: &str) {}

    /// A session's metadata.
    fn read_metadata(&self, session_id: &str) -> Value;

    /// Replaces a session's metadata, with any JSON.
    fn write_metadata(&self, session_id: &str, metadata: &Value);

    /// Drives one of the store's futures, from any thread. A store that needs Tokio overrides this.
    fn drive<T>(&self, future: impl Future<Output = T>) -> T {
        pollster::block_on(future)
    }
}

/// Checks every promise of a task store, with several threads where they race. It blocks, so call it
/// from a plain `#[test]`.
pub fn check_task_store(fixture: &impl TaskStoreFixture) -> Result<(), Broken> {
    let suite = Suite { fixture };
    Broken::among([
        ("a new session is stored whole, and starts after the others", suite.creates()),
        ("a switch leaves one primary session, and finishes only the one it names", suite.moves()),
        ("a stale switch is refused, and changes nothing", suite.refuses_stale()),
        ("one of several racing switches is made", suite.settles_race()),
        ("a switch that fails changes nothing", suite.fails_whole()),
        ("a helper is stored whole, and changes no other session", suite.adds_helper()),
        ("every key of a patch is saved, and no other changes", suite.saves_every_key()),
        ("the snapshot is written once", suite.writes_snapshot_once()),
        ("concurrent saves lose nothing, and the history has their order", suite.orders_saves()),
        ("a task's history has its sessions' events, oldest first", suite.keeps_history()),
        ("a save that fails leaves no event", suite.records_no_failure()),
    ])
}

fn profile() -> AgentProfile {
    let mut profile = AgentProfile::default();
    profile.family = Some("codex-acp".to_owned());
    profile.values = Configuration::new().with_model("sol");
    profile
}

/// The patch that `change` makes to the runtime's notes, in a session with this metadata.
fn noting(metadata: &Value, change: impl FnOnce(&mut Draft<'_>)) -> Patch {
    let scope = DraftScope {
        catalogue: Catalogue::builtin(),
        task_id: "",
        cancellation: None,
        has_history: false,
        sets_modes: false,
    };
    let Ok(record) = SessionRecord::new("", metadata, &Value::Null) else { return Patch::new() };
    let mut draft = Draft::resume(scope, record);
    change(&mut draft);
    draft.take_patch()
}

/// A patch that sets the model and the step to `name`, and records an event of that step.
fn entering(name: &str) -> Patch {
    let mut patch = noting(&Value::Null, |draft| draft.place_mut().step = Some(name.to_owned()));
    patch.set(Layer::Overrides, Field::Model, name);
    patch.record(Event::new(EventCause::Rule, Some(name)));
    patch
}

/// A switch to the session `id`, which it creates unless that is among the sessions `seen`.
fn switching(task: &str, id: &str, seen: &[SessionRecord]) -> Switch {
    let mut switch = Switch::to(task, id, seen);
    switch.patch = entering(id);
    if seen.iter().any(|session| session.id == id) {
        switch
    } else {
        switch.creating(NewRow::for_step(&profile(), seen))
    }
}

fn ids(sessions: &[SessionRecord], test: impl Fn(&SessionRecord) -> bool) -> Vec<&str> {
    sessions.iter().filter(|session| test(session)).map(|session| session.id.as_str()).collect()
}

/// The checks. They read and write through separate handles, so that a store cannot pass by answering from a cache.
struct Suite<'a, F> {
    fixture: &'a F,
}

impl<F: TaskStoreFixture> Suite<'_, F> {
    /// A task's sessions, in the order of their ids.
    fn load(&self, task: &str) -> Verdict<Vec<SessionRecord>> {
        let mut sessions = self.fixture.drive(self.fixture.connect().load(task))?;
        sessions.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(sessions)
    }

    fn save(&self, id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.fixture.drive(self.fixture.connect().save(id, patch))
    }

    fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        self.fixture.drive(self.fixture.connect().switch(switch))
    }

    /// Switches the task to the session `id`, and expects the store to take the switch.
    fn switch_to(&self, task: &str, id: &str, finished: Option<&str>) -> Verdict {
        let mut switch = switching(task, id, &self.load(task)?);
        switch.finished = finished.map(str::to_owned);
        expect("the answer to a current switch", self.switch(&switch)?, true)
    }

    /// Adds a task that has been in these sessions.
    fn task(&self, task: &str, sessions: &[&str]) -> Verdict {
        self.fixture.add_task(task);
        for id in sessions {
            self.switch_to(task, id, None)?;
        }
        Ok(())
    }

    /// The step of each event in a task's history.
    fn steps(&self, task: &str) -> Verdict<Vec<String>> {
        let history = self.fixture.drive(self.fixture.connect().history(task))?;
        Ok(history.into_iter().filter_map(|recorded| recorded.event.step).collect())
    }

    /// A task's sessions and the [steps](Self::steps) of its history.
    fn state(&self, task: &str) -> Verdict<(Vec<SessionRecord>, Vec<String>)> {
        Ok((self.load(task)?, self.steps(task)?))
    }

    fn creates(&self) -> Verdict {
        self.task("new", &["new-1", "new-2", "new-3"])?;
        let sessions = self.load("new")?;
        let [first, second, third] = &sessions[..] else {
            return expect("sessions", sessions.len(), 3);
        };
        let starts = [None, first.started_at, second.started_at, third.started_at];
        expect("each start is later than the last", starts.is_sorted_by(|a, b| a < b), true)?;
        let is_marked = matches!(find_original(&sessions), Original::Marked(one) if one == first);
        expect("only the first is marked as the original", is_marked, true)?;
        let creator = self.fixture.read_metadata("new-2")["created_by"].take();
        expect("the second's `created_by`", creator, json!("workflow_switch"))?;
        expect("its profile", second.profile(), profile())?;
        expect("its state", second.state, SessionState::Created)?;
        expect("its model", second.layers().overrides.model.as_deref(), Some("new-2"))?;
        expect("an unknown task's sessions", self.load("none")?.len(), 0)
    }

    fn adds_helper(&self) -> Verdict {
        self.task("spawn", &["spawn-1"])?;
        let before = self.load("spawn")?;
        let row = NewRow::helper(&profile(), false);
        match self.fixture.drive(self.fixture.connect().add_helper("spawn", "spawn-2", &row)) {
            // The method is optional.
            Err(StoreError::Unsupported(_)) => return Ok(()),
            result => result?,
        }
        let sessions = self.load("spawn")?;
        let [first, helper] = &sessions[..] else {
            return expect("sessions", sessions.len(), 2);
        };
        expect("the task's own session", first, &before[0])?;
        expect("the helper is primary", helper.is_primary, false)?;
        expect("it starts later", helper.started_at > first.started_at, true)?;
        expect("its metadata", self.fixture.read_metadata("spawn-2"), row.metadata)?;
        expect("its profile", helper.profile(), profile())
    }

    fn moves(&self) -> Verdict {
        self.task("move-other", &["move-other"])?;
        self.task("move", &["move-1", "move-2", "move-3"])?;
        let primary = |session: &SessionRecord| session.is_primary;
        expect("the primary sessions", ids(&self.load("move")?, primary), vec!["move-3"])?;
        self.switch_to("move", "move-1", Some("move-3"))?;
        let sessions = self.load("move")?;
        expect("the primary sessions after a return", ids(&sessions, primary), vec!["move-1"])?;
        let finished = ids(&sessions, |session| session.state == SessionState::Finished);
        expect("the finished sessions", finished, vec!["move-3"])?;
        expect("another task's", ids(&self.load("move-other")?, primary), vec!["move-other"])
    }

    fn refuses_stale(&self) -> Verdict {
        let refuses_after = |what: &str, meanwhile: &dyn Fn() -> Verdict| {
            let mut switch = switching("stale", "stale-late", &self.load("stale")?);
            switch.finished = Some("stale-1".to_owned());
            meanwhile()?;
            let before = self.state("stale")?;
            expect(&format!("the answer after {what}"), self.switch(&switch)?, false)?;
            expect("the task", self.state("stale")?, before)
        };
        self.task("stale", &[])?;
        refuses_after("a first session", &|| self.switch_to("stale", "stale-1", None))?;
        refuses_after("another session", &|| self.switch_to("stale", "stale-2", None))?;
        refuses_after("a return", &|| self.switch_to("stale", "stale-1", None))?;
        refuses_after("a finish", &|| self.switch_to("stale", "stale-1", Some("stale-2")))?;
        refuses_after("a step", &|| Ok(self.save("stale-1", &entering("Next"))?))
    }

    fn settles_race(&self) -> Verdict {
        let stores: Vec<_> = (0..WRITERS).map(|_| self.fixture.connect()).collect();
        for task in (0..ROUNDS).map(|round| format!("racing-{round}")) {
            self.task(&task, &[])?;
            for count in [1, 2] {
                let seen = self.load(&task)?;
                let id = |writer| format!("{task}-{count}-{writer}");
                let answers = race(|writer, barrier| {
                    let switch = switching(&task, &id(writer), &seen);
                    barrier.wait();
                    self.fixture.drive(stores[writer].switch(&switch))
                })?;
                let answers = answers.into_iter().collect::<Result<Vec<bool>, _>>()?;
                let winners: Vec<_> =
                    (0..WRITERS).filter(|&writer| answers[writer]).map(id).collect();
                let sessions = self.load(&task)?;
                expect("sessions", sessions.len(), count)?;
                let primary = ids(&sessions, |session| session.is_primary);
                expect("the writers told that they won", json!(winners), json!(primary))?;
            }
        }
        Ok(())
    }

    fn fails_whole(&self) -> Verdict {
        self.task("fail", &["fail-1"])?;
        let before = self.state("fail")?;
        let (sessions, _) = &before;
        let mut switch = Switch::to("fail", "fail-none", sessions);
        switch.finished = Some("fail-1".to_owned());
        let result = self.switch(&switch);
        if !matches!(result, Err(StoreError::UnknownSession(_))) {
            return Err(
                format!("a switch to no session gave {result:?}, not `UnknownSession`").into()
            );
        }
        expect("the task", self.state("fail")?, before)
    }

    fn saves_every_key(&self) -> Verdict {
        self.task("every-key", &["every-key"])?;
        let full = json!({
            "other": {"nothing": null}, "kandev_workflow": {"step": "Plan", "later": 1},
            "kandev_workflow_acp_session_id": "old",
            "runtime_config_overrides": {"mode": "ask", "config_options": {"a": "1", "b": "2"}},
        });
        let odd = json!({"kandev_workflow": 7, "kandev_workflow_acp_session_id": {"x": 1}});
        let mut patch = entering("it's \"Review\"");
        patch.remove(Layer::Overrides, Field::option("a")).set_conversation("new").set_mode("plan");
        patch.append(noting(&json!({"kandev_workflow": {"completes": true}}), |draft| {
            draft.hosting_mut().agent = Some(u64::MAX);
            draft.place_mut().completes = false;
            draft.place_mut().ran.insert("a.b".to_owned(), 2);
        }));
        for mut metadata in [full, odd, json!({})] {
            self.fixture.write_metadata("every-key", &metadata);
            self.save("every-key", &patch)?;
            patch.apply(&mut metadata);
            expect("the metadata", self.fixture.read_metadata("every-key"), metadata)?;
        }
        Ok(())
    }

    fn writes_snapshot_once(&self) -> Verdict {
        self.task("snapshot", &["snapshot"])?;
        let write = |model| {
            let snapshot = Configuration::new().with_model(model);
            self.fixture.drive(self.fixture.connect().save_snapshot("snapshot", &snapshot))
        };
        expect("the answers to two writes", [write("sol")?, write("luna")?], [true, false])?;
        let stored = self.fixture.read_metadata("snapshot")[SNAPSHOT_KEY].take();
        expect("the snapshot", stored, json!({"model": "sol"}))
    }

    fn orders_saves(&self) -> Verdict {
        self.task("order", &["order"])?;
        let stores: Vec<_> = (0..WRITERS).map(|_| self.fixture.connect()).collect();
        for round in 1..=ROUNDS {
            let results = race(|writer, barrier| {
                let name = format!("{round}-{writer}");
                let mut patch = entering(&name);
                patch.set(Layer::Overrides, Field::option(name), "set");
                barrier.wait();
                self.fixture.drive(stores[writer].save("order", &patch))
            })?;
            results.into_iter().collect::<Result<(), _>>()?;
            let (sessions, steps) = self.state("order")?;
            let stored = &sessions.first().ok_or("the session is gone")?.layers().overrides;
            expect("stored options", stored.config_options.len(), round * WRITERS)?;
            if stores[0].has_history() {
                expect("events", steps.len(), 1 + round * WRITERS)?;
                expect("the last event's step", steps.last(), stored.model.as_ref())?;
            }
        }
        Ok(())
    }

    fn keeps_history(&self) -> Verdict {
        self.task("history-other", &["history-other"])?;
        self.task("history", &["history-b", "history-a"])?;
        let mut events = ["z", "a", "m"].map(|step| Event::new(EventCause::Choice, Some(step)));
        events[1].warning = Some("it's \"odd\"\n\\ \0 模型".to_owned());
        let mut patch = Patch::new();
        for event in &events {
            patch.record(event.clone());
        }
        self.save("history-b", &patch)?;

        let store = self.fixture.connect();
        let history = self.fixture.drive(store.history("history"))?;
        if !store.has_history() {
            return expect("the events of a store without a history", history.len(), 0);
        }
        let entered = |id| (id, Event::new(EventCause::Rule, Some(id)));
        let expected = ["history-b", "history-a"].map(entered).into_iter();
        let expected = expected.chain(events.map(|event| ("history-b", event)));
        let found =
            history.iter().map(|recorded| (recorded.session_id.as_str(), recorded.event.clone()));
        expect("the history", found.collect::<Vec<_>>(), expected.collect())?;
        expect("its times are in order", history.is_sorted_by_key(|recorded| recorded.at), true)
    }

    fn records_no_failure(&self) -> Verdict {
        self.task("refused", &["refused"])?;
        let before = self.steps("refused")?;
        self.fixture.write_metadata("refused", &json!([1]));
        let results = [self.save("refused", &entering("x")), self.save("none", &entering("x"))];
        if !matches!(
            results,
            [Err(StoreError::Unreadable { .. }), Err(StoreError::UnknownSession(_))]
        ) {
            return Err(
                format!("expected `Unreadable` and `UnknownSession`, found {results:?}").into()
            );
        }
        expect("unreadable metadata", self.fixture.read_metadata("refused"), json!([1]))?;
        expect("the history", self.steps("refused")?, before)
    }
}

impl TaskStoreFixture for MemoryStore {
    type TaskStore = Self;

    fn connect(&self) -> Self {
        self.clone()
    }

    fn read_metadata(&self, session_id: &str) -> Value {
        self.metadata(session_id)
    }

    fn write_metadata(&self, session_id: &str, metadata: &Value) {
        self.set_metadata(session_id, metadata.clone());
    }
}
