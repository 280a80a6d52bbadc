//! Writing, editing and converting lose nothing.
#![cfg(test)]

use kandev_acp_model::{Catalogue, Configuration, Family};
use kandev_rules::{
    Code, Descriptor, Document, EditError, Operation, Rule, RuleError, Selection, Step,
};
use serde_json::{Value, json};

fn configure(rules: Value) -> Value {
    json!({"type": "configure_session", "config": {"rules": rules}})
}

fn step_with(rules: Value) -> Step {
    serde_json::from_value(json!({"name": "Build", "events": {"on_enter": [configure(rules)]}}))
        .unwrap()
}

fn stored() -> Value {
    json!({"name": "Ship", "owner": "platform", "agent_profile_id": "p1", "steps": [
        {"id": "id-10", "workflow_id": "w", "name": "Build", "position": 10, "future": {"a": [1, null]}, "events": {
            "on_enter": [
                configure(json!([{"agent_name": " Codex", "operation": "set", "model": "luna", "why": "cost"}])),
                {"type": "run_code_review", "config": {"agent_profile_id": "p1"}},
            ],
            "on_comment": [{"type": "move_to_step", "config": {"step_id": "id-20", "requires_approval": true}}],
            "on_pr_merged": [{"type": "move_to_step", "config": {"step_id": "id-20"}}, {"type": "celebrate"}],
        }},
        {"id": "id-20", "workflow_id": "w", "name": "Review", "position": 20, "pull_from_step_id": "id-10", "agent_profile_id": "p1"},
    ]})
}

#[test]
fn unknown_and_invalid_parts_are_written_back() {
    let mut value = stored();
    value["steps"][0]["events"]["on_enter"][0]["config"]["rules"][0]["operation"] = json!("sett");
    value["steps"].as_array_mut().unwrap().insert(1, json!("stray"));
    let document = Document::read_value(&value).into_document().unwrap();
    assert_eq!(json!(document), value);
    assert_eq!(json!(Document::read(&document.to_yaml().unwrap()).document()), value);
}

#[test]
fn typed_fields_keep_the_meaning_that_kandev_gives_them() {
    let document: Document =
        "[{name: 5.60, position: 0x10, is_start_step: yes, x: yes, y: '010', z: 010}]"
            .parse()
            .unwrap();
    let expected = json!([{"name": "5.60", "position": 16, "is_start_step": true, "x": "yes", "y": "010", "z": 8}]);
    assert_eq!(json!(document), expected);
    assert_eq!(json!(document.to_yaml().unwrap().parse::<Document>().unwrap()), expected);
}

#[test]
fn awkward_text_survives_yaml() {
    for text in [
        "off",
        "1_000",
        "0b1",
        "2026-1-2",
        "<<",
        " a",
        "a\r\nb",
        "\n\n",
        " x\ny ",
        "a: b #c",
        "\u{feff}\u{85}",
        "~",
        "",
    ] {
        let value = json!({"on_enter": [{"type": "x", "config": {text: text}}]});
        let yaml = Document::read_value(&value).into_valid().unwrap().to_yaml().unwrap();
        assert_eq!(json!(yaml.parse::<Document>().unwrap()), value, "{yaml}");
    }
}

#[test]
fn rules_round_trip_through_export_and_import_without_profile_matching() {
    let document = Document::read_value(&stored()).into_valid().unwrap();
    let exported = document.workflows()[0].to_portable("Ship", |_| Some(Descriptor::new("Claude")));
    let yaml = exported.into_valid().unwrap().to_yaml().unwrap();
    let export: Document = yaml.parse().unwrap();
    let steps = &json!(export)["workflows"][0]["steps"];
    assert_eq!(
        steps[0]["events"]["on_comment"][0]["config"],
        json!({"step_position": 20, "requires_approval": true})
    );
    assert_eq!(
        steps[1],
        json!({"name": "Review", "position": 20, "pull_from_step_position": 10, "agent_profile": {"agent_name": "Claude"}})
    );

    let imported = export.workflows()[0].to_stored(
        "w",
        |step| format!("id-{}", step.position()),
        |_| vec!["p1".into()],
        |_| None,
    );
    assert_eq!(json!(imported.into_valid().unwrap()), stored());
}

#[test]
fn the_export_takes_the_lowest_version_that_holds_it() {
    let mut value = stored();
    value["steps"][1]["complete_task_on_enter"] = json!(true);
    let document = Document::read_value(&value).into_valid().unwrap();
    let mut with_options = Descriptor::new("Claude");
    with_options.config_options = Some([("effort".into(), "low".into())].into());
    for (descriptor, version) in [(Descriptor::new("Claude"), 2), (with_options, 3)] {
        let export = document.workflows()[0].to_portable("Ship", |_| Some(descriptor.clone()));
        assert_eq!(export.problems(), []);
        assert_eq!(json!(export.document())["version"], version);
    }
}

#[test]
fn a_conversion_says_what_it_could_not_carry() {
    let mut value = stored();
    value["steps"][1]["pull_from_step_id"] = json!("gone");
    let document = Document::read_value(&value).into_valid().unwrap();
    let export = document.workflows()[0].to_portable("Ship", |_| None);
    let codes: Vec<Code> = export.problems().iter().map(|problem| problem.code).collect();
    assert_eq!(
        codes,
        [Code::UnmappedProfile, Code::UnmappedProfile, Code::UnmappedProfile, Code::UnknownTarget]
    );
}

#[test]
fn an_edit_replaces_every_spelling_of_its_family_and_nothing_else() {
    let claude = json!({"agent_name": "claude ", "operation": "set", "model": "", "config_options": {" a": "b"}});
    let mut step = step_with(json!([
        {"agent_name": "Codex", "operation": "set", "model": "luna", "why": "cost"},
        claude,
        {"agent_name": "codex-acp", "operation": "keep"},
    ]));
    step.set_rule(Catalogue::builtin(), &Rule::new("codex", Operation::RestoreOriginal).unwrap())
        .unwrap();
    let expected =
        json!([{"agent_name": "codex", "operation": "restore_original", "why": "cost"}, claude]);
    assert_eq!(json!(step), json!(step_with(expected)));
}

#[test]
fn the_action_goes_with_its_last_rule() {
    let mut step = step_with(json!([{"agent_name": "codex", "operation": "keep"}]));
    step.remove_rule(Catalogue::builtin(), "Codex").unwrap();
    assert_eq!(json!(step), json!({"name": "Build", "events": {}}));
}

#[test]
fn pinned_and_invalid_steps_refuse_edits() {
    let keep = Rule::new("codex", Operation::Keep).unwrap();
    let mut pinned = Step::from_value(&json!({"name": "Build", "agent_profile_id": "p"})).unwrap();
    assert_eq!(
        pinned.set_rule(Catalogue::builtin(), &keep),
        Err(EditError::Pinned("Build".into()))
    );
    assert_eq!(
        step_with(json!([])).set_rule(Catalogue::builtin(), &keep),
        Err(EditError::InvalidEvents("Build".into()))
    );
}

#[test]
fn an_invalid_rule_cannot_be_built_or_deserialized() {
    assert_eq!(Rule::new(" ", Operation::Keep), Err(RuleError::BlankAgentName));
    assert_eq!(
        Rule::set("codex", &Configuration::new().with_model(" ")),
        Err(RuleError::NothingToSet)
    );
    assert!(
        serde_json::from_value::<Rule>(
            json!({"agent_name": "codex", "operation": "keep", "model": ""})
        )
        .is_err()
    );
}

#[test]
fn selection_follows_the_catalogue() {
    let keep = |name: &str| json!({"agent_name": name, "operation": "keep"});
    let step = step_with(json!([
        keep("codex"),
        keep("codex-acp"),
        keep("Claude"),
        keep("claude-acp"),
        keep("mine")
    ]));
    let rules = step.rules().unwrap();
    let families = Catalogue::builtin().families().iter().cloned();
    let catalogue: Catalogue = families.chain([Family::new("terminal", "Claude", "")]).collect();
    assert_eq!(rules.select(&catalogue, "Codex"), Selection::Conflict(2));
    assert_eq!(rules.select(&catalogue, "claude-acp"), Selection::Ambiguous("Claude".into()));
    assert_eq!(rules.select(&catalogue, "claude"), Selection::Ambiguous("claude".into()));
    assert_eq!(rules.select(&catalogue, "mine"), Selection::Rule(&rules.as_slice()[4]));
    assert_eq!(rules.select(&catalogue, "Mine"), Selection::NoRule);
}

#[test]
fn an_import_has_one_start_step_and_none_of_the_hosts_keys() {
    let text = "{version: 1, type: kandev_workflow, workflows: [{name: W, source: github, workspace_id: other, steps: [
        {name: A, is_start_step: true, created_at: 5}, {name: B, position: 1, is_start_step: true}]}]}";
    let document: Document = text.parse().unwrap();
    let stored =
        document.workflows()[0].to_stored("w", |step| step.name().into(), |_| Vec::new(), |_| None);
    let steps = json!([
        {"name": "A", "is_start_step": false, "id": "A", "workflow_id": "w"},
        {"name": "B", "position": 1, "is_start_step": true, "id": "B", "workflow_id": "w"},
    ]);
    assert_eq!(json!(stored.document()), json!({"name": "W", "steps": steps}));
}

#[test]
fn a_later_version_spells_out_that_done_completes_the_task() {
    let document: Document = "[{name: ' done ', position: 2}, {name: Done, position: 1, session_target: {kind: initial}}]".parse().unwrap();
    let steps = json!(document.workflows()[0].to_portable("W", |_| None).document())["workflows"]
        [0]["steps"]
        .take();
    assert_eq!(
        [&steps[0]["complete_task_on_enter"], &steps[1]["complete_task_on_enter"]],
        [true, false]
    );
}
