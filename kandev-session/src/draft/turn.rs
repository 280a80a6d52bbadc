//! The one end of a turn: what it ran on, what it cost, and what was wrong with it.

use kandev_rules::Step;

use super::Draft;
use crate::meter::Meter;
use crate::standing::{Freshness, Substitution};
use crate::{
    Agent, Booking, Cost, Effect, Event, EventCause, Outcome, SessionRecord, TurnEnd, Usage,
    WarningCause, sanitize,
};

impl Draft<'_> {
    /// As [`Session::end_turn`](crate::Session::end_turn).
    pub async fn end_turn(
        &mut self,
        agent: &impl Agent,
        turn: &TurnEnd,
        step: Option<&Step>,
    ) -> (Outcome, Booking) {
        let expected = match &self.record.standing.known {
            Some(known) => known.model.clone(),
            None => self.intended(agent).model,
        };
        // The host's list has caught up with the turn by now. But `sent_to` is given only if another operation has run
        // since the turn began, and the list may not show that operation yet.
        let freshness =
            if turn.sent_to.is_some() { Freshness::Present } else { Freshness::Settled };
        let drifts = self.look(agent, freshness, step).await;
        let sent_to = turn.sent_to.clone().or(expected.clone());
        // A model that an operation has set since the turn began is for the next turn, and doesn't count for this one.
        let listed = if sent_to == expected {
            self.record.standing.model().map(str::to_owned)
        } else {
            None
        };
        let selected = listed.or(sent_to.clone());

        let place = turn.place.as_ref().unwrap_or(&self.record.place);
        let step_name = step.map(|step| step.name().to_owned()).or(place.step_name.clone());
        let workflow = place.workflow.clone();
        self.record.standing.served = match (&step_name, &turn.served_by) {
            (Some(step), Some(by)) => Some(Substitution {
                step: step.clone(),
                of: selected.clone(),
                by: by.clone(),
                why: None,
            }),
            _ => None,
        };
        let cost = self.cost_of(turn);
        let usage = turn.usage.clone().map(|usage| Usage { cost: cost.clone(), ..usage });
        let booking = Booking { model: turn.served_by.clone().or(selected), sent_to, usage, cost };

        let troubles = troubles(turn, &booking);
        let mut logged = self.report(step);
        logged.causes.extend(troubles.iter().cloned());
        if let Some(why) = &turn.failure {
            logged.causes.push(WarningCause::TurnFailed(sanitize(why)));
        }
        self.log(|| Event {
            step: step_name,
            workflow,
            occasion: turn.occasion,
            model: booking.model.clone(),
            usage: booking.usage.clone(),
            cost: if booking.usage.is_none() { booking.cost.clone() } else { None },
            tokens: turn.tokens,
            ..logged.event(EventCause::Prompt)
        });

        let mut report = self.report(step).with_effect(Effect::Kept);
        report.causes.extend(drifts.into_iter().map(WarningCause::from).chain(troubles));
        let mut outcome = report.finish();
        outcome.warn_last(self.send_recorded(agent, None).await);
        (outcome, booking)
    }

    /// Takes a running total that the agent has reported between turns.
    pub fn hear_total(&mut self, total: Cost) {
        self.record.standing.meter.calibrate(total);
    }

    /// Notes that the conversation may have spent something that no total has shown. The next turn's cost is then unknown.
    pub fn forget_total(&mut self) {
        self.record.standing.meter = Meter::Unknown;
    }

    /// Whether another backend has started the session's agent, or taken a turn, between this draft's read and `now`.
    pub fn has_been_served_since(&self, now: &SessionRecord) -> bool {
        !self.stored_notes.has_same_turns(now)
    }

    /// What the turn has cost, if that can be told. The conversation's new total is noted.
    fn cost_of(&mut self, turn: &TurnEnd) -> Option<Cost> {
        let meter = &mut self.record.standing.meter;
        if turn.is_first {
            *meter = Meter::Zero;
        }
        let share = match turn.usage.as_ref().and_then(|usage| usage.cost.clone()) {
            Some(total) => meter.advance(total),
            None if turn.was_refused => None,
            None => {
                *meter = Meter::Unknown;
                None
            }
        };
        turn.cost.clone().or(share)
    }
}

/// What to warn of: another model has answered, the context has overflowed, or the turn was cut short.
fn troubles(turn: &TurnEnd, booking: &Booking) -> Vec<WarningCause> {
    let mut causes = Vec::new();
    if let (Some(expected), Some(model)) = (&booking.sent_to, &booking.model)
        && expected != model
    {
        causes
            .push(WarningCause::ServedByOther { expected: expected.clone(), model: model.clone() });
    }
    if let Some(Usage { used, size, .. }) = turn.usage
        && size > 0
        && used > size
    {
        causes.push(WarningCause::ContextOverflow { used, size });
    }
    if let Some(reason) = turn.stop_reason.as_deref().filter(|reason| *reason != "end_turn") {
        causes.push(WarningCause::TurnCutShort(sanitize(reason)));
    }
    causes
}
