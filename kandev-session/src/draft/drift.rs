//! Notices what the agent has changed by itself.

use kandev_acp_model::Field;
use kandev_rules::Step;

use super::Draft;
use crate::standing::{Drift, Freshness};
use crate::{Agent, Event, EventCause, Warning, WarningCause};

impl Draft<'_> {
    /// Warns of what the agent has changed by itself since the last entry, choice or prompt. Those operations begin with
    /// this, so call it only for an agent that is about to be replaced.
    pub async fn notice_drift(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
    ) -> Option<Warning> {
        self.look(agent, Freshness::Present, step).await;
        self.tell_drift(step)
    }

    /// The warning for the changes that have been noticed, and not yet warned of.
    pub(super) fn tell_drift(&mut self, step: Option<&Step>) -> Option<Warning> {
        if self.record.standing.untold_drift.is_empty() {
            return None;
        }
        let mut report = self.report(step);
        report.causes.extend(self.record.standing.untold_drift.drain(..).map(WarningCause::from));
        report.finish().warning
    }

    /// Brings the record up to date with the agent's list and mode, and gives each change that is news.
    pub(super) async fn look(
        &mut self,
        agent: &impl Agent,
        freshness: Freshness,
        step: Option<&Step>,
    ) -> Vec<Drift> {
        let mut drifts = self.hear_list(agent, freshness).await;
        if self.listed_mode(agent).is_none()
            && let Some(given) = &mut self.record.standing.given_mode
            && let Some(announced) = agent.mode().filter(|mode| mode != given)
        {
            let from = std::mem::replace(given, announced.clone());
            drifts.push(Drift { field: Field::option("mode"), from, to: announced });
        }
        if drifts.is_empty() {
            return drifts;
        }

        let stored = &self.record.layers().overrides;
        drifts.retain(|drift| {
            let is_back_on_stored = stored.get(&drift.field) == Some(&drift.to);
            !is_back_on_stored && (self.scope.sets_modes || !self.is_permission(&drift.field))
        });
        if drifts.iter().any(|drift| self.is_mode(&drift.field)) {
            self.record.standing.has_own_mode = true;
        }
        self.record.standing.untold_drift.extend(drifts.iter().cloned());
        self.log_drift(&drifts, step);
        drifts
    }

    /// Asks the host for the agent's list, and gives every value in it that differs from the record.
    pub(super) async fn hear_list(
        &mut self,
        agent: &impl Agent,
        freshness: Freshness,
    ) -> Vec<Drift> {
        self.list = agent.capabilities().await;
        let Ok(Some(list)) = &self.list else { return Vec::new() };
        if list.options().is_empty() {
            return Vec::new();
        }
        let may_lag = freshness == Freshness::Present && agent.applied_profile().is_some();
        if !may_lag && !list.is_outdated() && self.record.standing.known.is_none() {
            // Notes in formats up to 0.3 have no known values for most agents. The intended values stand in, so that
            // the list has something to be compared with.
            self.record.standing.known = Some(self.intended(agent));
        }
        let freshness = if may_lag { Freshness::MayLag } else { freshness };
        let drifts = self.record.standing.hear_list(list, freshness);
        if !may_lag {
            self.drop_refused_if_unlisted();
        }
        self.learn_defaults();
        drifts
    }

    pub(super) fn log_drift(&mut self, drifts: &[Drift], step: Option<&Step>) {
        if drifts.is_empty() {
            return;
        }
        let mut report = self.report(step);
        report.causes.extend(drifts.iter().cloned().map(WarningCause::from));
        let changes = drifts.iter().filter_map(Drift::change).collect();
        self.log(|| Event { changes, ..report.event(EventCause::Drift) });
    }

    pub(super) fn is_permission(&self, field: &Field) -> bool {
        field.is_mode()
            || self
                .list()
                .and_then(|list| list.get(field))
                .is_some_and(|option| option.is_permission())
    }

    fn is_mode(&self, field: &Field) -> bool {
        field.is_mode()
            || self.list().and_then(|list| list.get(field)).is_some_and(|option| option.is_mode())
    }
}
