//! Tells the runtime of a turn that has ended, whatever has become of its session meanwhile.

use std::sync::atomic::Ordering;

use kandev_acp_model::Quoted;
use kandev_session::{AgentError, Draft, Occasion, Reply, TurnEnd, sanitize};

use super::chat::model_of;
use super::prompt::Prepared;
use super::{Operation, joined, traced};
use crate::Turn;
use crate::dyn_agents::SessionAgent;
use crate::live_agent::ContextUse;

/// A turn whose end has been recorded.
pub(super) struct Booked {
    pub(super) turn: Turn,
    /// The model that the turn was sent to.
    pub(super) sent_to: Option<String>,
    /// Why the turn failed, if it did.
    pub(super) failure: Option<String>,
}

impl<'a> Operation<'a> {
    pub(super) async fn book(
        &mut self,
        prepared: Prepared,
        reply: &Result<Reply, AgentError>,
    ) -> Booked {
        let mut end = self.turn_end(&prepared, reply);
        let mut draft = self.session_now(&prepared).await;
        let is_replaced = draft.record().hosting.agent != prepared.record.hosting.agent;
        if draft.record().last_known() != prepared.record.last_known() && !is_replaced {
            end.sent_to = model_of(&prepared.record);
        }
        let agent = SessionAgent(Some(&prepared.agent));
        let (outcome, booking) = if is_replaced {
            // The session's notes describe another agent process by now, so this turn goes only into the history.
            let mut as_it_began = Draft::resume(self.scope(), prepared.record.clone());
            let ended = as_it_began.end_turn(&agent, &end, None).await;
            for event in as_it_began.take_patch().events() {
                draft.log(|| event.clone());
            }
            if draft.record().conversation() == prepared.record.conversation() {
                draft.forget_total();
            }
            ended
        } else {
            draft.end_turn(&agent, &end, None).await
        };

        // A later turn may have begun, in another conversation.
        let is_open = draft.record().hosting.open_turn == prepared.token;
        if is_open {
            draft.hosting_mut().open_turn = 0;
        }
        if self.slot.is_in_turn(prepared.token) {
            self.slot.turn = None;
        }
        if reply.is_ok() && draft.record().place.step == prepared.record.place.step {
            draft.place_mut().has_prompted = true;
        }
        let not_saved =
            self.save_booking(&mut draft, None, is_open.then_some(prepared.token)).await;
        self.remember(draft.into_record());
        if let Some(live) = &mut self.slot.live
            && live.agent.is(&prepared.agent)
        {
            live.is_gone |= matches!(reply, Err(AgentError::Disconnected(_)));
            if let (Some(usage), Some(model)) = (&booking.usage, &booking.model) {
                live.context = Some(ContextUse { tokens: usage.used, model: model.clone() });
            }
        }
        let turn = Turn {
            stop_reason: end.stop_reason.unwrap_or_default(),
            text: reply.as_ref().map(|reply| reply.text.clone()).unwrap_or_default(),
            model: booking.model,
            usage: booking.usage,
            tokens: end.tokens,
            failed_before: Vec::new(),
            warning: traced(joined([prepared.warning, outcome.warning, not_saved])),
        };
        Booked { turn, sent_to: booking.sent_to, failure: end.failure }
    }

    /// How a turn has ended, as the runtime wants to be told.
    fn turn_end(&self, prepared: &Prepared, reply: &Result<Reply, AgentError>) -> TurnEnd {
        let mut end = TurnEnd::default();
        end.usage = prepared.agent.process.take_usage();
        end.place = Some(prepared.record.place.clone());
        if self.engine.is_shut_down.load(Ordering::SeqCst) {
            end.occasion = Some(Occasion::Drained);
        }
        match reply {
            Ok(reply) => {
                end.stop_reason = Some(reply.stop_reason.clone());
                end.tokens = reply.tokens;
                end.served_by.clone_from(&reply.served_by);
            }
            Err(AgentError::Cancelled) => {
                end.occasion = Some(prepared.cancelled_as.borrow().unwrap_or(Occasion::Cancelled));
            }
            Err(error) => {
                end.failure = Some(self.explain(prepared, error, &end));
                end.was_refused =
                    matches!(error, AgentError::Refused(_) | AgentError::Unavailable(_));
            }
        }
        end
    }

    /// The turn's session as it is stored, or else as this engine last knew it.
    async fn session_now(&mut self, prepared: &Prepared) -> Draft<'a> {
        let id = &prepared.record.id;
        if let Ok(sessions) = self.load().await
            && let Some(index) = sessions.records().iter().position(|record| record.id == *id)
            && let Ok(current) = self.begin_on(sessions.into_records(), index)
        {
            return current.draft;
        }
        match self.remembered().filter(|current| current.draft.record().id == *id) {
            Some(current) => current.draft,
            None => Draft::resume(self.scope(), prepared.record.clone()),
        }
    }

    /// A failure, with what else is known that may have caused it.
    fn explain(&self, prepared: &Prepared, error: &AgentError, end: &TurnEnd) -> String {
        let mut parts = vec![sanitize(&error.to_string())];
        let has_overflowed =
            end.usage.as_ref().is_some_and(|usage| usage.size > 0 && usage.used > usage.size);
        if !has_overflowed
            && let Some(live) = &self.slot.live
            && let Some(context) = &live.context
            && let Some(model) = model_of(&prepared.record)
            && model != context.model
        {
            parts.push(format!(
                "the conversation had {} tokens on {}, which may be more than {} takes",
                context.tokens,
                Quoted(&context.model),
                Quoted(&model)
            ));
        }
        // The error of a lost connection has the agent's last words in it already.
        if let Some(words) = prepared.agent.process.last_words()
            && !matches!(error, AgentError::Disconnected(_))
        {
            parts.push(format!("the agent has logged: {}", sanitize(&words)));
        }
        parts.join("; ")
    }
}
