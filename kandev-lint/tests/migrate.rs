//! No step is worse off after `migrate`.
#![cfg(test)]

use kandev_acp_model::Capabilities;
use kandev_lint::{Checker, MigrateOptions, Migration, Policy};
use kandev_rules::Document;
use serde_json::{Value, json};

/// Steps that prompt, each `NAME`, `NAME=MODEL` or `NAME=MODEL/MODE`. `opus` is Claude's, and any other model Kimi's.
fn workflow(name: &str, words: &str) -> Value {
    let step = |(position, word): (usize, &str)| {
        let (name, pin) = word.split_once('=').unwrap_or((word, ""));
        let (model, mode) = pin.split_once('/').unwrap_or((pin, "ask"));
        let mut step = json!({"name": name, "position": position, "events": {"on_enter": [{"type": "auto_start_agent"}]}});
        if !model.is_empty() {
            let agent = if model == "opus" { "Claude" } else { "Kimi" };
            step["agent_profile"] = json!({"agent_name": agent, "model": model, "mode": mode});
        }
        step
    };
    json!({"name": name, "steps": Value::from_iter(words.split(' ').enumerate().map(step))})
}

fn export(workflows: &[Value]) -> String {
    json!({"version": 1, "type": "kandev_workflow", "workflows": workflows}).to_string()
}

fn migration(checker: &Checker<'_>, words: &str) -> Migration {
    checker.migrate(&export(&[workflow("Ship", words)]), None).unwrap().workflows.remove(0)
}

fn reviewing_on_sol() -> Checker<'static> {
    let policy: Policy = "[[require]]\nsteps = ['Review']\nmodels = ['sol']".parse().unwrap();
    Checker::default().with_policy(policy, "board.json")
}

#[test]
fn a_rule_names_the_option_that_a_cheap_model_resets() {
    let effort = |values: &[&str]| {
        let options =
            Value::from_iter(values.iter().map(|value| json!({"value": value, "name": value})));
        json!({"type": "select", "id": "effort", "name": "Effort", "currentValue": values[0], "options": options})
    };
    let models = json!({"type": "select", "id": "model", "name": "Model", "currentValue": "sol", "options": [
        {"value": "sol", "name": "sol"},
        {"value": "mini", "name": "mini", "_meta": {"kandev-workflow/configOptions": [effort(&["low"])]}},
        {"value": "nano", "name": "nano", "_meta": {"kandev-workflow/configOptions": []}},
    ]});
    let list: Capabilities =
        serde_json::from_value(json!([models, effort(&["high", "low"])])).unwrap();
    let checker = Checker::default().with_capabilities("kimi", list);
    let text = export(&[workflow("Ship", "Plan=sol Build=mini Test=nano Review=sol")]);
    let document: Document = checker.migrate(&text, None).unwrap().document.parse().unwrap();
    let rules = document.workflows()[0]
        .steps()
        .iter()
        .map(|step| step.rules().unwrap().as_slice()[0].operation().values().unwrap().to_string());
    let strong = "model=sol, effort=high";
    assert_eq!(Vec::from_iter(rules), [strong, "model=mini, effort=low", "model=nano", strong]);
}

#[test]
fn the_result_opens_with_the_default_and_the_steps_that_may_fall_to_it() {
    let migrated = migration(&Checker::default(), "Triage=luna Build=mini Review=sol");
    assert_eq!(
        migrated.summary.unwrap(),
        "The default profile of `Ship` is now `Kimi` `luna` in mode `ask`, and a task whose rule is skipped runs on it in `Build`, `Review`; \
         without the guard, a card that is moved during a turn keeps the settings that it has."
    );
    assert!(migrated.warning.unwrap().contains("`auto_approve`, launcher, environment"));
    assert!(migrated.notes.iter().any(|note| note.contains("can no longer replace the pin")));
}

#[test]
fn a_required_step_keeps_its_pin_where_the_default_is_too_weak() {
    let migrated = migration(&reviewing_on_sol(), "Triage=luna Build=mini Review=sol");
    assert_eq!(migrated.converted, ["Triage", "Build"]);
    let pin = &migrated.staying[0];
    assert!(pin.message.contains("unmet-requirement") && pin.path == ["Review"], "{pin:?}");
}

#[test]
fn a_task_from_start_task_keeps_the_model_that_a_person_picked() {
    let migrated = migration(&Checker::default(), "Plan Build=mini Review=sol");
    let pin = migrated.staying.iter().find(|pin| pin.reason == "picked").unwrap();
    assert!(migrated.converted.is_empty() && pin.path == ["Plan"], "{migrated:?}");
    assert_eq!(pin.help, "pin `Plan`, or give the workflow a default profile");
}

#[test]
fn a_step_gets_the_defaults_mode_only_if_the_author_accepts_it() {
    let text = export(&[workflow("Ship", "Plan=sol/plan Build=luna/auto")]);
    let accepting = |mode: &str| {
        let mut options = MigrateOptions::default();
        options.accepted_modes.push(mode.to_owned());
        Checker::default().migrate_with(&text, &options).unwrap().workflows.remove(0)
    };
    let pin = &accepting("auto").staying[1];
    assert!(
        pin.message.starts_with("`Build` would run in mode `plan` in place of mode `auto`"),
        "{pin:?}"
    );
    assert!(pin.help.contains("--accept-mode") && pin.path == ["Plan", "Build"], "{pin:?}");
    assert_eq!(accepting("plan").converted, ["Plan", "Build"]);
}

#[test]
fn a_step_that_follows_a_dragged_cards_session_keeps_doing_so() {
    let refused = migration(&Checker::default(), "Plan=sol Build=luna Test Review=opus");
    let pin = refused.staying.iter().find(|pin| pin.reason == "changes-other-step").unwrap();
    assert!(pin.path.ends_with(&["Review".to_owned(), "Test".to_owned()]), "{pin:?}");
    assert!(
        pin.message.starts_with("`Test` would run on `kimi-acp` in place of `claude-acp`"),
        "{pin:?}"
    );
    // The author takes the advice.
    assert!(pin.help.starts_with("pin `Test`"));
    let advised = migration(&Checker::default(), "Plan=sol Build=luna Test=luna Review=opus");
    assert_eq!(advised.converted, ["Plan", "Build", "Test"]);
}

#[test]
fn no_requirement_of_another_workflow_becomes_unmet() {
    let pinned = |name| workflow(name, "Plan=sol Build=luna Review=sol");
    let (checker, text) = (reviewing_on_sol(), export(&[pinned("Ship"), pinned("Chores")]));
    let errors = |text: &str| {
        let findings = checker.check(&Document::read(text));
        findings.iter().filter(|finding| finding.code == "unmet-requirement").count()
    };
    let alone = checker.migrate(&text, Some(0)).unwrap();
    assert_eq!((errors(&text), &alone.document), (0, &text));
    assert!(
        alone.workflows[0].staying.iter().any(|pin| pin.help.contains("together")),
        "{alone:?}"
    );

    let together = checker.migrate(&text, None).unwrap();
    assert!(together.workflows.iter().all(|migration| migration.converted.len() == 3));
    assert_eq!(errors(&together.document), 0);
}

#[test]
fn split_conversation_is_noted_only_where_migrate_delivers() {
    let cases = [
        ("Plan=sol Build=luna", true),
        ("Plan=sol/plan Build=luna/auto", false),
        ("Plan Build=mini Review=sol", false),
        ("Plan=sol Build=luna Test Review=opus", false),
    ];
    for (words, delivers) in cases {
        let findings =
            Checker::default().check(&Document::read(&export(&[workflow("Ship", words)])));
        let is_noted = findings.iter().any(|finding| finding.code == "split-conversation");
        let has_changed = migration(&Checker::default(), words).summary.is_some();
        assert_eq!([is_noted, has_changed], [delivers; 2], "{words}");
    }
}
