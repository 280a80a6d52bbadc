//! No rule, restore or replay changes what an agent may do unasked.

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::{Agent, AgentError, Reason, Start};
use kandev_testkit::SimulatedAgent;
use pollster::block_on;
use serde_json::json;

use crate::host::*;

fn list(allow_all: &str) -> Capabilities {
    with_more(SelectOption::new("allow_all", allow_all, ["on", "off"]).with_category("Permissions"))
}

#[test]
fn a_rule_or_a_choice_that_names_a_permission_fails() {
    let host = Host::prepared("codex-acp", list("off"), []).started();
    let values = json!({"config_options": {"allow_all": "on"}});
    let chosen = block_on(host.session().choose(&host.agent, &choice(values.clone())));
    for outcome in [host.enter(&set(values)), chosen] {
        assert_eq!(failures(&outcome), [("allow_all", Reason::Reserved, Some("off"))]);
    }
    assert_eq!((host.calls().len(), host.overrides()), (0, json!(null)));
}

#[test]
fn a_restore_and_a_replay_pass_over_it_wherever_it_is_stored() {
    let mut host = Host::prepared("codex-acp", list("on"), []).started();
    host.agent = SimulatedAgent::new(list("off"));
    let _ = host.pass(&restore());
    assert_eq!(host.overrides(), json!({"model": "sol", "config_options": {"effort": "high"}}));
    for layer in ["runtime_config", "runtime_config_overrides"] {
        host.put(layer, json!({"config_options": {"allow_all": "on"}}));
        assert_eq!(host.restart().warning, None);
    }
    assert_eq!(host.calls(), ["model=sol", "effort=high"].repeat(2));
}

/// Shows its list only in replies.
struct Unlisted(SimulatedAgent);

impl Agent for Unlisted {
    fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
        None
    }

    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        Ok(None)
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.0.set(field, value).await
    }
}

#[test]
fn without_a_list_it_is_told_by_the_first_reply() {
    let host = Host::unstarted();
    let replay = |stored| {
        let agent = Unlisted(SimulatedAgent::new(list("off")));
        host.put("runtime_config_overrides", stored);
        let outcome = block_on(host.session().initialize(&agent, Start::Resume, None));
        (agent.0.current().config_options["allow_all"].clone(), outcome.warning.is_some())
    };
    assert_eq!(
        replay(json!({"model": "luna", "config_options": {"allow_all": "on"}})),
        ("off".into(), false)
    );
    // As the first call, it can only be reported.
    assert_eq!(replay(json!({"config_options": {"allow_all": "on"}})), ("on".into(), true));
    host.put("original_effective_config", json!({"model": "sol"}));
    assert_eq!(replay(json!({"config_options": {"allow_all": "on"}})), ("off".into(), false));
}
