//! The storage policy, as a table: what is stored after each operation, by how the agent takes it.

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::{Agent, AgentError, Start, WarningCause};
use kandev_testkit::{Habit, Moment, SimulatedAgent};
use pollster::block_on;
use serde_json::json;

use crate::host::*;

#[derive(Debug, Clone, Copy)]
enum Operation {
    SetTerra,
    Restore,
    Replay,
}

/// How the agent takes the operation's model.
#[derive(Debug, Clone, Copy)]
enum Taking {
    Accepts,
    Acknowledges,
    Ignores,
    Errs,
    NeedsLogin,
    TimesOut,
    Garbles,
    Dies,
    NoLongerLists,
}

/// Only `luna` has `fast`.
fn agent(models: &[&str], current: &str) -> SimulatedAgent {
    let list = [SelectOption::new("model", current, models.iter().copied())].into_iter().collect();
    SimulatedAgent::new(list).with(luna_offers([SelectOption::new("fast", "off", ["off", "on"])]))
}

/// Runs an operation on a session that started on `sol` and has the overrides `luna, fast=on`. Gives
/// the overrides afterwards, and whether there was a warning.
fn stored_after(operation: Operation, taking: Taking) -> (String, bool) {
    let mut host = Host::prepared("codex-acp", Capabilities::default(), []);
    host.put("original_effective_config", json!({"model": "sol"}));
    host.put(
        "runtime_config_overrides",
        json!({"model": "luna", "config_options": {"fast": "on"}}),
    );
    let (wanted, calls_before) = match operation {
        Operation::SetTerra => ("terra", 2),
        Operation::Restore => ("sol", 2),
        Operation::Replay => ("luna", 0),
    };
    let fails = |error| Habit::FailsCall { call: calls_before, moment: Moment::Before, error };
    let mut models = vec!["other", "sol", "luna", "terra"];
    models.retain(|model| !matches!(taking, Taking::NoLongerLists) || *model != wanted);
    let habit = match taking {
        Taking::Accepts | Taking::NoLongerLists => None,
        Taking::Acknowledges => Some(Habit::AcknowledgesWithoutList),
        Taking::Ignores => Some(Habit::Ignores(Field::Model)),
        Taking::Errs => Some(fails(AgentError::Refused("503, try again".into()))),
        Taking::NeedsLogin => Some(fails(AgentError::Unavailable("log in".into()))),
        Taking::TimesOut => Some(fails(AgentError::TimedOut)),
        Taking::Garbles => Some(fails(AgentError::Unreadable("?".into()))),
        Taking::Dies => Some(fails(AgentError::Disconnected("exit 1".into()))),
    };
    host.agent = habit.into_iter().fold(agent(&models, "other"), SimulatedAgent::with);
    let mut outcome = host.initialize(Start::Resume);
    match operation {
        Operation::SetTerra => outcome = host.enter(&set(json!({"model": "terra"}))),
        Operation::Restore => outcome = host.enter(&restore()),
        Operation::Replay => {}
    }
    let stored: kandev_acp_model::Configuration = serde_json::from_value(host.overrides()).unwrap();
    (stored.to_string(), outcome.warning.is_some())
}

#[test]
fn a_stored_value_goes_only_when_a_list_lacks_it() {
    use Taking::*;
    const KEPT: (&str, bool) = ("model=luna, fast=on", true);
    #[rustfmt::skip]
    let table = [
        //              set terra               restore               replay
        (Accepts,       [("model=terra", true), ("model=sol", false), ("model=luna, fast=on", false)]),
        (Acknowledges,  [("model=terra", true), ("model=sol", false), ("model=luna, fast=on", false)]),
        (Ignores,       [KEPT,                  KEPT,                 KEPT]),
        (Errs,          [KEPT,                  KEPT,                 KEPT]),
        (NeedsLogin,    [KEPT,                  KEPT,                 KEPT]),
        (TimesOut,      [KEPT,                  KEPT,                 KEPT]),
        (Garbles,       [KEPT,                  KEPT,                 KEPT]),
        (Dies,          [KEPT,                  KEPT,                 KEPT]),
        (NoLongerLists, [KEPT,                  KEPT,                 ("", true)]),
    ];
    for (taking, row) in table {
        for (operation, (stored, warns)) in
            [Operation::SetTerra, Operation::Restore, Operation::Replay].into_iter().zip(row)
        {
            assert_eq!(
                stored_after(operation, taking),
                (stored.to_owned(), warns),
                "{operation:?}, {taking:?}"
            );
        }
    }
}

#[test]
fn an_options_passing_error_keeps_its_override() {
    let busy = Habit::FailsCall {
        call: 3,
        moment: Moment::Before,
        error: AgentError::Refused("503".into()),
    };
    let host = Host::with([busy]);
    let _ = host.pass(&luna_max());
    assert!(host.restart().warning.is_some());
    assert_eq!((host.restart().warning, host.current().as_str()), (None, "model=luna, effort=max"));
}

#[test]
fn a_named_value_that_is_not_offered_leaves_the_earlier_one_in_effect() {
    let host = Host::with([Habit::SwitchResetsOptions]);
    let _ = host.pass(&luna_max());
    let outcome =
        host.enter(&set(json!({"model": "terra", "config_options": {"effort": "wrong"}})));
    assert_eq!(
        (failures(&outcome)[0].2, host.current().as_str()),
        (Some("max"), "model=terra, effort=max")
    );
}

/// Has the given list, or none, and refuses every call.
struct Mute(Option<Capabilities>);

impl Agent for Mute {
    fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
        None
    }

    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        Ok(self.0.clone())
    }

    async fn set(&self, _: &Field, _: &str) -> Result<Option<Capabilities>, AgentError> {
        Err(AgentError::Refused("not now".into()))
    }
}

#[test]
fn a_missing_list_erases_nothing_and_is_no_snapshot() {
    for list in [None, Some(Capabilities::default())] {
        let (host, agent) = (Host::unstarted(), Mute(list));
        let _ = block_on(host.session().record_step(&luna_max(), Start::First));
        let before = host.kandevs_keys("original");
        let warning =
            block_on(host.session().initialize(&agent, Start::First, None)).warning.unwrap();
        assert!(matches!(warning.causes[..], [WarningCause::SnapshotNotStored(_)]));
        assert_eq!(host.kandevs_keys("original"), before);
    }
}

#[test]
fn a_list_of_another_model_than_the_first_drops_no_option() {
    let mut host = Host::prepared("codex-acp", Capabilities::default(), []);
    host.put("original_effective_config", json!({"model": "luna"}));
    host.put("runtime_config_overrides", json!({"config_options": {"fast": "on"}}));
    host.agent = agent(&["sol", "luna"], "sol");
    assert!(host.initialize(Start::Resume).warning.is_some());
    assert_eq!(host.overrides(), json!({"config_options": {"fast": "on"}}));
}
