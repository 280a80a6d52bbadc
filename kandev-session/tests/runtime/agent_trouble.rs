//! Agents that refuse, mislead, hang or die.

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::{Agent, AgentError, Cancellation, Reason, Start, Status};
use kandev_testkit::{Habit, Moment};
use pollster::block_on;
use serde_json::json;

use crate::host::*;

fn fails(call: usize, moment: Moment, error: AgentError) -> Habit {
    Habit::FailsCall { call, moment, error }
}

#[test]
fn a_rejected_option_leaves_the_model_changed_and_warns_once() {
    let host = Host::with([refuses(Field::option("effort"), "max")]);
    let outcome = host.enter(&luna_max());
    assert_eq!(
        failures(&outcome),
        [("effort", Reason::Refused("not for this account".into()), Some("high"))]
    );
    assert_eq!(host.current(), "model=luna, effort=high");
    assert_eq!(host.overrides(), json!({"model": "luna"}));
}

#[test]
fn an_unlisted_model_is_not_sent_to_an_agent_that_would_guess() {
    let host = Host::with([Habit::MatchesModelsLoosely]);
    let outcome = host.enter(&set(json!({"model": "not-really-luna"})));
    assert_eq!(failures(&outcome), [("model", Reason::ValueNotOffered, Some("sol"))]);
    assert!(host.calls().is_empty());
}

#[test]
fn options_are_checked_against_the_new_models_list() {
    let host = Host::with([luna_offers([effort("high", &["high", "ultra"])])]);
    let _ = host.pass(&set(json!({"model": "luna", "config_options": {"effort": "ultra"}})));
    assert_eq!(host.current(), "model=luna, effort=ultra");
}

#[test]
fn a_call_that_succeeds_without_effect_is_a_failure_and_is_not_stored() {
    let host = Host::with([Habit::Ignores(Field::option("effort"))]);
    assert_eq!(failures(&host.enter(&luna_max())), [("effort", Reason::NotInEffect, Some("high"))]);
    assert_eq!(host.overrides(), json!({"model": "luna"}));
}

#[test]
fn an_acknowledgement_without_a_list_is_stored_unconfirmed() {
    let host = Host::with([Habit::AcknowledgesWithoutList]);
    assert!(
        host.pass(&luna_max())
            .fields
            .iter()
            .map(|field| &field.status)
            .eq([&Status::Unconfirmed; 2])
    );
    assert_eq!(host.overrides(), json!({"model": "luna", "config_options": {"effort": "max"}}));
}

#[test]
fn an_unnamed_field_that_a_switch_resets_is_set_back() {
    let host = Host::with([Habit::SwitchResetsOptions]);
    let _ = host.pass(&luna_max());
    let _ = host.pass(&set(json!({"model": "terra"})));
    assert_eq!(host.calls()[2..], ["model=terra", "effort=max"]);
}

#[test]
fn an_unnamed_value_that_the_new_model_lacks_is_reported_and_its_override_goes() {
    let host = Host::with([luna_offers([effort("low", &["low", "high"])])]);
    let _ = host.pass(&set(json!({"config_options": {"effort": "max"}})));
    assert_eq!(
        failures(&host.enter(&set(json!({"model": "luna"})))),
        [("effort", Reason::Reset, Some("low"))]
    );
    assert_eq!(host.overrides(), json!({"model": "luna", "config_options": {}}));
    assert_eq!((host.restart().warning, host.current().as_str()), (None, "model=luna, effort=low"));
}

#[test]
fn a_vanished_option_is_reported_only_if_it_was_overridden() {
    let host = Host::with([luna_offers([])]);
    let _ = host.pass(&set(json!({"model": "luna"})));
    let _ = host.pass(&set(json!({"model": "sol", "config_options": {"effort": "max"}})));
    assert_eq!(
        failures(&host.enter(&set(json!({"model": "luna"})))),
        [("effort", Reason::Vanished, None)]
    );
}

#[test]
fn a_mode_that_the_agent_changes_by_itself_is_reported_and_not_set_back() {
    let habit = Habit::SwitchChangesMode { model: "luna".into(), mode: "edits".into() };
    let host = Host::prepared(
        "codex-acp",
        with_more(SelectOption::new("mode", "auto", ["auto", "edits"])),
        [habit],
    )
    .started();
    assert_eq!(
        failures(&host.enter(&set(json!({"model": "luna"})))),
        [("mode", Reason::ModeChanged, Some("edits"))]
    );
    assert_eq!(host.calls(), ["model=luna"]);
}

#[test]
fn after_a_timeout_the_value_is_unknown_and_other_fields_go_on() {
    let host = Host::with([fails(0, Moment::Before, AgentError::TimedOut)]);
    let outcome = host.enter(&luna_max());
    assert_eq!(failures(&outcome), [("model", Reason::TimedOut, None)]);
    assert!(outcome.warning.unwrap().message.contains("unknown"));
    assert_eq!(host.overrides(), json!({"config_options": {"effort": "max"}}));
}

#[test]
fn a_later_reply_confirms_a_call_whose_answer_was_lost() {
    let host = Host::with([fails(0, Moment::After, AgentError::TimedOut)]);
    let _ = host.pass(&luna_max());
    assert_eq!(host.overrides()["model"], "luna");
}

#[test]
fn an_agent_that_never_answers_is_asked_twice_at_most() {
    let silent = (0..3).map(|call| fails(call, Moment::Before, AgentError::TimedOut));
    let host = Host::prepared(
        "codex-acp",
        with_more(SelectOption::new("fast", "off", ["off", "on"])),
        silent,
    )
    .started();
    let outcome = host
        .enter(&set(json!({"model": "luna", "config_options": {"effort": "max", "fast": "on"}})));
    assert_eq!(failures(&outcome)[2], ("fast", Reason::NotSent, Some("off")));
    assert_eq!(host.calls().len(), 2);
}

#[test]
fn what_succeeded_before_the_agent_died_is_stored() {
    let host = Host::with([fails(1, Moment::Before, AgentError::Disconnected("exit 1".into()))]);
    assert_eq!(
        failures(&host.enter(&luna_max())),
        [("effort", Reason::Disconnected("exit 1".into()), None)]
    );
    assert_eq!(host.overrides(), json!({"model": "luna"}));
}

#[test]
fn an_override_stays_when_its_replay_times_out() {
    let host = Host::with([fails(3, Moment::Before, AgentError::TimedOut)]);
    let _ = host.pass(&luna_max());
    assert_eq!(failures(&host.restart()), [("effort", Reason::TimedOut, None)]);
    assert_eq!(host.overrides()["config_options"]["effort"], "max");
}

#[test]
fn a_stored_model_that_is_refused_at_the_start_does_not_stop_the_options() {
    let host = Host::prepared("codex-acp", offered("sol", "high"), [refuses(Field::Model, "luna")]);
    let _ = block_on(host.session().record_step(&luna_max(), Start::First));
    assert_eq!(failures(&host.initialize(Start::First))[0].2, Some("sol"));
    assert_eq!(host.current(), "model=sol, effort=max");
    assert_eq!(host.overrides(), json!({"model": "luna", "config_options": {"effort": "max"}}));
}

/// Passes each call through a function, which gives the value to set; or `None`, and the call is never answered.
struct Meddling<'a, F>(&'a Host, F);

impl<F: Fn(&Field, &str) -> Option<String> + Send + Sync> Agent for Meddling<'_, F> {
    fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
        None
    }

    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        self.0.agent.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        let Some(value) = self.1(field, value) else { return std::future::pending().await };
        self.0.agent.set(field, &value).await
    }
}

#[test]
fn cancellation_stops_further_calls_and_stores_what_succeeded() {
    let (host, cancellation) = (Host::new(), Cancellation::new());
    let agent = Meddling(&host, |_: &Field, value: &str| {
        cancellation.cancel();
        Some(value.to_owned())
    });
    let outcome =
        block_on(host.session().with_cancellation(&cancellation).enter_step(&agent, &luna_max()));
    assert_eq!(failures(&outcome), [("effort", Reason::NotSent, Some("high"))]);
    assert_eq!(host.overrides(), json!({"model": "luna"}));
}

#[test]
fn cancellation_ends_the_wait_for_a_silent_agent() {
    let (host, cancellation) = (Host::new(), Cancellation::new());
    let agent = Meddling(&host, |field: &Field, value: &str| {
        if *field != Field::Model {
            let cancellation = cancellation.clone();
            std::thread::spawn(move || cancellation.cancel());
        }
        (*field == Field::Model).then(|| value.to_owned())
    });
    let outcome =
        block_on(host.session().with_cancellation(&cancellation).enter_step(&agent, &luna_max()));
    assert_eq!(failures(&outcome), [("effort", Reason::Cancelled, None)]);
    assert_eq!(host.overrides(), json!({"model": "luna"}));
}

#[test]
fn an_expired_login_at_a_resume_leaves_the_overrides() {
    let host = Host::with([fails(2, Moment::Before, AgentError::Unavailable("log in".into()))]);
    let _ = host.pass(&luna_max());
    let before = host.overrides();
    assert_eq!(
        failures(&host.restart())[0],
        ("model", Reason::Unavailable("log in".into()), Some("sol"))
    );
    assert_eq!(host.overrides(), before);
}

#[test]
fn an_update_that_contradicts_an_acknowledgement_is_believed() {
    let host = Host::with([Habit::AcknowledgesWithoutList]);
    let outcome = block_on(host.session().enter_step(
        &Meddling(&host, |_: &Field, _: &str| Some("terra".to_owned())),
        &set(json!({"model": "luna"})),
    ));
    assert_eq!(failures(&outcome), [("model", Reason::NotInEffect, Some("terra"))]);
    assert_eq!(host.overrides(), json!(null));
}
