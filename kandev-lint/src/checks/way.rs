//! How a task comes to a run, as a finding's notes.

use kandev_pathflow::{NamedStep, Run, RunCause};

use crate::answers::tasks::quoted;

const STEPS_NAMED: usize = 24;

/// The way, and what must be so for a task to take it.
pub(super) fn notes_of_run(run: &Run<'_>) -> Vec<String> {
    let Some(first) = run.path.first().copied().map(quoted) else { return Vec::new() };
    let cause = match run.cause {
        RunCause::StartTask => {
            format!("this is so for every task from Start task, which creates it in {first}")
        }
        RunCause::BoardMove => "the task takes one of the board's own moves".to_owned(),
        RunCause::NotStarted | RunCause::Unprompted => {
            format!("the task is created in {first}, and not started at once")
        }
        RunCause::PickedProfile if run.is_terminal => {
            "the person picks a terminal profile".to_owned()
        }
        RunCause::PickedProfile => "the person picks a profile that a step pins".to_owned(),
        RunCause::Drag => "the card is dragged".to_owned(),
        RunCause::NoSession => format!("the task is created in {first} without a session"),
        RunCause::CreatedElsewhere => format!("the task is created in {first}"),
        RunCause::CreatedByAgent => format!("an agent creates the task in {first}"),
        RunCause::OtherProfile => {
            "the task comes with an original session of another profile, so no rule applies to it"
                .to_owned()
        }
        RunCause::OtherWorkflow => {
            "the card is sent from another workflow, and keeps its session".to_owned()
        }
        _ => "the profile's model isn't offered, so the session starts on its `fallback_model`"
            .to_owned(),
    };
    let mut notes = notes_of_way(&run.path);
    notes.push(cause);
    if let Some(step) = run.first_session {
        notes.push(format!("the task has no session until {}", quoted(step)));
    }
    if let Some(quirk) = run.quirk {
        notes.push(quirk.to_string());
    }
    notes
}

pub(super) fn notes_of_way(way: &[NamedStep<'_>]) -> Vec<String> {
    if way.len() < 2 {
        return Vec::new();
    }
    let skipped = way.len().saturating_sub(STEPS_NAMED);
    let mut names = Vec::new();
    if skipped > 0 {
        names.push(format!("{skipped} steps"));
    }
    names.extend(way[skipped..].iter().copied().map(quoted));
    vec![format!("by way of {}", names.join(" → "))]
}
