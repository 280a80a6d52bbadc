//! What authors are told, and how it looks.
#![cfg(test)]

use kandev_lint::render::{self, Style};
use kandev_lint::{Checker, Finding};
use kandev_rules::{Document, Severity};
use serde_json::{Value, json};

const FLOW: &str = "\
version: 1
type: kandev_workflow
workflows:
  - name: Ship
    steps:
      - name: Plan
        position: 0
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: Codex, operation: set, model: sol, config_options: {effort: max}}
          on_turn_complete: [{type: move_to_next}]
      - name: Implement
        position: 1
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: codex, operation: set, model: luna}
          on_turn_complete: [{type: move_to_next}]
      - name: Review
        position: 2
      - name: Done
        position: 3
        events:
          on_enter:
            - type: configure_session
              config:
                rules:
                  - {agent_name: claude, operation: keep}
";

fn check(text: &str) -> Vec<Finding> {
    Checker::default().with_host(kandev_pathflow::Host::Engine).check(&Document::read(text))
}

fn carries(text: &str) -> Vec<Finding> {
    check(text).into_iter().filter(|finding| finding.code.starts_with("carry-")).collect()
}

fn shown(text: &str) -> String {
    check(text)
        .iter()
        .map(|finding| render::text(finding, "flow.yml", text, Style::Plain) + "\n\n")
        .collect()
}

#[test]
fn a_carry_shows_its_values_their_sources_and_the_rule_to_paste() {
    insta::assert_snapshot!(shown(FLOW));
}

#[test]
fn errors_do_not_stop_the_analysis() {
    insta::assert_snapshot!(shown(
        &FLOW.replace("claude, operation: keep", "codex, operation: restore")
    ));
}

#[test]
fn two_spellings_of_a_family_are_named_as_the_obstacle() {
    let text = FLOW.replace("claude,", "codex,")
        + "                  - {agent_name: codex-acp, operation: keep}\n";
    assert_eq!(
        carries(&text)[1].help.as_deref(),
        Some("this step's rules don't apply as they stand: correct them first")
    );
}

#[test]
fn pasting_the_suggestion_clears_the_finding() {
    for name in ["codex", "'false'", r#""a: \"b\" \u202e""#] {
        let text = FLOW.replace("Codex", name).replace("codex", name);
        let suggestion = carries(&text)[0].suggestion.clone().unwrap();
        let indented: String =
            suggestion.lines().map(|line| format!("            {line}\n")).collect();
        let fixed = text.replace(
            "position: 2\n",
            &format!("position: 2\n        events:\n          on_enter:\n{indented}"),
        );
        assert_eq!(carries(&fixed), [], "{fixed}");
    }
}

#[test]
fn the_way_a_file_is_saved_changes_no_finding() {
    let essence = |text: &str| -> Vec<_> {
        check(text).into_iter().map(|f| (f.code, f.path, f.message, f.sources)).collect()
    };
    let document: Document = FLOW.parse().unwrap();
    let variants = [
        format!("\u{feff}{FLOW}"),
        FLOW.replace('\n', "\r\n"),
        FLOW.replace('\n', "\r"),
        FLOW.replace("  ", "    ").replace("- ", "-   "),
        format!("# Отчёт 代理\n---\n{FLOW}...\n"),
        document.to_yaml().unwrap(),
        format!("\u{feff}{}", serde_json::to_string(&document).unwrap()),
        serde_json::to_string_pretty(&document).unwrap().replace("  ", "\t"),
    ];
    for variant in variants {
        assert_eq!(essence(&variant), essence(FLOW), "{variant}");
        assert!(shown(&variant).contains("set here, in `Implement`"));
    }
}

#[test]
fn a_place_far_into_a_long_line_keeps_its_column() {
    let text = format!(r#"{{"x": "{}", "on_enter": 7}}"#, "é".repeat(5000));
    let shown = shown(&text);
    assert!(shown.contains("flow.yml:1:5023") && shown.len() < 1000, "{shown}");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let text = FLOW.replace("name: Review", "name: \"\\e[2J\\nRe\u{202e}view\" # \u{202e}");
    assert!(!shown(&text).contains(['\u{1b}', '\u{202e}']));
    assert_eq!(carries(&text)[0].step.as_deref(), Some("\u{1b}[2J\nRe\u{202e}view"));
}

#[test]
fn a_flood_of_findings_ends_with_one_that_says_so() {
    let rules: Value = (0..256)
        .map(|n| json!({"agent_name": format!("a{n}"), "operation": "set", "model": "m"}))
        .collect();
    let mut steps: Value = (0..400).map(|n| json!({"name": "S", "position": n})).collect();
    steps[0]["events"] =
        json!({"on_enter": [{"type": "configure_session", "config": {"rules": rules}}]});
    let findings = Checker::default().check(&Document::read_value(&steps));
    let last = findings.last().unwrap();
    assert_eq!(
        (findings.len(), last.code, last.severity),
        (100_001, "too-many-findings", Severity::Note)
    );
}
