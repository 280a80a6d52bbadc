//! A workflow's steps and what they run with, as a table.

use kandev_acp_model::Printable;
use kandev_pathflow::Quirk;
use kandev_rules::Profile;

use super::{TextTable, words};
use crate::answers::conversations::{count, numbers};
use crate::{MayRunWith, Overview, StepOverview};

const MOST_OPTIONS: usize = 8;
const MOST_OTHER_MODELS: usize = 3;

/// A table with a row for each step: what a task from *Start task* runs on, and which other models it may run on. Or,
/// for one step, all that it may run with, by which paths, and what it [has seen](Overview::with_sights).
pub fn table(overview: &Overview<'_>, only_step: Option<usize>) -> String {
    if let Err(refusal) = overview.runs() {
        return format!("The workflow is too large to follow its tasks: {refusal}.\n");
    }
    let steps = Vec::from_iter(overview.steps(only_step));
    let (mut text, shown_runs) = match (only_step, &steps[..]) {
        (Some(_), [step]) => (one_step(overview, step), Vec::from_iter(&step.may_run_with)),
        _ => (
            all_steps(overview, &steps),
            Vec::from_iter(steps.iter().flat_map(StepOverview::usual)),
        ),
    };
    text += &format!("\n{}.\n", conversations(overview));

    let mut quirks = Vec::<Quirk>::new();
    for quirk in shown_runs.iter().filter_map(|run| run.quirk) {
        if !quirks.contains(&quirk) {
            quirks.push(quirk);
            text += &format!("{quirk}.\n");
        }
    }
    let hides_options = |profile| matches!(profile, Some(Profile::Descriptor(settings)) if settings.config_options.is_none());
    if overview.analysis.workflow().demands().any(|demand| hides_options(demand.profile)) {
        text += "The file doesn't show its profiles' own options.\n";
    }
    text
}

fn all_steps(overview: &Overview<'_>, steps: &[StepOverview<'_>]) -> String {
    let catalogue = overview.analysis.catalogue();
    let mut table = TextTable::default();
    table.add_row(["Step", "Conversation", "From Start task", "Decided by", "Other models"]);
    for step in steps {
        let main_runs = step.main_runs();
        let names_agents = main_runs.iter().any(|run| !run.is_as_picked());
        let mut runs_on = Vec::new();
        for run in &main_runs {
            runs_on.push(run.summary_with_profile(catalogue, MOST_OPTIONS));
        }
        if names_agents && step.usual().any(MayRunWith::is_as_picked) {
            runs_on.push("other agents as picked".to_owned());
        }
        let decided_by = main_runs.first().map(|run| run.decided_by(step));

        let mut other_models = Vec::new();
        for (run, cause) in step.other_models() {
            let family = &run.runs_with.family;
            let is_same_agent =
                names_agents && main_runs.iter().all(|main| main.runs_with.family == *family);
            other_models.push(format!("{} ({cause})", run.model_words(catalogue, is_same_agent)));
        }
        if step.has_more {
            other_models.push("…".to_owned());
        }
        table.add_row([
            step.step,
            &conversation(step),
            or_dash(&runs_on.join("; ")),
            or_dash(&decided_by.unwrap_or_default()),
            or_dash(&words::some_of(other_models.into_iter(), MOST_OTHER_MODELS)),
        ]);
    }
    table.to_string()
}

impl StepOverview<'_> {
    /// The [usual](Self::usual) runs that a summary shows: those on an agent that the board names, or else one run
    /// that stands for whatever a person picks.
    #[doc(hidden)]
    pub fn main_runs(&self) -> Vec<&MayRunWith> {
        let on_named_agents = Vec::from_iter(self.usual().filter(|run| !run.is_as_picked()));
        if !on_named_agents.is_empty() {
            return on_named_agents;
        }
        let on_any_agent = self.usual().find(|run| run.is_any());
        Vec::from_iter(on_any_agent.or(self.usual().next()))
    }
}

fn one_step(overview: &Overview<'_>, step: &StepOverview<'_>) -> String {
    let mut table = TextTable::default();
    table.add_row(["Step", "Conversation", "Agent", "Model", "Options", "Mode", "Decided by"]);
    for (index, run) in step.may_run_with.iter().enumerate() {
        let is_first = index == 0;
        table.add_row([
            if is_first { step.step } else { "  or" },
            &if is_first { conversation(step) } else { String::new() },
            &run.agent_and_profile(overview.analysis.catalogue()),
            run.runs_with.model.as_deref().unwrap_or("its own"),
            or_dash(&Vec::from_iter(run.options()).join(", ")),
            or_dash(run.runs_with.mode.as_deref().unwrap_or_default()),
            &run.decided_by(step),
        ]);
        if run.path.len() > 1 {
            table.add_remark(&format!("by {}", run.path.join(" → ")));
        }
    }
    match words::has_seen(step, usize::MAX) {
        Some(seen) => format!("{table}\nHas seen: {seen}\n"),
        None => table.to_string(),
    }
}

fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

fn conversation(step: &StepOverview<'_>) -> String {
    let number = step.conversation.map_or("-".to_owned(), |number| number.to_string());
    if step.resets_context { number + ", reset" } else { number }
}

/// Such as "2 conversations from Plan, the start step; 3 from Triage".
fn conversations(overview: &Overview<'_>) -> String {
    let (workflow, usual) = (overview.analysis.workflow(), overview.conversations());
    let mut text = words::conversations(usual);
    if let (Some(start), Some(&first)) =
        (workflow.start_step(), overview.analysis.board_order().first())
        && start != first
    {
        let name = |step: usize| Printable(workflow.steps()[step].name());
        text += &format!(" from {}, the start step", name(start));
        let from_first = count(&numbers(overview.analysis, Some(first)));
        if from_first != usual {
            text += &format!("; {from_first} from {}", name(first));
        }
    }
    text
}
