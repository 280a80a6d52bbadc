//! Cancels, and answers that come late.

use serde_json::json;

use super::peer::{cancel, prompt};
use super::rig::{Rig, answer_with, options};

#[test]
fn a_cancel_during_the_look_up_cancels_that_prompt_and_no_other() {
    let rig = Rig::new();
    let (mut running, agent) = rig.played_on("sol");
    let (session, silence) = (running.session.clone(), rig.kandev.state.lock().unwrap());
    running.client.send(prompt(1, &session, "First."));
    running.client.send(cancel(&session));
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"stopReason": "cancelled"}});
    assert_eq!((running.client.receive(), agent.receive()), (answer, cancel(&session)));

    running.client.send(prompt(2, &session, "Second."));
    running.client.send(json!({"method": "$/cancel_request", "params": {"requestId": 2}}));
    assert_eq!(running.client.receive()["error"]["code"], -32800);
    assert_eq!(agent.receive()["method"], "$/cancel_request");

    running.client.send(prompt(3, &session, "Third."));
    running.client.send(cancel(&json!("another")));
    drop(silence);
    assert_eq!(agent.receive(), prompt(3, &session, "Third."));
}

/// The agent shows `sol` while a call for `luna` is open, so a prompt that didn't wait would pass.
#[test]
fn a_prompt_waits_for_a_late_answer_and_is_held_if_that_breaks_the_policy() {
    for is_our_call in [true, false] {
        let rig = Rig::new();
        let (mut running, mut agent) = rig.played_on("sol");
        let session = running.session.clone();
        let late_call = if is_our_call {
            rig.kandev.move_to("Work", Some("luna"));
            running.client.send(prompt(1, &session, "Work."));
            let call = agent.receive();
            running.client.send(cancel(&session));
            assert_eq!(agent.receive(), cancel(&session));
            call
        } else {
            running.client.send(running.pick_request("luna"));
            agent.receive()
        };
        rig.kandev.move_to("Review", Some("sol"));
        running.client.send(prompt(2, &session, "Review."));

        // The agent may need this reply before it can answer, so it must not be stuck behind the prompt.
        running.client.send(json!({"id": "permission", "result": {}}));
        assert_eq!(agent.receive()["id"], "permission");
        answer_with(&mut agent, &late_call, "luna");
        let stays_on_luna = std::thread::spawn(move || {
            while let Some(line) = agent.line() {
                answer_with(&mut agent, &serde_json::from_slice(&line).unwrap(), "luna");
            }
        });
        let mut replies = std::iter::repeat_with(|| running.client.reply().0);
        let held = replies.find(|reply| reply["id"] == 2).unwrap();
        assert!(held["error"]["message"].as_str().unwrap().contains("luna"), "{held}");
        running.client.close();
        stays_on_luna.join().unwrap();
    }
}

#[test]
fn a_setting_sent_before_its_session_has_loaded_is_not_missed() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", Some("sol"));
    let (mut running, mut agent) = rig.played(true);
    running.client.send(json!({"id": 0, "method": "session/load", "params": {"sessionId": "one"}}));
    running.client.send(running.pick_request("luna"));
    running.client.send(prompt(1, &running.session, "Review."));
    let (load, pick) = (agent.receive(), agent.receive());
    agent.send(json!({"id": load["id"], "result": {"configOptions": options("sol")}}));
    answer_with(&mut agent, &pick, "luna");
    assert_eq!(agent.receive()["params"]["value"], "sol");
}
