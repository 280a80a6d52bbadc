//! The permission mode, where the runtime sets it. A change of model can change the mode, and the other way round.

use kandev_acp_model::{Field, Quoted, SelectOption};
use kandev_rules::Step;

use super::Draft;
use crate::report::Report;
use crate::standing::Freshness;
use crate::{
    Agent, AgentError, EventCause, FieldChange, FieldOutcome, Patch, WarningCause, sanitize,
};

impl Draft<'_> {
    /// The mode that a profile or a step has had set, as it is now. `None` where neither names one.
    pub fn named_mode(&self) -> Option<&str> {
        let given = self.record.standing.given_mode.as_deref()?;
        Some(self.mode_option().map_or(given, |option| &option.current_value))
    }

    /// The mode in effect: by the host's word, else by a list that doesn't lag, else as the runtime has set it.
    pub(super) fn present_mode(&self, agent: &impl Agent) -> Option<String> {
        agent
            .mode()
            .or_else(|| self.listed_mode(agent).map(str::to_owned))
            .or_else(|| self.record.standing.given_mode.clone())
    }

    /// The mode that the agent's list shows, unless that list may lag.
    pub(super) fn listed_mode(&self, agent: &impl Agent) -> Option<&str> {
        let option = self.mode_option()?;
        let may_lag = agent.applied_profile().is_some();
        if may_lag { None } else { Some(&option.current_value) }
    }

    fn mode_option(&self) -> Option<&SelectOption> {
        self.list()?.options().iter().find(|option| option.is_mode())
    }

    /// Sets the mode, and returns whether the agent has taken it. Any other setting that the call changes is reported,
    /// unless it is a permission.
    pub(super) async fn set_mode(
        &mut self,
        agent: &impl Agent,
        mode: &str,
        report: &mut Report<'_>,
    ) -> bool {
        let result = match self.scope.cancellation {
            Some(cancellation) if cancellation.is_cancelled() => None,
            Some(cancellation) => cancellation.race(agent.set_mode(mode)).await,
            None => Some(agent.set_mode(mode).await),
        };
        if let Err(error) = result.unwrap_or(Err(AgentError::Cancelled)) {
            report.causes.push(WarningCause::ModeNotSet {
                mode: mode.to_owned(),
                why: sanitize(&error.to_string()),
            });
            return false;
        }
        for drift in self.hear_list(agent, Freshness::Present).await {
            if !self.is_permission(&drift.field) {
                report.causes.push(drift.into());
            }
        }
        self.record.standing.given_mode = Some(mode.to_owned());
        self.record.standing.has_own_mode = false;
        true
    }

    /// Sets a step's own mode. A mode that fails is not stored, so the session keeps its earlier mode.
    pub(super) async fn enter_mode(
        &mut self,
        agent: &impl Agent,
        step: &Step,
        mode: &str,
        report: &mut Report<'_>,
    ) {
        if !self.scope.sets_modes || self.record.is_passthrough {
            return;
        }
        let before = self.record.standing.given_mode.clone();
        let mut trouble = self.report(Some(step));
        let is_taken = self.set_mode(agent, mode, &mut trouble).await;
        let mut event = trouble.event(EventCause::Rule);
        if is_taken {
            event.changes.extend(FieldChange::between("mode", before.as_deref(), Some(mode)));
            let mut patch = Patch::new();
            patch.set_mode(mode);
            self.store(patch);
        }
        self.log(|| event);
        report.causes.append(&mut trouble.causes);
    }

    /// Gives a new process the stored mode. The profile's is set again too, if a replayed model may have changed it.
    pub(super) async fn replay_mode(
        &mut self,
        agent: &impl Agent,
        has_sent_values: bool,
        report: &mut Report<'_>,
    ) {
        if !self.scope.sets_modes {
            return;
        }
        let Some(stored) = self.record.mode().map(str::to_owned) else { return };
        let is_profile_mode = self.record.profile().mode.as_ref() == Some(&stored);
        let may_have_changed = has_sent_values && self.record.standing.given_mode.is_some();
        if !is_profile_mode || may_have_changed {
            self.record.standing.given_mode = None;
            self.set_mode(agent, &stored, report).await;
        }
    }

    /// Sets a named mode back if one of the policy's remedies has changed it. No author asked for that change.
    pub(super) async fn keep_mode(&mut self, agent: &impl Agent, report: &mut Report<'_>) {
        let has_moved = report.fields.iter().any(FieldOutcome::is_mode_change);
        match self.record.mode().map(str::to_owned) {
            Some(named) if has_moved && self.looks_after_mode() => {
                if self.set_mode(agent, &named, report).await {
                    report
                        .fields
                        .retain(|outcome| !(outcome.is_mode_change() && outcome.field.is_mode()));
                }
            }
            _ => self.mend_mode(agent, report).await,
        }
    }

    /// After a change of model, sets the mode that a profile or a step has named, if the agent has lost it. If nobody
    /// has named a mode, this only warns that the first one is lost.
    ///
    /// An earlier model may have lacked the session's mode, and switching back to a model that has it doesn't restore it.
    pub(super) async fn mend_mode(&mut self, agent: &impl Agent, report: &mut Report<'_>) {
        let is_due =
            self.looks_after_mode() && report.has_taken_model() && !report.has_lost_agent();
        if !is_due || report.fields.iter().any(FieldOutcome::is_mode_change) {
            return;
        }
        if let Some(named) = self.record.mode().map(str::to_owned) {
            // After a switch that no list has followed, nothing would show that the mode is gone.
            let is_unknown = self.list().is_some_and(|list| list.is_outdated());
            let is_lost = is_unknown || self.present_mode(agent).as_ref() != Some(&named);
            if is_lost && self.record.standing.given_mode.is_some() {
                Box::pin(self.set_mode(agent, &named, report)).await;
            }
        } else if let Some(listed) = self.mode_option()
            && self.record.first_model() == self.record.standing.model()
            && let Some(first) =
                self.record.snapshot().and_then(|snapshot| snapshot.get(&Field::option(&listed.id)))
            && first != listed.current_value
        {
            let why = format!(
                "an earlier model changed it to {}, and no rule sets a mode",
                Quoted(&listed.current_value)
            );
            report.causes.push(WarningCause::ModeNotSet { mode: first.to_owned(), why });
        }
    }

    /// Whether the runtime keeps the mode in place. It stops once the agent has changed the mode by itself.
    fn looks_after_mode(&self) -> bool {
        self.scope.sets_modes && !self.record.standing.has_own_mode
    }
}
