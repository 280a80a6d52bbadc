//! `run` and `probe` with agents that reply late, bare or wrongly, in a process of their own.

use kandev_acp_model::Configuration;
use kandev_testkit::{Habit, strategy};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finished, command, finish};

/// Agents start on `sol`, with `effort` and `speed` at `low`.
struct Stage {
    folder: TempDir,
    agent: String,
}

fn set(mut values: Value) -> Value {
    (values["agent_name"], values["operation"]) = (json!("codex"), json!("set"));
    json!({"type": "configure_session", "config": {"rules": [values]}})
}

fn reset() -> Value {
    json!({"type": "reset_agent_context"})
}

fn column(run: &Value, pointer: &str) -> Value {
    let steps = run["steps"].as_array().unwrap();
    steps.iter().map(|step| step.pointer(pointer).cloned().unwrap_or_default()).collect()
}

impl Stage {
    fn new(habits: &[Habit]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let offered = json!({"codex": strategy::full_capabilities()});
        std::fs::write(folder.path().join("offered.json"), offered.to_string()).unwrap();
        let habits: Vec<_> = habits
            .iter()
            .map(|habit| format!("--habit={}", json!(habit).to_string().trim_matches('"')))
            .collect();
        let words = [
            env!("CARGO_BIN_EXE_kandev-workflow"),
            "simulate",
            "--capabilities=offered.json",
            "--family=codex",
        ];
        let agent =
            shlex::try_join(words.into_iter().chain(habits.iter().map(String::as_str))).unwrap();
        Self { folder, agent }
    }

    /// This stage, with a copy of each message to the agent.
    fn overheard(self) -> Self {
        let agent =
            shlex::try_join(["sh", "-c", &format!("tee -a heard | {}", self.agent)]).unwrap();
        Self { agent, ..self }
    }

    fn heard(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.folder.path().join("heard")).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn methods(&self) -> String {
        let methods: Vec<_> = self
            .heard()
            .iter()
            .filter_map(|message| message["method"].as_str().map(str::to_owned))
            .collect();
        methods.join(" ").replace("session/", "")
    }

    fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = command(arguments);
        command.current_dir(self.folder.path());
        command
    }

    /// Each step has these actions, and a prompt.
    fn run_command(&self, steps: &[Vec<Value>], more: &[&str]) -> std::process::Command {
        let step = |(position, actions): (usize, &Vec<Value>)| {
            let on_enter = [&actions[..], &[json!({"type": "auto_start_agent"})]].concat();
            json!({"name": position.to_string(), "position": position, "events": {"on_enter": on_enter}})
        };
        let steps: Value = steps.iter().enumerate().map(step).collect();
        std::fs::write(self.folder.path().join("flow.json"), steps.to_string()).unwrap();
        self.command(
            &[&["run", "flow.json", "--family=codex", "--prompt=Go", "--agent", &self.agent], more]
                .concat(),
        )
    }

    fn run(&self, steps: &[Vec<Value>], more: &[&str]) -> Finished {
        finish(self.run_command(steps, &[&["--format=json"], more].concat()), "")
    }

    fn probe(&self) -> Finished {
        finish(self.command(&["probe", "--family=codex", "--agent", &self.agent]), "")
    }
}

fn luna_has_ultra() -> Habit {
    let options = serde_json::from_value(
        json!([{"id": "effort", "type": "select", "currentValue": "low", "options": [{"value": "low"}, {"value": "ultra"}]}]),
    );
    Habit::ModelOffers { model: "luna".into(), options: options.unwrap() }
}

#[test]
fn a_list_that_follows_a_bare_reply_or_never_comes_costs_no_setting() {
    let steps = [
        vec![set(json!({"config_options": {"effort": "max"}}))],
        vec![set(json!({"model": "terra"}))],
        vec![set(json!({"model": "luna"}))],
        vec![set(json!({"config_options": {"effort": "ultra"}}))],
    ];
    for announces in [Some(Habit::NotifiesAfterReply), None] {
        let habits = [Habit::AcknowledgesWithoutList, Habit::SwitchResetsOptions, luna_has_ultra()];
        let run = Stage::new(&Vec::from_iter(habits.into_iter().chain(announces)))
            .run(&steps, &[])
            .json();
        let answers = column(&run, "/prompt/text");
        assert_eq!(
            json!([answers[1], answers[3]]),
            json!(["model=terra, effort=max, speed=low", "model=luna, effort=ultra"])
        );
        assert_eq!(
            column(&run, "/warning/fields/0/field/id"),
            json!([null, null, "effort", null]),
            "{run:#}"
        );
        assert_ne!(run["steps"][2]["runs_with"]["config_options"]["effort"], "max");
    }
}

#[test]
fn a_login_is_offered_and_made_only_when_asked() {
    let stage = Stage::new(&[Habit::NeedsLogin("browser".into())]).overheard();
    for more in [&[][..], &["--auth", "guess"]] {
        let refused = stage.run(&[vec![]], more);
        assert!(
            refused.code == 2 && refused.stderr.contains("`browser` (Log in)"),
            "{}",
            refused.stderr
        );
    }
    assert_eq!(stage.methods(), "initialize new initialize");
    assert_eq!(stage.run(&[vec![]], &["--auth", "browser", "--deny-warnings"]).code, 0);
    assert_eq!(stage.heard()[0]["params"]["clientInfo"]["name"], "kandev-workflow");
}

#[test]
fn a_session_is_loaded_where_it_cannot_be_resumed_and_closed_by_a_reset() {
    let stage = Stage::new(&[Habit::FailsResume, Habit::OffersClose]).overheard();
    for path in ["0", "0,1"] {
        assert_eq!(
            stage
                .run(
                    &[vec![], vec![reset()]],
                    &["--db=db", "--task=t", "--deny-warnings", "--path", path]
                )
                .code,
            0
        );
    }
    assert_eq!(
        stage.methods(),
        "initialize new prompt initialize resume load prompt new close prompt"
    );
}

#[test]
fn a_refused_simulated_run_leaves_a_real_conversation_to_be_reopened() {
    let (stage, stored) = (Stage::new(&[]).overheard(), ["--db=db", "--task=t"]);
    let steps = [vec![], vec![reset()], vec![]];
    let real = |path: &str| stage.run(&steps, &[&stored[..], &["--path", path]].concat());
    real("0");
    let simulated = stage.command(&[&["run", "flow.json", "--path=1"], &stored[..]].concat());
    assert_eq!(finish(simulated, "").code, 2);
    real("2");
    assert_eq!(stage.heard().last().unwrap()["params"]["sessionId"], "session-1");
    assert_eq!(stage.methods(), "initialize new prompt initialize load prompt");
}

#[test]
fn an_answer_keeps_its_messages_apart_and_a_permission_is_always_rejected() {
    let habits = [Habit::AnswersInTwoMessages, Habit::AsksPermission, Habit::OnlyRejectsAlways];
    let run = Stage::new(&habits).run(&[vec![]], &[]).json();
    assert_eq!(
        run["steps"][0]["prompt"]["text"],
        "Working.\n\nmodel=sol, effort=low, speed=low; permission: \"reject_always\""
    );
}

#[test]
fn a_silent_turn_is_cancelled_and_an_agent_that_stays_silent_is_replaced() {
    for (habit, methods, second) in [
        (Habit::StallsUntilCancelled, "initialize new prompt cancel prompt", json!("end_turn")),
        (
            Habit::StallsForGood,
            "initialize new prompt cancel initialize load prompt cancel",
            Value::Null,
        ),
    ] {
        let stage = Stage::new(&[habit]).overheard();
        let finished = stage
            .run(&[vec![], vec![]], &["--prompt-timeout=1", "--keep-going", "--deny-warnings"]);
        assert_eq!((finished.code, stage.methods().as_str()), (1, methods));
        assert_eq!(column(&finished.json(), "/prompt/stop_reason"), json!([null, second]));
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_cancels_the_turn_and_ends_the_json() {
    let stage = Stage::new(&[Habit::StallsUntilCancelled]).overheard();
    let child = stage.run_command(&[vec![], vec![]], &["--format=json"]).spawn().unwrap();
    while !stage.methods().ends_with("prompt") {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -s INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), column(&run, "/prompt/error")),
        (Some(130), json!(["the call was cancelled"]))
    );
    assert_eq!(stage.methods(), "initialize new prompt cancel");
}

#[test]
fn an_endless_line_and_another_protocol_are_named() {
    let run = Stage::new(&[Habit::WritesEndlessLine]).run(&[vec![]], &[]).json();
    assert!(
        run["steps"][0]["prompt"]["error"].as_str().unwrap().contains("a line of over 64 MiB"),
        "{run}"
    );
    let refused = Stage::new(&[Habit::SpeaksVersion(2)]).probe();
    assert!(
        refused.code == 2 && refused.stderr.contains("protocol version 2"),
        "{}",
        refused.stderr
    );
}

#[test]
fn probe_records_each_models_options_for_check_and_run() {
    let stage = Stage::new(&[luna_has_ultra(), Habit::NeedsModelPicker]);
    std::fs::write(stage.folder.path().join("probed.json"), stage.probe().stdout).unwrap();
    let effort = |model: Option<&str>, value: &str| {
        vec![set(json!({"model": model, "config_options": {"effort": value}}))]
    };
    let mut steps = [
        effort(Some("luna"), "ultra"),
        effort(None, "ultra"),
        effort(Some("terra"), "ultra"),
        effort(Some("luna"), "max"),
    ];
    steps[1][0]["config"]["rules"][0].as_object_mut().unwrap().remove("model");
    stage.run_command(&steps, &[]);
    let call = |verb: &[&str]| {
        finish(
            stage.command(
                &[verb, &["flow.json", "--capabilities=probed.json", "--format=json"]].concat(),
            ),
            "",
        )
        .json()
    };
    let findings = call(&["check", "--allow=partial-carry", "--host=engine"])["findings"].take();
    assert_eq!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["step"].clone())
            .collect::<Value>(),
        json!(["2", "3"])
    );
    assert_eq!(
        column(&call(&["run", "--family=codex"]), "/warning/fields/0/reason"),
        json!([null, null, "value_not_offered", "value_not_offered"])
    );
}

#[test]
fn probe_never_makes_the_older_call_and_fails_on_a_list_that_it_cannot_read() {
    let mut stage = Stage::new(&[Habit::HasLegacyModels]).overheard();
    assert_eq!((stage.probe().code, stage.methods().as_str()), (0, "initialize new"));
    let garbling =
        format!(r#"{} | sed -u 's/"configOptions":\[/"configOptions":7,"rest":[/'"#, stage.agent);
    stage.agent = shlex::try_join(["sh", "-c", &garbling]).unwrap();
    let refused = stage.probe();
    assert!(
        refused.code == 2 && refused.stdout.is_empty() && refused.stderr.contains("unreadable"),
        "{}",
        refused.stderr
    );
}

#[test]
fn a_model_that_is_announced_for_part_of_a_turn_is_told() {
    let stage = Stage::new(&[Habit::AnswersOn("luna".into())]);
    let run = finish(stage.run_command(&[vec![]], &["--deny-warnings"]), "");
    assert!(run.code == 1 && run.stdout.contains("answered by `luna`"), "{}", run.stdout);
}

#[test]
fn a_named_mode_is_sent_again_after_a_switch_that_no_list_follows() {
    let habits = [Habit::AcknowledgesWithoutList, Habit::HasLegacyModes(vec!["plan".into()])];
    let stage = Stage::new(&habits).overheard();
    let mode = json!({"type": "set_session_mode", "config": {"mode": "plan"}});
    stage.run(&[vec![mode], vec![set(json!({"model": "luna"}))]], &[]);
    assert!(
        stage.methods().contains("prompt set_config_option set_mode prompt"),
        "{}",
        stage.methods()
    );
}

#[test]
fn text_shows_each_steps_usage_and_the_totals() {
    let stage = Stage::new(&[Habit::CostsCents(2), Habit::FallsBackTo("terra".into())]);
    let steps = [vec![set(json!({"model": "luna"}))], vec![]];
    insta::assert_snapshot!(finish(stage.run_command(&steps, &["--db=db", "--task=t"]), "").stdout);
    let story = finish(stage.command(&["session", "--db=db", "--task=t"]), "").stdout;
    assert!(
        story.contains("prompt: model=terra, 1000 of 200000 tokens in context, cost 0.02 USD"),
        "{story}"
    );
    assert!(
        story.contains("drift: model luna → terra") && story.ends_with("terra  2      0.04 USD\n"),
        "{story}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(12), failure_persistence: None, max_shrink_time: 30_000, ..ProptestConfig::default() })]

    #[test]
    fn over_acp_each_prompt_runs_on_what_was_reported(
        mut habits in strategy::habits(),
        rules in proptest::collection::vec((strategy::settings(), proptest::bool::weighted(0.2)), 4),
    ) {
        // What an agent never tells, no client can report.
        if habits.contains(&Habit::AcknowledgesWithoutList) || habits.contains(&Habit::HasLegacyModels) {
            habits.push(Habit::NotifiesAfterReply);
        }
        if habits.contains(&Habit::HasLegacyModels) {
            habits.retain(|habit| !matches!(habit, Habit::FallsBackTo(_) | Habit::OptionListsModels { .. }));
        }
        let steps = Vec::from_iter(rules.iter().map(|(settings, resets)| {
            resets.then(reset).into_iter().chain([set(json!(settings.values()))]).collect()
        }));
        let stage = Stage::new(&habits);
        for path in ["0,1", "2,3"] {
            let run = stage.run(&steps, &["--db=db", "--task=t", "--path", path]).json();
            for step in run["steps"].as_array().unwrap() {
                let reported: Configuration = serde_json::from_value(step["effective"].clone()).unwrap();
                prop_assert_eq!(step["prompt"]["text"].as_str().unwrap().lines().last(), Some(&*reported.to_string()), "{:#}", run);
                let cost = step["usage"]["cost"]["amount"].as_f64();
                // After the restart, a total that equals the stored one tells nothing.
                prop_assert!(cost == habits.contains(&Habit::CostsCents(3)).then_some(0.03) || step["step"] == "2" && cost.is_none());
            }
        }
    }
}
