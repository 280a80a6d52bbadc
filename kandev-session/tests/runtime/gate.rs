//! A policy, enforced by a host that sends its own prompts.

use kandev_acp_model::Field;
use kandev_rules::Step;
use kandev_session::{Agent, AgentError, Gate, Outcome, Standing};
use kandev_testkit::{Habit, Moment};
use pollster::block_on;
use serde_json::json;

use crate::host::*;

/// Any of these models; all but the first are fallbacks.
struct Models(&'static [&'static str], bool);

impl Gate for Models {
    fn shortfalls(&self, standing: &Standing) -> Vec<String> {
        let model = standing.values.model.as_deref().unwrap_or("nothing");
        Vec::from_iter((!self.0.is_empty() && !self.0.contains(&model)).then(|| model.to_owned()))
    }

    fn fallbacks(&self) -> Vec<&str> {
        self.0.iter().skip(1).copied().collect()
    }

    fn takes_acknowledgements(&self) -> bool {
        self.1
    }
}

fn enforce(host: &Host, step: &Step, gate: Models) -> Outcome {
    block_on(host.session().enforce(&host.agent, step, &gate))
}

fn plain() -> Step {
    Step::from_value(&json!({"name": "Review"})).unwrap()
}

#[test]
fn settings_that_pass_cost_no_call_and_drift_is_mended() {
    let host = Host::new();
    assert_eq!(
        (enforce(&host, &plain(), Models(&["sol"], false)).warning, host.calls().len()),
        (None, 0)
    );
    block_on(host.agent.set(&Field::Model, "luna")).unwrap();
    let outcome = enforce(&host, &plain(), Models(&["sol"], false));
    assert!(!outcome.is_held() && message(&outcome).contains("had luna"), "{outcome:?}");
    assert_eq!(host.current(), "model=sol, effort=high");
}

#[test]
fn a_fallback_lasts_for_its_step_and_without_one_the_prompt_is_held() {
    let host = Host::with([refuses(Field::Model, "luna")]);
    let _ = host.enter(&luna_max());
    assert!(enforce(&host, &luna_max(), Models(&["luna"], false)).is_held());
    assert!(
        message(&enforce(&host, &luna_max(), Models(&["luna", "terra"], false)))
            .contains("fallback `terra`")
    );
    let calls = host.calls();
    assert!(
        message(&enforce(&host, &luna_max(), Models(&["luna", "terra"], false)))
            .contains("fallback `terra`")
    );
    assert_eq!(host.calls(), calls);
    assert_eq!(enforce(&host, &plain(), Models(&[], false)).warning, None);
    assert_eq!(host.current(), "model=sol, effort=max");
}

#[test]
fn a_list_from_before_an_unanswered_call_passes_nothing() {
    let silence =
        |call| Habit::FailsCall { call, moment: Moment::Before, error: AgentError::TimedOut };
    let host = Host::with([0, 1, 2].map(silence));
    let _ = host.enter(&set(json!({"model": "luna"})));
    assert!(enforce(&host, &plain(), Models(&["sol"], false)).is_held());
}

#[test]
fn a_lagging_list_alone_passes_nothing() {
    let host = Host::lagging(json!({"model": "sol"}), []);
    let _ = host.pass(&luna_max());
    assert!(enforce(&host, &plain(), Models(&["sol"], true)).is_held());
    assert!(enforce(&host, &plain(), Models(&["sol"], false)).is_held());
    assert!(enforce(&host, &plain(), Models(&["luna"], false)).is_held());
    assert_eq!(enforce(&host, &plain(), Models(&["luna"], true)).warning, None);
    host.agent.catch_up();
    assert_eq!(enforce(&host, &plain(), Models(&["luna"], false)).warning, None);
}

#[test]
fn a_session_that_cannot_be_read_is_held() {
    let host = Host::new();
    assert!(
        block_on(host.named("gone").enforce(&host.agent, &plain(), &Models(&["sol"], true)))
            .is_held()
    );
}

#[test]
fn a_list_that_is_only_behind_changes_nothing() {
    let host = Host::lagging(terra_low(), []);
    let _ = host.pass(&luna_max());
    let _ = block_on(host.session().choose(&host.agent, &choice(json!({"model": "terra"}))));
    let calls = host.calls();
    assert!(enforce(&host, &luna_max(), Models(&["luna", "sol", "terra"], false)).is_held());
    assert_eq!((host.calls(), host.overrides()["model"].as_str()), (calls, Some("terra")));
}

#[test]
fn the_model_that_answered_counts_in_its_step() {
    let (host, turn) =
        (Host::new(), serde_json::from_value(json!({"served_by": "terra"})).unwrap());
    let _ = block_on(host.session().end_turn(&host.agent, &turn, Some(&plain())));
    assert!(enforce(&host, &plain(), Models(&["sol"], false)).is_held());
    assert!(!enforce(&host, &restore(), Models(&["sol"], false)).is_held());
}

#[test]
fn a_session_without_a_snapshot_leaves_its_fallback_too() {
    let host = Host::new();
    host.store.create_session("task", "other", "codex-acp");
    for (step, gate, model) in [
        (plain(), Models(&["luna", "terra"], false), "terra"),
        (restore(), Models(&[], false), "sol"),
    ] {
        assert!(!block_on(host.named("other").enforce(&host.agent, &step, &gate)).is_held());
        assert_eq!(host.agent.current().model.as_deref(), Some(model));
    }
}
