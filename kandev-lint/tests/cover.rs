//! What `check`, `fix` and `explain` cover with no flag: tasks as people really create and move them.
#![cfg(test)]

use std::collections::BTreeMap;

use kandev_acp_model::{Capabilities, Catalogue, SelectOption};
use kandev_lint::{
    Checker, Finding, FixScope, Policy, ProfileState, Remedy, StoredProfile, render,
};
use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Document, Severity};
use serde_json::{Value, json};

/// A step that prompts, with a `set` of this model unless it is empty.
fn step(name: &str, model: &str) -> Value {
    let rule = json!({"agent_name": "codex", "operation": "set", "model": model});
    let configure = json!({"type": "configure_session", "config": {"rules": [rule]}});
    let actions = (!model.is_empty()).then_some(configure).into_iter();
    json!({"name": name, "events": {"on_enter": Vec::from_iter(actions.chain([json!({"type": "auto_start_agent"})]))}})
}

fn codex(model: &str) -> Value {
    json!({"agent_name": "Codex", "model": model})
}

fn pinned(name: &str, profile: Value) -> Value {
    let mut step = step(name, "");
    step["agent_profile"] = profile;
    step
}

fn workflow(name: &str, default: Value, mut steps: Vec<Value>) -> Value {
    steps.iter_mut().zip(0..).for_each(|(step, position)| step["position"] = json!(position));
    json!({"name": name, "agent_profile": default, "steps": steps})
}

fn export(workflows: &[Value]) -> String {
    json!({"version": 1, "type": "kandev_workflow", "workflows": workflows}).to_string()
}

fn checker() -> Checker<'static> {
    let policy: Policy = "[[require]]\nsteps = ['Review']\nmodels = ['sol']".parse().unwrap();
    Checker::default().with_policy(policy, "")
}

fn errors(checker: &Checker<'_>, text: &str) -> Vec<Finding> {
    let findings = checker.check(&Document::read(text)).into_iter();
    findings.filter(|finding| finding.severity == Severity::Error).collect()
}

fn table(text: &str) -> String {
    let document: Document = text.parse().unwrap();
    let analysis = Analysis::of_each(document.workflows(), Catalogue::builtin()).last().unwrap();
    render::table(&checker().overview(&analysis), None)
}

#[test]
fn the_recommended_board_has_no_finding() {
    let mut steps = vec![
        json!({"name": "Backlog"}),
        step("Plan", "sol"),
        step("Build", "luna"),
        step("Review", "sol"),
    ];
    for step in &mut steps[1..] {
        step["events"]["on_enter"][0]["config"]["rules"][0]["config_options"] =
            json!({"effort": "high"});
    }
    steps.push(json!({"name": "Done"}));
    assert_eq!(
        checker().check(&Document::read(&export(&[workflow("Ship", codex("sol"), steps)]))),
        []
    );
}

#[test]
fn a_drag_past_a_step_is_one_error_and_fix_writes_the_rule_that_check_advises() {
    let steps =
        vec![step("Plan", "sol"), step("Build", "luna"), step("Test", "sol"), step("Review", "")];
    let text = export(&[workflow("Ship", codex("sol"), steps)]);
    let findings = checker().check(&Document::read(&text));
    let shown = Vec::from_iter(render::by_cause(&findings));
    assert_eq!(Vec::from_iter(shown.iter().map(|finding| finding.code)), ["unmet-requirement"]);
    assert_eq!(shown[0].sources, ["Build"]);

    let fixed = checker().fix(&text, Remedy::Restore, &FixScope::default()).unwrap();
    let [added] = &fixed.added[..] else { panic!("{fixed:?}") };
    let advised = findings.iter().find_map(|finding| finding.suggestion.as_ref()).unwrap();
    assert!(added.step == "Review" && advised.contains(&format!("{:#}", added.rule)), "{advised}");
    assert_eq!(checker().check(&Document::read(&fixed.document)), []);
}

#[test]
fn start_task_passes_over_an_idle_column_and_skips_the_first_rule() {
    let text = export(&[workflow(
        "Ship",
        codex("mini"),
        vec![json!({"name": "Inbox"}), step("Review", "sol")],
    )]);
    let [error] = &errors(&checker(), &text)[..] else { panic!() };
    assert!(error.message.contains("model `mini`"), "{error:?}");
    assert!(error.help.as_ref().unwrap().contains("--default --family codex-acp --model sol"));
    insta::assert_snapshot!(table(&text));
}

#[test]
fn a_card_from_another_workflow_keeps_its_settings_in_a_pin_of_its_profile() {
    let release = workflow("Release", Value::Null, vec![pinned("Review", codex("sol"))]);
    assert_eq!(errors(&checker(), &export(std::slice::from_ref(&release))), []);
    let chores = |default: &str| {
        workflow("Chores", codex(default), vec![step("Plan", ""), step("Build", "luna")])
    };
    assert_eq!(errors(&checker(), &export(&[chores("terra"), release.clone()])), []);
    let text = export(&[chores("sol"), release]);
    assert!(errors(&checker(), &text)[0].message.contains("`luna` from `Build` of `Chores`"));
    assert!(table(&text).contains("luna (sent from Chores)"));
}

#[test]
fn a_pin_that_the_import_drops_does_not_run_on_kandev() {
    let review = pinned("Review", json!({"agent_name": "codex", "model": "sol"}));
    let text = export(&[workflow("Ship", codex("mini"), vec![step("Plan", ""), review])]);
    assert!(errors(&checker(), &text)[0].message.contains("model `mini`"));
    assert!(table(&text).contains("Review  2             Codex mini"), "{}", table(&text));
}

#[test]
fn a_terminal_gets_no_rule_and_a_fallback_counts_unless_the_model_is_offered() {
    let knowing = |change: fn(&mut StoredProfile)| {
        let mut settings = Descriptor::new("Codex");
        settings.model = "sol".to_owned();
        let mut profile = StoredProfile::new("Strong", settings, ProfileState::Enabled);
        change(&mut profile);
        checker().with_all_profiles(&BTreeMap::from([("strong".to_owned(), profile)]))
    };
    let stored = |mut review: Value| {
        review["position"] = json!(1);
        let mut plan = step("Plan", "");
        (plan["position"], plan["agent_profile_id"]) = (json!(0), json!("strong"));
        json!([plan, review]).to_string()
    };
    let document: Document = stored(step("Build", "luna")).parse().unwrap();
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let usual_model = |checker: Checker<'_>| {
        let build = checker.overview(&analysis).steps(Some(1)).next().unwrap();
        build.may_run_with[0].runs_with.model.clone().unwrap()
    };
    assert_eq!(usual_model(knowing(|_| ())), "luna");
    assert_eq!(usual_model(knowing(|profile| profile.is_terminal = true)), "sol");

    let review = stored(json!({"name": "Review", "agent_profile_id": "strong"}));
    assert_eq!(errors(&knowing(|_| ()), &review), []);
    let with_fallback = knowing(|profile| profile.fallback_model = Some("mini".to_owned()));
    assert!(errors(&with_fallback, &review)[0].message.contains("model `mini`"));
    let offered = Capabilities::from_iter([SelectOption::new("model", "sol", ["sol", "mini"])]);
    assert_eq!(errors(&with_fallback.with_capabilities("codex", offered), &review), []);
}

#[test]
fn past_the_limit_one_finding_says_so_and_no_requirement_passes() {
    let board = |count: usize| {
        let steps = (1..count).map(|number| step(&format!("Step {number}"), "sol"));
        export(&[workflow("Long", codex("sol"), steps.chain([step("Review", "sol")]).collect())])
    };
    let codes = |checker: Checker<'_>, count| {
        Vec::from_iter(
            checker.check(&Document::read(&board(count))).iter().map(|finding| finding.code),
        )
    };
    assert!(codes(checker(), 500).is_empty());
    assert_eq!(codes(checker(), 501), ["unchecked-requirement"]);
    assert_eq!(codes(Checker::default(), 501), ["too-many-paths"]);
}

#[test]
fn a_pin_that_a_rule_overrides_is_a_warning_with_no_policy() {
    let codes = |pin: &str| {
        let steps = vec![step("Plan", "sol"), step("Build", "luna"), pinned("Review", codex(pin))];
        let findings = Checker::default().check(&Document::read(&export(&[workflow(
            "Ship",
            codex("sol"),
            steps,
        )])));
        Vec::from_iter(
            findings
                .iter()
                .filter(|finding| finding.severity > Severity::Note)
                .map(|finding| finding.code),
        )
    };
    assert_eq!([codes("sol"), codes("terra")], [vec!["pin-overridden"], vec![]]);
}

#[test]
fn fix_does_not_write_a_cheap_default_into_the_review() {
    let steps = vec![step("Plan", "sol"), step("Build", "luna"), step("Review", "")];
    let text = export(&[workflow("Ship", codex("luna"), steps)]);
    let fixed = checker().fix(&text, Remedy::Restore, &FixScope::default()).unwrap();
    assert_eq!(
        Vec::from_iter(fixed.added.iter().map(|added| added.rule.operation().name())),
        ["restore_original"]
    );
}
