//! What a migration changes beyond its promise, in words.

use std::collections::{BTreeSet, HashMap};

use kandev_acp_model::Quoted;
use kandev_pathflow::Host;
use kandev_rules::{Descriptor, Operation, Profile, Rules, Step, Workflow};

use super::plan::{Plan, Planner};
use crate::StoredProfile;
use crate::finding::listed;

const MOST_SIGHTS: usize = 20;

/// Such as "`Plan`, `Review`", in board order; `None` for no step.
fn names<'s>(planner: &Planner<'_>, steps: impl IntoIterator<Item = &'s usize>) -> Option<String> {
    let meant = BTreeSet::from_iter(steps);
    let in_order = planner.analysis.board_order().iter().filter(|step| meant.contains(step));
    let all = planner.analysis.workflow().steps();
    (!meant.is_empty()).then(|| listed(in_order.map(|&step| all[step].name())))
}

fn described(profile: &Descriptor) -> String {
    let name = Quoted(&profile.agent_name);
    let mut values = profile.values();
    let mut words = match values.model.take() {
        Some(model) => format!("{name} {}", Quoted(&model)),
        None => name.to_string(),
    };
    if !values.is_empty() {
        words += &format!(" ({values})");
    }
    if !profile.mode.trim().is_empty() {
        words += &format!(" in mode {}", Quoted(profile.mode.trim()));
    }
    words
}

/// A single sentence with every way in which a prompt may now run with other settings than before.
pub(super) fn summary(planner: &Planner<'_>, plan: &Plan<'_>) -> String {
    let workflow = planner.analysis.workflow();
    let exceptions = &plan.exceptions;
    let of_workflow = match workflow.name() {
        "" => String::new(),
        name => format!(" of {}", Quoted(name)),
    };
    let verb = if workflow.default_profile().is_none() { "is now" } else { "stays" };
    let mut sentence =
        format!("The default profile{of_workflow} {verb} {}", described(&plan.base.settings));
    let skipped = exceptions.on_skipped_rule.union(&exceptions.in_accepted_mode);
    sentence += &match names(planner, skipped) {
        Some(steps) => format!(", and a task whose rule is skipped runs on it in {steps}"),
        None => ", and no step runs on it in place of its pin".to_owned(),
    };
    if let Some(steps) = names(planner, &exceptions.were_picked) {
        sentence += &format!("; it replaces a person's pick in {steps}");
    }
    if let Some(steps) = names(planner, &exceptions.detached) {
        sentence += &format!("; a card that is dragged to {steps} may now change its session");
    }
    let is_guarded =
        planner.checker.stored(&plan.base.profile).is_some_and(StoredProfile::is_guarded);
    if planner.checker.assumptions.host != Host::Engine && !is_guarded {
        sentence += "; without the guard, a card that is moved during a turn keeps the settings that it has";
    }
    sentence + "."
}

/// What may differ between the joined profiles, though the document can't show it.
pub(super) fn blind_spot(planner: &Planner<'_>, plan: &Plan<'_>) -> Option<String> {
    let checker = planner.checker;
    if checker.stored(&plan.base.profile).is_some() {
        return checker.capabilities(&plan.base.settings.agent_name).is_none().then(|| {
            "Kandev has no lists of this agent, so it is unknown which options a change of model resets, and which are \
             permissions. Mend the agent in Kandev's settings first, or name each option in its profiles."
                .to_owned()
        });
    }
    let options = if plan.base.settings.config_options.is_none() { "options, " } else { "" };
    let mut warning = format!(
        "A file doesn't show a profile's {options}`auto_approve`, launcher, environment or tools, nor whether it is a terminal: \
         each converted step gets the default's."
    );
    if checker.capabilities(&plan.base.settings.agent_name).is_none() {
        warning +=
            " Nor does it show which options a change of model resets, or which are permissions.";
    }
    Some(warning + " Given the Kandev's address, `migrate` compares all of that.")
}

pub(super) fn all(planner: &Planner<'_>, plan: &Plan<'_>) -> Vec<String> {
    let about = |steps: &[usize], text: &str| Some(format!("{}: {text}", names(planner, steps)?));
    let steps = plan.draft.workflow.steps();
    let converted = Vec::from_iter(plan.converted.iter().map(|pin| pin.step));
    let mut notes = vec![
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
    let sights = new_sights(planner.analysis.board_order(), plan);
    for alike in sights.chunk_by(|a, b| a.origins == b.origins) {
        let origins = listed(alike[0].origins.iter().map(|&origin| steps[origin].name()));
        let seeing = Vec::from_iter(alike.iter().map(|sight| sight.step));
        notes.push(about(&seeing, &format!("now sees the turns of {origins}")));
    }
    notes.extend([
        about(
            &model_changes(plan),
            "changes the model within a conversation, which starts the provider's prompt cache anew; the next turn pays for the whole conversation",
        ),
        about(&converted, "a task can no longer replace the pin in Kandev's dialog"),
        carried_elsewhere(planner, &plan.base.profile),
    ]);
    notes.into_iter().flatten().collect()
}

/// The other workflows in which a card that is sent there stays in its session, with no rule to change it.
fn carried_elsewhere(planner: &Planner<'_>, default: &Profile) -> Option<String> {
    let has_rule = |step: &Step| {
        let mut rules = step.rules().into_iter().flat_map(Rules::as_slice);
        rules.any(|rule| *rule.operation() != Operation::Keep)
    };
    let takes_over = |workflow: &&Workflow| {
        let mut steps = workflow.steps().iter().zip(workflow.demands());
        !std::ptr::eq(*workflow, planner.analysis.workflow())
            && steps.any(|(step, demand)| {
                demand.profile.as_ref() == Some(default) && step.has_work() && !has_rule(step)
            })
    };
    let others = Vec::from_iter(planner.workflows.iter().filter(takes_over).map(Workflow::name));
    (!others.is_empty()).then(|| {
        format!(
            "a card that is sent on keeps its last rule's model wherever another workflow pins the default's profile, as {} did",
            listed(others)
        )
    })
}

/// A step that sees more than it did.
struct NewSight {
    step: usize,
    /// The steps whose turns it has gained, in board order.
    origins: Vec<usize>,
}

/// The first steps with work that see more than they did.
fn new_sights(order: &[usize], plan: &Plan<'_>) -> Vec<NewSight> {
    let has_work = |&step: &usize| plan.draft.workflow.steps()[step].has_work();
    let gained = plan.exceptions.gained_turns.iter().map(|turn| (turn.step, turn.origin));
    let gained = BTreeSet::from_iter(gained);
    let new_sight = |step: usize| {
        let of_step = gained.range((step, 0)..(step + 1, 0));
        let mut origins = Vec::from_iter(of_step.map(|(_, origin)| *origin).filter(has_work));
        origins.sort_by_key(|&origin| plan.draft.workflow.steps()[origin].position());
        (!origins.is_empty()).then_some(NewSight { step, origins })
    };
    order.iter().copied().filter(has_work).filter_map(new_sight).take(MOST_SIGHTS).collect()
}

/// The steps that, on the way forward, go on in a conversation whose last turn was another model's.
fn model_changes(plan: &Plan<'_>) -> Vec<usize> {
    let mut last_models = HashMap::new();
    let mut changing = Vec::new();
    for pin in &plan.converted {
        let model = pin.values().model;
        if let Some(conversation) = plan.conversations[pin.step]
            && last_models.insert(conversation, model.clone()).is_some_and(|last| last != model)
        {
            changing.push(pin.step);
        }
    }
    changing
}
