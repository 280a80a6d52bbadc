//! The analysis against examples, and against a plain search on random workflows.
#![cfg(test)]

mod plain_search;

use std::collections::BTreeSet;

use kandev_acp_model::{Catalogue, Family, Field};
use kandev_pathflow::{Analysis, EdgePolicy, Summary};
use kandev_rules::{Document, State, Workflow};
use plain_search::PlainSearch;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const FAMILIES: [&str; 3] = ["codex-acp", "twin-a", "mine"];
const OPTIONS: usize = 14;

fn catalogue() -> Catalogue {
    let families = [("codex-acp", "Codex"), ("twin-a", "Twin"), ("twin-b", "Twin")];
    families.into_iter().map(|(id, name)| Family::new(id, name, "")).collect()
}

fn read(steps: &Value) -> Workflow {
    Document::read_value(steps).document().unwrap().workflows()[0].clone()
}

fn entry(rules: Value) -> Value {
    json!([{"type": "configure_session", "config": {"rules": rules}}])
}

fn workflows(most_steps: usize) -> impl Strategy<Value = Value> {
    let options = || {
        let some = btree_map((0..OPTIONS).prop_map(|n| format!("o{n}")), "[ab]", 0..3);
        prop_oneof![some, Just((0..OPTIONS).map(|n| (format!("o{n}"), "c".to_owned())).collect())]
    };
    let operation = prop_oneof![
        4 => ("[ab]?", options()).prop_map(|(model, options)| json!({"operation": "set", "model": if options.is_empty() { "m" } else { &model }, "config_options": options})),
        1 => Just(json!({"operation": "keep"})),
        1 => Just(json!({"operation": "restore_original"})),
    ];
    let rules =
        btree_map(select(vec!["codex", "codex-acp", "twin", "twin-a", "mine"]), operation, 0..3);
    let action = (
        select(vec!["move_to_next", "move_to_next", "move_to_previous", "move_to_step"]),
        0..most_steps,
    )
        .prop_map(|(kind, to)| json!({"type": kind, "config": {"step_id": format!("s{to}")}}));
    let trigger = select(vec!["on_turn_complete", "on_turn_start", "on_pr_merged", "on_exit"]);
    let step =
        (-5..60i64, rules, btree_map(trigger, vec(action, 1..3), 0..3), 0..most_steps * 5, 0..12);
    vec(step, 1..most_steps).prop_map(|steps| {
        let steps = steps.into_iter().enumerate().map(|(at, (position, rules, moves, feeder, pin))| {
            let mut step = json!({"id": format!("s{at}"), "name": "S", "position": position, "events": moves, "pull_from_step_id": format!("s{feeder}")});
            step["prompt"] = json!(if pin % 2 == 0 { "Go" } else { "" });
            if pin == 0 {
                step["agent_profile_id"] = json!("p");
            } else if !rules.is_empty() {
                step["events"]["on_enter"] = entry(rules.into_iter().map(|(name, mut rule)| {
                    rule["agent_name"] = json!(name);
                    rule
                }).collect());
            }
            step
        });
        steps.collect()
    })
}

fn fields() -> impl Iterator<Item = Field> {
    (0..OPTIONS).map(|n| Field::option(format!("o{n}"))).chain([Field::Model])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_analysis_equals_a_plain_search(steps in workflows(50)) {
        let (workflow, catalogue) = (read(&steps), catalogue());
        let analysis = Analysis::new(&workflow, &catalogue);
        let all = 0..workflow.steps().len();
        let carries = Vec::from_iter(analysis.carries().chain(all.clone().flat_map(|step| analysis.drag_carries_into(step))));
        let summaries = analysis.summarize(carries.clone());
        let mut searches = [false, true, true].map(|by_hand| PlainSearch::new(workflow.steps(), &catalogue, by_hand));
        searches[2].predecessors = all.clone().map(|to| all.clone().filter(|&from| from != to).collect()).collect();
        let mut expected_carries = 0;
        for (step, family) in (0..workflow.steps().len()).flat_map(|step| FAMILIES.map(|family| (step, family))) {
            let mut is_settled = workflow.steps()[step].is_pinned() || searches[0].operation(step, family).is_some();
            for (search, policy) in searches.iter().zip([EdgePolicy::Configured, EdgePolicy::Board, EdgePolicy::Any]) {
                let found: BTreeSet<_> = fields()
                    .flat_map(|field| search.sources(step, family, &field).into_iter().map(move |(source, moves)| (field.clone(), source, moves)))
                    .collect();
                prop_assert_eq!(analysis.incoming(step, family, policy) == State::Changed, !found.is_empty());
                let is_idle = policy == EdgePolicy::Any && workflow.steps()[step].prompt().is_empty();
                if found.is_empty() || is_idle || std::mem::replace(&mut is_settled, true) {
                    continue;
                }
                expected_carries += 1;
                let summary = summaries.iter().find(|s| (s.carry.step, s.carry.family, s.carry.policy) == (step, family, policy)).unwrap();
                let explanation = analysis.explain(summary.carry).unwrap();

                let values: Vec<_> = explanation.values.iter().map(|v| (&v.field, v.source, Some(v.value))).collect();
                let value = |source, field| search.operation(source, family)?.values()?.get(field);
                let expected: Vec<_> = found.iter().map(|(field, source, _)| (field, *source, value(*source, field))).collect();
                prop_assert_eq!(values, expected);
                let sources: BTreeSet<usize> = found.iter().map(|found| found.1).collect();
                prop_assert!(explanation.sources.iter().eq(&sources));

                let path = &explanation.path;
                prop_assert_eq!(Some(path.len() - 1), found.iter().map(|found| found.2).min());
                prop_assert!(sources.contains(&path[0]) && path.last() == Some(&step));
                prop_assert!(path.windows(2).all(|pair| search.predecessors[pair[1]].contains(&pair[0])));
                prop_assert!(path[1..].iter().all(|&at| search.operation(at, family).is_none_or(|op| op.name() == "keep")));

                let listed: BTreeSet<usize> = summary.sources.iter().copied().collect();
                prop_assert!(listed.is_subset(&sources) && listed.len() == sources.len().min(Summary::MOST));
                prop_assert!(summary.values.iter().eq(explanation.values.iter().take(Summary::MOST)));
                prop_assert_eq!((summary.sources[0], summary.moves), (path[0], path.len() - 1));
            }
        }
        prop_assert_eq!(carries.len(), expected_carries);
    }

    #[test]
    fn each_resolution_clears_its_warning(steps in workflows(12)) {
        let (workflow, catalogue) = (read(&steps), catalogue());
        let analysis = Analysis::new(&workflow, &catalogue);
        for carry in analysis.carries() {
            let resolutions = analysis.explain(carry).unwrap().resolutions;
            for rule in [resolutions.keep, resolutions.restore, resolutions.set] {
                let mut edited = workflow.clone();
                edited.step_mut(carry.step).unwrap().set_rule(&catalogue, &rule).unwrap();
                let after = Analysis::new(&edited, &catalogue);
                prop_assert!(after.carries_into(carry.step).all(|left| left.family != carry.family));
            }
        }
    }
}

fn carries(steps: &Value) -> Vec<(usize, EdgePolicy)> {
    let workflow = read(steps);
    Analysis::new(&workflow, Catalogue::builtin())
        .carries()
        .map(|carry| (carry.step, carry.policy))
        .collect()
}

fn set_model() -> Value {
    entry(json!([{"agent_name": "codex", "operation": "set", "model": "luna"}]))
}

#[test]
fn a_cycle_that_reenters_changed_warns_at_the_step_before_the_change() {
    let steps = json!([
        {"name": "Plan", "position": 0, "events": {"on_turn_complete": [{"type": "move_to_next"}]}},
        {"name": "Build", "position": 5, "events": {"on_enter": set_model(), "on_comment": [{"type": "move_to_previous"}]}},
    ]);
    assert_eq!(carries(&steps), [(0, EdgePolicy::Configured)]);
}

#[test]
fn values_flow_through_a_pinned_step_and_along_feeders_and_by_hand() {
    let steps = json!([
        {"id": "a", "name": "Build", "position": 0, "events": {"on_enter": set_model()}},
        {"id": "b", "name": "Audit", "position": 1, "agent_profile_id": "p", "pull_from_step_id": "a"},
        {"id": "c", "name": "Review", "position": 2, "pull_from_step_id": "b", "events": {"on_exit": [{"type": "move_to_next"}]}},
        {"id": "d", "name": "Done", "position": 3},
    ]);
    assert_eq!(carries(&steps), [(2, EdgePolicy::Configured), (3, EdgePolicy::Board)]);
}

#[test]
fn all_256_families_are_told_apart() {
    let rules = |operation: Value, step: usize| -> Value {
        let rule = |n| {
            let mut rule = operation.clone();
            rule["agent_name"] = json!(format!("a{n}"));
            rule
        };
        entry((0..256).step_by(step).map(rule).collect())
    };
    let workflow = read(&json!([
        {"name": "A", "position": 0, "events": {"on_enter": rules(json!({"operation": "set", "model": "m"}), 1)}},
        {"name": "B", "position": 1, "events": {"on_enter": rules(json!({"operation": "restore_original"}), 2)}},
        {"name": "C", "position": 2},
    ]));
    let analysis = Analysis::new(&workflow, Catalogue::builtin());
    let expected = (1..256).step_by(2).map(|n| format!("a{n}"));
    assert!(analysis.carries_into(2).map(|carry| carry.family.to_owned()).eq(expected));
}

#[test]
fn hundreds_of_fields_with_many_setters_arrive_as_a_plain_search_finds() {
    const STEPS: usize = 90;
    let step = |at: usize| {
        let options = (0..300).filter(|n| (n * n + at * n + at / 3) % 7 < 3);
        let options: Value = options.map(|n| (format!("o{n:03}"), json!("v"))).collect();
        let rule = match at % 20 {
            19 => json!({"agent_name": "codex", "operation": "restore_original"}),
            _ => {
                json!({"agent_name": "codex", "operation": "set", "model": "m", "config_options": options})
            }
        };
        let jump = json!({"type": "move_to_step", "config": {"step_position": at * 7 % STEPS}});
        let mut events = json!({"on_turn_complete": [{"type": "move_to_next"}, jump]});
        if at % 3 != 2 {
            events["on_enter"] = entry(json!([rule]));
        }
        json!({"name": "S", "position": at, "events": events})
    };
    let workflow = read(&json!({"version": 1, "type": "kandev_workflow", "workflows": [
        {"name": "W", "steps": (0..STEPS).map(step).collect::<Value>()}
    ]}));
    let analysis = Analysis::new(&workflow, Catalogue::builtin());
    let search = PlainSearch::new(workflow.steps(), Catalogue::builtin(), false);
    let summaries = analysis.summarize(analysis.carries());
    assert!(summaries.len() > 20);
    for Summary { carry, sources, .. } in summaries {
        let fields = (0..300).map(|n| Field::option(format!("o{n:03}"))).chain([Field::Model]);
        let expected: BTreeSet<(Field, usize)> = fields
            .flat_map(|field| {
                let found = search.sources(carry.step, carry.family, &field);
                found.into_iter().map(move |(source, _)| (field.clone(), source))
            })
            .collect();
        let arrivals = analysis.arrivals(carry.step, carry.family, carry.policy);
        let arrivals = arrivals.into_iter().map(|value| (value.field, value.source));
        assert!(arrivals.eq(expected.iter().cloned()));
        let all: BTreeSet<usize> = expected.iter().map(|&(_, source)| source).collect();
        assert!(sources.iter().all(|source| all.contains(source)));
        assert_eq!(sources.len(), all.len().min(Summary::MOST));
    }
}
