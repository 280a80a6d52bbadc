//! Drift and usage, for a host that sends its own prompts.

use kandev_acp_model::Field;
use kandev_session::{Agent, Booking, Outcome};
use kandev_testkit::Habit;
use pollster::block_on;
use serde_json::{Value, json};

use crate::host::*;

fn end_turn(host: &Host, turn: Value) -> (Outcome, Booking) {
    host.agent.catch_up();
    block_on(host.session().end_turn(&host.agent, &serde_json::from_value(turn).unwrap(), None))
}

#[test]
fn drift_is_told_by_its_turn_and_the_next_entry_though_the_host_has_stored_it() {
    for host in [Host::new(), Host::lagging(json!({"model": "sol"}), [])] {
        block_on(host.agent.set(&Field::Model, "terra")).unwrap();
        host.put("runtime_config", json!({"model": "terra"}));
        let (outcome, booking) = end_turn(&host, json!({}));
        assert!(
            message(&outcome).contains("has changed the model from `sol` to `terra`"),
            "{outcome:?}"
        );
        assert_eq!(booking.model.as_deref(), Some("terra"));
        assert_eq!(end_turn(&host, json!({})).0.warning, None);
        let _ = host.restart();
        assert_eq!(host.agent.current().model.as_deref(), Some("terra"));
        assert!(message(&host.enter(&luna_max())).ends_with("from `sol` to `terra`."));
        let _ = host.pass(&luna_max());
        assert_eq!(end_turn(&host, json!({})).0.warning, None);
    }
}

#[test]
fn an_acknowledged_call_that_did_nothing_is_found() {
    let host = Host::lagging(json!({}), [Habit::Ignores(Field::Model)]);
    let _ = host.pass(&luna_max());
    assert!(message(&end_turn(&host, json!({})).0).contains("from `luna` to `sol`"));
}

#[test]
fn each_turn_gets_its_share_of_the_running_total() {
    let host = Host::new();
    let share = |amount: Option<f64>, is_first: bool| {
        let cost = amount.map(|amount| json!({"amount": amount, "currency": "USD"}));
        let turn = json!({"usage": {"used": 1, "size": 9, "cost": cost}, "is_first": is_first});
        end_turn(&host, turn).1.usage.unwrap().cost.map(|cost| cost.amount())
    };
    let totals = [
        (Some(0.1), true),
        (Some(0.3), false),
        (Some(0.5), true),
        (None, false),
        (Some(0.9), false),
        (Some(1.0), false),
    ];
    let shares = totals.map(|(total, is_first)| share(total, is_first));
    assert_eq!(shares, [Some(0.1), Some(0.2), Some(0.5), None, None, Some(0.1)]);
}

#[test]
fn a_turn_is_booked_to_its_own_model_after_a_rule_has_run_during_it() {
    let host = Host::new();
    let _ = host.pass(&luna_max());
    let (outcome, booking) = end_turn(&host, json!({"sent_to": "sol"}));
    assert_eq!((outcome.warning, booking.model.as_deref()), (None, Some("sol")));
}

#[test]
fn a_list_that_lacks_a_later_rule_s_calls_is_no_drift() {
    let host = Host::lagging(terra_low(), []);
    let _ = host.pass(&luna_max());
    host.agent.catch_up();
    let _ = host.pass(&restore());
    let turn = serde_json::from_value(json!({"sent_to": "luna"})).unwrap();
    let (outcome, booking) = block_on(host.session().end_turn(&host.agent, &turn, None));
    assert_eq!((outcome.warning, booking.model.as_deref()), (None, Some("luna")));
    assert_eq!(host.pass(&luna_max()).fields[0].previous.as_deref(), Some("terra"));
}

/// The host's profile is `terra`, and `luna` has only the effort `low`.
fn through_luna_and_back(profile: Value) -> Host {
    let host = Host::lagging(profile, [luna_offers([effort("low", &["low"])])]);
    for model in ["luna", "terra"] {
        let _ = host.enter(&set(json!({"model": model})));
        let _ = end_turn(&host, json!({}));
    }
    host
}

#[test]
fn an_option_stays_what_a_model_that_lacked_it_has_made_of_it() {
    let host =
        through_luna_and_back(json!({"model": "terra", "config_options": {"effort": "max"}}));
    assert_eq!(host.current(), "model=terra, effort=low");
}

#[test]
fn an_option_that_nobody_named_outlasts_a_restart_and_a_restore_warns_of_it() {
    let host = through_luna_and_back(json!({"model": "terra"}));
    let _ = host.restart();
    assert_eq!(host.current(), "model=terra, effort=low");
    assert!(message(&host.enter(&restore())).contains("never seen"));
    assert_eq!(host.current(), "model=terra, effort=high");
}

#[test]
fn a_restore_that_changes_nothing_leaves_the_defaults_to_be_learnt() {
    let host = Host::lagging(json!({"model": "terra"}), []);
    let _ = (host.pass(&restore()), end_turn(&host, json!({})));
    let _ = (host.pass(&luna_max()), host.pass(&restore()));
    assert_eq!(host.current(), "model=terra, effort=high");
}
