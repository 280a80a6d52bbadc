//! `unusable-profile`: a pin, a code reviewer or a default names a profile that is deleted or disabled.

use kandev_acp_model::Quoted;
use kandev_rules::Profile;

use super::{Findings, NamedProfile, Subject};
use crate::lint::UNUSABLE_PROFILE;
use crate::{Finding, ProfileState};

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if subject.checker.all_profiles.is_none() {
        return;
    }
    for NamedProfile { step, path, profile } in subject.named_profiles() {
        let Profile::Id(id) = &profile else { continue };
        let (state, help) = match subject.checker.state_of(&profile) {
            ProfileState::Enabled => continue,
            ProfileState::Disabled => ("is disabled", "enable it, or choose another profile"),
            ProfileState::Deleted => ("has been deleted", "choose another profile"),
        };
        findings.add(UNUSABLE_PROFILE, || {
            let owner = match step {
                Some(step) => subject.name(step).to_string(),
                None => "the workflow's default".to_owned(),
            };
            let name = Quoted(subject.checker.assumptions.profile_names.get(id).unwrap_or(id));
            let message = format!("{owner} names profile {name}, which {state}");
            Finding {
                help: Some(help.to_owned()),
                ..subject.finding(UNUSABLE_PROFILE, step, path, message)
            }
        });
    }
}
