//! How a task comes to a run, as a finding's notes.

use kandev_pathflow::Run;

use super::Subject;

const STEPS_NAMED: usize = 24;

impl Subject<'_> {
    /// The way, and what must be so for a task to take it.
    pub(super) fn notes_of_run(&self, run: &Run<'_>) -> Vec<String> {
        let created = self.name(run.beginning);
        let conditions = [
            run.is_unprompted
                .then(|| format!("the task is created in {created}, and not started at once")),
            run.first_session
                .map(|step| format!("the task has no session until {}", self.name(step))),
            run.has_picked_pin.then(|| "the person picks a profile that a step pins".to_owned()),
            run.quirk.map(|quirk| quirk.to_string()),
        ];
        let mut notes = self.notes_of_way(&self.runs().path(run));
        notes.extend(conditions.into_iter().flatten());
        notes
    }

    pub(super) fn notes_of_way(&self, way: &[usize]) -> Vec<String> {
        let skipped = way.len().saturating_sub(STEPS_NAMED);
        let names = way[skipped..].iter().map(|&step| self.name(step).to_string());
        let names = Vec::from_iter(
            (skipped > 0).then(|| format!("{skipped} steps")).into_iter().chain(names),
        );
        let notes = [
            (!way.is_empty()).then(|| format!("shortest way: {}", names.join(" → "))),
            way.first().filter(|&&first| Some(first) != self.runs().start_step()).map(|&first| {
                format!(
                    "no move leads from the start step to {}, so a task is taken to be created there",
                    self.name(first)
                )
            }),
            (!self.runs().is_exact()).then(|| {
                "the board has too many paths to follow each, so this may never happen".to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
