//! Proptest strategies. They draw on one small vocabulary, so that rules, capabilities and choices
//! meet each other, and they shrink towards fewer steps, no rule and the first name.
//!
//! ```
//! use kandev_rules::Rule;
//! use kandev_testkit::strategy;
//! use proptest::prelude::*;
//!
//! proptest!(|(rule in strategy::invalid_rule())| {
//!     prop_assert!(serde_json::from_value::<Rule>(rule).is_err());
//! });
//! ```

mod boards;
mod scenario;

use kandev_acp_model::{Capabilities, Configuration, SelectOption};
use kandev_rules::{Document, Operation, Rule, Settings};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::{option, prop_oneof};
use serde_json::{Value, json};

pub use boards::{board, board_of, two_boards, workflow};
pub use scenario::{Scenario, TaskEvent, history, scenario};

use crate::{Habit, Moment};

const AGENT_NAMES: [&str; 3] = ["codex", "claude", "grok-acp"];
const MODELS: [&str; 3] = ["sol", "luna", "terra"];
const OPTIONS: [&str; 2] = ["effort", "speed"];
const VALUES: [&str; 3] = ["low", "high", "max"];

/// What a `set` or a person may ask for.
pub fn settings() -> impl Strategy<Value = Settings> {
    let options = btree_map(select(&OPTIONS[..]), select(&VALUES[..]), 0..=OPTIONS.len());
    (option::weighted(0.7, select(&MODELS[..])), options).prop_filter_map(
        "nothing to set",
        |(model, options)| {
            let mut values = Configuration::new();
            if let Some(model) = model {
                values = values.with_model(model);
            }
            for (id, value) in options {
                values = values.with_option(id, value);
            }
            Settings::new(&values).ok()
        },
    )
}

fn operation() -> impl Strategy<Value = Operation> {
    prop_oneof![1 => Just(Operation::Keep), 2 => Just(Operation::RestoreOriginal), 3 => settings().prop_map(Operation::Set)]
}

/// A valid rule for `codex`, `claude` or `grok-acp`.
pub fn rule() -> impl Strategy<Value = Rule> {
    (select(&AGENT_NAMES[..]), operation())
        .prop_filter_map("a blank name", |(name, operation)| Rule::new(name, operation).ok())
}

/// A valid rule's JSON with one thing made wrong, so that Kandev rejects it.
pub fn invalid_rule() -> impl Strategy<Value = Value> {
    let flaws = vec![
        json!({"agent_name": " "}),
        json!({"agent_name": 7}),
        json!({"operation": "restore"}),
        json!({"operation": null}),
        json!({"model": 5.6}),
        json!({"config_options": []}),
        json!({"config_options": {"effort": ""}}),
        json!({"config_options": {"fast": true}}),
        json!({"operation": "keep", "model": ""}),
        json!({"operation": "set", "model": " ", "config_options": {}}),
    ];
    (rule(), select(flaws)).prop_map(|(rule, flaw)| {
        let mut rule = json!(rule);
        for (key, value) in flaw.as_object().into_iter().flatten() {
            rule[key] = value.clone();
        }
        rule
    })
}

/// A valid export with one to `most_steps` steps, for tests of the rules themselves: a step has rules for up to three
/// agents or a pin, and moves, but none of the rest that [`workflow`] draws.
pub fn workflow_of_rules(most_steps: usize) -> impl Strategy<Value = Document> {
    // A target is a distance, so that it stays valid when shrinking takes steps away.
    let moves = vec(prop_oneof![2 => Just(1), 1 => 0..most_steps.max(1)], 0..=2);
    let step = (vec(rule(), 0..=3), moves, proptest::bool::weighted(0.1));
    vec(step, 1..=most_steps.max(1)).prop_filter_map("an invalid workflow", |steps| {
        let count = steps.len();
        let mut written = Vec::new();
        for (position, (rules, distances, is_pinned)) in steps.into_iter().enumerate() {
            let moves =
                distances.iter().map(|&distance| move_by(distance, position, count)).collect();
            written.push(step_of_rules(position, rules, moves, is_pinned));
        }
        let workflow = json!({"name": "Generated", "steps": written});
        let export = json!({"version": 1, "type": "kandev_workflow", "workflows": [workflow]});
        Document::read_value(&export).into_valid().ok()
    })
}

/// A move to the step that is `distance` after `position`, among `count` steps. A `move_to_step` wraps around.
fn move_by(distance: usize, position: usize, count: usize) -> Value {
    if distance == 1 {
        return json!({"type": "move_to_next"});
    }
    json!({"type": "move_to_step", "config": {"step_position": (position + distance) % count}})
}

/// A step of [`workflow_of_rules`]. It has one rule for each agent name in `rules`, or none if it is pinned.
fn step_of_rules(position: usize, mut rules: Vec<Rule>, moves: Value, is_pinned: bool) -> Value {
    let name = format!("Step {position}");
    let mut step =
        json!({"name": name, "position": position, "events": {"on_turn_complete": moves}});
    rules.sort_by(|a, b| a.agent_name().cmp(b.agent_name()));
    rules.dedup_by(|a, b| a.agent_name() == b.agent_name());
    if is_pinned {
        step["agent_profile"] = json!({"agent_name": "Gemini"});
    } else if !rules.is_empty() {
        step["events"]["on_enter"] =
            json!([{"type": "configure_session", "config": {"rules": rules}}]);
    }
    step
}

/// A list that offers every value that the other strategies name, each field at its first.
pub fn full_capabilities() -> Capabilities {
    let options = OPTIONS.map(|id| SelectOption::new(id, VALUES[0], VALUES));
    [SelectOption::new("model", MODELS[0], MODELS)].into_iter().chain(options).collect()
}

/// A list with a model that may lack any of the other models, options and values.
pub fn capabilities() -> impl Strategy<Value = Capabilities> {
    let select_of = |id: &'static str, values: &'static [&'static str]| {
        (subsequence(values, 1..=values.len()), any::<Index>())
            .prop_map(move |(values, current)| SelectOption::new(id, *current.get(&values), values))
    };
    let options = OPTIONS.map(|id| option::weighted(0.8, select_of(id, &VALUES)));
    (select_of("model", &MODELS), options).prop_map(|(model, options)| {
        [model].into_iter().chain(options.into_iter().flatten()).collect()
    })
}

/// A mix of the habits of agents that can be worked with, for [`full_capabilities`]. None makes a call
/// fail or wait for its timeout.
pub fn habits() -> impl Strategy<Value = Vec<Habit>> {
    let only_low = Capabilities::from_iter([SelectOption::new(OPTIONS[0], VALUES[0], [VALUES[0]])]);
    let option = OPTIONS[1].to_owned();
    let value = VALUES[2].to_owned();
    let habits = vec![
        Habit::SwitchResetsOptions,
        Habit::ModelOffers { model: MODELS[1].to_owned(), options: only_low },
        Habit::OptionListsModels { option, value, models: vec![MODELS[2].to_owned()] },
        Habit::MatchesModelsLoosely,
        Habit::TakesUnlistedModels,
        Habit::FallsBackTo(MODELS[2].to_owned()),
        Habit::CostsCents(3),
        Habit::NotifiesBeforeReply,
        Habit::NotifiesAfterReply,
        Habit::AcknowledgesWithoutList,
        Habit::HasLegacyModels,
        Habit::OpensWithoutList(Some(Moment::After)),
        Habit::ReopensWithoutList(Some(Moment::Before)),
        Habit::ReportsUsageLate,
        Habit::FailsResume,
        Habit::NeedsModelPicker,
        Habit::OffersClose,
        Habit::AnswersInTwoMessages,
        Habit::WritesTitle,
        Habit::WritesLoneSurrogate,
        Habit::WritesNullError,
        Habit::WritesBinaryLine,
    ];
    subsequence(habits, 0..=10)
}

/// A list that lags by any number of changes, or never catches up by itself.
pub fn lag() -> impl Strategy<Value = Habit> {
    prop_oneof![3 => 0..8usize, 1 => Just(usize::MAX)].prop_map(Habit::ListLags)
}
