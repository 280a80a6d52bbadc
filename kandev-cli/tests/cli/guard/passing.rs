//! What isn't a prompt passes untouched.

use serde_json::json;

use super::peer::prompt;
use super::rig::{Rig, Running, answer_with};

fn odd_lines() -> Vec<Vec<u8>> {
    let huge = format!("{{\"method\":\"_huge\",\"params\":\"{}\"}}\n", "x".repeat(5 << 20));
    let lines: [&[u8]; 9] = [
        b"{ \"method\" : \"_unknown\", \"id\":1.50, \"z\":1e3, \"a\":\"\\u00e9\\ud800\" }\r\n",
        b"{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"session/request_permission\",\"params\":{}}\n",
        b"{\"jsonrpc\":\"2.0\",\"id\":0,\"result\":{\"outcome\":{\"outcome\":\"cancelled\"}}}\n",
        huge.as_bytes(),
        b"not JSON: session/prompt, \"id\", config_option_update\n",
        b"\n",
        b"\xff\x00{\"id\"\n",
        b"[1, 2]\n",
        b"no line end",
    ];
    lines.map(<[u8]>::to_vec).into()
}

#[test]
fn any_line_passes_byte_for_byte_in_both_directions() {
    for has_task in [true, false] {
        let (rig, lines) = (Rig::new(), odd_lines());
        let (mut running, mut agent) = rig.played(has_task);
        // While a call is open, the agent's lines are searched for its reply.
        running.client.send(json!({"id": "new", "method": "session/new"}));
        agent.receive();
        running.client.write(&lines.concat());
        running.client.close();
        assert!(Vec::from_iter(std::iter::from_fn(|| agent.line())) == lines);
        agent.write(&lines.concat());
        agent.close();
        assert!(Vec::from_iter(std::iter::from_fn(|| running.client.line())) == lines);
    }
}

#[test]
fn standard_error_is_the_agents_alone() {
    let rig = Rig::new();
    assert!(rig.script(r"printf 'one\n\377two' >&2").status().unwrap().success());
    assert_eq!(std::fs::read(rig.folder.path("errors")).unwrap(), b"one\n\xfftwo");
}

#[test]
fn the_agents_arguments_are_not_read() {
    let rig = Rig::new();
    let words =
        ["--config", "--help", "postgres://name:word@127.0.0.1/data", "http://127.0.0.1/?key=1"];
    let running = Running::start(rig.command(&[&["--", "printf", "%s "][..], &words].concat()));
    assert_eq!(running.client.line(), Some(format!("{} ", words.join(" ")).into_bytes()));
}

#[test]
fn our_ids_are_new_in_each_process_and_their_replies_stay_with_us() {
    let ids = [(); 2].map(|()| {
        let rig = Rig::new();
        rig.kandev.move_to("Review", Some("sol"));
        let (mut running, mut agent) = rig.played_on("luna");
        running.client.send(prompt(0, &running.session, "Go."));
        let call = agent.receive();
        // Each side numbers its own requests, so the agent may use any id.
        let request = json!({"jsonrpc": "2.0", "id": call["id"], "method": "_ask"});
        agent.send(request.clone());
        assert_eq!(running.client.receive(), request);
        answer_with(&mut agent, &call, "sol");
        assert_eq!(agent.receive(), prompt(0, &running.session, "Go."));
        agent.send(json!({"id": 0, "result": {"stopReason": "end_turn"}}));
        assert_eq!(running.client.reply().0["id"], 0);
        call["id"].as_str().unwrap().to_owned()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn a_prompt_that_needs_no_correction_costs_no_call_and_no_line() {
    let rig = Rig::new();
    let (mut running, mut agent) = rig.played_on("sol");
    for (step, model) in [("Plan", Some("sol")), ("Work", None), ("Review", Some("sol"))] {
        rig.kandev.move_to(step, model);
        running.client.send(prompt(1, &running.session, step));
        assert_eq!(agent.receive(), prompt(1, &running.session, step));
        agent.send(json!({"id": 1, "result": {"stopReason": "end_turn"}}));
        assert_eq!(running.client.receive()["id"], 1);
    }
}

#[test]
fn a_prompt_is_not_missed_in_a_batch_or_beside_odd_parameters() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", Some("sol"));
    let (mut running, agent) = rig.played_on("luna");
    let mut request = prompt(1, &running.session, "Go.");
    running.client.write(format!("[{request}]\n").as_bytes());
    assert_eq!(running.client.receive()[0]["error"]["code"], -32600);

    request["params"]["modelId"] = json!(null);
    running.client.send(request);
    assert_eq!(
        agent.receive()["params"],
        json!({"sessionId": "one", "configId": "model", "value": "sol"})
    );
}
