//! What `check`, `fix` and `diff` say of the released Kandev, of drags, and of who picks what.
#![cfg(test)]

use kandev_acp_model::{Capabilities, Catalogue};
use kandev_lint::{Checker, Finding, FixScope, Policy, Remedy, render, replace_model};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Severity};
use serde_json::{Value, json};

/// An export of the steps `A`, `B`, … from words with `|` between steps, after `MODEL:` for a default.
fn board(words: &str) -> String {
    let profile = |model: &str| {
        let agent = match model {
            "opus" => "Claude",
            "routed" => "Dynamic",
            _ => "Codex",
        };
        json!({"agent_name": agent, "model": model})
    };
    let step = |((position, words), name): ((usize, &str), char)| {
        let mut step = json!({"name": name, "position": position, "complete_task_on_enter": false});
        let (mut actions, mut rules) = (Vec::new(), Vec::new());
        for word in words.split_whitespace() {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let (model, effort) = value.split_once(',').unwrap_or((value, ""));
            let options: Value =
                Some(("effort", effort)).filter(|_| !effort.is_empty()).into_iter().collect();
            match key {
                "go" => actions.push(json!({"type": "auto_start_agent"})),
                "reset" => actions.push(json!({"type": "reset_agent_context"})),
                "mode" => actions.push(json!({"type": "set_session_mode", "config": {"mode": value}})),
                "review" => actions.push(json!({"type": "run_code_review", "config": {"agent_profile": profile(value)}})),
                "restore" => rules.push(json!({"agent_name": "codex", "operation": "restore_original"})),
                "codex" | "claude" | "dynamic" => rules.push(json!({"agent_name": key, "operation": "set", "model": model, "config_options": options})),
                "pin" => step["agent_profile"] = profile(value),
                "initial" => step["session_target"] = json!({"kind": "initial"}),
                trigger => step["events"][trigger] = json!([{"type": "move_to_step", "config": {"step_position": value.parse::<i64>().unwrap()}}]),
            }
        }
        actions.extend(
            (!rules.is_empty())
                .then(|| json!({"type": "configure_session", "config": {"rules": rules}})),
        );
        step["events"]["on_enter"] = actions.into();
        step
    };
    let (default, steps) =
        words.split_once(':').map_or((None, words), |(model, steps)| (Some(profile(model)), steps));
    let steps: Value = steps.split('|').enumerate().zip('A'..).map(step).collect();
    let workflow = json!({"name": "W", "agent_profile": default, "steps": steps});
    let mut export = json!({"version": 2, "type": "kandev_workflow", "workflows": [workflow]});
    // The keys' order would depend on the features that other crates ask of serde_json.
    export.sort_all_objects();
    format!("{export:#}")
}

/// Of Codex's models, `mini` lacks the effort `max`. Tasks keep to the board, unless the policy says otherwise.
fn checker(policy: &str) -> Checker<'static> {
    let select = |id: &str, values: &[&str]| json!({"id": id, "name": id, "type": "select", "currentValue": values[0], "options": Vec::from_iter(values.iter().map(|value| json!({"value": value, "name": value})))});
    let mut models = select("model", &["mini", "sol", "luna"]);
    models["options"][0]["_meta"] =
        json!({"kandev-workflow/configOptions": [select("effort", &["low"])]});
    let offered: Capabilities =
        serde_json::from_value(json!([models, select("effort", &["low", "max"])])).unwrap();
    let moves = if policy.contains("moves =") { "" } else { "moves = 'board'" };
    Checker::default()
        .with_capabilities("codex", offered)
        .with_policy(format!("{moves}\n{policy}").parse::<Policy>().unwrap(), "board.yml")
}

fn findings(policy: &str, text: &str) -> Vec<Finding> {
    checker(policy).check(&Document::read(text))
}

/// The steps that have a finding with this code.
fn steps_with(code: &str, policy: &str, words: &str) -> String {
    let findings =
        findings(policy, &board(words)).into_iter().filter(|finding| finding.code == code);
    findings.map(|finding| finding.step.unwrap_or("-".to_owned())).collect()
}

#[test]
fn kandev_s_findings_come_only_where_the_outcome_differs() {
    #[rustfmt::skip]
    let table = [
        ("skipped-at-creation", "go codex=luna | go",                          "A"),
        ("skipped-at-creation", "go mode=plan",                                "A"),
        ("skipped-at-creation", "sol: go codex=sol,max",                       ""),
        ("skipped-at-creation", "sol: | go codex=luna",                        "B"),
        ("skipped-at-creation", "sol: go codex=sol",                           ""),
        ("skipped-at-creation", "opus: go codex=luna",                         ""),
        ("skipped-at-creation", "go restore | go codex=luna mode=plan",        ""),
        ("restore-misses",      "| go codex=luna | go restore",                "C"),
        ("restore-misses",      "| codex=,max | go restore",                   "C"),
        ("restore-misses",      "| go codex=,max | go restore",                ""),
        ("restore-misses",      "| go | go codex=luna | go restore",           ""),
        ("restore-misses",      "go | go codex=luna | go restore",             ""),
        ("restore-misses",      "luna: | go codex=luna | go restore",          ""),
        ("restore-misses",      "| go restore",                                ""),
        ("stale-option",        "| codex=luna,max | go codex=mini | go reset", "D"),
        ("stale-option",        "| codex=luna,max | codex=mini | reset codex=sol,low", "D"),
        ("stale-option",        "| codex=luna,max | codex=mini,low | reset",   ""),
        ("stale-option",        "| codex=luna,max | codex=mini reset",         ""),
        ("stale-option",        "| codex=mini | codex=,max | reset",           ""),
    ];
    for (code, words, steps) in table {
        assert_eq!(steps_with(code, "", words), steps, "{code} on {words}");
        assert_eq!(steps_with(code, "host = 'engine'", words), "", "{code} on {words}");
    }
    let any = |code, words| steps_with(code, "moves = 'any'", words);
    assert_eq!(any("restore-misses", "| go | go codex=luna | go restore"), "D");
    assert_eq!(any("restore-misses", "go | go codex=luna | go restore"), "");
    assert_eq!(any("restore-if-unprompted", "go | go codex=luna | go restore"), "C");
}

#[test]
fn each_says_what_to_write() {
    let text = board("sol: mode=plan | go codex=luna,max | go codex=mini | go reset restore");
    let yaml = text.parse::<Document>().unwrap().to_yaml().unwrap();
    let warnings =
        findings("", &yaml).into_iter().filter(|finding| finding.severity == Severity::Warning);
    let shown = Vec::from_iter(
        warnings.map(|warning| render::text(&warning, "board.yml", &yaml, render::Style::Plain)),
    );
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn fix_names_the_model_where_it_is_known() {
    let fix = |policy, words| {
        let fixed =
            checker(policy).fix(&board(words), Remedy::Restore, &FixScope::default()).unwrap();
        let rules = Vec::from_iter(
            fixed.added.iter().map(|addition| format!("{} {}", addition.step, addition.rule)),
        );
        let warnings = findings(policy, &fixed.document)
            .into_iter()
            .filter(|finding| finding.severity >= Severity::Warning);
        (
            rules.join("; "),
            Vec::from_iter(warnings.map(|warning| warning.code)),
            fixed.unmended.len(),
        )
    };
    let set = |step: &str| format!("{step} {{agent_name: codex, operation: set, model: sol}}");
    assert_eq!(fix("", "sol: | codex=luna | go restore"), (set("C"), vec![], 0));
    assert_eq!(fix("", "sol: go | go codex=luna on_turn_complete=2 | go"), (set("C"), vec![], 0));
    // Start task creates the task in B, and no rule can change that.
    assert_eq!(
        fix("", "sol: | go codex=luna | go restore"),
        (set("C"), vec!["skipped-at-creation"], 1)
    );
    let kept = format!("{}; D {{agent_name: codex, operation: keep}}", set("C"));
    assert_eq!(
        fix("", "sol: | codex=luna | go restore on_turn_complete=3 | go"),
        (kept, vec![], 0)
    );
    // The profile's own effort isn't known.
    assert_eq!(
        fix("", "sol: | codex=luna,max | go restore"),
        (String::new(), vec!["restore-misses"], 1)
    );
    assert_eq!(fix("", "| codex=luna | go restore"), (String::new(), vec!["restore-misses"], 1));
    assert_eq!(
        fix("host = 'engine'", "sol: | go codex=luna | go restore"),
        (String::new(), vec![], 0)
    );
    assert_eq!(
        fix("moves = 'any'", "sol: | go | go codex=luna | go restore"),
        (format!("{}; {}", set("B"), set("D")), vec![], 0)
    );
    let mended =
        "C {agent_name: codex, operation: set, model: mini, config_options: {effort: low}}";
    assert_eq!(fix("", "| codex=luna,max | codex=mini | reset"), (mended.to_owned(), vec![], 0));
}

#[test]
fn a_drag_is_one_note_for_each_cause_in_steps_that_prompt() {
    let words = "go | | go | go codex=luna | go restore | go";
    assert_eq!(steps_with("carry-on-drag", "", words), "ACF");
    assert_eq!(render::by_cause(&findings("", &board(words))).count(), 1);
    assert_eq!(steps_with("carry-on-drag", "", "opus: go | go codex=luna"), "");
    let fixed =
        checker("moves = 'any'").fix(&board(words), Remedy::Restore, &FixScope::default()).unwrap();
    assert_eq!(String::from_iter(fixed.added.iter().map(|addition| addition.step.as_str())), "ACF");
}

#[test]
fn a_carry_that_never_happens_says_so_and_advises_no_rule() {
    let carry = |pin: &str| {
        let text =
            board(&format!("go | codex=luna on_turn_complete=2 | pin={pin} on_turn_complete=3 |"));
        findings("", &text).into_iter().find(|finding| finding.code == "carry-forward").unwrap()
    };
    let disproved = carry("opus");
    assert!(
        disproved.message.contains("in fact it never does, as `C` has switched the task"),
        "{}",
        disproved.message
    );
    assert_eq!(disproved.suggestion, None);
    // A person may pick this pin, and then the rule changes its session.
    assert!(carry("sol").suggestion.is_some());
}

#[test]
fn a_rule_behind_an_idle_column_and_a_pin_may_apply() {
    let text = board("| go pin=sol | go codex=luna");
    assert!(findings("", &text)[0].message.contains("may not apply"));
    let document: Document = text.parse().unwrap();
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let overview = checker("").overview(&analysis);
    let steps = Vec::from_iter(overview.steps(None));
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| step.conversation)),
        [None, Some(1), Some(1)]
    );
    assert_eq!(
        Vec::from_iter(
            steps[2].may_run_with.iter().map(|run| run.runs_with.model.as_deref().unwrap())
        ),
        ["luna", "sol"]
    );
}

#[test]
fn requirements_hold_for_every_move_and_agent() {
    let (both, strong) = ("go | go codex=sol claude=opus", "models = ['sol', 'opus']");
    #[rustfmt::skip]
    let table = [
        ("", "original = true",        "go | codex=luna on_agent_error=3 | | pin=opus", "C"),
        ("", "fresh_context = true",   "go pin=luna | go pin=opus on_turn_complete=0",  "B"),
        ("", "fresh_context = true",   "luna: go | go pin=opus",                        ""),
        ("moves = 'any'", "fresh_context = true", "go pin=luna | go pin=opus",          "B"),
        ("", "original = true",        "| go codex=luna | go restore",                  "C"),
        ("host = 'engine'", "original = true", "| go codex=luna | go restore",          ""),
        ("", strong, both, "B"),
        ("agents = ['codex', 'claude']", strong, both, ""),
        ("agents = ['codex', 'gemini']", strong, both, "B"),
    ];
    assert_eq!(steps_with("unknown-agent", "agents = ['codx', 'Claude']", both), "-");
    for (top, requirement, words, steps) in table {
        let last = if words.matches('|').count() == 1 { "B" } else { "C" };
        let policy = format!("{top}\n[[require]]\nsteps = ['{last}']\n{requirement}");
        assert_eq!(steps_with("unmet-requirement", &policy, words), steps, "{policy}\n{words}");
    }
    let message = &findings(
        &format!("agents = ['codex', 'gemini']\n[[require]]\nsteps = ['B']\n{strong}"),
        &board(both),
    );
    assert!(
        message.iter().any(|finding| finding.message.contains("any model on `gemini`")),
        "{message:?}"
    );
}

#[test]
fn a_requirement_that_passes_for_a_poor_reason_says_so() {
    let weak = "[[require]]\nsteps = ['A']\nmodels = ['sol']\noriginal = true";
    assert_eq!(
        ["luna: go", "sol: go", "go"].map(|words| steps_with("weak-original", weak, words)),
        ["A", "", ""]
    );
    let everywhere =
        |more: &str| format!("[[require]]\nsteps = ['B']\nin_every_workflow = true\n{more}");
    assert_eq!(
        ["go", "go | go"].map(|words| steps_with("unmet-requirement", &everywhere(""), words)),
        ["-", ""]
    );
    assert_eq!(steps_with("unmet-requirement", &everywhere("workflows = ['Other']"), "go"), "");
}

#[test]
fn no_rule_matches_a_dynamic_profile() {
    for words in ["routed: go | go dynamic=luna", "routed: go | go codex=luna"] {
        let found = findings("", &board(words));
        assert_eq!(
            Vec::from_iter(found.iter().map(|finding| finding.code)),
            ["rule-never-runs"],
            "{words}"
        );
        assert!(
            found[0].help.as_ref().unwrap().starts_with("no rule can match a `Dynamic` profile")
        );
    }
}

#[test]
fn a_code_review_s_profile_is_checked_replaced_and_compared() {
    let (old, catalogue) = (board("review=retired"), Catalogue::builtin());
    assert_eq!(steps_with("unknown-model", "", "review=retired"), "A");
    let new = replace_model(&old, catalogue, "codex", "retired", "sol").unwrap().document;
    assert_eq!(new, board("review=sol"));
    let [old, new] = [old, new].map(|text| text.parse::<Document>().unwrap());
    let changes = Checker::new(catalogue).diff(old.workflows(), new.workflows());
    assert_eq!(
        render::changes(&changes, catalogue),
        "W\n  A: its code review: Codex retired → Codex sol\n"
    );
}

#[test]
fn what_the_import_rejects_is_an_error() {
    let errors = |words| {
        Vec::from_iter(
            findings("", &board(words))
                .into_iter()
                .filter(|finding| finding.severity == Severity::Error)
                .map(|finding| finding.code),
        )
    };
    assert_eq!(errors("| initial restore"), ["rules-with-target"]);
    assert_eq!(errors("on_comment=7"), ["unknown-target"]);
    assert!(errors("on_something_new=7").is_empty());
}
