//! Tasks that go through Kandev's own pages in Chromium. The pages must send what the driver sends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::agents::profile;
use crate::board::Board;
use crate::requests::{self, Action, Creation, DESCRIPTION};
use crate::server::ADDRESS;
use crate::task::Task;

/// The script that works the pages. It takes an order on each line, and answers with a line.
struct Browser {
    script: Child,
    answers: BufReader<ChildStdout>,
}

impl Browser {
    fn start() -> Self {
        let mut script = Command::new("node")
            .args(["--experimental-strip-types", "--no-warnings", "tools/kandev-pages.ts"])
            .arg(format!("http://{ADDRESS}"))
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../bindings/web"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { answers: BufReader::new(script.stdout.take().unwrap()), script }
    }

    fn ask(&mut self, order: &Value) -> Value {
        writeln!(self.script.stdin.as_ref().unwrap(), "{order}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("the page didn't follow {order}"))
    }

    /// With no default profile, the person picks `terra`.
    fn create<'a>(&mut self, board: &'a Board, creation: Creation) -> Task<'a> {
        let order = json!({
            "kind": "create", "workflow": board.export["workflows"][0]["name"], "description": DESCRIPTION,
            "starts": creation.starts_agent(), "pick": board.steps[0].default.is_none().then_some("terra"),
        });
        Task::create_through(board, creation, profile("terra"), |ours| {
            let mut answer = self.ask(&order);
            assert_eq!(answer["sent"], *ours, "{creation:?}");
            answer["reply"].take()
        })
    }

    fn move_to(&mut self, task: &mut Task<'_>, step: usize) {
        let (from, to) = (&task.board.steps[task.step()], &task.board.steps[step]);
        let order = json!({"kind": "move", "task": task.id, "from": from.workflow_id, "to": to.workflow_id, "step": to.id});
        task.move_through(step, |path, body| {
            let answer = self.ask(&order);
            assert_eq!(answer["path"], format!("/api/v1{path}"));
            assert_eq!(answer["sent"], *body);
        });
    }

    /// Does something on the task's page that has its agent prompted.
    fn act(&mut self, task: &Task<'_>, kind: &str, (action, ours): Action) {
        let earlier = task.turns().len();
        let order = json!({"kind": kind, "task": task.id, "text": ours["content"]});
        let mut sent = self.ask(&order)["sent"].take();
        // The page makes up this id, by which it knows its own message again.
        sent["payload"].as_object_mut().unwrap().remove("client_message_id");
        assert_eq!((&sent["action"], &sent["payload"]), (&json!(action), &ours));
        task.settle(earlier, true);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        self.script.wait().unwrap();
    }
}

#[test]
#[ignore = "scripts/test kandev"]
fn kandev_s_pages_send_what_the_driver_sends() {
    let with_default =
        Board::of("gpt-6.2-sol: start | go set=mini | go set=gpt-6-luna // go pin=gpt-6.2-sol");
    let without_default = Board::of("start set=mini | go set=gpt-6-luna");
    let mut browser = Browser::start();

    let mut started = browser.create(&with_default, Creation::StartTask);
    browser.move_to(&mut started, 2);
    browser.move_to(&mut started, 3);
    assert_eq!(started.summary(), "1 gpt-6.2-sol low; 2 gpt-6-luna low; 3 gpt-6-luna low");
    drop(started);

    let waiting = browser.create(&without_default, Creation::WithoutStarting);
    let session = waiting.session().unwrap();
    assert_eq!(session.state, "CREATED");
    browser.act(&waiting, "start", requests::start(&waiting.id, &session.id));
    browser.act(&waiting, "say", requests::message(&waiting.id, &session.id, "Go on."));
    assert_eq!(waiting.summary(), "0 terra low; 0 terra low");
    drop(waiting);

    let unopened = Task::create(&without_default, Creation::NoSession(1), profile("terra"));
    browser.act(&unopened, "open", requests::open(&unopened.id));
    assert_eq!(unopened.summary(), "1 gpt-6-luna low");
}
