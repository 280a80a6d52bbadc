//! A host whose list lags behind the calls.

use kandev_acp_model::Field;
use kandev_session::{AgentError, Reason, Start};
use kandev_testkit::{Habit, Moment};
use serde_json::json;

use crate::host::*;

#[test]
fn set_set_reset_and_restore_run_on_the_right_values() {
    let host = Host::lagging(terra_low(), []);
    assert_eq!(host.snapshot(), terra_low());
    let _ = host.pass(&set(json!({"model": "luna"})));
    assert_eq!(host.current(), "model=luna, effort=low");
    let _ = host.pass(&set(json!({"config_options": {"effort": "max"}})));
    assert_eq!(host.restart().warning, None);
    assert_eq!(host.current(), "model=luna, effort=max");
    let _ = host.pass(&restore());
    assert_eq!(host.current(), "model=terra, effort=low");
}

#[test]
fn a_default_is_captured_only_from_a_list_of_the_profile_s_model() {
    let same_model = Host::lagging(json!({"model": "sol"}), []);
    assert_eq!(
        same_model.snapshot(),
        json!({"model": "sol", "config_options": {"effort": "high"}})
    );

    let host = Host::lagging(json!({"model": "terra"}), []);
    assert_eq!(host.snapshot(), json!({"model": "terra"}));
    let _ = host.pass(&luna_max());
    assert!(
        message(&host.enter(&restore()))
            .contains("never seen, so it is back on the agent's default, `high`")
    );
    assert_eq!(host.current(), "model=terra, effort=high");
}

#[test]
fn a_list_that_catches_up_before_the_first_rule_completes_the_snapshot() {
    let host = Host::lagging(json!({"model": "terra"}), []);
    host.agent.catch_up();
    let _ = host.pass(&luna_max());
    let _ = host.pass(&restore());
    assert_eq!(host.calls(), ["model=luna", "effort=max", "model=terra", "effort=high"]);
}

#[test]
fn a_list_of_the_profile_s_model_teaches_nothing_once_a_rule_has_run() {
    let host = Host::lagging(json!({"model": "terra"}), []);
    let _ = host.pass(&set(json!({"config_options": {"effort": "max"}})));
    host.agent.catch_up();
    assert!(message(&host.enter(&restore())).contains("never seen"));
}

#[test]
fn a_stale_list_refuses_nothing_and_only_a_current_one_drops_an_override() {
    let host = Host::lagging(terra_low(), [luna_offers([effort("ultra", &["ultra", "low"])])]);
    let _ = host.pass(&set(json!({"model": "luna", "config_options": {"effort": "ultra"}})));
    let outcome = host.enter(&set(json!({"model": "sol"})));
    assert_eq!(
        failures(&outcome),
        [("effort", Reason::Refused("invalid value ultra".into()), None)]
    );
    assert_eq!(host.overrides()["config_options"]["effort"], "ultra");
    host.agent.catch_up();
    let _ = pollster::block_on(host.session().end_turn(&host.agent, &Default::default(), None));
    assert_eq!(host.overrides(), json!({"model": "sol", "config_options": {}}));
}

#[test]
fn a_refused_option_is_not_sent_to_a_later_model_or_process() {
    let host = Host::lagging(terra_low(), [luna_offers([effort("low", &["low"])])]);
    let _ = host.pass(&set(json!({"config_options": {"effort": "max"}})));
    assert!(host.enter(&set(json!({"model": "luna"}))).warning.is_some());
    let _ = (host.pass(&set(json!({"model": "sol"}))), host.restart());
    assert!(!host.current().contains("max"), "{:?}", host.calls());
}

#[test]
fn a_warning_names_the_value_that_the_agent_has() {
    let host = Host::lagging(terra_low(), [refuses(Field::option("effort"), "max")]);
    let outcome = host.enter(&luna_max());
    assert_eq!(host.current(), "model=luna, effort=low");
    assert!(message(&outcome).contains("`effort` is `low`, not `max`"), "{outcome:?}");
}

#[test]
fn options_are_sent_again_after_a_switch_that_was_never_answered() {
    let silence = Habit::FailsCall { call: 0, moment: Moment::After, error: AgentError::TimedOut };
    let host = Host::lagging(terra_low(), [silence]);
    assert_eq!(
        failures(&host.enter(&set(json!({"model": "luna"})))),
        [("model", Reason::TimedOut, None)]
    );
    assert_eq!(host.current(), "model=luna, effort=low");
}

#[test]
fn the_provider_s_stale_report_is_not_replayed() {
    let host = Host::prepared("codex-acp", offered("sol", "high"), [Habit::ListLags(9)]);
    host.put("runtime_config", json!({"model": "sol", "config_options": {"effort": "high"}}));
    host.agent.apply_profile(&serde_json::from_value(terra_low()).unwrap());
    assert_eq!(host.initialize(Start::First).warning, None);
    assert_eq!(host.restart().warning, None);
    assert_eq!(host.current(), "model=terra, effort=low");
}

#[test]
fn a_refusal_reaches_the_chat_without_its_json() {
    let provider =
        json!({"type": "error", "error": {"type": "not_found", "message": "no such model"}});
    let reply = json!({"code": -32603, "message": "Internal error", "data": {"details": format!("404 {provider}")}});
    let refusal = Habit::Refuses {
        field: Field::Model,
        value: "luna".into(),
        message: format!("set model: {reply}"),
    };
    let outcome = Host::with([refusal]).enter(&luna_max());
    assert!(
        message(&outcome).contains("refused: set model: Internal error: 404 no such model)"),
        "{outcome:?}"
    );
}

#[test]
fn a_profile_that_fails_at_a_restart_is_sent_again() {
    let host = Host::lagging(terra_low(), []);
    host.agent.restart();
    assert_eq!(host.initialize(Start::Resume).warning, None);
    assert_eq!(host.current(), "model=terra, effort=low");
}

#[test]
fn what_version_0_3_noted_restores_a_learnt_default() {
    let host = Host::lagging(json!({"model": "terra"}), []);
    host.store.set_metadata(
        "original",
        serde_json::from_str(include_str!("../fixtures/0.3-lagging.json")).unwrap(),
    );
    let outcome = host.pass(&restore());
    assert_eq!(
        (host.calls(), outcome.fields[0].previous.as_deref()),
        (vec!["model=terra".into(), "effort=high".into()], Some("luna"))
    );
}
