//! `unguarded-profile`: a profile of a Kandev can run a required step, and its prompts don't pass the guard.

use std::collections::BTreeSet;

use super::{Findings, Subject};
use crate::finding::listed;
use crate::lint::UNGUARDED_PROFILE;
use crate::{Finding, ProfileState};

const HELP: &str = "paste the line that `kandev-workflow init URL` prints into each one's Command prefix; a terminal profile ignores it";

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let Some(profiles) = &subject.checker.all_profiles else { return };
    if findings.is_allowed(UNGUARDED_PROFILE) {
        return;
    }
    let unguarded = || {
        profiles
            .iter()
            .filter(|(_, profile)| profile.state == ProfileState::Enabled && !profile.is_guarded())
    };
    for &step in subject.steps.iter().filter(|&&step| subject.is_required(step)) {
        let Some(runs) = subject.tasks.runs() else { return };
        let runs = runs.each_way(step);
        let can_run =
            |id: &str| runs.iter().any(|run| run.is_picked || run.setup.profile_id == Some(id));
        let names = BTreeSet::from_iter(
            unguarded().filter(|(id, _)| can_run(id)).map(|(_, profile)| profile.name.as_str()),
        );
        if names.is_empty() {
            continue;
        }
        findings.add(UNGUARDED_PROFILE, || {
            let clause = format!(
                "can run without the guard, so a pick in the chat can break its requirement, on {}",
                listed(names.iter().copied())
            );
            Finding {
                help: Some(HELP.to_owned()),
                cause: subject.cause(&(UNGUARDED_PROFILE, listed(names.iter().copied()))),
                ..subject.of_step(UNGUARDED_PROFILE, step, &clause)
            }
        });
    }
}
