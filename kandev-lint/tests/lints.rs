//! Each lint: what it finds, what it says, and what it leaves alone.
#![cfg(test)]

use kandev_acp_model::{Catalogue, Family, SelectOption};
use kandev_lint::render::{self, Style};
use kandev_lint::{Checker, Lint};
use kandev_pathflow::{Analysis, Host, Moves};
use kandev_rules::Document;
use serde_json::{Value, json};

fn rules(rules: Value) -> Value {
    json!([{"type": "configure_session", "config": {"rules": rules}}])
}

fn set(mut values: Value) -> Value {
    values["agent_name"] = json!("codex");
    values["operation"] = json!("set");
    json!({"on_enter": rules(json!([values]))})
}

/// An export whose steps are named A, B, C…
fn export(steps: Value) -> Value {
    let step = |(position, step): (usize, &Value)| {
        let mut step = step.clone();
        step["name"] = json!(char::from(b'A' + position as u8));
        step["position"] = json!(position);
        step
    };
    let steps: Value = steps.as_array().unwrap().iter().enumerate().map(step).collect();
    json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "W", "steps": steps}]})
}

fn found_by(checker: Checker<'_>, document: &Value) -> Vec<String> {
    let findings = checker
        .with_host(Host::Engine)
        .with_moves(Moves::Board)
        .allowing("carry-on-board".parse().unwrap())
        .allowing("carry-on-drag".parse().unwrap())
        .check(&Document::read(&document.to_string()));
    findings
        .iter()
        .map(|finding| {
            format!(
                "{} {}: {}",
                finding.step.as_deref().unwrap_or("-"),
                finding.code,
                finding.help.as_deref().unwrap()
            )
        })
        .collect()
}

fn found(steps: Value) -> Vec<String> {
    found_by(Checker::default(), &export(steps))
}

fn codes(document: &Value) -> Vec<String> {
    found_by(Checker::default(), document)
        .iter()
        .map(|line| line.split(':').next().unwrap().to_owned())
        .collect()
}

fn keeping(names: &[&str]) -> Value {
    json!([{"events": {"on_enter": rules(names.iter().map(|name| json!({"agent_name": name, "operation": "keep"})).collect())}}])
}

#[test]
fn an_unknown_agent_gets_the_nearest_name() {
    assert_eq!(
        found(keeping(&["codx", "claude-code", "Gemini"])),
        ["A unknown-agent: did you mean `codex`?", "A unknown-agent: did you mean `claude-acp`?"]
    );
    assert!(
        found_by(Checker::new(&Catalogue::from_iter([])), &export(keeping(&["codx"]))).is_empty()
    );
}

#[test]
fn two_spellings_or_an_ambiguous_name_conflict() {
    assert_eq!(
        found(keeping(&["codex", "claude", "codex-acp"])),
        ["A family-conflict: merge the two into one"]
    );
    let twins = Catalogue::from_iter([Family::new("a", "Twin", ""), Family::new("b", "Twin", "")]);
    assert_eq!(
        found_by(Checker::new(&twins), &export(keeping(&["twin"]))),
        ["A family-conflict: use one of `a`, `b`"]
    );
}

#[test]
fn near_misses_are_found_and_other_unknown_names_are_not() {
    let step = |events: Value| found(json!([{"events": events}]));
    assert_eq!(
        step(set(json!({"model": "luna", "config_option": {}}))),
        ["A unknown-key: did you mean `config_options`?"]
    );
    assert_eq!(
        step(json!({"on_entry": rules(json!([]))})),
        ["A unknown-key: did you mean `on_enter`?"]
    );
    assert_eq!(
        step(json!({"on_enter": [{"type": "configure_sesion"}]})),
        ["A unknown-key: did you mean `configure_session`?"]
    );
    assert_eq!(
        step(json!({"on_exit": rules(json!([]))})),
        ["A unknown-key: move it to `on_enter`"]
    );
    assert_eq!(
        found(json!([{"on_enter": []}, {"wip_limt": 1}])),
        ["A unknown-key: put it under `events`", "B unknown-key: did you mean `wip_limit`?"]
    );
    assert!(found(json!([{"owner": "me", "events": {"on_pr_merged": [{"type": "send_mail", "config": {"rule": 1}}]}}])).is_empty());
    let mut document = export(json!([]));
    document["workflows"][0]["step"] = json!([]);
    assert_eq!(codes(&document), ["- unknown-key"]);
}

#[test]
fn reserved_options_say_where_they_belong() {
    let expected = [
        "A reserved-option: remove it, and use a `set_session_mode` action",
        "A reserved-option: move it up to the rule's own `model`",
    ];
    assert_eq!(
        found(
            json!([{"events": set(json!({"config_options": {"mode": "plan", "model": "luna"}}))}])
        ),
        expected
    );
}

#[test]
fn what_an_agent_lacks_is_listed_with_what_it_has() {
    let list = [
        SelectOption::new("model", "sol", ["sol", "luna"]),
        SelectOption::new("reasoning_effort", "low", ["low", "high"]),
    ];
    let checker = Checker::default().with_capabilities("Codex", list.into_iter().collect());
    let text = "on_enter:\n- type: configure_session\n  config:\n    rules:\n    - agent_name: codex\n      operation: set\n      model: lunar\n      config_options: {effort: low, reasoning_effort: hihg}\n    - {agent_name: claude, operation: set, model: any}\n";
    let shown: Vec<String> = checker
        .check(&Document::read(text))
        .iter()
        .map(|finding| render::text(finding, "flow.yml", text, Style::Plain))
        .collect();
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn a_rule_after_a_profile_switch_may_not_apply_unless_the_task_returns() {
    let (pinned, ruled) = (
        json!({"agent_profile": {"agent_name": "Claude"}}),
        json!({"events": set(json!({"model": "luna"}))}),
    );
    assert_eq!(codes(&export(json!([{}, pinned, {}, ruled]))), ["D rule-after-profile-switch"]);
    assert!(found(json!([{}, ruled, pinned])).is_empty());
    // The start step's profile launches the original session.
    assert!(found(json!([{"agent_profile": {"agent_name": "Codex"}}, ruled])).is_empty());
    assert_eq!(codes(&export(json!([pinned, ruled]))), ["B rule-never-runs"]);

    let mut returning = export(json!([{}, pinned, ruled]));
    returning["workflows"][0]["agent_profile"] = json!({"agent_name": "Codex"});
    // A task that has no session until B has a Claude for its original.
    assert_eq!(codes(&returning), ["C rule-after-profile-switch"]);
    returning["workflows"][0]["steps"][0]["events"] =
        json!({"on_enter": [{"type": "auto_start_agent"}]});
    assert!(codes(&returning).is_empty());
    returning["workflows"][0]["steps"][0]["profile_session_end_policy"] = json!("complete");
    assert_eq!(codes(&returning), ["C rule-after-profile-switch"]);
}

#[test]
fn a_rule_is_skipped_by_moves_that_do_not_run_on_enter() {
    let moving = |trigger: &str, events: &Value| {
        codes(&export(
            json!([{"events": {trigger: [{"type": "move_to_next"}]}}, {"events": events}]),
        ))
    };
    let setting = set(json!({"model": "luna"}));
    for (trigger, is_skipped) in [
        ("on_turn_start", true),
        ("on_comment", true),
        ("on_turn_complete", false),
        ("on_children_completed", false),
    ] {
        assert_eq!(
            moving(trigger, &setting),
            Vec::from_iter(is_skipped.then_some("B rule-skipped")),
            "{trigger}"
        );
    }
    assert!(moving("on_turn_start", &keeping(&["codex"])[0]["events"]).is_empty());
}

fn two_sets(second: Value) -> Value {
    export(
        json!([{"events": set(json!({"model": "sol", "config_options": {"effort": "max"}}))}, {"events": set(second)}]),
    )
}

#[test]
fn a_set_that_leaves_earlier_fields_is_a_note() {
    let findings = Checker::default()
        .with_host(Host::Engine)
        .check(&Document::read_value(&two_sets(json!({"model": "luna"}))));
    let expected = json!([
        "partial-carry",
        "note",
        ["A"],
        "`B` sets only some fields, so `codex-acp` may still run with `effort` = `max` from `A`"
    ]);
    assert_eq!(
        json!([findings[0].code, findings[0].severity, findings[0].sources, findings[0].message]),
        expected
    );
    assert!(
        codes(&two_sets(json!({"model": "luna", "config_options": {"effort": "low"}}))).is_empty()
    );
}

#[test]
fn allowing_never_silences_an_error() {
    let checker = Lint::ALL.iter().copied().fold(Checker::default(), Checker::allowing);
    let steps = json!([{"name": "A"}, {"name": "B"}]);
    assert_eq!(checker.check(&Document::read_value(&steps)), []);
    assert_eq!(
        checker.check(&Document::read_value(&json!({"name": "Template", "steps": steps})))[0].code,
        "duplicate-position"
    );
}

#[test]
fn explain_gives_each_value_its_source_and_knows_where_the_original_remains() {
    let jump = json!({"on_turn_complete": [{"type": "move_to_next"}, {"type": "move_to_step", "config": {"step_position": 2}}]});
    let steps = json!([{"events": jump}, {"events": set(json!({"model": "luna"}))}, {"events": set(json!({"config_options": {"effort": "max"}}))}]);
    let document = Document::read_value(&export(steps)).into_valid().unwrap();
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let overview = Checker::default().with_moves(Moves::Board).overview(&analysis);
    let rows = overview.rows("codex-acp", None);
    let values: Vec<Vec<_>> = rows
        .iter()
        .map(|row| {
            row.values
                .iter()
                .map(|value| (value.field.name(), value.value.zip(value.source)))
                .collect()
        })
        .collect();
    let luna = ("model", Some(("luna", "B")));
    assert_eq!(
        values,
        [vec![], vec![luna], vec![luna, ("model", None), ("effort", Some(("max", "C")))]]
    );
}

#[test]
fn names_stay_text_in_annotations_and_diagrams() {
    let name = "a%0A\n::error::[x](y) {0} \"]-->";
    let document = json!([{"name": name, "events": set(json!({"model": "luna"}))}, {"name": name, "position": 1}]).to_string();
    let reading = Document::read(&document);
    let finding = &Checker::default().with_host(Host::Engine).check(&reading)[0];
    let analysis = Analysis::new(&reading.document().unwrap().workflows()[0], Catalogue::builtin());

    let line = render::github(finding, "./a,b:c\n.yml");
    assert!(
        line.starts_with(r"::notice file=a%2Cb%3Ac\n.yml,line=1,")
            && line.contains(r"a%250A\n::error")
            && !line.contains('\n'),
        "{line}"
    );
    let mut sarif = render::Sarif::default();
    sarif.add(std::slice::from_ref(finding), "a b#.yml", reading.text());
    let log = sarif.finish();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b%23.yml"
    );
    assert!(result["message"]["text"].as_str().unwrap().contains(r"\[x\](y) {{0}}"));
    let flowchart = Checker::default().flowchart(&reading, &[analysis]);
    assert!(flowchart.contains("#34;#93;#45;#45;#62;<br>"));
}

#[test]
fn an_offered_option_beside_the_model_is_shown_its_place() {
    let checker = Checker::default()
        .with_capabilities("codex", kandev_testkit::strategy::full_capabilities());
    let document =
        export(json!([{"events": set(json!({"model": "luna", "effort": "max", "why": "cheap"}))}]));
    assert_eq!(found_by(checker, &document), ["A unknown-key: put it under `config_options`"]);
}

fn pin(agent: &str, model: &str) -> Value {
    json!({"agent_profile": {"agent_name": agent, "model": model}})
}

fn version_2(steps: Value) -> Value {
    let mut document = export(steps);
    document["version"] = json!(2);
    for step in document["workflows"][0]["steps"].as_array_mut().unwrap() {
        step["complete_task_on_enter"] = json!(false);
    }
    document
}

#[test]
fn pins_and_the_default_are_held_to_the_catalogue_and_to_what_is_offered() {
    let checker = Checker::default()
        .with_capabilities("codex", kandev_testkit::strategy::full_capabilities())
        .allowing("split-conversation".parse().unwrap());
    let mut document =
        export(json!([pin("Codex", "luna"), pin("Codex", "lunar"), pin("codex", "")]));
    document["workflows"][0]["agent_profile"] = json!({"agent_name": "Codex", "model": "retired"});
    let mut found = found_by(checker, &document);
    found.sort();
    assert_eq!(
        Vec::from_iter(found.iter().map(|line| line.split(':').next().unwrap())),
        ["- unknown-model", "B unknown-model", "C unknown-agent"]
    );
}

#[test]
fn a_target_may_leave_the_original_for_good_or_find_it_finished() {
    let target = |policy: &str| json!({"session_target": {"kind": "initial"}, "profile_session_start_policy": policy});
    let ruled = json!({"events": set(json!({"model": "luna"}))});
    assert_eq!(
        codes(&version_2(json!([{}, target("new"), ruled]))),
        ["C rule-after-profile-switch"]
    );
    assert!(codes(&version_2(json!([{}, pin("Claude", ""), target("reuse"), ruled]))).is_empty());
    let completing = json!({"profile_session_end_policy": "complete"});
    assert_eq!(
        codes(&version_2(json!([completing, pin("Claude", ""), target("reuse")]))),
        ["C target-finished"]
    );
    let both =
        json!([{"name": "A", "session_target": {"kind": "initial"}, "events": ruled["events"]}]);
    assert_eq!(codes(&both), ["A rules-with-target"]);
}

#[test]
fn only_pins_that_a_migration_would_join_are_a_note() {
    assert_eq!(
        codes(&export(json!([pin("Codex", "sol"), pin("Codex", "luna")]))),
        ["B split-conversation"]
    );
    assert!(
        found(json!([pin("Codex", "sol"), pin("Claude", "opus"), pin("Codex", "sol")])).is_empty()
    );
}

#[test]
fn what_keeps_a_valid_file_out_of_kandev_is_named() {
    let mut document = export(json!([{}, {}]));
    document["workflows"][0]["steps"][1]["name"] = json!("A");
    assert_eq!(codes(&document), ["A repeated-step-name"]);
    let padding = (1 << 20) - export(json!([{"prompt": ""}])).to_string().len();
    let of_size = |extra: usize| codes(&export(json!([{"prompt": "x".repeat(padding + extra)}])));
    assert_eq!([of_size(0), of_size(1)], [vec![], vec!["- export-too-large"]]);
}

#[test]
fn one_cause_is_one_entry() {
    let mut steps = vec![json!({"events": {"on_turn_complete": [{"type": "move_to_next"}]}}); 20];
    steps[0]["events"]["on_enter"] = set(json!({"model": "luna"}))["on_enter"].clone();
    let findings = Checker::default()
        .with_host(Host::Engine)
        .check(&Document::read_value(&export(json!(steps))));
    let entries = Vec::from_iter(render::by_cause(&findings));
    assert_eq!((findings.len(), entries.len()), (19, 1));
    assert!(entries[0].notes.last().unwrap().ends_with("`N` and 6 more"), "{:?}", entries[0].notes);
}
