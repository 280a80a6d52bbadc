//! Reading and changing boards, on a server that misbehaves on cue. `scripts/test kandev` has the real one.
#![cfg(test)]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kandev_lint::{Checker, PolicyUsage};
use kandev_live::{ApplyError, BoardChange, Server, ServerError};
use serde_json::{Value, json};
use tiny_http::{Header, Response};

/// Gets each request, as in `PUT /workflow/steps/s1`, before it is served. A status is the answer, and 0 is silence.
type Cue = Box<dyn FnMut(&str, &mut Value) -> Option<u16> + Send>;

struct State {
    /// The workflow, with its `steps`.
    board: Value,
    /// Each request, and whether it had a token.
    requests: Vec<(String, bool)>,
    cue: Cue,
}

struct Mock(Server, Arc<Mutex<State>>);

fn serve(request: &str, body: Value, board: &mut Value) -> Value {
    let merge = |stored: &mut Value| {
        body.as_object().into_iter().flatten().for_each(|(key, value)| stored[key] = value.clone())
    };
    let models = json!([{"id": "sol"}, {"id": "luna"}]);
    let profiles = ["sol", "luna"].into_iter().filter(|id| board["deleted"] != *id);
    let profiles =
        Value::from_iter(profiles.map(
            |id| json!({"id": id, "name": id, "model": id, "config_options": {"effort": "low"}}),
        ));
    let effort = json!([{"type": "select", "id": "effort", "name": "", "current_value": "low", "options": [{"value": "low", "name": ""}]}]);
    match request.split_once(' ').unwrap().1.split('?').next().unwrap() {
        "/health" => {
            json!({"service": board.get("service").unwrap_or(&json!("kandev")), "version": "v0.95.1"})
        }
        "/workspaces" => json!({"workspaces": [{"id": "h", "name": "Home"}]}),
        "/workflows" => json!({"workflows": [board]}),
        "/workspaces/h/workflow-steps" | "/workflows/w/workflow/steps" => {
            json!({"steps": board["steps"]})
        }
        "/agents" => json!({"agents": [{"name": "codex-acp", "profiles": profiles}]}),
        "/agents/available" => {
            json!({"agents": [{"name": "codex-acp", "model_config": {"status": board["probe"], "default_model": "sol",
            "available_models": models, "config_options": effort, "supports_dynamic_models": true}}]})
        }
        "/agent-models/codex-acp/resolve" => {
            json!({"status": board["resolve"], "config_options": []})
        }
        path if path.ends_with("/mcp-config") => json!({"enabled": false, "servers": {}}),
        "/workflows/w" => (merge(board), board.clone()).1,
        step => {
            let step = &mut board["steps"]
                [step.strip_prefix("/workflow/steps/s").unwrap().parse::<usize>().unwrap()];
            (merge(step), json!({"step": step})).1
        }
    }
}

impl Mock {
    /// A board whose steps pin `sol` and `luna` in turn.
    fn new(steps: usize) -> Self {
        let step = |at: usize| json!({"id": format!("s{at}"), "name": format!("S{at}"), "position": at, "workflow_id": "w", "events": {}, "agent_profile_id": (["sol", "luna"][at % 2])});
        let board = json!({"id": "w", "name": "Ship", "agent_profile_id": "", "steps": Value::from_iter((0..steps).map(step))});
        let state =
            Arc::new(Mutex::new(State { board, requests: Vec::new(), cue: Box::new(|_, _| None) }));
        let (listener, shared) =
            (tiny_http::Server::http("127.0.0.1:0").unwrap(), Arc::clone(&state));
        let server = Server::new(&format!("http://{}", listener.server_addr()))
            .unwrap()
            .with_token("secret-token");
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut request in listener.incoming_requests() {
                let State { board, requests, cue } = &mut *shared.lock().unwrap();
                let name = format!("{} {}", request.method(), request.url().replace("/api/v1", ""));
                requests.push((
                    name.clone(),
                    request.headers().iter().any(|header| header.field.equiv("Authorization")),
                ));
                let response = match cue(&name, board) {
                    Some(0) => {
                        unanswered.push(request);
                        continue;
                    }
                    Some(status) => Response::from_string(r#"{"error": "not for secret-token"}"#)
                        .with_status_code(status)
                        .with_header(
                            Header::from_bytes("Location", "/login?secret-token").unwrap(),
                        ),
                    None => Response::from_string(
                        serve(
                            &name,
                            serde_json::from_reader(request.as_reader()).unwrap_or_default(),
                            board,
                        )
                        .to_string(),
                    ),
                };
                request.respond(response).unwrap();
            }
        });
        Self(server, state)
    }

    fn cue(&self, cue: impl FnMut(&str, &mut Value) -> Option<u16> + Send + 'static) {
        self.1.lock().unwrap().cue = Box::new(cue);
    }

    fn board(&self) -> Value {
        self.1.lock().unwrap().board.clone()
    }

    fn edit(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.1.lock().unwrap().board);
    }

    fn migration(&self) -> Result<BoardChange, ApplyError> {
        let (kandev, mut change) = (self.0.read()?, BoardChange::default());
        let board = &kandev.boards[0];
        change.add(
            &kandev,
            board,
            &kandev
                .checker(&Checker::default(), board)
                .migrate(&board.text(), None)
                .unwrap()
                .document,
        )?;
        Ok(change)
    }

    /// Gives the places that are left.
    fn undo(&self, change: &BoardChange) -> Vec<String> {
        let reversal = self.0.reversal(change).unwrap();
        self.0.apply(&reversal.change, &|| false).unwrap();
        reversal.left
    }

    /// Its agent's probe has failed, so nothing limits what a rule may name.
    fn unprobed(steps: usize) -> Self {
        let mock = Self::new(steps);
        mock.edit(|board| board["probe"] = json!("failed"));
        mock
    }
}

#[test]
fn the_requests_do_not_grow_with_the_steps() {
    let requests = |steps: usize| {
        let mock = Mock::new(steps);
        assert_eq!(
            mock.0.read().unwrap().boards[0].read().document().unwrap().workflows()[0]
                .steps()
                .len(),
            steps
        );
        mock.1.lock().unwrap().requests.len()
    };
    assert_eq!([2, 500].map(requests), [9, 9]);
}

#[test]
fn a_failed_probe_is_said_and_faults_nothing() {
    let outcome = |key: &'static str| {
        let mock = Mock::new(2);
        mock.edit(|board| board[key] = json!("failed"));
        let kandev = mock.0.read().unwrap();
        let findings = kandev.check(&Checker::default(), &mut PolicyUsage::default()).remove(0).1;
        (
            kandev.notes.len(),
            findings.iter().filter(|finding| finding.code.starts_with("unknown-")).count(),
        )
    };
    assert_eq!(["nothing", "probe", "resolve"].map(outcome), [(0, 1), (1, 0), (1, 0)]);
}

#[test]
fn a_server_of_no_use_says_why_and_the_token_stays_private() {
    let error = |status: u16| {
        let mock = Mock::new(1);
        mock.cue(move |request, _| (request == "GET /workspaces").then_some(status));
        let error = mock
            .0
            .clone()
            .with_timeout(Duration::from_secs(if status == 0 { 2 } else { 60 }))
            .read()
            .unwrap_err();
        assert!(!format!("{error} {error:?} {:?}", mock.0).contains("secret-token"), "{error}");
        assert_eq!(mock.1.lock().unwrap().requests.len(), 2);
        error
    };
    assert_eq!(
        [0, 302, 401].map(error),
        [
            ServerError::TimedOut(Duration::from_secs(2)),
            ServerError::Redirect { status: 302, target: "/login".into() },
            ServerError::BadToken
        ]
    );
    assert!(matches!(error(500), ServerError::Refused { status: 500, .. }));

    let other = Mock::new(1);
    other.edit(|board| board["service"] = json!("other"));
    assert_eq!(other.0.read().unwrap_err(), ServerError::NotKandev(200));
    assert_eq!(other.1.lock().unwrap().requests, [("GET /health".to_owned(), false)]);
    assert_eq!(Server::new("http://me:secret@127.0.0.1").unwrap_err(), ServerError::Address);
}

#[test]
fn a_change_is_made_whole_or_not_at_all_whichever_request_fails() {
    for failing in 0.. {
        let mock = Mock::unprobed(3);
        let (before, change, mut numbers) = (mock.board(), mock.migration().unwrap(), 0..);
        mock.cue(move |_, _| (numbers.next() == Some(failing)).then_some(500));
        if mock.0.apply(&change, &|| false).is_ok() {
            assert!(failing > 12 && mock.board()["agent_profile_id"] == "sol");
            mock.cue(|_, _| None);
            assert!(mock.undo(&change).is_empty());
            return assert_eq!(mock.board(), before);
        }
        assert_eq!(mock.board(), before, "{failing}");
    }
}

#[test]
fn another_persons_edit_or_an_interruption_stops_a_change() {
    let mock = Mock::unprobed(3);
    let (mut before, change) = (mock.board(), mock.migration().unwrap());
    let has_begun = || mock.board()["steps"][0] != before["steps"][0];
    assert_eq!(
        (mock.0.apply(&change, &has_begun), mock.board()),
        (Err(ApplyError::Interrupted), before.clone())
    );

    mock.cue(|request, board| {
        (request == "PUT /workflow/steps/s1")
            .then(|| board["steps"][2]["prompt"] = json!("Mine"))
            .and(None)
    });
    assert_eq!(
        mock.0.apply(&change, &|| false),
        Err(ApplyError::Changed("step `S2` of `Ship`".into()))
    );
    before["steps"][2]["prompt"] = json!("Mine");
    assert_eq!(mock.board(), before);
}

#[test]
fn a_change_that_broke_off_is_named_and_can_be_undone_later() {
    let mock = Mock::unprobed(3);
    let (before, change, mut is_down) = (mock.board(), mock.migration().unwrap(), false);
    mock.cue(move |request, _| {
        is_down |= request == "PUT /workflow/steps/s1";
        is_down.then_some(503)
    });
    assert!(
        matches!(mock.0.apply(&change, &|| false), Err(ApplyError::Partial { left, .. }) if left.len() == 3)
    );
    mock.cue(|_, _| None);
    assert_eq!((mock.undo(&change), mock.board()), (vec![], before));
}

#[test]
fn a_write_in_doubt_is_never_called_undone() {
    let mock = Mock::unprobed(2);
    let change = mock.migration().unwrap();
    let mut has_failed = false;
    mock.cue(move |request, _| {
        (request == "PUT /workflow/steps/s1" && !std::mem::replace(&mut has_failed, true))
            .then_some(504)
    });
    assert!(
        matches!(mock.0.apply(&change, &|| false), Err(ApplyError::Partial { left, .. }) if left == ["step `S1` of `Ship`", "the default profile of `Ship`"])
    );

    assert!(mock.undo(&change).is_empty());

    // Somebody's edit comes between the write and its reading back.
    mock.cue(|_, board| {
        (board["steps"][1]["agent_profile_id"] == "")
            .then(|| board["steps"][1]["events"] = json!({"on_exit": [1]}))
            .and(None)
    });
    assert!(matches!(mock.0.apply(&change, &|| false), Err(ApplyError::Partial { .. })));
    assert_eq!(mock.board()["steps"][1]["events"], json!({"on_exit": [1]}));
}

#[test]
fn a_synced_workflow_is_declined() {
    let mock = Mock::unprobed(2);
    mock.edit(|board| {
        (board["source"], board["source_path"]) =
            (json!("github"), json!(".kandev/workflows/ship.yml"))
    });
    assert_eq!(
        mock.migration().unwrap_err().to_string(),
        "`Ship` is synced from `.kandev/workflows/ship.yml`; change that file"
    );
}

#[test]
fn a_saved_change_is_undone_unless_its_step_was_edited_since() {
    let (mock, change) =
        (Mock::new(1), serde_json::from_str(include_str!("fixtures/change-1.json")).unwrap());
    let before = mock.board();
    mock.edit(|board| {
        (board["agent_profile_id"], board["steps"][0]["agent_profile_id"]) =
            (json!("sol"), json!("luna"))
    });
    assert_eq!(mock.undo(&change), ["step `S0` of `Ship` has been edited since"]);
    assert_eq!(mock.board()["agent_profile_id"], "");
    mock.edit(|board| board["steps"][0]["agent_profile_id"] = json!(""));
    assert_eq!((mock.undo(&change), mock.board()), (vec![], before));
}

#[test]
fn a_default_that_another_writer_may_rely_on_is_not_rolled_back() {
    let mock = Mock::unprobed(3);
    let change = mock.migration().unwrap();
    mock.cue(|request, board| {
        if request == "PUT /workflow/steps/s1" {
            board["steps"][2]["agent_profile_id"] = json!("");
        }
        None
    });
    let Err(ApplyError::Partial { left, .. }) = mock.0.apply(&change, &|| false) else { panic!() };
    assert!(left.len() == 3 && mock.board()["agent_profile_id"] != "", "{left:?}");
}

#[test]
fn two_writers_of_one_migration_leave_it_whole_or_undoable_whenever_the_second_begins() {
    for head_start in 0..30 {
        let mock = Mock::unprobed(3);
        let (before, change) = (mock.board(), mock.migration().unwrap());
        mock.0.apply(&change, &|| false).unwrap();
        let (migrated, mut numbers) = (mock.board(), 0..);
        mock.edit(|board| *board = before.clone());
        // The other writer makes all its writes between two requests of ours.
        let finished = migrated.clone();
        mock.cue(move |_, board| {
            if numbers.next() == Some(head_start) {
                *board = finished.clone();
            }
            None
        });
        let result = mock.0.apply(&change, &|| false);
        assert_eq!(mock.board(), migrated, "{head_start}: {result:?}");
    }
}

#[test]
fn undo_leaves_an_edited_step_or_a_deleted_profile_with_the_default_and_the_rules_that_return_to_it()
 {
    let left_after = |edit: fn(&mut Value)| {
        let mock = Mock::unprobed(3);
        let change = mock.migration().unwrap();
        mock.0.apply(&change, &|| false).unwrap();
        mock.edit(edit);
        let left = mock.undo(&change);
        let board = mock.board();
        let pins = [0, 1, 2].map(|step| board["steps"][step]["agent_profile_id"].clone());
        assert_eq!(json!([board["agent_profile_id"], pins]), json!(["sol", ["", "", ""]]));
        left.join("; ")
    };
    let default = "the default profile of `Ship` is what a step that is left runs on; \
        step `S0` of `Ship` would lose the rule that it needs; step `S2` of `Ship` would lose the rule that it needs";
    assert_eq!(
        left_after(
            |board| board["steps"][1]["events"]["on_exit"] = json!([{"type": "disable_plan_mode"}])
        ),
        format!("step `S1` of `Ship` has been edited since; {default}")
    );
    assert_eq!(
        left_after(|board| board["deleted"] = json!("luna")),
        format!("step `S1` of `Ship` had a profile that is now deleted or disabled; {default}")
    );
}

#[test]
fn a_default_is_not_rolled_back_when_another_writer_has_finished_behind_a_failed_read() {
    let mock = Mock::unprobed(2);
    let change = mock.migration().unwrap();
    let mut has_failed = false;
    mock.cue(move |request, board| {
        if request != "GET /workflow/steps/s0" || std::mem::replace(&mut has_failed, true) {
            return None;
        }
        board["steps"][1]["agent_profile_id"] = json!("");
        Some(503)
    });
    assert!(mock.0.apply(&change, &|| false).unwrap_err().has_written());
    assert_eq!(mock.board()["agent_profile_id"], "sol");
}
