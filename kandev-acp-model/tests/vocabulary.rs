//! Name resolution, capability data and layering.
#![cfg(test)]

use kandev_acp_model::*;
use serde_json::json;

fn with_custom(family: Family) -> Catalogue {
    Catalogue::builtin().families().iter().cloned().chain([family]).collect()
}

#[test]
fn every_spelling_of_a_builtin_agent_is_one_family() {
    for name in ["codex", "Codex", " CODEX-ACP\u{a0}", "codex acp agent"] {
        assert_eq!(Catalogue::builtin().resolve(name).id(), Some("codex-acp"), "{name}");
    }
}

#[test]
fn no_suffix_is_guessed() {
    assert_eq!(Catalogue::builtin().resolve(" iflow "), Resolution::Unknown("iflow"));
}

#[test]
fn an_exact_id_takes_its_spelling_and_leaves_the_others_ambiguous() {
    let catalogue = with_custom(Family::new("codex", "Terminal", ""));
    assert_eq!(catalogue.resolve("codex").id(), Some("codex"));
    assert!(matches!(catalogue.resolve("Codex"), Resolution::Ambiguous(both) if both.len() == 2));
    assert_eq!(catalogue.resolve(""), Resolution::Unknown(""));
}

#[test]
fn grouped_selects_flatten_and_other_kinds_are_passed_over() {
    let capabilities: Capabilities = serde_json::from_value(json!([
        {"id": "fast", "name": "Fast", "type": "boolean", "currentValue": true},
        {"id": "brain", "name": "Brain", "category": "model", "type": "select", "currentValue": "b",
         "options": [{"group": "g1", "name": "Small", "options": [{"value": "a", "name": "A"}]},
                     {"group": "g2", "name": "Large", "options": [{"value": "b", "name": "B"}]}]},
        {"id": "approvals", "name": "Approvals", "category": "mode", "type": "select",
         "currentValue": "ask", "options": [{"value": "ask", "name": "Ask"}]},
    ]))
    .unwrap();
    let model = capabilities.model().unwrap();
    assert!(model.offers("a") && !model.offers("g1"));
    assert_eq!(model.choices[1].group.as_deref(), Some("Large"));
    assert_eq!(capabilities.current().to_string(), "model=b, approvals=ask");
    assert!(capabilities.is_reserved(&Field::option("brain")));
    assert!(capabilities.is_reserved(&Field::option("approvals")));
    assert!(!capabilities.is_reserved(&Field::Model));
    assert_eq!(serde_json::from_value::<Capabilities>(json!(capabilities)).unwrap(), capabilities);
}

#[test]
fn a_broken_select_is_named() {
    let error = serde_json::from_value::<Capabilities>(json!([{"id": "x", "type": "select"}]));
    assert_eq!(
        error.unwrap_err().to_string(),
        "cannot read option 0: missing field `currentValue`"
    );
}

#[test]
fn kandev_replies_give_models_options_and_status() {
    let probe = Probe::from_reply(&json!({
        "default_model": "large", "current_model_id": "", "supports_dynamic_models": true,
        "available_models": [{"id": "small", "name": "Small"}, {"id": "large", "name": "Large"}],
        "config_options": [{"type": "select", "id": "effort", "name": "Effort", "current_value": "low"}],
    }))
    .unwrap();
    assert_eq!(probe.capabilities.current().to_string(), "model=large, effort=low");
    assert_eq!((probe.status, probe.options_depend_on_model), (ProbeStatus::Ok, true));

    let reply = json!({"status": "auth_required", "error": "log in", "config_options": null});
    let failed = Probe::from_reply(&reply).unwrap();
    assert_eq!(
        (failed.status, failed.error.as_deref()),
        (ProbeStatus::AuthRequired, Some("log in"))
    );
}

#[test]
fn the_older_model_list_becomes_an_option() {
    let reply = json!({"models": {"currentModelId": "b", "availableModels": [
        {"modelId": "a", "name": "A"}, {"modelId": "b", "name": "B"}]}});
    let capabilities = Capabilities::from_session_reply(&reply).unwrap();
    assert_eq!(capabilities.value(&Field::Model), Some("b"));
    assert!(capabilities.model().unwrap().offers("a"));
}

#[test]
fn reported_options_replace_the_profiles_and_overrides_merge() {
    let mut layers = Layers::default();
    layers.profile = Configuration::new().with_model("sol").with_option("fast", "on");
    layers.runtime = Configuration::new().with_option("effort", "low").with_option("mode", "plan");
    layers.overrides = Configuration::new().with_option("tone", "dry").with_option("model", "x");
    assert_eq!(layers.effective().to_string(), "model=sol, effort=low, tone=dry");
    assert_eq!(layers.replay().to_string(), "effort=low, tone=dry");
}

#[test]
fn quoted_text_cannot_steer_a_terminal() {
    assert_eq!(Quoted("a\u{1b}[2J\nb\u{202e}").to_string(), r"`a\u{1b}[2J\nb\u{202e}`");
    assert_eq!(Quoted(&"é".repeat(500)).to_string().chars().count(), 103);
}
