//! The profiles that `run_code_review` actions name. Each reviews in a session of its own.

use crate::syntax::Node;
use crate::{EditError, Path, Profile, Workflow};

fn review_config(action: &Node) -> Option<&Node> {
    action.get("config").filter(|_| action.text("type") == "run_code_review")
}

impl Workflow {
    /// The profile of each `run_code_review` of a step that names one, with the path of its `config`.
    #[doc(hidden)]
    pub fn reviewers(&self, step: usize) -> Vec<(Path, Profile)> {
        let actions = self.steps.get(step).map_or(&[][..], |step| step.entry_actions());
        let reviewer = |(index, action)| {
            let profile = Profile::read(review_config(action)?, self.shape)?;
            let is_blank = matches!(&profile, Profile::Descriptor(descriptor) if descriptor.agent_name.is_empty());
            (!is_blank).then(|| {
                (self.events_path(step).key("on_enter").index(index).key("config"), profile)
            })
        };
        actions.iter().enumerate().filter_map(reviewer).collect()
    }

    /// Gives another model to those of a step's reviewers that `is_meant` picks. Only a descriptor has one.
    #[doc(hidden)]
    pub fn set_reviewer_model(
        &mut self,
        step: usize,
        is_meant: impl Fn(&Profile) -> bool,
        model: &str,
    ) -> Result<(), EditError> {
        let (shape, Some(step)) = (self.shape, self.steps.get_mut(step)) else { return Ok(()) };
        let edited = |action: &Node| {
            let config = review_config(action).filter(|config| {
                Profile::read(config, shape).is_some_and(|profile| is_meant(&profile))
            })?;
            let profile = config.get("agent_profile")?.with("model", Node::new_text(model));
            Some(action.with("config", config.with("agent_profile", profile)))
        };
        let actions = step.entry_actions().iter();
        step.set_entry_actions(
            actions.map(|action| edited(action).unwrap_or_else(|| action.clone())).collect(),
        )
    }
}
