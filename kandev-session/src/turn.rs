//! The end of a turn: what it ran on, what it cost, and what was wrong with it.

use kandev_acp_model::{Capabilities, Field};
use kandev_rules::Step;
use serde::{Deserialize, Serialize};

use crate::draft::Draft;
use crate::meter::Meter;
use crate::progress::{Note, Substitution};
use crate::report::Report;
use crate::{Agent, Cause, Change, Effect, Event, EventCause, Tokens, Usage, sanitize};

/// What a host has heard of a turn, for [`Session::end_turn`](crate::Session::end_turn). Any part may be missing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TurnEnd {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: Option<String>,
    /// The turn's last `usage_update`, with the conversation's running total.
    pub usage: Option<Usage>,
    /// The turn's tokens.
    pub tokens: Option<Tokens>,
    /// The model that answered, if the agent says that it was another than the selected one. It then counts for the step's policy.
    pub served_by: Option<String>,
    /// The model that it was sent to. Give it only if an operation has run since.
    pub sent_to: Option<String>,
    /// Whether it was its conversation's first, also after a context reset, so that the total counts from zero.
    pub is_first: bool,
}

/// What a turn is booked as.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Booking {
    /// The model that it ran on.
    pub model: Option<String>,
    /// Its usage, with its own share of the cost if that can be told.
    pub usage: Option<Usage>,
}

/// What the engine and [`Session`](crate::Session) both warn of after a turn.
#[doc(hidden)]
impl Cause {
    pub fn of_answerer(expected: Option<String>, model: Option<String>) -> Option<Self> {
        let (expected, model) = expected.zip(model)?;
        (expected != model).then_some(Self::ServedByOther { expected, model })
    }

    pub fn of_usage(&Usage { used, size, .. }: &Usage) -> Option<Self> {
        (size > 0 && used > size).then_some(Self::ContextOverflow { used, size })
    }

    pub fn of_stop(reason: &str) -> Option<Self> {
        (reason != "end_turn").then(|| Self::TurnCutShort(sanitize(reason)))
    }
}

impl<'a> Draft<'a> {
    pub(crate) async fn end_turn(
        &mut self,
        agent: &impl Agent,
        turn: &TurnEnd,
        step: Option<&'a Step>,
    ) -> (Report<'a>, Booking) {
        let mut report = self.report(step).with_effect(Effect::Kept);
        let expected = self.record.progress.known.clone().unwrap_or_else(|| self.intended(agent));
        let list = agent.capabilities().await.ok().flatten().filter(|list| !list.is_outdated());
        // What an operation has set meanwhile is for the next turn; anything else the agent did.
        let earlier = turn.sent_to.clone().filter(|own| Some(own) != expected.model.as_ref());
        // A list that lags has the turn's own events by now, but maybe not that operation's.
        let may_be_behind = turn.sent_to.is_some() && agent.applied_profile().is_some();
        let list = list.filter(|_| !(may_be_behind && earlier.is_some()));
        let now = list.as_ref().map(Capabilities::current).filter(|now| !now.is_empty());
        let mut changes = Vec::new();
        for (field, from) in expected.fields() {
            // The host sets permissions without telling us.
            let is_ours = list.as_ref().is_some_and(|list| !list.is_reserved(&field));
            if let Some(to) =
                now.as_ref().and_then(|now| now.get(&field)).filter(|&to| is_ours && to != from)
            {
                changes.extend(Change::between(field.name(), Some(from), Some(to)));
                report.causes.push(Cause::Drifted {
                    field,
                    from: from.to_owned(),
                    to: to.to_owned(),
                });
            }
        }
        if report.has_trouble() {
            self.log(|| Event { changes, ..report.event(EventCause::Drift) });
        }
        let is_sure = |(field, value): &(Field, &str)| {
            !may_be_behind || expected.get(field).is_none_or(|own| own == *value)
        };
        now.iter().for_each(|now| self.note_known(&now.fields().filter(is_sure).collect()));

        let selected = earlier.or(now.and_then(|now| now.model)).or(expected.model);
        let served = step.zip(turn.served_by.clone()).map(|(step, by)| Substitution {
            step: step.name().to_owned(),
            of: selected.clone(),
            by,
        });
        if served != self.record.progress.served {
            self.note(Note::Served(served.as_ref()));
        }
        let booking =
            Booking { model: turn.served_by.clone().or(selected.clone()), usage: self.share(turn) };
        let mut told = self.report(step);
        told.causes.extend(Cause::of_answerer(selected, booking.model.clone()));
        told.causes.extend(turn.usage.as_ref().and_then(Cause::of_usage));
        told.causes.extend(turn.stop_reason.as_deref().and_then(Cause::of_stop));
        let Booking { model, usage } = booking.clone();
        self.log(|| Event { model, usage, tokens: turn.tokens, ..told.event(EventCause::Prompt) });
        report.causes.extend(told.causes);
        (report, booking)
    }

    /// The turn's share of the usage. The conversation's new total is noted.
    fn share(&mut self, turn: &TurnEnd) -> Option<Usage> {
        let (last, total) = (
            self.record.progress.cost.clone(),
            turn.usage.as_ref().and_then(|own| own.cost.clone()),
        );
        if last != total {
            self.note(Note::Cost(total.as_ref()));
        }
        let mut meter =
            if turn.is_first { Meter::Zero } else { last.map_or(Meter::Unknown, Meter::At) };
        let cost = total.and_then(|total| meter.advance(total));
        turn.usage.clone().map(|usage| Usage { cost, ..usage })
    }
}
