//! The profiles that `run_code_review` actions name. Each reviews in a session of its own.

use crate::edit::with_profile_model;
use crate::syntax::Node;
use crate::{EditError, Path, Profile, Workflow};

/// The action's `config`, if the action is a code review.
fn review_config(action: &Node) -> Option<&Node> {
    if action.text("type") == "run_code_review" { action.get("config") } else { None }
}

impl Workflow {
    /// The profile of each `run_code_review` of a step that names one, with the path of its `config`.
    #[doc(hidden)]
    pub fn reviewers(&self, step: usize) -> Vec<(Path, Profile)> {
        let actions = self.steps.get(step).map_or(&[][..], |step| step.entry_actions());
        let mut reviewers = Vec::new();
        for (index, action) in actions.iter().enumerate() {
            let Some(config) = review_config(action) else { continue };
            let Some(profile) = Profile::read(config, self.shape) else { continue };
            let is_blank = matches!(&profile, Profile::Descriptor(descriptor) if descriptor.agent_name.is_empty());
            if !is_blank {
                let path = self.events_path(step).key("on_enter").index(index).key("config");
                reviewers.push((path, profile));
            }
        }
        reviewers
    }

    /// Changes the model of each of a step's reviewers that `is_meant` picks. A profile id is left as it is.
    #[doc(hidden)]
    pub fn set_reviewer_model(
        &mut self,
        step: usize,
        is_meant: impl Fn(&Profile) -> bool,
        model: &str,
    ) -> Result<(), EditError> {
        let Some(step) = self.steps.get_mut(step) else { return Ok(()) };
        let mut actions = step.entry_actions().to_vec();
        for action in &mut actions {
            if let Some(config) = review_config(action)
                && let Some(profile) = Profile::read(config, self.shape)
                && is_meant(&profile)
                && let Some(config) = with_profile_model(config, model)
            {
                *action = action.with("config", config);
            }
        }
        step.set_entry_actions(actions)
    }
}
