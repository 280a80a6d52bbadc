//! Seeded runs in which both sides write at random, cut anywhere, while the guard corrects prompts.

use serde_json::{Value, json};

use super::peer::{Peer, prompt};
use super::rig::{Rig, options};

type Lines = Vec<Vec<u8>>;

fn line(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

/// Any line but a prompt or a cancel. Both sides use the same few ids.
fn random_line(random: &mut fastrand::Rng, number: u32) -> Vec<u8> {
    let size = if random.u8(..40) == 0 { 300_000 } else { 200 };
    let (id, text) = (random.u8(..4), format!("{number} {}", "é".repeat(random.usize(..size))));
    match random.u8(..6) {
        0 => line(
            &json!({"jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": text}),
        ),
        1 => line(&json!({"jsonrpc": "2.0", "id": id, "result": text})),
        2 => line(
            &json!({"jsonrpc": "2.0", "method": "session/update", "params": {"config_option_update": text}}),
        ),
        3 => format!(" {{\"method\": \"_{text}\" , \"id\":1.0}}\r\n").into_bytes(),
        4 => format!("{{\"id\": {text}\n").into_bytes(),
        _ => [b"\xff\x00", text.as_bytes(), b"\n"].concat(),
    }
}

fn write_in_pieces(peer: &mut Peer, random: &mut fastrand::Rng, line: &[u8]) {
    let (start, rest) = line.split_at(random.usize(..line.len()));
    peer.write(start);
    peer.write(rest);
}

fn is_reply(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|message| message["result"].is_string())
}

/// Answers the guard's calls, among lines of its own. Gives what it has heard but those calls, and what it has said.
fn play_agent(mut agent: Peer, mut random: fastrand::Rng) -> (Lines, Lines) {
    let (mut heard, mut said, mut model) = (Lines::new(), Lines::new(), "sol".to_owned());
    while let Some(bytes) = agent.line() {
        for _ in 0..random.u8(..3) {
            said.push(random_line(&mut random, said.len() as u32));
            write_in_pieces(&mut agent, &mut random, &said[said.len() - 1]);
        }
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if message["method"] == "session/set_config_option" {
            model = message["params"]["value"].as_str().unwrap().to_owned();
            let result = json!({"configOptions": options(&model)});
            let reply = line(&json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
            write_in_pieces(&mut agent, &mut random, &reply);
            if message["id"].is_string() {
                continue;
            }
            said.push(reply);
        }
        assert!(message["method"] != "session/prompt" || model == "sol");
        heard.push(bytes);
    }
    (heard, said)
}

#[test]
fn no_message_is_lost_changed_or_reordered_and_no_prompt_passes_uncorrected() {
    for seed in 0..8 {
        let (rig, mut random, has_picks) =
            (Rig::new(), fastrand::Rng::with_seed(seed), seed % 2 == 0);
        rig.kandev.move_to("Review", Some("sol"));
        let (mut running, agent) = rig.played_on("sol");
        let agents_random = random.fork();
        let playing = std::thread::spawn(move || play_agent(agent, agents_random));

        let mut sent = Lines::new();
        for number in 0..80 {
            let bytes = match random.u8(..10) {
                0 | 1 => line(&prompt(100 + number, &running.session, "Go.")),
                2 if has_picks => {
                    let mut pick = running.pick_request("luna");
                    pick["id"] = json!(1000 + number);
                    line(&pick)
                }
                _ => random_line(&mut random, number),
            };
            write_in_pieces(&mut running.client, &mut random, &bytes);
            sent.push(bytes);
        }
        running.client.close();
        let (heard, said) = playing.join().unwrap();

        if has_picks {
            // While the agent is slow to answer a call, a reply of the client's may pass a prompt that waits.
            let split = |lines: Lines| -> (Lines, Lines) {
                lines.into_iter().partition(|line| is_reply(line))
            };
            assert!(split(heard) == split(sent), "seed {seed}");
        } else {
            assert!(heard == sent, "seed {seed}");
        }
        let is_the_guards = |line: &[u8]| {
            serde_json::from_slice::<Value>(line)
                .is_ok_and(|message| message["params"]["update"].is_object())
        };
        let mut received = Lines::from_iter(std::iter::from_fn(|| running.client.line()));
        received.retain(|line| !is_the_guards(line));
        assert!(received == said, "seed {seed}");
    }
}
