//! The spawn tool's acceptance criteria and failures.

use std::cell::RefCell;

use kandev_session::spawn::*;
use serde_json::{Value, json};

/// The caller is session `me`, on profile `caller`, of task `own`.
#[derive(Default)]
struct Board {
    step: Option<StepProfiles>,
    has_no_primary: bool,
    failure: Option<LaunchError>,
    /// What the launch result says, and the new row, if not the profile asked for.
    reported: Option<(&'static str, &'static str)>,
    launches: RefCell<Vec<SessionToStart>>,
    names: RefCell<Vec<String>>,
}

impl Launcher for Board {
    async fn task(&self, id: &str) -> Result<Option<SpawnTask>, LaunchError> {
        let mut task = SpawnTask::default();
        task.workspace_id = if id == "foreign" { "theirs" } else { "ours" }.into();
        task.step = self.step.clone();
        task.primary_profile_id = if self.has_no_primary { "" } else { "primary" }.into();
        Ok((id != "gone").then_some(task))
    }

    async fn session(&self, id: &str) -> Result<Option<SessionProfile>, LaunchError> {
        let profile = if id == "me" { Some("caller") } else { self.reported.map(|(_, row)| row) };
        Ok(profile.map(|profile| SessionProfile {
            task_id: "own".into(),
            agent_profile_id: profile.into(),
        }))
    }

    async fn launch(&self, launch: &SessionToStart) -> Result<Spawned, LaunchError> {
        self.launches.borrow_mut().push(launch.clone());
        let agent_profile_id =
            self.reported.map_or(&*launch.profile.id, |(result, _)| result).into();
        let spawned = Spawned {
            task_id: launch.task_id.clone(),
            session_id: "new".into(),
            state: "STARTING".into(),
            agent_profile_id,
        };
        self.failure.clone().map_or(Ok(spawned), Err)
    }

    async fn rename(&self, _: &str, name: &str) -> Result<(), LaunchError> {
        self.names.borrow_mut().push(name.into());
        Err(LaunchError::Failed("the database is locked".into()))
    }
}

impl Board {
    fn on_step(pinned: &str, workflow_default: &str) -> Self {
        Self {
            step: Some(StepProfiles {
                pinned: pinned.into(),
                workflow_default: workflow_default.into(),
            }),
            ..Self::default()
        }
    }

    fn call_as(&self, (task_id, session_id): (&str, &str), arguments: Value) -> Value {
        let caller = Caller { task_id: task_id.into(), session_id: session_id.into() };
        pollster::block_on(call(self, &caller, &arguments))
            .map_or_else(|error| json!(error), |spawned| json!(spawned))
    }

    fn call(&self, mut arguments: Value) -> Value {
        arguments["prompt"] = json!("Go");
        self.call_as(("own", "me"), arguments)
    }

    /// The profile that was both launched and reported, its source, and whether it is a switch.
    fn winner(&self, arguments: Value) -> (String, ProfileSource, bool) {
        let response = self.call(arguments);
        let profile = self.launches.take().remove(0).profile;
        assert_eq!(response["agent_profile_id"], profile.id);
        (profile.id, profile.source, profile.is_workflow_switch)
    }
}

#[test]
fn a_launch_reports_its_profile_in_the_promised_shape() {
    let response = Board::default().call(json!({"agent_profile_id": "B"}));
    assert_eq!(
        response,
        json!({"task_id": "own", "session_id": "new", "state": "STARTING", "agent_profile_id": "B"})
    );
    assert!(jsonschema::is_valid(&tool()["outputSchema"], &response));
}

#[test]
fn the_handlers_payload_names_a_sender_whose_session_is_verified() {
    for (sender, profile, session) in [("own", "caller", "me"), ("other", "primary", "")] {
        let board = Board::default();
        let payload = json!({"prompt": "Go", "task_id": sender, "sender_task_id": sender, "sender_session_id": "me"});
        assert_eq!(board.call_as(("", ""), payload)["agent_profile_id"], profile);
        assert_eq!(board.launches.take()[0].caller.session_id, session);
    }
}

#[test]
fn the_reported_profile_is_the_launch_results() {
    let board = Board { reported: Some(("moved", "")), ..Board::default() };
    assert_eq!(board.call(json!({"agent_profile_id": "B"}))["agent_profile_id"], "moved");
}

#[test]
fn the_reported_profile_is_never_empty() {
    assert_eq!(
        Board { reported: Some(("", "row")), ..Board::default() }.call(json!({}))["agent_profile_id"],
        "row"
    );
    let error = Board { reported: Some(("", "")), ..Board::default() }.call(json!({}));
    assert_eq!(
        error["message"],
        "session `new` was started, but its profile is unknown; do not spawn it again"
    );
}

#[test]
fn a_pinned_step_beats_the_workflow_default_and_the_request() {
    assert_eq!(
        Board::on_step("A", "D").winner(json!({"agent_profile_id": "B"})),
        ("A".into(), ProfileSource::Step, true)
    );
}

#[test]
fn the_workflow_default_beats_the_request_on_an_unpinned_step() {
    let board = Board::on_step("", "A");
    assert_eq!(
        board.winner(json!({"agent_profile_id": "B"})),
        ("A".into(), ProfileSource::WorkflowDefault, true)
    );
    assert_eq!(
        board.winner(json!({"agent_profile_id": "A"})),
        ("A".into(), ProfileSource::WorkflowDefault, false)
    );
}

#[test]
fn without_a_workflow_profile_the_request_wins() {
    assert_eq!(
        Board::on_step("", "").winner(json!({"agent_profile_id": "B"})),
        ("B".into(), ProfileSource::Requested, false)
    );
}

#[test]
fn the_callers_profile_is_inherited_on_its_own_task_only() {
    let board = Board::default();
    assert_eq!(board.winner(json!({})), ("caller".into(), ProfileSource::Caller, false));
    assert_eq!(
        board.winner(json!({"task_id": "other"})),
        ("primary".into(), ProfileSource::Primary, false)
    );
    for caller in [("other", "me"), ("own", "unknown")] {
        assert_eq!(board.call_as(caller, json!({"prompt": "Go"}))["agent_profile_id"], "primary");
    }
}

#[test]
fn the_description_explains_the_precedence_and_the_response_field() {
    let description = tool()["description"].to_string();
    let places = [
        "pinned",
        "default profile",
        "that you pass",
        "your own session",
        "primary session",
        "response's agent_profile_id",
    ];
    assert!(places.map(|words| description.find(words).unwrap()).is_sorted());
}

#[test]
fn the_description_is_one_that_kandev_would_list() {
    let tool = tool();
    let description = tool["description"].as_str().unwrap();
    assert!(description.len() <= 600, "{}", description.len());
    for words in
        ["only when the user explicitly asks", "not create a task", "not one of your own subagents"]
    {
        assert!(description.contains(words), "{words}");
    }
}

#[test]
fn a_conflict_says_how_to_retry_and_no_other_launch_is_tried() {
    for (conflict, reason) in [
        (Conflict::WorkspacePreparing, "workspace_preparing"),
        (Conflict::WorkspaceReuseUnsafe, "workspace_reuse_unsafe"),
    ] {
        let board = Board { failure: Some(LaunchError::Conflict(conflict)), ..Board::default() };
        let error = board.call(json!({"name": "Helper"}));
        let details = &error["details"];
        assert_eq!(
            json!([error["code"], details["reason"], details["recoverable"]]),
            json!(["CONFLICT", reason, true])
        );
        assert!(error["message"].as_str().unwrap().ends_with(details["retry"].as_str().unwrap()));
        assert_eq!((board.launches.take().len(), board.names.take().len()), (1, 0));
    }
}

#[test]
fn a_failed_launch_gives_its_error_and_no_session() {
    let board =
        Board { failure: Some(LaunchError::Failed("unknown profile".into())), ..Board::default() };
    assert_eq!(
        board.call(json!({})),
        json!({"code": "INTERNAL_ERROR", "message": "cannot start the session: unknown profile"})
    );
}

#[test]
fn a_failed_rename_is_still_a_success() {
    let board = Board::default();
    assert_eq!(board.call(json!({"name": " Helper "}))["session_id"], "new");
    assert_eq!(board.names.take(), ["Helper"]);
}

#[test]
fn a_bad_call_launches_nothing() {
    let board = Board { has_no_primary: true, ..Board::default() };
    let cases = [
        ("own", json!({"prompt": 1}), "BAD_REQUEST"),
        ("own", json!(["Go", "", "", ""]), "BAD_REQUEST"),
        ("own", json!({"prompt": "Go", "sender_task_id": "foreign"}), "BAD_REQUEST"),
        ("own", json!({}), "VALIDATION_ERROR"),
        ("", json!({"prompt": "Go", "task_id": "own"}), "VALIDATION_ERROR"),
        ("own", json!({"prompt": "Go", "task_id": "gone"}), "NOT_FOUND"),
        ("gone", json!({"prompt": "Go", "task_id": "own"}), "NOT_FOUND"),
        ("own", json!({"prompt": "Go", "task_id": "foreign"}), "FORBIDDEN"),
        ("own", json!({"prompt": "Go", "task_id": "other"}), "INTERNAL_ERROR"),
    ];
    for (task, arguments, code) in cases {
        assert_eq!(board.call_as((task, "me"), arguments.clone())["code"], code, "{arguments}");
    }
    assert!(board.launches.take().is_empty());
}
