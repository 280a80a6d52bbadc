//! Severities, allowances and requirements.
#![cfg(test)]

use kandev_lint::render::Sarif;
use kandev_lint::{Checker, Finding, FixScope, Lint, Policy, PolicyUsage, Remedy, UnplacedFile};
use kandev_pathflow::{Host, Moves};
use kandev_rules::{Code, Document};
use serde_json::json;

const CHEAP: &str = "{type: configure_session, config: {rules: [{agent_name: claude, operation: set, model: haiku, config_options: {effort: low}}]}}";
const RESTORE: &str = "{type: configure_session, config: {rules: [{agent_name: claude, operation: restore_original}]}}";

fn checker(policy: &str) -> Checker<'static> {
    Checker::default()
        .with_host(Host::Engine)
        .with_moves(Moves::Board)
        .with_policy(policy.parse::<Policy>().unwrap(), "boards/ship.yml")
}

/// Steps `A`, `B`, … with these further keys, in a workflow with these.
fn board(workflow: &str, steps: &[&str]) -> String {
    let steps = steps
        .iter()
        .zip('A'..)
        .enumerate()
        .map(|(at, (keys, name))| format!("  - {{name: {name}, position: {at}, {keys}}}\n"));
    format!(
        "version: 1\ntype: kandev_workflow\nworkflows:\n- name: Ship\n  {workflow}\n  steps:\n{}",
        String::from_iter(steps)
    )
}

fn on_enter(action: &str) -> String {
    format!("events: {{on_enter: [{action}]}}")
}

fn breaches(requirement: &str, board: &str) -> Vec<Finding> {
    let mut findings = checker(&format!("[[require]]\nsteps = ['C']\n{requirement}"))
        .check(&Document::read(board));
    findings.retain(|finding| finding.code == "unmet-requirement");
    findings
}

#[test]
fn a_requirement_holds_on_every_path_or_says_what_breaks_it() {
    let (cheap, restore, opus) = (
        on_enter(CHEAP),
        on_enter(RESTORE),
        "agent_profile: {agent_name: Claude, model: a/opus[1m], mode: plan}"
            .replace("a/opus[1m]", "'a/opus[1m]'"),
    );
    let (reset, codex) = (
        on_enter("{type: reset_agent_context}"),
        "agent_profile: {agent_name: Codex, model: luna}",
    );
    let (back, fresh) = (
        "events: {on_turn_complete: [{type: move_to_previous}]}",
        format!("{opus}, profile_session_start_policy: new"),
    );
    let skip = "events: {on_turn_start: [{type: move_to_next}]}";
    #[rustfmt::skip]
    let table = [
        ("models = ['*opus[1m]']",       board(&opus, &["", "", ""]),            ""),
        ("models = ['*opus*']",          board(&opus, &[&cheap, "", ""]),        "model `haiku` from `A`"),
        ("models = ['*opus*']",          board(&opus, &[&cheap, "", &restore]),  ""),
        ("models = ['*opus*']",          board(&opus, &[&cheap, skip, &restore]), "model `haiku` from `A`"),
        ("models = ['*opus*']",          board("", &[&opus, codex, ""]),         "model `luna` from `B`"),
        ("models = ['*opus*']",          board("", &["", "", ""]),               "any model"),
        ("models = ['haiku']",           board("", &["", "", &cheap]),           "any model"),
        ("original = true",              board("", &[&cheap, "", &restore]),     ""),
        ("original = true",              board("", &[&cheap, "", ""]),           "model `haiku` from `A`"),
        ("original = true",              board("", &["", codex, ""]),            "model `luna` from `B`"),
        ("original = true",              board("", &[&opus, codex, &fresh]),     ""),
        ("original = true",              board("", &[&opus, codex, &opus.replace("plan", "ask")]), ""),
        ("families = ['claude']",        board(&opus, &["", codex, ""]),         ""),
        ("families = ['claude']",        board("", &[&opus, codex, ""]),         "agent `codex-acp` from `B`"),
        ("families = ['claude']",        board("", &[&cheap, "", ""]),           "any agent"),
        ("options.effort = ['low']",     board(&opus, &[&cheap, "", ""]),        ""),
        ("options.effort = ['max']",     board(&opus, &[&cheap, "", ""]),        "`effort` `low` from `A`"),
        ("options.effort = ['max']",     board(&opus, &["", "", ""]),            "any `effort`"),
        ("modes = ['plan']",             board(&opus, &["", "", ""]),            ""),
        ("modes = ['ask']",              board(&opus, &["", "", ""]),            "mode `plan`"),
        ("fresh_context = true",         board("", &["", "", &reset]),           ""),
        ("fresh_context = true",         board(&opus, &["", "", codex]),         ""),
        ("fresh_context = true",         board("", &["", "", codex]),            "an earlier conversation"),
        ("fresh_context = true",         board("", &["", "", codex, back]),      "an earlier conversation"),
        ("fresh_context = true",         board("", &["", skip, &reset]),         "an earlier conversation"),
    ];
    for (requirement, board, expected) in table {
        let messages = Vec::from_iter(
            breaches(requirement, &board).into_iter().map(|finding| finding.message),
        );
        let is_right = messages.len() == usize::from(!expected.is_empty())
            && messages.iter().all(|message| message.contains(expected));
        assert!(is_right, "{requirement}\n{board}{messages:?}");
    }
}

#[test]
fn the_way_that_is_shown_is_the_shortest_that_breaks_it() {
    let jump = |to: usize| format!("{{type: move_to_step, config: {{step_position: {to}}}}}");
    let fork = format!("events: {{on_turn_complete: [{}, {}]}}", jump(2), jump(3));
    let rework =
        format!("events: {{on_enter: [{CHEAP}], on_turn_complete: [{}, {}]}}", jump(1), jump(2));
    let found = breaches(
        "original = true",
        &board(
            "",
            &[&fork, "", &format!("events: {{on_turn_complete: [{}]}}", jump(4)), &rework, ""],
        ),
    );
    assert_eq!(
        (&*found[0].notes[0], &*found[0].labels[0].message),
        ("by way of `A` → `D` → `C`", "set here, in `D`")
    );
}

fn codes(checker: &Checker<'_>, text: &str) -> Vec<String> {
    let one =
        |finding: Finding| format!("{} {}", finding.code, finding.step.unwrap_or(finding.message));
    checker.check(&Document::read(text)).into_iter().map(one).collect()
}

#[test]
fn only_a_real_comment_in_or_above_a_step_allows() {
    const ALLOW: &str = "# kandev-workflow: allow[carry-on-board]";
    let text = format!(
        "\
- name: A {ALLOW}
  position: 0
  {}
- name: B # why # kandev-workflow: allow[carry-on-bord, carry-on-board]
  position: 1
{ALLOW}
- name: C
  position: 2
- name: 'D {ALLOW}'
  position: 3
  prompt: |
    {ALLOW}
- {{name: E, position: 4}} {ALLOW}
- {{name: F, position: 5}} # kandev-workflow: alow
",
        on_enter(CHEAP)
    );
    for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(
            codes(&checker(""), &text),
            [
                "unused-allow this step has no `carry-on-board` to allow",
                "unused-allow `carry-on-bord` cannot be allowed",
                &format!("carry-on-board D {ALLOW}"),
                "carry-on-board F",
                "unused-allow this comment allows nothing",
            ]
        );
    }
    let promoted = checker("severity.carry-on-board = 'warning'");
    let added = promoted.fix(&text, Remedy::Keep, &FixScope::default()).unwrap().added;
    assert_eq!(Vec::from_iter(added.iter().map(|addition| addition.step_index)), [3, 5]);
}

#[test]
fn an_allowance_that_is_not_the_next_steps_does_not_silence_it() {
    const ALLOW: &str = "# kandev-workflow: allow[carry-on-board]";
    for (between, is_silenced) in [
        (format!("# - name: Old {ALLOW}"), false),
        (format!("  {ALLOW}"), false),
        (format!("{ALLOW}\n"), false),
        (format!("{ALLOW}\n# More."), true),
    ] {
        let text =
            format!("- name: A\n  {}\n{between}\n- {{name: B, position: 1}}", on_enter(CHEAP));
        let found = codes(&checker(""), &text);
        assert_eq!(!found.contains(&"carry-on-board B".to_owned()), is_silenced, "{text}");
    }
}

#[test]
fn a_model_that_is_not_offered_meets_no_requirement() {
    let checker = checker("[[require]]\nmodels = ['*']").with_capabilities(
        "claude",
        serde_json::from_value(
            json!([{"id": "model", "name": "Model", "category": "model", "type": "select",
            "currentValue": "opus", "options": [{"value": "opus", "name": "Opus"}]}]),
        )
        .unwrap(),
    );
    let text = board("agent_profile: {agent_name: Claude, model: opus}", &["", &on_enter(CHEAP)]);
    let found = codes(&checker, &text);
    assert_eq!(
        Vec::from_iter(found.iter().filter(|line| line.starts_with("unmet"))),
        ["unmet-requirement B"]
    );
}

#[test]
fn each_step_pattern_must_match_unless_a_file_is_unreadable() {
    let checker = checker("[[require]]\nsteps = ['A', 'Reveiw']\noriginal = true");
    let mut usage = PolicyUsage::default();
    checker.check_noting(&Document::read(&board("", &[""])), &mut usage);
    let messages =
        Vec::from_iter(checker.check_policy(&usage).into_iter().map(|finding| finding.message));
    assert_eq!(messages, ["the requirement for steps `Reveiw` matches no step"]);
    checker.check_noting(&Document::read("["), &mut usage);
    assert_eq!(checker.check_policy(&usage), []);
}

#[test]
fn an_allowance_is_narrowed_by_file_workflow_and_step_and_reported_if_idle() {
    let text = board("", &[&on_enter(CHEAP), "", ""]);
    for (narrowing, left) in [
        ("", 0),
        ("steps = ['B']", 1),
        ("workflows = ['Sh*']", 0),
        ("workflows = ['Other']", 2),
        ("files = ['*.yml']", 0),
        ("files = ['boards/']", 0),
        ("files = ['./boards/*.yml']", 0),
        ("files = ['/ship.yml']", 2),
        ("files = ['./']", 0),
        ("files = ['!boards/other.yml']", 2),
        ("files = ['*.yml', '!ship.yml']", 2),
        ("files = ['!ship.yml', 'boards']", 0),
    ] {
        let (checker, mut usage) = (
            checker(&format!("[[allow]]\ncode = 'carry-on-board'\n{narrowing}")),
            PolicyUsage::default(),
        );
        assert_eq!(
            checker.check_noting(&Document::read(&text), &mut usage).len(),
            left,
            "{narrowing}"
        );
        assert_eq!(checker.check_policy(&usage).len(), usize::from(left == 2), "{narrowing}");
    }
}

#[test]
fn kandevs_errors_stay_and_a_custom_family_is_known() {
    let strict = checker(
        "families = ['acme']\nseverity.missing-value = 'off'\n[[allow]]\ncode = 'missing-value'",
    );
    assert_eq!(strict.check(&Document::read("[{position: 0}]"))[0].code, "missing-value");
    let text = board("", &[&on_enter(&CHEAP.replace("claude", "acme"))]);
    assert_eq!((codes(&strict, &text).len(), codes(&checker(""), &text).len()), (0, 1));
}

#[test]
fn a_mistake_gets_its_line_and_what_was_meant() {
    for (text, line, message) in [
        ("\n[severty]", 2, "did you mean `severity`?"),
        ("[severity]\ncarry-foward = 'off'", 2, "did you mean `carry-forward`?"),
        ("[severity]\nsyntax = 'off'", 2, "it stays an error"),
        ("[severity]\n\ncarry-forward = 'warn'", 3, "did you mean `warning`?"),
        ("[[allow]]\ncode = 'carry-forward'\nstep = ['A']", 3, "did you mean `steps`?"),
        ("[[require]]\nsteps = ['A']", 1, "a requirement needs"),
        ("[[require]]\nsees = ['A']\nenforce = true", 1, "`enforce` needs"),
        ("[[require]]\nsees = ['A']\nfallback = ['a']", 1, "`fallback` needs"),
        ("[[require]]\nmodels = ['a']\nfallback = ['a']\nenforce = false", 1, "never tried"),
        ("[[require]]\nmodels = 'opus'", 2, "expected a sequence"),
        ("[[require]]\nmodels = []", 2, "the list is empty"),
    ] {
        let error = text.parse::<Policy>().unwrap_err();
        assert!(error.location.line == line && error.message.contains(message), "{text}: {error}");
    }
}

#[test]
fn the_schema_takes_what_the_reader_takes() {
    let schema = Policy::schema();
    for (policy, is_valid) in [
        (json!({"moves": "board", "host": "engine", "agents": ["codex"]}), true),
        (json!({"severity": {"carry-forward": "off"}, "allow": [{"code": "carry-on-drag"}]}), true),
        (
            json!({"require": [{"steps": ["A"], "options": {"effort": ["high"]}, "enforce": false}]}),
            true,
        ),
        (json!({"moves": "some"}), false),
        (json!({"other": 1}), false),
        (json!({"severity": {"no-such-code": "off"}}), false),
        (json!({"severity": {"carry-forward": "loud"}}), false),
        (json!({"allow": [{"steps": ["A"]}]}), false),
        (json!({"allow": [{"code": "no-such-code"}]}), false),
        (json!({"require": [{"models": []}]}), false),
        (json!({"require": [{"models": ["sol"], "model": "sol"}]}), false),
    ] {
        assert_eq!(jsonschema::is_valid(&schema, &policy), is_valid, "the schema, of {policy}");
        assert_eq!(
            serde_json::from_value::<Policy>(policy.clone()).is_ok(),
            is_valid,
            "the reader, of {policy}"
        );
    }
}

#[test]
fn sarif_keeps_the_most_severe_says_so_and_describes_every_code() {
    let text = board("", &[&on_enter(CHEAP), ""]);
    let (note, error) = (
        Checker::default().check(&Document::read(&text)),
        Checker::default().check(&Document::read("[")),
    );
    let mut sarif = Sarif::default();
    sarif.add(&vec![note[0].clone(); 25_000], "a.yml", &text);
    sarif.add(&error, "b.yml", "[");
    let run = sarif.finish()["runs"][0].take();
    assert_eq!(
        json!([run["results"].as_array().unwrap().len(), run["results"][24_999]["level"]]),
        json!([25_000, "error"])
    );
    assert_ne!(run["results"][0]["partialFingerprints"], run["results"][1]["partialFingerprints"]);
    assert!(run["invocations"].to_string().contains("1 more are left out"));

    let codes =
        Lint::ALL.iter().map(|lint| lint.code()).chain(Code::ALL.iter().map(|code| code.as_str()));
    let mut sarif = Sarif::default();
    for code in codes.chain(["too-many-findings"]) {
        let mut finding = note[0].clone();
        finding.code = code;
        sarif.add(&[finding], "a.yml", &text);
    }
    let log = sarif.finish();
    let rules = log["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    let meanings = std::collections::HashSet::<_>::from_iter(
        rules.iter().map(|rule| rule["shortDescription"].to_string()),
    );
    assert_eq!(meanings.len(), rules.len());
}

#[test]
fn a_step_can_be_required_to_have_seen_another() {
    let messages = |middle: &str| {
        let findings = breaches("sees = ['A']", &board("", &["prompt: Plan", middle, ""]));
        Vec::from_iter(findings.into_iter().map(|finding| finding.message))
    };
    assert_eq!(messages(&on_enter(CHEAP)), [""; 0]);
    let lost = ["`C` has not seen the turns of `A`, but the policy requires that"];
    assert_eq!(messages(&on_enter("{type: reset_agent_context}")), lost);
    assert!(
        messages("agent_profile: {agent_name: Codex, model: sol}")[0]
            .starts_with("`C` may not have seen")
    );
}

#[test]
fn a_requirement_about_settings_is_enforced_unless_it_says_otherwise() {
    for (keys, is_enforced) in [
        ("models = ['a']", true),
        ("models = ['a']\nfallback = ['a']", true),
        ("modes = ['ask']\nenforce = true", true),
        ("models = ['a']\nenforce = false", false),
        ("sees = ['A']", false),
        ("fresh_context = true", false),
        ("in_every_workflow = true", false),
    ] {
        let enforced = checker(&format!("[[require]]\n{keys}")).requirements(None, "A").enforced();
        assert_eq!(!enforced.is_empty(), is_enforced, "{keys}");
    }
}

#[test]
fn a_name_that_files_cannot_match_is_refused() {
    let policy = |keys: &str| format!("[[require]]\noriginal = true\n{keys}").parse::<Policy>();
    let (narrowed, for_all) = (policy("files = ['boards/*']").unwrap(), policy("").unwrap());
    let outside = |name: &'static str| (name, UnplacedFile::Outside(name.to_owned()));
    for (name, error) in [
        ("", UnplacedFile::Unnamed),
        ("-", UnplacedFile::Unnamed),
        ("./", UnplacedFile::Unnamed),
        ("/boards/a.yml", UnplacedFile::Absolute),
        (r"C:\boards\a.yml", UnplacedFile::Absolute),
        (r"\\host\boards\a.yml", UnplacedFile::Absolute),
        ("file:///boards/a.yml", UnplacedFile::Absolute),
        outside("../boards/a.yml"),
        outside(r"boards\..\..\a.yml"),
    ] {
        assert_eq!((narrowed.check_file(name), for_all.check_file(name)), (Err(error), Ok(())));
    }
    for name in ["boards/a.yml", r"boards\a.yml", "./old/../boards//a.yml"] {
        assert_eq!(narrowed.check_file(name), Ok(()));
        let checker = Checker::default().with_policy(narrowed.clone(), name);
        assert!(!checker.requirements(None, "A").is_empty(), "{name}");
    }
    let reaching = policy("files = ['../boards/*']").unwrap();
    assert_eq!(reaching.check_file("../boards/a.yml"), Ok(()));
    assert!(reaching.check_file("../../boards/a.yml").is_err());
}
