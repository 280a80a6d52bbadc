//! `set_rule`, `replace_model`, `migrate` and `diff`.
#![cfg(test)]

use kandev_acp_model::{Catalogue, SelectOption};
use kandev_lint::{
    ChangeError, Checker, MigrateOptions, Migration, render, replace_model, set_rule,
};
use kandev_pathflow::Moves;
use kandev_rules::{Document, Operation};
use serde_json::{Value, json};

const PINNED: &str = include_str!("../../examples/pinned-profiles.yml");

fn export(steps: Value) -> String {
    let mut steps = steps;
    for (position, step) in steps.as_array_mut().unwrap().iter_mut().enumerate() {
        step["name"] =
            step.get("name").cloned().unwrap_or(json!(char::from(b'A' + position as u8)));
        (step["position"], step["complete_task_on_enter"]) = (json!(position), json!(false));
    }
    json!({"version": 2, "type": "kandev_workflow", "workflows": [{"name": "W", "steps": steps}]})
        .to_string()
}

fn pin(agent: &str, model: &str, more: Value) -> Value {
    let mut step = more;
    step["agent_profile"] = json!({"agent_name": agent, "model": model});
    step
}

fn setting(model: &str) -> Value {
    let rule = json!({"agent_name": "claude", "operation": "set", "model": model});
    json!({"on_enter": [{"type": "configure_session", "config": {"rules": [rule]}}]})
}

fn starting() -> Value {
    json!({"events": {"on_enter": [{"type": "auto_start_agent"}]}})
}

fn migration(steps: Value) -> Migration {
    Checker::default().migrate(&export(steps), None).unwrap().workflows.remove(0)
}

fn markdown(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.parse::<Document>().unwrap());
    let changes = Checker::default().diff(old.workflows(), new.workflows());
    render::changes_as_markdown(&changes, Catalogue::builtin())
}

#[test]
fn a_migration_joins_conversations_and_changes_no_step() {
    let migrated = Checker::default().migrate(PINNED, None).unwrap();
    insta::assert_snapshot!(migrated.document);
    let workflow = &migrated.workflows[0];
    assert_eq!((workflow.conversations_before, workflow.conversations_after), (3, 2));
    let [old, new] = [PINNED, &migrated.document].map(|text| text.parse::<Document>().unwrap());
    assert_eq!(
        Checker::default().with_moves(Moves::Board).diff(old.workflows(), new.workflows()),
        []
    );
    assert_eq!(Checker::default().check(&Document::read(&migrated.document)), []);
    assert_eq!(
        Checker::default().migrate(&migrated.document, None).unwrap().document,
        migrated.document
    );
}

#[test]
fn a_pin_that_stays_says_why() {
    let (first, second) = (pin("Codex", "sol", json!({})), pin("Codex", "luna", json!({})));
    let reason = |last: Value| {
        let mut steps = vec![first.clone(), second.clone()];
        steps.extend(last.as_array().unwrap().iter().cloned());
        let migrated = migration(json!(steps));
        assert!(migrated.converted.contains(&"B".to_owned()), "{migrated:?}");
        migrated
            .staying
            .iter()
            .map(|pin| format!("{} {}", pin.step, pin.reason))
            .collect::<Vec<_>>()
    };
    let terra = |more: Value| pin("Codex", "terra", more);
    assert_eq!(reason(json!([pin("Claude", "opus", json!({}))])), ["C other-agent"]);
    assert_eq!(
        reason(json!([terra(json!({"profile_session_start_policy": "new"}))])),
        ["C new-session"]
    );
    assert_eq!(
        reason(json!([terra(json!({})), {"session_target": {"kind": "step", "step_position": 2}}])),
        ["C targeted"]
    );
    let early = json!({"events": {"on_turn_start": [{"type": "move_to_next"}]}});
    let staying = migration(json!([first, second, early, terra(json!({}))])).staying;
    assert_eq!(
        Vec::from_iter(staying.iter().map(|pin| (pin.step.as_str(), pin.reason))),
        // A card that is dragged back to C would have its message answered in another session than it had.
        [("A", "no-gain"), ("B", "skipped-arrival"), ("D", "skipped-arrival")]
    );
}

#[test]
fn a_converted_step_keeps_its_mode_and_still_starts_its_prompt() {
    let second = pin("Codex", "luna", json!({"prompt": "Go"}));
    // Start task would pass over the first step, once only the second has `auto_start_agent`.
    let staying = migration(json!([pin("Codex", "sol", json!({})), second])).staying;
    assert_eq!(staying[1].reason, "starts-task");
    let mut steps = json!([pin("Codex", "sol", starting()), second]);
    steps[0]["agent_profile"]["mode"] = json!("read-only");
    steps[1]["agent_profile"]["mode"] = json!("agent");
    let mut options = MigrateOptions::default();
    options.accepted_modes.push("read-only".to_owned());
    let document: Document = Checker::default()
        .migrate_with(&export(steps), &options)
        .unwrap()
        .document
        .parse()
        .unwrap();
    let step = &document.workflows()[0].steps()[1];
    assert_eq!(
        (step.is_pinned(), step.session_mode(), step.starts_prompt(false)),
        (false, Some("agent"), true)
    );
}

#[test]
fn a_diff_names_the_step_that_a_model_is_inherited_from() {
    let board = |review: Value| {
        let steps = json!([pin("Claude", "opus", json!({})), {"name": "Implement", "events": setting("haiku")}, {"name": "Review", "events": review}]);
        export(steps)
    };
    assert_eq!(
        markdown(&board(setting("opus")), &board(json!({}))),
        "### W\n\n- Review: opus → haiku, inherited from Implement\n"
    );
}

#[test]
fn names_stay_text_in_markdown() {
    let board =
        |model: &str| export(json!([pin("Claude", model, json!({"name": "@all #1 <b>`x`\n# y"}))]));
    assert_eq!(
        markdown(&board("opus[1m]"), &board("www.example.com")),
        "### W\n\n- `` @all #1 <b>`x`\\n# y ``: `opus[1m]` → `www.example.com`\n"
    );
}

#[test]
fn a_model_is_replaced_in_one_familys_rules_pins_and_default() {
    let steps = json!([pin("Claude", "old", json!({})), {"events": setting("old")}, pin("Codex", "old", json!({})), {"events": setting("older")}]);
    let text = export(steps).replace(
        r#""name":"W""#,
        r#""agent_profile":{"agent_name":"Claude","model":"old"},"name":"W""#,
    );
    let edited = replace_model(&text, Catalogue::builtin(), "claude-acp", "old", "new").unwrap();
    assert_eq!(
        Vec::from_iter(edited.changed.iter().map(|place| place.step.as_deref())),
        [None, Some("A"), Some("B")]
    );
    assert_eq!(edited.document.replace(r#""new""#, r#""old""#), text);
    assert_eq!(edited.document.matches(r#""new""#).count(), 3);
}

#[test]
fn a_rule_is_refused_where_it_cannot_stand() {
    let text = export(
        json!([pin("Claude", "", json!({})), {"session_target": {"kind": "initial"}}, {"name": "Twin"}, {"name": "Twin"}]),
    );
    let keep = |step: &str| {
        set_rule(&text, Catalogue::builtin(), None, step, "claude", Some(Operation::Keep))
            .unwrap_err()
    };
    assert!(matches!(keep("A"), ChangeError::Edit(_)));
    assert!(matches!(keep("B"), ChangeError::HasTarget(_)));
    assert!(matches!(keep("Twin"), ChangeError::AmbiguousStep { .. }));
    assert!(matches!(keep("Nope"), ChangeError::UnknownName(_)));
}

fn board(steps: &str) -> String {
    format!("version: 1\ntype: kandev_workflow\nworkflows:\n- name: Board\n  steps:\n{steps}")
}

#[test]
fn a_migrated_pin_leaves_its_comments() {
    let text = board(
        "  - name: Plan
    position: 0
    events: {on_enter: [{type: auto_start_agent}]}
    # Legal wants it.
    agent_profile:
      agent_name: Claude
      model: 'opus #1' # Do not lower.
  - name: Build
    position: 1
    agent_profile: {agent_name: Claude, model: haiku} # Cheap.
    events:
      on_enter: [{type: auto_start_agent}]
  - events: {on_enter: [{type: auto_start_agent}]}
    name: Test
    position: 2
    # Agreed.
    agent_profile: {agent_name: Claude, model: sonnet} # For now.
  - {name: Review, position: 3, # Strong.
     agent_profile: {agent_name: Claude, # Ours.
       model: opus}}
",
    );
    let migrated = Checker::default().migrate(&text, None).unwrap();
    for kept in ["    # Legal wants it.\n    # Do not lower.\n", "    # Cheap.\n    events:\n"] {
        assert!(migrated.document.contains(kept), "{}", migrated.document);
    }
    assert_eq!(migrated.workflows[0].converted.len(), 4);
    for comment in ["# Agreed.", "# For now.", "# Strong.", "# Ours."] {
        assert!(migrated.document.contains(comment), "{}", migrated.document);
    }
}

#[test]
fn a_pin_stays_where_a_step_would_lose_turns_or_gain_a_mode() {
    let reasons = |steps: Value| {
        let staying = migration(steps).staying.into_iter().filter(|pin| pin.reason != "no-gain");
        Vec::from_iter(staying.map(|pin| format!("{} {}", pin.step, pin.reason)))
    };
    let claude = |model: &str| pin("Claude", model, json!({}));
    let resetting =
        pin("Claude", "sonnet", json!({"events": {"on_enter": [{"type": "reset_agent_context"}]}}));
    assert_eq!(
        reasons(json!([claude("opus"), claude("haiku"), resetting, claude("haiku")])),
        ["C loses-turns"]
    );
    let mut bypassing = claude("haiku");
    bypassing["agent_profile"]["mode"] = json!("bypassPermissions");
    assert_eq!(reasons(json!([claude("opus"), bypassing])), ["B mode"]);
    let unmatched = |model: &str| pin("claude-acp", model, json!({}));
    assert_eq!(
        reasons(json!([unmatched("opus"), unmatched("haiku")])),
        ["A dropped-by-import", "B dropped-by-import"]
    );
}

#[test]
fn a_review_is_told_to_see_the_work_unless_its_pin_is_kept() {
    let text =
        export(json!(["opus", "haiku", "sonnet"].map(|model| pin("Claude", model, starting()))));
    let joined = Checker::default().migrate(&text, None).unwrap().workflows.remove(0);
    assert!(joined.notes.contains(&"`C`: now sees the turns of `A`, `B`".to_owned()), "{joined:?}");
    let mut options = MigrateOptions::default();
    options.keep_pins.push("C".to_owned());
    let apart = Checker::default().migrate_with(&text, &options).unwrap().workflows.remove(0);
    assert_eq!((apart.conversations_after, apart.staying[0].reason), (2, "kept"));
    assert!(!apart.notes.iter().any(|note| note.starts_with("`C`: now sees")));
}

#[test]
fn a_diff_shows_exchanged_models_and_lost_turns() {
    let starting = export(json!([{"events": {"on_enter": [{"type": "auto_start_agent"}]}}]));
    assert_eq!(
        markdown(&starting, &export(json!([{}]))),
        "### W\n\n- A: no longer starts its prompt\n"
    );
    let board = |usual: &str, rare: &str| {
        let mut skipping = setting(usual);
        skipping["on_turn_complete"] =
            json!([{"type": "move_to_step", "config": {"step_position": 3}}]);
        export(
            json!([pin("Claude", "sonnet", json!({})), {"events": skipping}, {"events": setting(rare)}, {}]),
        )
    };
    let exchanged = markdown(&board("opus", "haiku"), &board("haiku", "opus"));
    assert!(
        exchanged.contains("- D: haiku → opus after A, B, C; opus → haiku after A, B"),
        "{exchanged}"
    );
    let board =
        |actions: Value| export(json!([{"prompt": "Plan"}, {"events": {"on_enter": actions}}]));
    assert_eq!(
        markdown(&board(json!([])), &board(json!([{"type": "reset_agent_context"}]))),
        "### W\n\n- B: no longer sees A\n"
    );
}

#[test]
fn a_renamed_step_is_followed_once_though_its_position_is_repeated() {
    let board_with = |middle: &str| {
        board(&format!(
            "  - {{name: Plan, position: 0, prompt: Plan}}\n{middle}  - {{name: Review, position: 2}}\n"
        ))
    };
    let old = board_with("  - {name: Build, position: 1, prompt: Build}\n");
    let new = board_with(concat!(
        "  - {name: Make, position: 1, events: {on_enter: [{type: reset_agent_context}]}}\n",
        "  - {name: Copy, position: 1}\n",
    ));
    let [old, new] = [&old, &new].map(|text| Document::read(text));
    let [old, new] = [&old, &new].map(|reading| reading.document().unwrap().workflows());
    let changes = Checker::default().diff(old, new);
    let renamed = changes.iter().find(|change| change.step == "Make").unwrap();
    assert_eq!(renamed.no_longer_sees, ["Plan"]);
}

#[test]
fn a_pin_stays_if_it_has_other_permissions_or_would_undo_a_rule() {
    let reasons = |checker: Checker<'_>, steps: &str| {
        let migrated = checker.migrate(&board(steps), None).unwrap();
        Vec::from_iter(migrated.workflows[0].staying.iter().map(|pin| pin.reason))
    };
    let allow_all =
        SelectOption::new("allow_all", "off", ["on", "off"]).with_category("permissions");
    let checker = Checker::default()
        .with_capabilities("copilot", [allow_all].into_iter().collect())
        .allowing("reserved-option".parse().unwrap());
    let pins = "  - {name: A, position: 0, agent_profile: {agent_name: Copilot, model: a, config_options: {allow_all: 'on'}}}
  - {name: B, position: 1, agent_profile: {agent_name: Copilot, model: b, config_options: {allow_all: 'off'}}}";
    assert!(reasons(checker, pins).contains(&"permission"));
    let ruled = "  - {name: A, position: 0, events: {on_enter: [{type: configure_session, config: {rules: [{agent_name: claude, operation: set, model: opus}]}}]}}
  - {name: B, position: 1, agent_profile: {agent_name: Claude, model: haiku}}
  - {name: C, position: 2, session_target: {kind: initial}}";
    let ruled = board(&ruled.replace("position:", "complete_task_on_enter: false, position:"))
        .replace("version: 1", "version: 2");
    let staying = Checker::default().migrate(&ruled, None).unwrap().workflows.remove(0).staying;
    assert_eq!(Vec::from_iter(staying.iter().map(|pin| pin.reason)), ["no-gain"]);
}

#[test]
fn diff_does_not_pass_over_options_that_are_too_many_to_follow() {
    let hub = |value: &str| {
        let step = |at: usize| {
            let rule = json!({"agent_name": "codex", "operation": "set", "config_options": {format!("o{at}"): if at == 3 { value } else { "low" }}});
            let moves: Value = (0..17)
                .map(|to| json!({"type": "move_to_step", "config": {"step_id": to.to_string()}}))
                .collect();
            json!({"id": at.to_string(), "name": at.to_string(), "position": at, "events": {"on_enter": [{"type": "configure_session", "config": {"rules": [rule]}}], "on_turn_complete": moves}})
        };
        Document::read_value(&(0..17).map(step).collect()).into_valid().unwrap()
    };
    let changes = |new: &str| Checker::default().diff(hub("low").workflows(), hub(new).workflows());
    assert!(
        changes("low").is_empty()
            && changes("max").iter().any(|change| change.step == "3" && change.has_more)
    );
}
