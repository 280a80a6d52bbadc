//! After any edits, each comment that survives sits with what it sat with.
#![cfg(test)]

use std::collections::BTreeMap;

use kandev_acp_model::Catalogue;
use kandev_lint::{replace_model, set_rule};
use kandev_rules::{Document, Operation, Rule};
use kandev_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

#[derive(Debug, Clone)]
enum Edit {
    Set(Index, Rule),
    Remove(Index, &'static str),
    Replace(&'static str),
}

fn edit() -> impl Strategy<Value = Edit> {
    let family = || select(&["codex", "claude", "grok-acp"][..]);
    prop_oneof![
        3 => (any::<Index>(), strategy::rule()).prop_map(|(step, rule)| Edit::Set(step, rule)),
        2 => (any::<Index>(), family()).prop_map(|(step, family)| Edit::Remove(step, family)),
        1 => family().prop_map(Edit::Replace),
    ]
}

/// Where a line of block YAML is: its step, its rule's family and its key.
fn places(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(|line| line.split(" #").next().unwrap()).collect();
    let column = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let is_content =
        |line: &str| !line.trim_matches([' ', '-']).is_empty() && !line.starts_with('#');
    // The value of `key` in the nearest list item around the line that has one.
    let around = |at: usize, key: &str| {
        let starts = (0..=at).rev().filter(|&start| lines[start].trim_start().starts_with('-'));
        starts
            .map(|start| {
                let key_column = lines[start].find('-').unwrap() + 2;
                let length = lines[start + 1..].iter().position(|line| {
                    is_content(line) && line.len() - line.trim_start().len() < key_column
                        || line.trim() == "-"
                });
                (start..length.map_or(lines.len(), |length| start + 1 + length), key_column)
            })
            .filter(|(item, _)| item.contains(&at))
            .find_map(|(item, key_column)| {
                lines[item].iter().find_map(|line| {
                    line[column(line)..].strip_prefix(key).filter(|_| column(line) == key_column)
                })
            })
            .unwrap_or_default()
    };
    let place = |at: usize| {
        let key = lines[at][column(lines[at])..].split(':').next().unwrap();
        if is_content(lines[at]) {
            format!("{}/{}/{key}", around(at, "name: "), around(at, "agent_name: "))
        } else {
            String::new()
        }
    };
    (0..lines.len()).map(place).collect()
}

/// Each comment, with the place of its own line or else of the next that has one.
fn comments(text: &str) -> BTreeMap<String, String> {
    let places = places(text);
    let owned = text.lines().enumerate().filter_map(|(at, line)| {
        let place = places[at..].iter().find(|place| !place.is_empty()).cloned();
        Some((line.split_once("# ")?.1.to_owned(), place.unwrap_or_default()))
    });
    owned.collect()
}

fn with_comments(yaml: &str, is_crlf: bool) -> String {
    let commented = yaml.lines().enumerate().map(|(at, line)| {
        let indent = &line[..line.len() - line.trim_start().len()];
        format!("{indent}# above {at}\n{line} # beside {at}\n")
    });
    commented.collect::<String>().replace('\n', if is_crlf { "\r\n" } else { "\n" })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_comment_stays_with_its_key_or_goes_with_it(document in strategy::workflow_of_rules(3), edits in vec(edit(), 1..5), is_crlf in any::<bool>()) {
        let (catalogue, steps) = (Catalogue::builtin(), document.workflows()[0].steps());
        let mut text = with_comments(&document.to_yaml()?, is_crlf);
        for edit in edits {
            let set = |step: Index, family: &str, operation: Option<Operation>| {
                let step = step.get(steps);
                (!step.is_pinned()).then(|| set_rule(&text, catalogue, None, step.name(), family, operation))
            };
            let edited = match &edit {
                Edit::Set(step, rule) => set(*step, rule.agent_name(), Some(rule.operation().clone())),
                Edit::Remove(step, family) => set(*step, family, None),
                Edit::Replace(family) => Some(replace_model(&text, catalogue, family, "luna", "nova")),
            };
            let Some(edited) = edited else { continue };
            let new = edited?.document;
            let (before, after, left) = (comments(&text), comments(&new), places(&new));
            for (comment, place) in &before {
                // An action's `type` and `config` are the only keys that a step has twice.
                let may_be_gone = !left.contains(place) || place.ends_with("/type") || place.ends_with("/config");
                prop_assert!(after.get(comment).map_or(may_be_gone, |now| now == place), "{comment} was at {place}\n{text}\n{new}");
            }
            text = new;
        }
    }
}

const RULES: &str = "\
on_enter:
- type: configure_session
  config:
    rules:
    # Cheap.
    - agent_name: codex
      operation: set
      config_options:
        # Slow.
        effort: max # really
        # Dear.
        speed: high
    # Theirs.
    - {agent_name: claude, operation: keep}
";

fn edited(change: impl FnOnce(&mut kandev_rules::Step)) -> String {
    let mut document: Document = RULES.parse().unwrap();
    change(document.workflow_mut(0).unwrap().step_mut(0).unwrap());
    document.rewrite(RULES).unwrap()
}

#[test]
fn a_removed_rule_takes_its_comment_along() {
    assert_eq!(
        edited(|step| step.remove_rule(Catalogue::builtin(), "codex").unwrap()),
        "on_enter:\n- type: configure_session\n  config:\n    rules:\n    # Theirs.\n    - {agent_name: claude, operation: keep}\n"
    );
}

#[test]
fn a_maps_first_key_goes_without_the_seconds_comment() {
    let rule =
        Rule::set("codex", &kandev_acp_model::Configuration::new().with_option("speed", "high"))
            .unwrap();
    assert_eq!(
        edited(|step| step.set_rule(Catalogue::builtin(), &rule).unwrap()),
        RULES.replace("        # Slow.\n        effort: max # really\n", "")
    );
}
