//! Random tasks, against a model of the runtime that fits on a page.

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field};
use kandev_pathflow::{Analysis, EdgeKind, EdgePolicy};
use kandev_rules::{Operation, Selection, Step};
use kandev_session::{Outcome, Start, WarningCause};
use kandev_testkit::Habit;
use kandev_testkit::strategy::{self, TaskEvent};
use pollster::block_on;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::host::{Host, refuses};

struct Model {
    list: Capabilities,
    refused: Configuration,
    current: Configuration,
}

impl Model {
    /// Returns whether a field failed.
    fn set(&mut self, values: &Configuration) -> bool {
        let accepts = |field: &Field, value| {
            self.list.get(field).is_some_and(|option| option.offers(value))
                && self.refused.get(field) != Some(value)
        };
        let accepted: Configuration =
            values.fields().filter(|(field, value)| accepts(field, value)).collect();
        self.current.overlay(&accepted);
        accepted != *values
    }
}

fn operation(step: &Step) -> Option<&Operation> {
    match step.rules()?.select(Catalogue::builtin(), "codex") {
        Selection::Rule(rule) => Some(rule.operation()),
        _ => None,
    }
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_engine_follows_the_model(
        document in strategy::workflow_of_rules(6),
        list in strategy::capabilities(),
        refused in strategy::settings(),
        resets in any::<bool>(),
        history in strategy::history(24),
    ) {
        let (steps, original) = (document.workflows()[0].steps(), list.current());
        let refused: Configuration = refused.values().fields().filter(|(field, value)| original.get(field) != Some(value)).collect();
        let habits = refused.fields().map(|(field, value)| refuses(field, value)).chain(resets.then_some(Habit::SwitchResetsOptions));
        let host = Host::prepared("codex-acp", list.clone(), habits).started();
        host.store.create_session("task", "other", "codex-acp");
        let other_agent = kandev_testkit::SimulatedAgent::new(list.clone());
        let mut model = Model { list, refused, current: original.clone() };

        for event in history {
            let (outcome, has_failed): (Outcome, bool) = match &event {
                TaskEvent::Enter(index) => {
                    let step = index.get(steps);
                    let elsewhere = block_on(host.named("other").enter_step(&other_agent, step));
                    prop_assert_eq!((elsewhere.warning.is_some(), other_agent.calls()), (step.rules().is_some(), vec![]));
                    let outcome = host.enter(step);
                    let has_failed = match operation(step) {
                        Some(Operation::Set(settings)) => model.set(settings.values()),
                        Some(Operation::RestoreOriginal) => {
                            prop_assert_eq!(serde_json::from_value::<Configuration>(host.overrides())?, original.clone());
                            model.set(&original)
                        }
                        _ => false,
                    };
                    (outcome, has_failed)
                }
                TaskEvent::Choose(choice) => (block_on(host.session().choose(&host.agent, choice)), model.set(choice.values())),
                _ => (host.restart(), false),
            };
            prop_assert_eq!(outcome.warning.is_some(), has_failed, "{:?}", outcome);
            prop_assert_eq!(&host.agent.current(), &model.current);
            prop_assert_eq!(host.snapshot(), json!(original));
            prop_assert_eq!(host.kandevs_keys("other"), json!({}));
        }
    }

    #[test]
    fn a_lagging_list_changes_no_result(
        document in strategy::workflow_of_rules(6),
        profile in strategy::settings(),
        refused in strategy::settings(),
        lag in strategy::lag(),
        resets in any::<bool>(),
        history in strategy::history(24),
        pauses in prop::collection::vec(prop::bool::weighted(0.2), 24),
    ) {
        let (steps, list) = (document.workflows()[0].steps(), strategy::full_capabilities());
        let mut original = list.current();
        original.overlay(profile.values());
        let refused: Configuration = refused.values().fields().filter(|(field, value)| original.get(field) != Some(value)).collect();
        let habits = refused.fields().map(|(field, value)| refuses(field, value)).chain(resets.then_some(Habit::SwitchResetsOptions));
        let host = Host::prepared("codex-acp", list.clone(), habits.chain([lag]));
        host.agent.apply_profile(profile.values());
        let host = host.started();
        let snapshot: Configuration = serde_json::from_value(host.snapshot())?;
        prop_assert!(snapshot.fields().all(|(field, value)| original.get(&field) == Some(value)));
        prop_assert!(profile.values().fields().all(|(field, _)| snapshot.get(&field).is_some()));
        let mut model = Model { list, refused, current: original.clone() };

        for (event, pauses) in history.into_iter().zip(pauses) {
            if pauses {
                host.agent.catch_up();
            }
            let (outcome, has_failed): (Outcome, bool) = match &event {
                TaskEvent::Enter(index) => {
                    let step = index.get(steps);
                    let has_failed = match operation(step) {
                        Some(Operation::Set(settings)) => model.set(settings.values()),
                        Some(Operation::RestoreOriginal) => model.set(&original),
                        _ => false,
                    };
                    (host.enter(step), has_failed)
                }
                TaskEvent::Choose(choice) => (block_on(host.session().choose(&host.agent, choice)), model.set(choice.values())),
                _ => (host.restart(), false),
            };
            // A default that no list had shown in time is restored all the same, and the warning says so.
            let is_of_default = |cause: &WarningCause| matches!(cause, WarningCause::DefaultRestored { .. });
            let has_other_trouble = outcome.warning.as_ref().is_some_and(|warning| !warning.fields.is_empty() || !warning.causes.iter().all(is_of_default));
            prop_assert_eq!(has_other_trouble, has_failed, "{:?}", outcome);
            prop_assert_eq!(&host.agent.current(), &model.current);
            prop_assert!(outcome.fields.iter().all(|reported| reported.in_effect.as_deref().is_none_or(|value| model.current.get(&reported.field) == Some(value))));
        }
    }

    #[test]
    fn a_task_never_arrives_changed_where_the_analysis_is_silent(
        document in strategy::workflow_of_rules(8),
        first in any::<prop::sample::Index>(),
        history in strategy::history(30),
    ) {
        let workflow = &document.workflows()[0];
        let analysis = Analysis::new(workflow, Catalogue::builtin());
        let host = Host::prepared("codex-acp", strategy::full_capabilities(), []);
        let mut at = first.index(workflow.steps().len());
        let _ = block_on(host.session().record_step(&workflow.steps()[at], Start::First));
        let host = host.started();

        for event in history {
            let edges = analysis.edges().filter(|edge| edge.from == at && edge.kind != EdgeKind::Board);
            let next: Vec<usize> = edges.map(|edge| edge.to).collect();
            let (TaskEvent::Enter(index), false) = (event, next.is_empty()) else {
                prop_assert_eq!(host.restart().warning, None);
                continue;
            };
            at = *index.get(&next);
            let step = &workflow.steps()[at];
            if host.agent.current() != strategy::full_capabilities().current() && !step.is_pinned() && operation(step).is_none() {
                prop_assert!(analysis.carries_into(at).any(|carry| carry.family == "codex-acp" && carry.policy == EdgePolicy::Configured));
            }
            prop_assert_eq!(host.enter(step).warning, None);
        }
    }
}
