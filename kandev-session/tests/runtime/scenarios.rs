//! Rules, where nothing else goes wrong.

use kandev_acp_model::{Field, SelectOption};
use kandev_session::{Effect, Reason, Start, Status, WarningCause};
use kandev_testkit::Habit;
use pollster::block_on;
use serde_json::json;

use crate::host::*;

#[test]
fn a_set_changes_the_model_and_then_the_effort_in_the_original_session() {
    let host = Host::new();
    assert_eq!(host.pass(&luna_max()).effect, Effect::Set);
    assert_eq!(host.calls(), ["model=luna", "effort=max"]);
    assert_eq!(host.overrides(), json!({"model": "luna", "config_options": {"effort": "max"}}));
}

fn codex_and_claude() -> kandev_rules::Step {
    step(json!([
        {"agent_name": "Codex", "operation": "set", "model": "luna"},
        {"agent_name": "claude", "operation": "set", "model": "terra"},
    ]))
}

#[test]
fn only_the_rule_for_the_sessions_family_applies() {
    let host = Host::prepared("claude-acp", offered("sol", "high"), []).started();
    let _ = host.pass(&codex_and_claude());
    assert_eq!(host.calls(), ["model=terra"]);
}

#[test]
fn no_matching_rule_makes_no_call_no_override_and_no_warning() {
    let host = Host::prepared("grok-acp", offered("sol", "high"), []).started();
    let before = host.metadata();
    assert_eq!(host.pass(&codex_and_claude()).effect, Effect::NoRule);
    assert_eq!((host.calls().len(), host.metadata()), (0, before));
}

#[test]
fn restore_sets_and_stores_the_profiles_model_and_the_providers_default() {
    let host = Host::new();
    let _ = host.pass(&set(json!({"model": "luna"})));
    assert_eq!(host.pass(&restore()).effect, Effect::Restored);
    assert_eq!(host.calls()[1..], ["model=sol", "effort=high"]);
    assert_eq!(host.overrides(), json!({"model": "sol", "config_options": {"effort": "high"}}));
}

#[test]
fn keep_sends_and_stores_nothing() {
    let host = Host::new();
    let _ = host.pass(&luna_max());
    let before = (host.calls(), host.metadata());
    assert_eq!(
        host.pass(&step(json!([{"agent_name": "codex", "operation": "keep"}]))).effect,
        Effect::Kept
    );
    assert_eq!((host.calls(), host.metadata()), before);
}

#[test]
fn a_later_set_replaces_only_the_fields_it_names() {
    let host = Host::new();
    let _ = host.pass(&luna_max());
    let _ = host.pass(&set(json!({"model": "terra"})));
    assert_eq!(host.overrides(), json!({"model": "terra", "config_options": {"effort": "max"}}));
}

#[test]
fn entering_twice_sends_again_and_ends_the_same() {
    let host = Host::new();
    let (mut first, metadata) = (host.pass(&luna_max()), host.metadata());
    let previous: Vec<_> = first.fields.iter().map(|field| field.previous.as_deref()).collect();
    assert_eq!(previous, [Some("sol"), Some("high")]);
    first.fields.iter_mut().for_each(|field| field.previous = field.in_effect.clone());
    assert_eq!((host.pass(&luna_max()), host.metadata()), (first, metadata));
    assert_eq!(host.calls().len(), 4);
}

#[test]
fn a_start_step_rule_is_applied_after_the_snapshot_is_captured() {
    let host = Host::unstarted();
    let recorded = block_on(host.session().record_step(&luna_max(), Start::First));
    assert!(recorded.fields.iter().map(|field| &field.status).eq([&Status::Recorded; 2]));
    assert!(host.calls().is_empty());

    let host = host.started();
    assert_eq!(host.snapshot(), json!({"model": "sol", "config_options": {"effort": "high"}}));
    assert_eq!(host.current(), "model=luna, effort=max");
}

#[test]
fn a_rule_for_a_stopped_session_is_recorded_and_warns_once_at_initialization() {
    let host = Host::new();
    let step = set(json!({"model": "luna", "config_options": {"effort": "ultra"}}));
    assert_eq!(block_on(host.session().record_step(&step, Start::Resume)).warning, None);
    assert_eq!(failures(&host.restart()), [("effort", Reason::ValueNotOffered, Some("high"))]);
    assert_eq!(host.overrides(), json!({"model": "luna", "config_options": {}}));
    assert_eq!(host.restart().warning, None);
}

#[test]
fn restore_before_the_first_start_clears_what_was_recorded() {
    let host = Host::unstarted();
    for step in [luna_max(), restore()] {
        assert_eq!(block_on(host.session().record_step(&step, Start::First)).warning, None);
    }
    assert_eq!(host.started().current(), "model=sol, effort=high");
}

#[test]
fn restore_without_a_trustworthy_snapshot_guesses_nothing() {
    for snapshot in [
        json!(null),
        json!({}),
        json!({"model": 5}),
        json!({"model": "sol", "config_options": {"effort": 1}}),
    ] {
        let host = Host::new();
        let _ = host.pass(&luna_max());
        host.put("original_effective_config", snapshot);
        let before = (host.calls(), host.metadata());
        let warning = host.enter(&restore()).warning.unwrap();
        assert_eq!(warning.causes, [WarningCause::NoSnapshot]);
        assert!(warning.message.contains("restoration is unavailable"));
        assert_eq!((host.calls(), host.metadata()), before);
    }
}

#[test]
fn restore_skips_and_reports_an_option_that_is_no_longer_offered() {
    let host = Host::new();
    host.put(
        "original_effective_config",
        json!({"model": "terra", "config_options": {"effort": "low", "gone": "on"}}),
    );
    assert_eq!(failures(&host.enter(&restore())), [("gone", Reason::FieldNotOffered, None)]);
    assert_eq!(host.calls(), ["model=terra", "effort=low"]);
}

#[test]
fn restore_reports_a_model_that_is_no_longer_offered_and_restores_the_rest() {
    let host = Host::with([Habit::SwitchUnlistsStartingModel]);
    let _ = host.pass(&luna_max());
    assert_eq!(
        failures(&host.enter(&restore())),
        [("model", Reason::ValueNotOffered, Some("luna"))]
    );
    assert_eq!(host.current(), "model=luna, effort=high");
}

#[test]
fn restore_drops_options_that_the_snapshot_lacks_and_leaves_the_mode() {
    let host = Host::with([luna_offers([
        effort("high", &["high"]),
        SelectOption::new("fast", "off", ["off", "on"]),
    ])]);
    let _ = host.pass(&set(json!({"model": "luna", "config_options": {"fast": "on"}})));
    host.put("runtime_config", json!({"mode": "plan", "config_options": {"fast": "on"}}));
    host.put(
        "runtime_config_overrides",
        json!({"model": "luna", "mode": "plan", "config_options": {"fast": "on", "model": "luna"}}),
    );
    let _ = host.pass(&restore());
    assert_eq!(
        host.overrides(),
        json!({"model": "sol", "mode": "plan", "config_options": {"effort": "high"}})
    );
    assert_eq!(host.metadata()["runtime_config"], json!({"mode": "plan", "config_options": {}}));
}

#[test]
fn the_permission_mode_is_never_sent() {
    let approval = SelectOption::new("approval", "ask", ["ask", "never"]).with_category("mode");
    let host = Host::prepared("codex-acp", with_more(approval), []).started();
    let outcome = host.enter(&set(
        json!({"config_options": {"approval": "never", "mode": "auto", "model": "luna"}}),
    ));
    assert!(failures(&outcome).iter().map(|failure| &failure.1).eq([&Reason::Reserved; 3]));
    let _ = host.pass(&restore());
    assert_eq!(host.calls(), ["model=sol", "effort=high"]);
}

#[test]
fn a_persons_choice_goes_through_the_same_overrides() {
    let host = Host::new();
    let _ = host.pass(&set(json!({"model": "luna"})));
    let outcome = block_on(
        host.session().choose(&host.agent, &choice(json!({"config_options": {"effort": "low"}}))),
    );
    assert_eq!((&outcome.fields[0].field, outcome.warning), (&Field::option("effort"), None));
    assert_eq!(
        block_on(host.session().record_choice(&choice(json!({"model": "terra"})))).warning,
        None
    );
    assert_eq!(host.restart().warning, None);
    assert_eq!(host.current(), "model=terra, effort=low");
}

#[test]
fn futures_are_send_when_the_hosts_are() {
    let (host, step) = (Host::new(), luna_max());
    let session = host.session();
    let future = async {
        (
            session.initialize(&host.agent, Start::Resume, None).await,
            session.enter_step(&host.agent, &step).await,
        )
    };
    let (_, outcome) = std::thread::scope(|scope| scope.spawn(|| block_on(future)).join().unwrap());
    assert_eq!(outcome.effect, Effect::Set);
}
