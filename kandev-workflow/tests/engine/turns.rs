//! What a turn costs, and what the agent changes during one.

use kandev_testkit::{Habit, MemoryStore, SimulatedAgent, SimulatedAgents, strategy};
use kandev_workflow::model::{Capabilities, SelectOption};
use kandev_workflow::session::{EventCause, WarningCause};
use kandev_workflow::{Document, Engine, Entry, Task, Via, Workflow};
use pollster::block_on;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};

use crate::rig::{export, mode, reset, restore, rule, set, step};

struct Run {
    task: Task,
    workflow: Workflow,
}

impl Run {
    fn of(list: Capabilities, habits: Vec<Habit>, workflow: Value) -> Self {
        let agents = SimulatedAgents::new(move |_| {
            Ok(habits.iter().cloned().fold(SimulatedAgent::new(list.clone()), SimulatedAgent::with))
        });
        let document = Document::read_value(&export(workflow)).into_valid().unwrap();
        let task = Engine::new(MemoryStore::new().with_history(), agents)
            .task("task")
            .started_with("codex");
        Self { task, workflow: document.workflows()[0].clone() }
    }

    fn with(habits: Vec<Habit>) -> Self {
        let steps = [
            step("Set", &[set("luna")]),
            step("Plain", &[]),
            step("Reset", &[reset()]),
            step("Restore", &[restore()]),
        ];
        Self::of(strategy::full_capabilities(), habits, json!({"steps": steps}))
    }

    fn enter(&self, step: &str) -> Entry {
        block_on(self.task.enter(&self.workflow, step, Via::Move)).unwrap()
    }

    fn cost(&self) -> Option<f64> {
        block_on(self.task.prompt("Go")).unwrap().usage.unwrap().cost.map(|cost| cost.amount())
    }
}

#[test]
fn a_fallback_is_told_once_at_the_next_entry_or_prompt() {
    let run = Run::with(vec![Habit::FallsBackTo("terra".into())]);
    let _ = run.enter("Set");
    let turn = block_on(run.task.prompt("Go")).unwrap();
    assert_eq!(turn.model.as_deref(), Some("terra"));
    assert!(matches!(
        turn.warning.unwrap().causes[..],
        [WarningCause::Drifted { .. }, WarningCause::ServedByOther { .. }]
    ));
    let entry = run.enter("Plain");
    assert_eq!(entry.runs_with().model.as_deref(), Some("terra"));
    assert!(
        matches!(&entry.warning.unwrap().causes[..], [WarningCause::Drifted { from, to, .. }] if from == "luna" && to == "terra")
    );
    assert_eq!((run.enter("Plain").warning, run.enter("Set").warning), (None, None));

    let warns = || block_on(run.task.prompt("Go")).unwrap().warning.is_some();
    assert_eq!([warns(), warns(), warns()], [true, true, false]);
    let history = block_on(run.task.history()).unwrap();
    assert_eq!(history.iter().filter(|record| record.event.cause == EventCause::Drift).count(), 2);
    assert_eq!(run.enter("Reset").runs_with().model.as_deref(), Some("luna"));
}

#[test]
fn a_fallback_is_told_even_if_the_next_step_ends_the_conversation() {
    let run = Run::with(vec![Habit::FallsBackTo("terra".into())]);
    let _ = (run.enter("Plain"), block_on(run.task.prompt("Go")));
    assert!(matches!(
        run.enter("Reset").warning.unwrap().causes[..],
        [WarningCause::Drifted { .. }]
    ));
}

#[test]
fn a_task_is_found_in_a_step_that_has_moved_and_not_in_one_that_is_gone() {
    let run = Run::with(vec![]);
    let _ = run.enter("Reset");
    let step_in = |steps: &[Value]| {
        let document = Document::read_value(&export(json!({"steps": steps}))).into_valid().unwrap();
        block_on(run.task.current_step(&document.workflows()[0])).map_err(|error| error.to_string())
    };
    assert_eq!(step_in(&[step("New", &[]), step("Reset", &[])]), Ok(Some(1)));
    assert_eq!(step_in(&[step("New", &[])]), Err("the workflow has no step `Reset`".into()));
}

#[test]
fn a_step_is_not_taken_for_one_whose_name_ends_the_same() {
    for stored in ["Design/Review", "1/Review"] {
        let run = Run::of(
            strategy::full_capabilities(),
            vec![],
            json!({"steps": [step(stored, &[]), step("Review", &[])]}),
        );
        let _ = run.enter(stored);
        let renamed = export(json!({"steps": [step("Design", &[]), step("Review", &[])]}));
        let renamed = Document::read_value(&renamed).into_valid().unwrap();
        let error = block_on(run.task.current_step(&renamed.workflows()[0])).unwrap_err();
        assert_eq!(error.to_string(), format!("the workflow has no step `{stored}`"));
    }
}

#[test]
fn each_turn_gets_its_share_and_the_history_has_the_totals() {
    let run = Run::with(vec![Habit::CostsCents(10)]);
    let costs =
        ["Set", "Plain", "Plain", "Reset", "Restore"].map(|step| (run.enter(step), run.cost()).1);
    assert_eq!(costs, [Some(0.1); 5]);
    let total = |model, turns, amount| json!({"family": "codex-acp", "model": model, "turns": turns, "cost": {"amount": amount, "currency": "USD"}, "turns_without_cost": 0});
    assert_eq!(
        json!(block_on(run.task.totals()).unwrap()),
        json!([total("luna", 4, 0.4), total("sol", 1, 0.1)])
    );
    let last = block_on(run.task.history()).unwrap().pop().unwrap().event;
    assert_eq!((last.cause, last.step.as_deref()), (EventCause::Prompt, Some("Restore")));
}

#[test]
fn after_a_restart_a_total_may_go_on_or_start_again() {
    for (turns, reopens_at, share) in [(2, 20, Some(0.1)), (2, 0, Some(0.1)), (1, 0, None)] {
        let run = Run::with(vec![Habit::CostsCents(10), Habit::ReopensAtCents(reopens_at)]);
        let _ = run.enter("Set");
        (0..turns).for_each(|_| _ = run.cost());
        block_on(run.task.stop());
        assert_eq!([run.cost(), run.cost()], [share, Some(0.1)]);
        let totals = block_on(run.task.totals()).unwrap();
        assert_eq!(totals.as_slice()[0].turns_without_cost, usize::from(share.is_none()));
    }
}

#[test]
fn a_turn_tells_what_was_wrong_with_it() {
    let told = |habit: Habit| {
        let run = Run::with(vec![habit]);
        let _ = run.enter("Set");
        let _ = block_on(run.task.prompt("Go"));
        let event = block_on(run.task.history()).unwrap().pop().unwrap().event;
        format!("{}: {}", event.model.unwrap(), event.warning.unwrap().split_once(": ").unwrap().1)
    };
    assert_eq!(
        [
            Habit::ServesWithOther { model: "luna".into(), other: "terra".into() },
            Habit::StopsWith("refusal".into()),
            Habit::OverflowsContext,
            Habit::FailsTurnsOn { model: "luna".into(), after_output: false },
        ]
        .map(told),
        [
            "terra: the turn was answered by `terra`, not by `luna`.",
            "luna: the turn ended with `refusal`, so its work may be unfinished.",
            "luna: the conversation has 450000 tokens, and the model's window holds 200000.",
            "luna: the turn failed (the agent refused: 429 Too Many Requests).",
        ]
    );
}

#[test]
fn the_final_mode_and_model_are_judged() {
    let modes =
        |values: &[&str]| SelectOption::new("mode", "ask", values.to_vec()).with_category("mode");
    let list: Capabilities = strategy::full_capabilities()
        .options()
        .iter()
        .cloned()
        .chain([modes(&["ask", "auto", "plan"])])
        .collect();
    let habits = vec![
        Habit::ModelOffers {
            model: "luna".into(),
            options: [modes(&["ask", "plan"])].into_iter().collect(),
        },
        Habit::ModeChangesModel { mode: "plan".into(), model: "terra".into() },
    ];
    let steps = [
        step("Auto", &[mode("auto")]),
        step("Set", &[set("luna")]),
        step("Restore", &[restore()]),
        step("Plan", &[set("luna"), mode("plan")]),
    ];
    let run = Run::of(list, habits, json!({"steps": steps}));
    let outcome = |step: &str| {
        let entry = run.enter(step);
        (entry.runs_with().mode.unwrap(), entry.warning.is_some())
    };
    assert_eq!(
        ["Auto", "Set", "Restore"].map(outcome),
        [("auto".into(), false), ("ask".into(), true), ("auto".into(), false)]
    );
    assert!(
        run.enter("Plan").warning.unwrap().message.contains("the model from `luna` to `terra`")
    );
}

#[test]
fn a_rule_that_kills_the_agent_every_time_is_given_up_with_a_warning() {
    let run = Run::with(vec![Habit::DiesOnModel("luna".into())]);
    let _ = run.enter("Set");
    assert!(run.enter("Plain").warning.unwrap().message.contains("died each time"));
    assert_eq!(block_on(run.task.prompt("Go")).unwrap().model.as_deref(), Some("sol"));
}

#[test]
fn only_a_profile_may_set_a_permission() {
    let allow_all =
        SelectOption::new("allow_all", "on", ["on", "off"]).with_category("permissions");
    let list = strategy::full_capabilities().options().iter().cloned().chain([allow_all]).collect();
    let profile =
        json!({"agent_name": "Codex", "model": "luna", "config_options": {"allow_all": "off"}});
    let run = Run::of(
        list,
        vec![],
        json!({"agent_profile": profile, "steps": [step("Restore", &[restore()])]}),
    );
    let entry = run.enter("Restore");
    assert_eq!(
        (entry.runs_with().config_options["allow_all"].as_str(), entry.warning),
        ("off", None)
    );
}

proptest::proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_its_habits_a_prompt_runs_on_what_was_reported_and_asked_or_there_is_a_warning(
        habits in strategy::habits(),
        rules in proptest::collection::vec((proptest::option::weighted(0.8, strategy::settings()), proptest::bool::weighted(0.2)), 1..8),
    ) {
        let steps = rules.iter().map(|(settings, resets)| {
            let action = settings.as_ref().map_or_else(restore, |settings| {
                let mut values = json!(settings.values());
                (values["agent_name"], values["operation"]) = (json!("codex"), json!("set"));
                rule(values)
            });
            step("Step", &Vec::from_iter(resets.then(reset).into_iter().chain([action])))
        });
        let run = Run::of(strategy::full_capabilities(), habits, json!({"steps": steps.collect::<Value>()}));
        for (index, (settings, _)) in rules.iter().enumerate() {
            let entry = block_on(run.task.enter(&run.workflow, index, Via::Move)).unwrap();
            let reported = entry.reported();
            assert_eq!(block_on(run.task.prompt("Go")).unwrap().text, reported.to_string());
            let asked = settings.as_ref().map_or(strategy::full_capabilities().current(), |chosen| chosen.values().clone());
            for (field, value) in asked.fields() {
                let is_warned_of = entry.outcome.warning.iter().flat_map(|warning| &warning.fields).any(|warned| warned.field == field);
                assert_eq!(is_warned_of, reported.get(&field) != Some(value), "{field:?} in {entry:#?}");
            }
        }
    }
}
