//! A policy, enforced by a host that sends its own prompts.

use kandev_acp_model::Field;
use kandev_lint::{Policy, Requirements};
use kandev_rules::Step;
use kandev_session::{Agent, AgentError, OptionList, Outcome};
use kandev_testkit::{Habit, Moment};
use pollster::block_on;
use serde_json::json;

use crate::host::*;

/// Any of these models; all but the first are fallbacks.
fn models(models: &[&str], takes_acknowledgements: bool) -> Requirements {
    let require = Vec::from_iter(
        models.split_first().map(|(_, fallback)| json!({"models": models, "fallback": fallback})),
    );
    let policy: Policy = serde_json::from_value(json!({"require": require})).unwrap();
    let gate = policy.gate("", "Board", "Review").unwrap();
    if takes_acknowledgements { gate.taking_acknowledgements() } else { gate }
}

fn enforce(host: &Host, step: &Step, gate: Requirements) -> Outcome {
    block_on(host.session().enforce(&host.agent, step, &gate))
}

fn plain() -> Step {
    Step::from_value(&json!({"name": "Review"})).unwrap()
}

#[test]
fn settings_that_pass_cost_no_call_and_drift_is_mended() {
    let host = Host::new();
    assert_eq!(
        (enforce(&host, &plain(), models(&["sol"], false)).warning, host.calls().len()),
        (None, 0)
    );
    block_on(host.agent.set(&Field::Model, "luna")).unwrap();
    let outcome = enforce(&host, &plain(), models(&["sol"], false));
    assert!(!outcome.is_held() && message(&outcome).contains("had model `luna`"), "{outcome:?}");
    assert_eq!(host.current(), "model=sol, effort=high");
}

#[test]
fn a_fallback_lasts_for_its_step_and_without_one_the_prompt_is_held() {
    let host = Host::with([refuses(Field::Model, "luna")]);
    let _ = host.enter(&luna_max());
    assert!(enforce(&host, &luna_max(), models(&["luna"], false)).is_held());
    assert!(
        message(&enforce(&host, &luna_max(), models(&["luna", "terra"], false)))
            .contains("fallback `terra`")
    );
    let calls = host.calls();
    assert!(
        message(&enforce(&host, &luna_max(), models(&["luna", "terra"], false)))
            .contains("fallback `terra`")
    );
    assert_eq!(host.calls(), calls);
    assert_eq!(enforce(&host, &plain(), models(&[], false)).warning, None);
    assert_eq!(host.current(), "model=sol, effort=max");
}

#[test]
fn a_list_from_before_an_unanswered_call_passes_nothing() {
    let silence =
        |call| Habit::FailsCall { call, moment: Moment::Before, error: AgentError::TimedOut };
    let host = Host::with([0, 1, 2].map(silence));
    let _ = host.enter(&set(json!({"model": "luna"})));
    assert!(enforce(&host, &plain(), models(&["sol"], false)).is_held());
}

#[test]
fn a_lagging_list_alone_passes_nothing() {
    let host = Host::lagging(json!({}), []);
    let _ = host.pass(&luna_max());
    assert!(enforce(&host, &plain(), models(&["sol"], true)).is_held());
    assert!(enforce(&host, &plain(), models(&["sol"], false)).is_held());
    assert!(enforce(&host, &plain(), models(&["luna"], false)).is_held());
    assert_eq!(enforce(&host, &plain(), models(&["luna"], true)).warning, None);
    host.agent.catch_up();
    assert_eq!(enforce(&host, &plain(), models(&["luna"], false)).warning, None);
}

#[test]
fn a_session_that_cannot_be_read_is_held() {
    let host = Host::new();
    assert!(
        block_on(host.named("gone").enforce(&host.agent, &plain(), &models(&["sol"], true)))
            .is_held()
    );
}

#[test]
fn a_list_that_is_only_behind_changes_nothing() {
    let host = Host::lagging(terra_low(), []);
    let _ = host.pass(&luna_max());
    let _ = block_on(host.session().choose(&host.agent, &choice(json!({"model": "terra"}))));
    let calls = host.calls();
    assert!(enforce(&host, &luna_max(), models(&["luna", "sol", "terra"], false)).is_held());
    assert_eq!((host.calls(), host.overrides()["model"].as_str()), (calls, Some("terra")));
}

#[test]
fn the_model_that_answered_counts_in_its_step() {
    let (host, turn) =
        (Host::new(), serde_json::from_value(json!({"served_by": "terra"})).unwrap());
    let _ = block_on(host.session().end_turn(&host.agent, &turn, Some(&plain())));
    assert!(enforce(&host, &plain(), models(&["sol"], false)).is_held());
    assert!(!enforce(&host, &restore(), models(&["sol"], false)).is_held());
}

#[test]
fn a_session_without_a_snapshot_leaves_its_fallback_too() {
    let host = Host::new();
    host.store.create_session("task", "other", "codex-acp");
    for (step, gate, model) in [
        (plain(), models(&["luna", "terra"], false), "terra"),
        (restore(), models(&[], false), "sol"),
    ] {
        assert!(!block_on(host.named("other").enforce(&host.agent, &step, &gate)).is_held());
        assert_eq!(host.agent.current().model.as_deref(), Some(model));
    }
}

#[test]
fn what_format_0_4_noted_in_the_middle_of_a_wait_is_taken_up() {
    let host = Host::lagging(json!({"model": "terra"}), []);
    host.store.set_metadata(
        "original",
        serde_json::from_str(include_str!("../fixtures/0.4-waiting.json")).unwrap(),
    );
    host.agent.catch_up();
    let (step, gate) = (set(json!({"model": "luna"})), || models(&["luna"], false));
    let waiting = enforce(&host, &step, gate());
    assert!(
        waiting.held.as_ref().unwrap().can_wait
            && message(&waiting).contains("from `luna` to `terra`")
    );

    // The rule has been sent again already, so nothing is left to try.
    let retry = serde_json::from_value(json!({"has_waited": true})).unwrap();
    let given_up = block_on(host.session().enforce_again(&host.agent, &step, &gate(), &retry));
    assert_eq!((given_up.held.unwrap().can_wait, host.calls().len()), (false, 0));

    let turn =
        json!({"usage": {"used": 1, "size": 9, "cost": {"amount": 0.75, "currency": "USD"}}});
    let (_, booking) = block_on(host.session().end_turn(
        &host.agent,
        &serde_json::from_value(turn).unwrap(),
        None,
    ));
    assert_eq!(booking.cost.unwrap().amount(), 0.25);
    assert!(message(&host.enter(&restore())).contains("the agent's default, `high`"));
}

#[test]
fn a_permitted_model_that_answered_excuses_no_forbidden_one_that_is_selected() {
    let host = Host::with([refuses(Field::Model, "sol")]);
    block_on(host.agent.set(&Field::Model, "luna")).unwrap();
    let turn = serde_json::from_value(json!({"served_by": "sol"})).unwrap();
    let _ = block_on(host.session().end_turn(&host.agent, &turn, Some(&plain())));
    assert!(enforce(&host, &plain(), models(&["sol"], false)).is_held());
}

#[test]
fn the_last_process_s_list_confirms_no_option() {
    let busy = Habit::FailsCall {
        call: 1,
        moment: Moment::Before,
        error: AgentError::Refused("busy".into()),
    };
    let host = Host::lagging(json!({"model": "sol"}), [busy]);
    let step = set(json!({"config_options": {"effort": "max"}}));
    let _ = host.pass(&step);
    host.agent.catch_up();
    assert!(host.restart().warning.is_some());
    let policy: Policy =
        serde_json::from_value(json!({"require": [{"options": {"effort": ["max"]}}]})).unwrap();
    let outcome = enforce(&host, &step, policy.gate("", "Board", "Review").unwrap());
    assert!(outcome.is_held() || host.current() == "model=sol, effort=max", "{outcome:?}");
}

#[test]
fn a_fallback_that_cannot_be_left_is_still_warned_of() {
    let host = Host::with([refuses(Field::Model, "sol"), refuses(Field::Model, "luna")]);
    assert!(!enforce(&host, &luna_max(), models(&["luna", "terra"], false)).is_held());
    assert!(host.enter(&plain()).warning.is_some());
    assert!(message(&enforce(&host, &plain(), models(&[], false))).contains("fallback `terra`"));
}

#[test]
fn a_model_that_was_set_in_spite_of_an_error_does_not_pass_for_the_old_one() {
    /// Takes `luna`, answers with an error, and never announces it.
    struct Secretive<'a>(&'a Host, std::sync::Mutex<OptionList>);
    impl Agent for Secretive<'_> {
        async fn capabilities(&self) -> OptionList {
            self.1.lock().unwrap().clone()
        }
        async fn set(&self, field: &Field, value: &str) -> OptionList {
            let reply = self.0.agent.set(field, value).await;
            if value == "luna" {
                return Err(AgentError::Refused("Internal error".into()));
            }
            self.1.lock().unwrap().clone_from(&reply);
            reply
        }
        fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
            None
        }
    }
    let host = Host::new();
    let agent = Secretive(&host, block_on(host.agent.capabilities()).into());
    let _ = block_on(host.session().enter_step(&agent, &set(json!({"model": "luna"}))));
    assert!(
        !block_on(host.session().enforce(&agent, &plain(), &models(&["sol"], false))).is_held()
    );
    assert_eq!(host.current(), "model=sol, effort=high");
}
