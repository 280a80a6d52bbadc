//! `enforce`, and what must hold through deaths, outages and edits.

use futures_lite::future::poll_once;
use kandev_testkit::{Habit, Moment, SimulatedAgent, SimulatedAgents, strategy};
use kandev_workflow::model::{Configuration, Field, SelectOption};
use kandev_workflow::rules::Settings;
use kandev_workflow::session::{Agent, AgentError, EventCause, WarningCause};
use kandev_workflow::{Arrival, Document, Engine, Error, Policy, Via};
use pollster::block_on;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::analysis::config;
use crate::rig::{Fault, Rig, advance, export, mode, model_choice, pin, reset, restore, set, step};

fn policy_of(models: &[&str], fallback: &[&str]) -> Policy {
    let requirement = json!({"steps": ["Review*"], "models": models, "fallback": fallback});
    serde_json::from_value(json!({"require": [requirement]})).unwrap()
}

fn policy(fallback: &[&str]) -> Policy {
    policy_of(&["sol", "terra"], fallback)
}

fn steps() -> Value {
    let go = || json!({"type": "auto_start_agent"});
    json!([
        step("Implement", &[set("luna"), go()]),
        step("Review", &[restore(), go()]),
        step("Done", &[go()]),
        step("Review again", &[go()]),
        step("Review afresh", &[reset(), set("terra"), go()]),
    ])
}

/// Every agent has these habits, and the task is in Implement.
fn rig(habits: Vec<Habit>, fallback: &[&str]) -> Rig {
    let mut rig = Rig::of(steps());
    rig.agents = SimulatedAgents::new(move |_| {
        Ok(habits
            .iter()
            .cloned()
            .fold(SimulatedAgent::new(strategy::full_capabilities()), SimulatedAgent::with))
    });
    rig.engine = rig.backend().with_policy(policy(fallback), "");
    let _ = block_on(rig.task().enter(&rig.workflow, 0, Via::Move));
    rig
}

fn refuses(model: &str) -> Habit {
    Habit::Refuses { field: Field::Model, value: model.into(), message: "429".into() }
}

fn fails_on(model: &str, after_output: bool) -> Habit {
    Habit::FailsTurnsOn { model: model.into(), after_output }
}

/// The models that a prompt in Review has reached, and how it ended.
fn review(rig: &Rig) -> (String, Result<kandev_workflow::Turn, Error>) {
    let _ = block_on(rig.task().enter(&rig.workflow, "Review", Via::Move)).unwrap();
    let result = block_on(rig.task().prompt("Go"));
    (
        Vec::from_iter(rig.agents.prompts().into_iter().filter_map(|prompt| prompt.1.model))
            .join(" "),
        result,
    )
}

#[test]
fn a_requirement_that_holds_costs_no_call() {
    let calls = |rig: Rig| (review(&rig).0, rig.agents.running("task")[0].calls());
    let plain = Rig::of(steps());
    let _ = block_on(plain.pass("Implement"));
    assert_eq!(calls(rig(vec![], &["terra"])), calls(plain));
}

#[test]
fn the_rule_is_tried_once_more_on_a_new_agent_if_need_be() {
    for error in [
        AgentError::Refused("429".into()),
        AgentError::TimedOut,
        AgentError::Disconnected("gone".into()),
    ] {
        let mut rig = Rig::of(steps());
        rig.engine = rig.backend().with_policy(policy(&[]), "");
        rig.cue(Some(Fault::Agent(Habit::FailsCall { call: 1, moment: Moment::Before, error })));
        let _ = block_on(rig.pass("Implement"));
        assert_eq!(review(&rig).0, "sol");
    }
}

#[test]
fn a_fallback_warns_is_in_the_history_and_is_for_its_step_alone() {
    let rig = rig(vec![refuses("sol")], &["unlisted", "terra"]);
    let (reached, turn) = review(&rig);
    assert_eq!(reached, "terra");
    assert!(matches!(turn.unwrap().warning.unwrap().causes[..], [WarningCause::FellBack { .. }]));
    let history = block_on(rig.task().history()).unwrap();
    assert!(history.iter().any(|record| record.event.cause == EventCause::Enforce
        && record.event.changes.iter().any(|change| change.to.as_deref() == Some("terra"))));
    assert_eq!(block_on(rig.pass("Done")).runs_with().model.as_deref(), Some("luna"));
}

#[test]
fn an_option_that_the_fallback_lacked_is_back_in_the_next_step() {
    let options = [SelectOption::new("speed", "low", ["low"])].into_iter().collect();
    for next in ["Done", "Implement"] {
        let lacking = Habit::ModelOffers { model: "terra".into(), options: Clone::clone(&options) };
        let rig = rig(vec![refuses("sol"), lacking], &["terra"]);
        let _ = block_on(rig.task().enter(&rig.workflow, "Review again", Via::Move)).unwrap();
        let effort = Configuration::new().with_model("luna").with_option("effort", "max");
        let _ = block_on(rig.task().choose(&Settings::new(&effort).unwrap())).unwrap();
        assert_eq!(block_on(rig.task().prompt("Go")).unwrap().model.as_deref(), Some("terra"));
        assert_eq!(
            block_on(rig.pass(next)).runs_with().to_string(),
            "codex-acp: model=luna, effort=max, speed=low"
        );
    }
}

#[test]
fn without_a_confirmed_model_the_prompt_is_held() {
    let (reached, result) = review(&rig(vec![refuses("sol"), refuses("terra")], &["terra"]));
    let message = result.unwrap_err().to_string();
    assert!(
        reached.is_empty()
            && ["`Review`", "model `luna`", "`sol` or `terra`", "429"]
                .iter()
                .all(|part| message.contains(part)),
        "{message}"
    );
    let ignored = vec![Habit::AcknowledgesWithoutList, Habit::Ignores(Field::Model)];
    let mut rig = rig(ignored, &[]);
    rig.engine = rig.engine.with_policy(policy_of(&["terra"], &[]), "");
    let _ = block_on(rig.task().enter(&rig.workflow, "Review afresh", Via::Move)).unwrap();
    assert!(matches!(block_on(rig.task().prompt("Go")), Err(Error::Held(_))));
}

#[test]
fn only_a_turn_without_output_is_sent_again() {
    let outcome = |habits: Vec<Habit>, fallback: &[&str]| {
        let (reached, result) = review(&rig(habits, fallback));
        (reached, result.is_ok())
    };
    assert_eq!(
        outcome(vec![fails_on("sol", false)], &["sol", "terra"]),
        ("sol terra".into(), true)
    );
    assert_eq!(outcome(vec![fails_on("sol", true)], &["terra"]), ("sol".into(), false));
    assert_eq!(outcome(vec![fails_on("sol", false)], &[]), ("sol".into(), false));
    assert_eq!(
        outcome(vec![fails_on("sol", false), fails_on("terra", false)], &["terra"]),
        ("sol terra".into(), false)
    );
}

#[test]
fn a_change_that_is_announced_during_any_write_holds_the_prompt() {
    let rig = rig(vec![], &[]);
    let _ = block_on(rig.task().enter(&rig.workflow, "Review", Via::Move)).unwrap();
    let (task, agent) = (rig.task(), rig.agents.running("task").remove(0));
    let mut prompt = std::pin::pin!(task.prompt("Go"));
    let result = loop {
        match block_on(poll_once(&mut prompt)) {
            Some(result) => break result,
            None => _ = block_on(agent.set(&Field::Model, "luna")),
        }
    };
    assert!(matches!(result, Err(Error::Held(_))) && rig.agents.prompts().is_empty(), "{result:?}");
    assert_eq!(block_on(task.prompt("Go")).unwrap().model.as_deref(), Some("sol"));
}

#[test]
fn a_fallback_that_will_not_do_is_told_with_the_failed_turn() {
    let (_, result) = review(&rig(vec![fails_on("sol", false), refuses("terra")], &["terra"]));
    let Err(Error::Prompt { turn, .. }) = result else { panic!("{result:?}") };
    assert!(turn.warning.unwrap().message.contains("not `terra`"));
}

#[test]
fn a_named_mode_outlasts_a_fallback() {
    let mut rig = Rig::of(json!([step("Review", &[mode("plan")])]));
    rig.agents = SimulatedAgents::new(|_| {
        let (list, modes) = (
            strategy::full_capabilities(),
            SelectOption::new("mode", "default", ["default", "plan"]),
        );
        let moves = Habit::SwitchChangesMode { model: "terra".into(), mode: "default".into() };
        let agent = SimulatedAgent::new(list.options().iter().cloned().chain([modes]).collect());
        Ok(agent.with(fails_on("sol", false)).with(moves))
    });
    rig.engine = rig.backend().with_policy(policy(&["terra"]), "");
    assert_eq!(review(&rig).0, "sol terra");
    assert_eq!(rig.agents.prompts()[1].1.config_options["mode"], "plan");
}

#[test]
fn a_prompt_hears_of_another_backends_move() {
    for is_enforced in [false, true] {
        let rig = if is_enforced { rig(vec![], &[]) } else { Rig::of(steps()) };
        let _ = block_on(rig.task().enter(&rig.workflow, "Review", Via::Move));
        let _ = block_on(rig.backend().task("task").enter(&rig.workflow, "Implement", Via::Move));
        match block_on(rig.task().prompt("Review it")) {
            Ok(turn) => assert!(
                !is_enforced
                    && matches!(turn.warning.unwrap().causes[..], [WarningCause::Displaced { .. }])
            ),
            Err(error) => assert!(is_enforced && matches!(error, Error::Held(_))),
        }
    }
}

#[test]
fn a_rule_that_the_agent_died_of_is_applied_after_its_restart() {
    let rig = Rig::of(steps());
    rig.cue(Some(Fault::Agent(Habit::FailsCall {
        call: 1,
        moment: Moment::Before,
        error: AgentError::Disconnected("gone".into()),
    })));
    let entries = ["Implement", "Review", "Done"]
        .map(|step| block_on(rig.task().enter(&rig.workflow, step, Via::Move)).unwrap());
    assert_eq!(
        (entries[2].runs_with().model.as_deref(), entries[2].warning.is_some()),
        (Some("sol"), true)
    );
}

#[test]
fn a_target_is_found_after_any_rename_or_a_new_column() {
    let board = |name: &str, first: &str, columns: usize| {
        let target =
            json!({"name": "Review", "session_target": {"kind": "step", "step_position": columns}});
        let pinned = [
            json!({"name": first, "agent_profile": pin("Codex", "sol")}),
            json!({"name": "Build", "agent_profile": pin("Claude", "luna")}),
        ];
        let mut export = export(
            json!({"steps": Value::from_iter((0..columns).map(|_| step("New", &[])).chain(pinned).chain([target]))}),
        );
        export["workflows"][0]["name"] = json!(name);
        Document::read_value(&export).into_valid().unwrap()
    };
    for edited in
        [board("Renamed", "Plan", 0), board("W", "Plan", 1), board("Renamed", "Design", 1)]
    {
        let rig = Rig::on(&board("W", "Plan", 0));
        let _ = ["Plan", "Build"].map(|step| block_on(rig.pass(step)));
        let entry =
            block_on(rig.task().enter(&edited.workflows()[0], "Review", Via::Move)).unwrap();
        assert_eq!((entry.session, entry.arrival), (1, Arrival::Reused));
    }
}

#[test]
fn a_requirement_with_files_refuses_an_engine_that_cannot_place_its_workflow() {
    let requirement = json!({"files": ["boards/*.yml"], "steps": ["Implement"], "models": ["sol"]});
    let policy: Policy = serde_json::from_value(json!({"require": [requirement]})).unwrap();
    let rig = rig(vec![], &[]);
    let prompt_in = |file: &str| {
        block_on(rig.engine.clone().with_policy(policy.clone(), file).task("task").prompt("Go"))
    };
    for file in ["", "-", "/srv/boards/ship.yml"] {
        assert!(matches!(prompt_in(file), Err(Error::Policy(_))), "{file}");
    }
    assert!(matches!(prompt_in("boards/ship.yml"), Err(Error::Held(_))));
    assert!(prompt_in("other/ship.yml").is_ok());
}

#[test]
fn a_turn_that_overlaps_another_backends_start_costs_nothing_twice() {
    for pauses in 0..12 {
        // The second agent takes up the conversation's total with the first backend's turn in it.
        let rig = rig(vec![Habit::CostsCents(10), Habit::ReopensAtCents(20)], &[]);
        let _ = block_on(rig.task().prompt("One")).unwrap();
        let other = rig.backend().task("task");
        let mut overlapping = Box::pin(other.prompt("Three"));
        if block_on(advance(&mut overlapping, pauses)) || rig.agents.running("task").len() > 1 {
            break;
        }
        let _ = block_on(rig.task().prompt("Two")).unwrap();
        let cost = block_on(overlapping).unwrap().usage.unwrap().cost.map(|cost| cost.amount());
        assert!(matches!(cost, None | Some(0.1)), "{cost:?} after {pauses} pauses");
    }
}

#[test]
fn a_write_that_is_still_due_fails_a_stop() {
    let rig = rig(vec![], &[]);
    rig.cue(Some(Fault::Store(1, Moment::Before)));
    assert!(block_on(rig.task().choose(&model_choice("terra"))).unwrap().warning.is_some());
    rig.cue(Some(Fault::Store(0, Moment::Before)));
    assert_eq!(block_on(rig.engine.try_shut_down()).unwrap_err()[0].0, "task");
    assert!(block_on(rig.engine.try_shut_down()).is_ok());
    assert_eq!(block_on(rig.sessions())[0].effective().model.as_deref(), Some("terra"));
}

#[derive(Debug, Clone)]
enum Action {
    Enter(usize),
    Choose(&'static str),
    Prompt,
    /// The backend dies this many pauses into a prompt.
    Crash(usize),
    Kill,
    Outage(usize, Moment),
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let moment = prop_oneof![Just(Moment::Before), Just(Moment::After)];
    let action = prop_oneof![
        4 => (0..5usize).prop_map(Action::Enter),
        1 => select(&["sol", "luna", "terra"][..]).prop_map(Action::Choose),
        6 => Just(Action::Prompt),
        1 => (0..8usize).prop_map(Action::Crash),
        1 => Just(Action::Kill),
        3 => (0..4usize, moment).prop_map(|(call, moment)| Action::Outage(call, moment)),
    ];
    vec(action, 1..30)
}

fn troubles() -> impl Strategy<Value = Vec<Habit>> {
    let late = Habit::FailsCall { call: 2, moment: Moment::After, error: AgentError::TimedOut };
    let falls = Habit::FallsBackTo("luna".into());
    let dies = Habit::DiesOnModel("terra".into());
    subsequence(
        vec![
            refuses("sol"),
            refuses("terra"),
            fails_on("sol", false),
            fails_on("terra", true),
            falls,
            dies,
            late,
            Habit::AcknowledgesWithoutList,
        ],
        0..=3,
    )
}

#[test]
fn no_enforced_prompt_meets_another_model_and_the_cost_is_the_bill_or_is_flagged() {
    // The enforced prompts that were sent, those that were held, and the tasks whose cost was exact.
    let counts = std::cell::Cell::new([0; 3]);
    let count = |which: usize| {
        counts.update(|before| std::array::from_fn(|at| before[at] + usize::from(at == which)))
    };
    let cases = (troubles(), subsequence(vec!["terra", "sol"], 0..=2), actions());
    let result = TestRunner::new(config(600)).run(&cases, |(habits, fallback, actions)| {
        let mut rig = rig([habits.clone(), vec![Habit::CostsCents(3)]].concat(), &fallback);
        let restarted = |rig: &Rig| -> Engine { rig.backend().with_policy(policy(&fallback), "") };
        let mut step = Some(0);
        for action in actions {
            let text = step.map_or("Unknown", |step| rig.workflow.steps()[step].name());
            match action {
                Action::Enter(to) => step = block_on(rig.task().enter(&rig.workflow, to, Via::Move)).ok().map(|_| to),
                Action::Choose(model) => drop(block_on(rig.task().choose(&model_choice(model)))),
                Action::Prompt if matches!(block_on(rig.task().prompt(text)), Err(Error::Held(_))) => count(1),
                Action::Prompt => {}
                Action::Crash(pauses) => {
                    rig.cue(None);
                    block_on(rig.engine.try_shut_down()).unwrap();
                    let mut prompt = Box::pin(rig.task().prompt(text));
                    block_on(advance(&mut prompt, pauses));
                    std::mem::forget(prompt);
                    rig.engine = restarted(&rig);
                }
                Action::Kill => rig.agents.running("task").iter().for_each(|agent| agent.kill()),
                Action::Outage(call, moment) => rig.cue(Some(Fault::Store(call, moment))),
            }
        }
        rig.cue(None);
        let _ = block_on(rig.task().prompt("Last"));
        block_on(rig.engine.try_shut_down()).unwrap();

        let mut bill = 0;
        for (text, settings) in rig.agents.prompts() {
            let model = settings.model.unwrap();
            prop_assert!(!text.starts_with("Review") || model != "luna", "{text}");
            text.starts_with("Review").then(|| count(0));
            bill += if habits.iter().any(|habit| matches!(habit, Habit::FailsTurnsOn { model: failing, .. } if *failing == model)) { 0 } else { 3 };
        }
        let totals = block_on(rig.task().totals()).unwrap();
        let booked = (100.0 * totals.as_slice().iter().filter_map(|total| Some(total.cost.as_ref()?.amount())).sum::<f64>()).round() as u32;
        let is_flagged = totals.as_slice().iter().any(|total| total.turns_without_cost > 0);
        prop_assert!(booked == bill || booked < bill && is_flagged, "{booked} of {bill}: {totals:?}");
        (booked == bill && bill > 0).then(|| count(2));
        Ok(())
    });
    assert!(
        result.is_ok() && counts.get().iter().all(|&count| count >= 100),
        "{result:?}, {counts:?}"
    );
}
