//! Real agents behind `kandev-workflow guard`, with a stand-in for Kandev's API.

#[path = "../cli/guard/kandev.rs"]
mod kandev;
#[path = "../cli/guard/peer.rs"]
#[expect(dead_code, reason = "the tests that play an agent use the rest")]
mod peer;

use std::process::{Command, Stdio};

use serde_json::json;

use self::kandev::MockKandev;
use self::peer::{Peer, cancel, prompt};
use crate::kind::Kind;
use crate::mock::{MARKER, TOUCH};
use crate::sandbox::Sandbox;

/// The agent's command behind the guard, for a task in a step that sets this model and requires it.
pub fn guarded(sandbox: &Sandbox, kind: Kind, model: &str) -> (Command, MockKandev) {
    let (kandev, policy) = (MockKandev::start(kind.family()), sandbox.path("guard.toml"));
    kandev.move_to("Review", Some(model));
    std::fs::write(&policy, format!("[[require]]\nsteps = ['Review']\nmodels = ['{model}']\n"))
        .unwrap();
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_kandev-workflow"));
    command.args(["guard", "--config"]).arg(policy).arg("--").args(sandbox.words(kind));
    kandev.introduce(&mut command);
    (command, kandev)
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_cancel_and_a_permission_reach_copilot_through_the_guard() {
    let sandbox = Sandbox::new(&[Kind::Copilot]);
    let (mut command, _kandev) = guarded(&sandbox, Kind::Copilot, "mock/gpt-5.4-mini");
    let mut guard = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut client = Peer::new(guard.stdout.take().unwrap(), guard.stdin.take().unwrap());
    let session = client.open_session(&sandbox.path("work"));

    for is_allowed in [false, true] {
        client.send(prompt(1, &session, &format!("{MARKER} {TOUCH}")));
        let mut messages = std::iter::repeat_with(|| client.receive());
        let request = messages.find(|message| message["method"] != "session/update").unwrap();
        assert_eq!(request["method"], "session/request_permission", "{request}");
        let outcome = if is_allowed {
            let options = request["params"]["options"].as_array().unwrap();
            let allow = options.iter().find(|option| option["kind"] == "allow_once").unwrap();
            json!({"outcome": "selected", "optionId": allow["optionId"]})
        } else {
            client.send(cancel(&session));
            json!({"outcome": "cancelled"})
        };
        client.send(json!({"id": request["id"], "result": {"outcome": outcome}}));
        let (reply, _) = client.reply();
        assert_eq!(
            reply["result"]["stopReason"],
            if is_allowed { "end_turn" } else { "cancelled" }
        );
        assert_eq!(sandbox.path("work/made").exists(), is_allowed);
        let prompts = sandbox.mock.take_prompts();
        assert!(
            !prompts.is_empty() && prompts.iter().all(|prompt| prompt.model == "gpt-5.4-mini"),
            "{prompts:?}"
        );
    }
    guard.kill().unwrap();
    guard.wait().unwrap();
}
