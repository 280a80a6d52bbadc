//! Sends values to the agent, and notes what it then runs with.

use kandev_acp_model::{Configuration, Field};
use kandev_rules::Step;

use super::Draft;
use crate::exchange::Exchange;
use crate::report::Report;
use crate::request::Request;
use crate::standing::Freshness;
use crate::{Agent, AgentError, Effect, FieldOutcome, Patch, Reason, WarningCause, storage};

impl<'a> Draft<'a> {
    /// Makes a request's calls, and gives what the store should hear of them.
    pub(super) async fn send(
        &mut self,
        agent: &impl Agent,
        request: Request<'_>,
        report: &mut Report<'_>,
    ) -> Patch {
        let mut exchange = self.open_exchange(agent);
        let target = request.target(|field| exchange.previous(field));
        exchange.send(&target).await;
        if request.keeps_unnamed_fields() {
            exchange.set_back(&self.overrides_in_force()).await;
        }
        let layers = self.record.layers();
        report.effect = request.effect();
        report.fields = exchange.finish();
        report.fields.retain(|field| request.reports(field, layers));
        if let Request::Restore(snapshot) = request {
            if let (Some(kept_model), None) = (&layers.overrides.model, &snapshot.model) {
                report.causes.push(WarningCause::OriginalModelUnknown(kept_model.clone()));
            }
            report.causes.extend(self.doubts_about_restore(snapshot, &report.fields));
        }
        let patch = storage::patch(request, &report.fields, &self.record, exchange.current_list());
        self.close_exchange(agent, &exchange, &report.fields).await;
        patch
    }

    /// Sends values as a `set` would, and stores none of them.
    pub(super) async fn send_unstored<'s>(
        &mut self,
        agent: &impl Agent,
        values: &Configuration,
        step: Option<&'s Step>,
    ) -> Report<'s>
    where
        'a: 's,
    {
        let mut report = self.report(step).with_effect(Effect::Set);
        self.send(agent, Request::Set(values), &mut report).await;
        // The values may be a profile's or a snapshot's. An option that the present model lacks is worth a warning
        // only if a rule or a person chose it.
        let overrides = &self.record.layers().overrides;
        report.fields.retain(|outcome| match outcome.status.reason() {
            Some(Reason::Reserved) => false,
            Some(Reason::FieldNotOffered | Reason::ValueNotOffered) => {
                outcome.field == Field::Model || overrides.get(&outcome.field).is_some()
            }
            _ => true,
        });
        report
    }

    /// What the profile, the rules and people have asked for.
    pub(super) fn intended(&self, agent: &impl Agent) -> Configuration {
        let mut values =
            self.record.snapshot().cloned().unwrap_or_else(|| self.profile_values(agent));
        values.overlay(&self.overrides_in_force());
        sendable(&values)
    }

    /// The profile as the host has applied it, or else as it is stored.
    pub(super) fn profile_values(&self, agent: &impl Agent) -> Configuration {
        let applied = agent.applied_profile().filter(|applied| !applied.is_empty());
        sendable(&applied.unwrap_or_else(|| self.record.profile().values))
    }

    pub(super) fn open_exchange<'e, A: Agent>(&self, agent: &'e A) -> Exchange<'e, A>
    where
        'a: 'e,
    {
        let mut exchange = Exchange::open(agent, self.list.clone(), self.scope.cancellation);
        exchange.first_model = self.record.snapshot().and_then(|snapshot| snapshot.model.clone());
        if agent.applied_profile().is_some() {
            exchange.distrust_list(&self.record.standing, &self.overrides_in_force());
        }
        exchange
    }

    /// Brings the record and the draft's list up to date with an exchange whose outcomes are `fields`.
    pub(super) async fn close_exchange(
        &mut self,
        agent: &impl Agent,
        exchange: &Exchange<'_, impl Agent>,
        fields: &[FieldOutcome],
    ) {
        exchange.settle(&mut self.record.standing);
        self.give_up_on_defaults(fields);
        if fields.iter().any(FieldOutcome::has_lost_agent) {
            self.list =
                Err(AgentError::Disconnected("it was lost during an earlier call".to_owned()));
        } else if let Some(list) = exchange.current_list()
            && self.record.standing.unconfirmed.is_empty()
        {
            self.list = Ok(Some(list.clone()));
        } else {
            // No reply had a list, but the host may have heard one meanwhile.
            self.hear_list(agent, Freshness::Present).await;
        }
    }
}

/// These values without the reserved fields and the empty values.
fn sendable(values: &Configuration) -> Configuration {
    values.fields().filter(|(field, value)| !field.is_reserved() && !value.is_empty()).collect()
}
