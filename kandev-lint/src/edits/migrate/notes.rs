//! What a migration changes beyond its promise, by step.

use std::collections::{BTreeSet, HashMap};

use kandev_acp_model::Quoted;
use kandev_pathflow::Host;
use kandev_rules::Descriptor;

use super::plan::{Plan, Planner};
use crate::finding::listed;

const MOST_SIGHTS: usize = 20;

pub(super) fn all(planner: &Planner<'_>, plan: &Plan<'_>) -> Vec<String> {
    let (steps, order) = (plan.draft.workflow.steps(), planner.analysis.board_order());
    let about = |indices: &[usize], text: &str| {
        let names = listed(indices.iter().map(|&step| steps[step].name()));
        (!indices.is_empty()).then(|| format!("{names}: {text}"))
    };
    let which = |is_meant: &dyn Fn(usize) -> bool| {
        Vec::from_iter(order.iter().copied().filter(|&step| is_meant(step)))
    };
    let (base, pins) =
        (&plan.base.settings, HashMap::<_, _>::from_iter(plan.converted.iter().copied()));
    let default = described(base);

    let was_picked = which(&|step| {
        planner.runs.at(step).iter().any(|run| run.is_picked && run.setup.family.is_none())
    });
    let is_kandev = planner.checker.assumptions.host != Host::Engine;
    let differs = which(&|step| is_kandev && pins.get(&step).is_some_and(|&pin| pin != base));
    let has_other_mode =
        which(&|step| is_kandev && pins.get(&step).is_some_and(|pin| pin.mode != base.mode));
    let still_pinned =
        which(&|step| steps[step].profile().is_some_and(|own| own != plan.base.profile));
    let hidden = if base.config_options.is_none() {
        "a version 1 or 2 export doesn't show a profile's options, nor any export its environment or tools"
    } else {
        "a rule can't carry a profile's environment or tools"
    };
    let edits = [
        about(&was_picked, &format!("ran on the agent that a person picked, and now on {default}")),
        about(&plan.draft.pinned, "now pinned, to stay on the profile of the step before"),
        about(
            &plan.draft.prepared,
            "now has the next step's rule, since a move by `on_turn_start` runs none",
        ),
        about(
            &plan.draft.started,
            "now has `auto_start_agent`, since only a switch of session started its prompt",
        ),
    ];
    let limits = [
        about(
            &model_changes(order, plan, &pins),
            "changes the model within a conversation, which starts the provider's prompt cache anew; the next turn pays for the whole conversation",
        ),
        about(
            &differs,
            &format!(
                "Kandev runs no rule for a task that is created here, so it starts on the default, {default}"
            ),
        ),
        about(
            &has_other_mode,
            "Kandev also leaves the default's mode to a task that is dragged here before it has a session",
        ),
        about(
            &still_pinned,
            "a task whose first session opens here gets no rules, so the steps that were pinned run it on the default",
        ),
        Some(format!("{hidden}; the converted steps now have those of the default")),
        unverified_options(planner, plan),
    ];
    let sights = new_sights(order, plan);
    let sights = sights.chunk_by(|a, b| a.1 == b.1).filter_map(|alike| {
        let origins = listed(alike[0].1.iter().map(|&origin| steps[origin].name()));
        about(
            &Vec::from_iter(alike.iter().map(|own| own.0)),
            &format!("now sees the turns of {origins}"),
        )
    });
    edits.into_iter().flatten().chain(sights).chain(limits.into_iter().flatten()).collect()
}

fn described(profile: &Descriptor) -> String {
    let (name, values) = (Quoted(&profile.agent_name), profile.values());
    if values.is_empty() { name.to_string() } else { format!("{name} ({values})") }
}

/// The first steps with work that see more than they did, each with the steps whose turns those are.
fn new_sights(order: &[usize], plan: &Plan<'_>) -> Vec<(usize, Vec<usize>)> {
    let has_work = |&step: &usize| plan.draft.workflow.steps()[step].has_work();
    let mut gained = BTreeSet::new();
    gained.extend(plan.gained.iter().map(|own| (own.step, own.origin)));
    let origins = |step: usize| {
        let mut origins = Vec::from_iter(
            gained.range((step, 0)..(step + 1, 0)).map(|own| own.1).filter(has_work),
        );
        origins.sort_by_cached_key(|&origin| plan.draft.workflow.steps()[origin].position());
        (!origins.is_empty()).then_some((step, origins))
    };
    order.iter().copied().filter(has_work).filter_map(origins).take(MOST_SIGHTS).collect()
}

/// The steps that, on the way forward, go on in a conversation whose last turn was another model's.
fn model_changes(
    order: &[usize],
    plan: &Plan<'_>,
    pins: &HashMap<usize, &Descriptor>,
) -> Vec<usize> {
    let mut last_models = HashMap::new();
    let changes = |&step: &usize| {
        let (Some(conversation), Some(pin)) = (plan.conversations[step], pins.get(&step)) else {
            return false;
        };
        last_models.insert(conversation, &pin.model).is_some_and(|last| *last != pin.model)
    };
    order.iter().copied().filter(changes).collect()
}

fn unverified_options(planner: &Planner<'_>, plan: &Plan<'_>) -> Option<String> {
    let mut options = BTreeSet::new();
    options
        .extend(plan.converted.iter().flat_map(|(_, pin)| pin.values().config_options.into_keys()));
    let is_unknown = planner.checker.capabilities(&plan.base.settings.agent_name).is_none();
    (is_unknown && !options.is_empty()).then(|| {
        let options = listed(options.iter().map(String::as_str));
        format!("no rule can set a permission, and only the agent's capabilities show that none of {options} is one")
    })
}
