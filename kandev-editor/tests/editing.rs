//! The editor's decisions.
#![cfg(test)]

use kandev_acp_model::{Capabilities, Field, Probe, SelectOption};
use kandev_editor::{
    Behaviour, Context, Direction, Edit, Editor, OperationKind, ProfileChoice, Refusal,
};
use kandev_rules::{Document, Step};
use kandev_testkit::strategy;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Codex and Claude have profiles; Claude's probe failed, and Grok has only capabilities.
fn context() -> Context {
    let mut context = Context::default();
    context.profiles = ["Codex", "codex-acp", "claude"]
        .map(|agent| ProfileChoice::new(format!("p-{agent}"), agent, agent))
        .into();
    for family in ["codex-acp", "grok-acp"] {
        context.offers.entry(family.into()).or_default().probe =
            strategy::full_capabilities().into();
    }
    context.offers.entry("claude-acp".into()).or_default().probe =
        Probe::from_reply(&json!({"status": "auth_required", "error": "log in"})).unwrap();
    context
}

/// Two steps; the first has these rules and moves to the second.
fn editor_in(context: Context, rules: Value) -> Editor {
    let action = json!({"type": "configure_session", "config": {"rules": rules, "note": "mine"}});
    let events = json!({"on_enter": [{"type": "auto_start_agent"}, action], "on_turn_complete": [{"type": "move_to_next"}]});
    let steps = json!([{"name": "A", "events": events}, {"name": "B", "position": 1}]);
    Editor::new(Document::read_value(&steps).into_document().unwrap(), 0, context).unwrap()
}

fn setting(agent: &str) -> Value {
    json!({"agent_name": agent, "operation": "set", "model": "sol", "config_options": {"effort": "max"}})
}

fn editor(agents: &[&str]) -> Editor {
    editor_in(context(), agents.iter().map(|agent| setting(agent)).collect())
}

fn rules(editor: &Editor, step: usize) -> Value {
    json!(editor.step(step).unwrap().rules().map(|rules| rules.as_slice()))
}

fn choose(field: Field, value: Option<&str>) -> Edit {
    Edit::SetField { rule: "codex".into(), field, value: value.map(Into::into) }
}

#[test]
fn the_three_behaviours_exclude_each_other_and_rules_come_back_as_written() {
    let mut editor = editor(&["codex"]);
    let before = json!(editor.document());
    editor.apply(0, &Edit::PinProfile { profile: Some("p-claude".into()) }).unwrap();
    let view = editor.view(0).unwrap();
    assert_eq!(
        (view.behaviour, view.rules.len(), view.rules_set_aside),
        (Behaviour::Profile, 0, 1)
    );
    assert_eq!(json!(editor.step(0).unwrap())["agent_profile_id"], "p-claude");
    assert!(editor.apply(0, &Edit::Override { enabled: true }).is_err());

    editor.apply(0, &Edit::PinProfile { profile: None }).unwrap();
    assert_eq!(editor.view(0).unwrap().behaviour, Behaviour::Current);
    editor.load(editor.document().clone(), 0).unwrap();
    editor.apply(0, &Edit::Override { enabled: true }).unwrap();
    assert_eq!(json!(editor.document()), before);
}

#[test]
fn families_come_from_profiles_only_and_have_one_rule_each() {
    let mut editor = editor(&["Codex"]);
    assert_eq!(
        json!(editor.view(0).unwrap().free_families),
        json!([{"id": "claude-acp", "label": "Claude"}])
    );
    for family in ["grok-acp", "codex-acp"] {
        assert_eq!(
            editor.apply(0, &Edit::AddRule { family: family.into() }),
            Err(Refusal::NotOffered(family.into()))
        );
    }
}

#[test]
fn each_resolution_settles_exactly_its_family_configured_or_not() {
    for operation in [OperationKind::Keep, OperationKind::RestoreOriginal, OperationKind::Set] {
        let mut editor = editor(&["codex", "grok"]);
        editor.apply(1, &Edit::Resolve { family: "grok-acp".into(), operation }).unwrap();
        let view = editor.view(1).unwrap();
        let open: Vec<_> = view
            .notices
            .iter()
            .filter_map(|notice| Some((notice.resolves.as_ref()?.id.as_str(), &notice.path[..])))
            .collect();
        assert_eq!((open, view.rules.len()), (vec![("codex-acp", &[0, 1][..])], 1));
    }
}

#[test]
fn a_failed_probe_shows_its_error_and_blocks_only_a_new_set() {
    let mut editor = editor(&["claude"]);
    let card = editor.view(0).unwrap().rules.remove(0);
    assert_eq!(
        (card.error.as_deref(), &json!(card.fields[0].choices)),
        (Some("log in"), &json!([{"value": "sol", "label": "sol"}]))
    );

    let resolve = |operation| Edit::Resolve { family: "claude-acp".into(), operation };
    assert_eq!(
        editor.apply(1, &resolve(OperationKind::Set)),
        Err(Refusal::NothingToChoose("log in".into()))
    );
    editor.apply(1, &resolve(OperationKind::Keep)).unwrap();
    editor.apply(0, &Edit::RemoveRule { rule: "claude".into() }).unwrap();
    assert_eq!(
        json!(editor.step(0).unwrap())["events"]["on_enter"],
        json!([{"type": "auto_start_agent"}])
    );
    assert_eq!(editor.view(0).unwrap().behaviour, Behaviour::Override);
}

#[test]
fn a_saved_value_that_is_no_longer_offered_stays_and_is_marked() {
    let mut editor = editor_in(
        context(),
        json!([{"agent_name": "codex", "operation": "set", "model": "old", "config_options": {"gone": "on"}}]),
    );
    editor.apply(0, &choose(Field::option("speed"), Some("high"))).unwrap();
    let fields = editor.view(0).unwrap().rules.remove(0).fields;
    let missing: Vec<&str> = fields
        .iter()
        .flat_map(|field| &field.choices)
        .filter(|choice| choice.is_missing)
        .map(|choice| &*choice.value)
        .collect();
    assert_eq!(missing, ["old", "on"]);
}

#[test]
fn options_follow_the_model_and_saving_waits_for_them() {
    let lacking: Capabilities = [SelectOption::new("effort", "low", ["low"])].into_iter().collect();
    let failed = Probe::from_reply(&json!({"status": "failed"})).unwrap();
    for (answer, changed, options) in
        [(lacking.into(), vec![0], Value::Null), (failed, vec![], json!({"effort": "max"}))]
    {
        let mut context = context();
        context.offers.get_mut("codex-acp").unwrap().probe.options_depend_on_model = true;
        let mut editor = editor_in(context, json!([setting("codex")]));
        editor.apply(0, &choose(Field::Model, Some("luna"))).unwrap();
        let view = editor.view(0).unwrap();
        assert_eq!((view.can_save, view.rules[0].pending_model.as_deref()), (false, Some("luna")));

        assert_eq!(editor.provide_options("codex", "luna", answer), changed);
        assert_eq!(
            (editor.view(0).unwrap().can_save, &rules(&editor, 0)[0]["config_options"]),
            (true, &options)
        );
    }
}

#[test]
fn rules_set_aside_outlast_a_resolved_warning() {
    let mut editor = editor(&["codex"]);
    let (on, off, add) = (
        Edit::Override { enabled: true },
        Edit::Override { enabled: false },
        Edit::AddRule { family: "claude-acp".into() },
    );
    for edit in [
        &on,
        &add,
        &off,
        &Edit::Resolve { family: "codex-acp".into(), operation: OperationKind::Keep },
        &off,
        &on,
    ] {
        editor.apply(1, edit).unwrap();
    }
    let view = editor.view(1).unwrap();
    assert_eq!((view.rules.len(), view.rules[0].operation, view.rules_set_aside), (1, "keep", 1));
    editor.apply(1, &Edit::BringBack {}).unwrap();
    assert_eq!(editor.view(1).unwrap().rules.len(), 2);
}

#[test]
fn a_value_that_the_new_model_lacks_goes_whatever_comes_between() {
    let operation = |operation| Edit::SetOperation { rule: "codex".into(), operation };
    let detours = [
        [operation(OperationKind::Keep), operation(OperationKind::Set)],
        [false, true].map(|enabled| Edit::Override { enabled }),
        [Edit::PinProfile { profile: Some("p-claude".into()) }, Edit::BringBack {}],
    ];
    let failures =
        [json!({"status": "failed"}), json!({"status": "probing"}), json!({"error": "404"})];
    for (edits, failure, answer_at) in detours.iter().flat_map(|edits| {
        failures.iter().flat_map(move |failure| (0..3).map(move |at| (edits, failure, at)))
    }) {
        let mut context = context();
        context.offers.get_mut("codex-acp").unwrap().probe.options_depend_on_model = true;
        let mut editor = editor_in(context, json!([setting("codex")]));
        editor.apply(0, &choose(Field::Model, Some("luna"))).unwrap();
        editor.provide_options("codex", "luna", Probe::from_reply(failure).unwrap());
        assert_eq!(
            (editor.waiting_steps(), editor.view(0).unwrap().rules[0].failed_model.as_deref()),
            (vec![], Some("luna"))
        );
        editor.retry_options("codex", "luna");
        assert_eq!(editor.awaited_options(), [("codex-acp", "luna")]);
        edits[..answer_at].iter().for_each(|edit| editor.apply(0, edit).unwrap());
        editor.provide_options("codex", "luna", Capabilities::default().into());
        edits[answer_at..].iter().for_each(|edit| editor.apply(0, edit).unwrap());
        assert_eq!(
            rules(&editor, 0),
            json!([{"agent_name": "codex", "operation": "set", "model": "luna"}])
        );
    }
}

#[test]
fn undo_does_not_wait_again_for_options_that_have_come() {
    let mut context = context();
    context.offers.get_mut("codex-acp").unwrap().probe.options_depend_on_model = true;
    let mut editor = editor_in(context, json!([setting("codex")]));
    for edit in [choose(Field::Model, Some("luna")), Edit::AddRule { family: "claude-acp".into() }]
    {
        editor.apply(0, &edit).unwrap();
    }
    editor.provide_options("codex", "luna", strategy::full_capabilities().into());
    assert_eq!((editor.go(Direction::Undo), editor.view(0).unwrap().can_save), (vec![0], true));
}

#[test]
fn an_invalid_action_is_kept_as_it_is() {
    let mut editor = editor_in(context(), json!([{"operation": "restore"}]));
    assert!(editor.view(0).unwrap().error.is_some());
    for edit in [
        Edit::Override { enabled: false },
        Edit::AddRule { family: "codex-acp".into() },
        Edit::PinProfile { profile: Some("p-claude".into()) },
    ] {
        assert!(matches!(editor.apply(0, &edit), Err(Refusal::Step(_))));
    }
}

fn edit() -> impl Strategy<Value = Edit> {
    let name = || {
        select(&["codex", "codex-acp", "claude", "claude-acp", "grok-acp"][..])
            .prop_map(String::from)
    };
    let operation =
        || select(&[OperationKind::Set, OperationKind::Keep, OperationKind::RestoreOriginal][..]);
    let field = select(vec![
        (Field::Model, "luna"),
        (Field::option("effort"), "max"),
        (Field::option("speed"), "none"),
    ]);
    prop_oneof![
        any::<bool>().prop_map(|enabled| Edit::Override { enabled }),
        any::<bool>().prop_map(|pins| Edit::PinProfile { profile: pins.then(|| "p-Codex".into()) }),
        name().prop_map(|family| Edit::AddRule { family }),
        name().prop_map(|rule| Edit::RemoveRule { rule }),
        (name(), name()).prop_map(|(rule, family)| Edit::SetFamily { rule, family }),
        (name(), operation()).prop_map(|(rule, operation)| Edit::SetOperation { rule, operation }),
        (name(), field, any::<bool>()).prop_map(|(rule, (field, value), sets)| Edit::SetField {
            rule,
            field,
            value: sets.then(|| value.into())
        }),
        (name(), operation()).prop_map(|(family, operation)| Edit::Resolve { family, operation }),
    ]
}

/// The document without what an edit of this step is allowed to change.
fn untouched(editor: &Editor, step: usize, edit: &Edit) -> (Value, Vec<Value>) {
    let mut document = json!(editor.document());
    let edited_step = document["workflows"][0]["steps"][step].as_object_mut().unwrap();
    edited_step["events"].as_object_mut().unwrap().remove("on_enter");
    let mut others = rules(editor, step).as_array().cloned().unwrap_or_default();
    others.retain(|other| match edit {
        Edit::SetFamily { rule, family } => {
            other["agent_name"] != **rule && other["agent_name"] != **family
        }
        Edit::AddRule { family: name }
        | Edit::Resolve { family: name, .. }
        | Edit::RemoveRule { rule: name }
        | Edit::SetOperation { rule: name, .. }
        | Edit::SetField { rule: name, .. } => other["agent_name"] != **name,
        _ => false,
    });
    if matches!(edit, Edit::PinProfile { .. }) {
        edited_step.remove("agent_profile");
    }
    (document, others)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn edits_keep_steps_valid_and_change_nothing_else(document in strategy::workflow_of_rules(3), edits in prop::collection::vec((any::<Index>(), edit()), 0..40)) {
        let texts = [document.to_yaml()?, format!("{:#}", json!(document))];
        let mut read_only = context();
        read_only.is_read_only = true;
        let (mut editor, mut frozen) = (Editor::new(document.clone(), 0, context())?, Editor::new(document.clone(), 0, read_only)?);
        for (index, edit) in &edits {
            let step = index.index(editor.workflow().steps().len());
            prop_assert_eq!(frozen.apply(step, edit), Err(Refusal::ReadOnly));
            let (before, whole) = (untouched(&editor, step, edit), json!(editor.document()));
            if editor.apply(step, edit).is_err() {
                prop_assert_eq!(json!(editor.document()), whole);
            }
            prop_assert_eq!(untouched(&editor, step, edit), before);
            Step::from_value(&json!(editor.step(step)?))?;
            editor.view(step)?;
        }
        for text in &texts {
            prop_assert_eq!(json!(editor.document().rewrite(text)?.parse::<Document>()?), json!(editor.document()));
        }
        while !editor.go(Direction::Undo).is_empty() {}
        prop_assert_eq!(json!(editor.document()), json!(document));
    }
}

#[test]
fn findings_know_the_stored_profiles_that_badges_do() {
    let mut context = context();
    context.profiles[0].model = Some("sol".into());
    let policy = serde_json::from_value(json!({"require": [{"models": ["sol"]}]})).unwrap();
    context.policy = Some((std::sync::Arc::new(policy), String::new()));
    let codes = |id: &str| {
        let text = json!([{"id": "a", "name": "A", "agent_profile_id": id}]).to_string();
        let editor = Editor::new(text.parse().unwrap(), 0, context.clone()).unwrap();
        let notices = editor.view(0).unwrap().notices.into_iter().map(|notice| notice.code);
        Vec::from_iter(notices.chain(editor.check(&text).into_iter().map(|finding| finding.code)))
    };
    assert_eq!(codes("p-Codex"), [""; 0]);
    assert_eq!(codes("p-claude"), ["unmet-requirement"; 2]);
}
