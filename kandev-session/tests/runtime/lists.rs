//! Agents whose lists depend on an option, lack a model, or don't come.

use kandev_acp_model::{Capabilities, SelectOption};
use kandev_session::{Reason, WarningCause};
use kandev_testkit::Habit;
use serde_json::json;

use crate::host::*;

fn with_provider(models: &[&str]) -> Host {
    let (option, value) = ("provider".into(), "other".into());
    let habit = Habit::OptionListsModels {
        option,
        value,
        models: models.iter().map(ToString::to_string).collect(),
    };
    let list = with_more(SelectOption::new("provider", "own", ["own", "other"]));
    Host::prepared("codex-acp", list, [habit, Habit::SwitchResetsOptions]).started()
}

#[test]
fn a_model_of_another_provider_is_set_replayed_and_restored() {
    let host = with_provider(&["opus", "haiku"]);
    let _ = host.pass(&set(
        json!({"model": "haiku", "config_options": {"effort": "max", "provider": "other"}}),
    ));
    assert_eq!(host.current(), "model=haiku, effort=max, provider=other");
    assert_eq!(
        (host.restart().warning, host.current().as_str()),
        (None, "model=haiku, effort=max, provider=other")
    );
    let _ = host.pass(&set(json!({"model": "luna", "config_options": {"provider": "own"}})));
    assert_eq!(host.current(), "model=luna, effort=max, provider=own");
    let _ = host.pass(&restore());
    assert_eq!(host.current(), "model=sol, effort=high, provider=own");
}

#[test]
fn a_provider_that_moves_the_model_is_reported_and_an_unknown_model_is_still_not_sent() {
    let host = with_provider(&["opus", "haiku"]);
    let provider = set(json!({"config_options": {"provider": "other"}}));
    assert_eq!(failures(&host.enter(&provider)), [("model", Reason::Reset, Some("opus"))]);
    let outcome = host.enter(&set(json!({"model": "nova", "config_options": {"provider": "own"}})));
    assert_eq!(failures(&outcome), [("model", Reason::ValueNotOffered, Some("sol"))]);
    assert!(outcome.warning.unwrap().message.contains("only `sol`, `luna`, `terra`"));
    assert_eq!(host.calls(), ["provider=other", "provider=own"]);
}

#[test]
fn of_many_models_on_offer_the_likely_ones_are_named() {
    let models = (0..100).map(|number| format!("other/{number}")).chain(["openai/luna".to_owned()]);
    let list = Capabilities::from_iter([SelectOption::new("model", "other/0", models)]);
    let warning = Host::prepared("codex-acp", list, [])
        .enter(&set(json!({"model": "luna"})))
        .warning
        .unwrap();
    assert!(
        warning.message.contains("only `openai/luna`, ") && warning.message.contains("and 81 more")
    );
    assert_eq!(warning.fields[0].offered.len(), 101);
}

#[test]
fn the_model_that_a_session_started_on_needs_no_listing() {
    let host =
        Host::prepared("codex-acp", offered("own", "high"), [Habit::TakesUnlistedModels]).started();
    let _ = (host.pass(&restore()), host.pass(&luna_max()), host.pass(&restore()));
    assert_eq!((host.current().as_str(), host.restart().warning), ("model=own, effort=high", None));
    assert_eq!(failures(&host.enter(&set(json!({"model": "nova"}))))[0].1, Reason::ValueNotOffered);
    assert_eq!(
        host.calls().iter().filter(|call| call.starts_with("model")).collect::<Vec<_>>(),
        ["model=luna", "model=own"]
    );
}

#[test]
fn an_agent_without_a_model_list_is_asked_and_a_restore_says_what_it_cannot_do() {
    let host = Host::with([Habit::ListsNoModels]);
    let _ = host.pass(&luna_max());
    assert_eq!((host.restart().warning, host.current().as_str()), (None, "model=luna, effort=max"));
    assert_eq!(
        host.enter(&restore()).warning.unwrap().causes,
        [WarningCause::OriginalModelUnknown("luna".into())]
    );
}

#[test]
fn after_a_switch_that_no_list_follows_chosen_options_are_sent_again() {
    let habits = [Habit::AcknowledgesWithoutList, Habit::SwitchResetsOptions, Habit::ListsNoModels];
    let host = Host::with(habits);
    let _ = (host.pass(&luna_max()), host.pass(&set(json!({"model": "terra"}))));
    assert_eq!(host.current(), "model=terra, effort=max");
}
