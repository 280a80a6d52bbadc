//! Follows Kandev's profile switches, to know whether a task is in its original session.

use kandev_rules::{Profile, SessionTarget, Step, Workflow};

#[derive(Debug)]
pub(crate) struct Routing<'a> {
    workflow: &'a Workflow,
    /// The profile of the step that the task began in, which launched the original session.
    original: Option<Profile>,
    /// The profile of the session that the task has switched to; `None` in the original.
    switched_to: Option<Option<Profile>>,
    is_original_open: bool,
    previous: Option<&'a Step>,
}

impl<'a> Routing<'a> {
    pub(crate) fn new(workflow: &'a Workflow) -> Self {
        Self { workflow, original: None, switched_to: None, is_original_open: true, previous: None }
    }

    /// Moves the task into a step, and returns whether the original session is then active.
    pub(crate) fn enter(&mut self, step: &'a Step) -> bool {
        let target = step.session_target();
        let wanted = match target {
            Some(SessionTarget::Step(source)) => self
                .workflow
                .index()
                .find(source)
                .and_then(|source| self.workflow.steps()[source].profile()),
            _ => step.profile().or_else(|| self.workflow.default_profile()),
        };
        let Some(previous) = self.previous.replace(step) else {
            self.original = wanted;
            return true;
        };
        let wanted = if target == Some(SessionTarget::Initial) {
            Some(self.original.clone())
        } else {
            wanted.map(Some)
        };
        let active = self.switched_to.as_ref().unwrap_or(&self.original);
        if let Some(wanted) = wanted.filter(|wanted| wanted != active || target.is_some()) {
            let returns =
                wanted == self.original && self.is_original_open && !step.starts_new_session();
            if !returns && self.switched_to.is_none() {
                self.is_original_open = !previous.completes_session();
            }
            self.switched_to = (!returns).then_some(wanted);
        }
        self.switched_to.is_none()
    }
}
