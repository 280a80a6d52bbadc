//! The end of a turn: what it ran on, what it cost, and what was wrong with it.

use kandev_acp_model::{Field, Quoted};
use kandev_session::internal::{Meter, Note};
use kandev_session::{AgentError, Cause, EventCause, Reply, Usage, Warning, sanitize};

use super::prompt::Prepared;
use super::{Operation, joined};
use crate::Turn;

impl<'a> Operation<'a> {
    /// Stores a turn. With it comes why it failed, if it did.
    pub(super) async fn book(
        mut self,
        prepared: &mut Prepared<'a>,
        reply: &Result<Reply, AgentError>,
    ) -> (Turn, Option<String>) {
        let model_in = |list: Option<kandev_acp_model::Capabilities>| {
            Some(list?.value(&Field::Model)?.to_owned())
        };
        let live = self.slot.live.as_ref().filter(|live| live.agent.is(&prepared.agent));
        // What an operation has set meanwhile is for the next turn; anything else the agent did.
        let is_ours = live.is_some_and(|live| live.seen != prepared.list);
        let expected = model_in(prepared.list.clone());
        let listed =
            if is_ours { None } else { model_in(prepared.agent.0.options().await.ok().flatten()) };
        let served_by = reply.as_ref().ok().and_then(|reply| reply.served_by.clone());
        let model = served_by.clone().or(listed.clone()).or(expected.clone());
        let usage = self.measure(prepared, reply);

        let mut report = prepared.current.draft.report(None);
        report.causes.extend(Cause::of_answerer(expected, model.clone()));
        let overflow = usage.as_ref().and_then(Cause::of_usage);
        report.causes.extend(overflow.clone());
        let why = reply
            .as_ref()
            .err()
            .map(|error| self.explain(prepared, error, model.as_deref(), overflow.is_some()));
        let Reply { stop_reason, text, tokens, .. } =
            reply.clone().unwrap_or_else(|_| Reply::new("", ""));
        report.causes.extend(Cause::of_stop(&stop_reason).filter(|_| reply.is_ok()));

        if let Some(live) = self.slot.live.as_mut().filter(|live| live.agent.is(&prepared.agent)) {
            live.is_gone |= matches!(reply, Err(AgentError::Disconnected(_)));
            live.doubts.served = listed.zip(served_by).or(live.doubts.served.take());
            live.doubts.context =
                usage.as_ref().map(|own| (own.used, model.clone())).or(live.doubts.context.take());
        }
        let draft = &mut prepared.current.draft;
        let mut told = draft.report(None);
        told.causes.extend(report.causes.iter().cloned().chain(why.clone().map(Cause::TurnFailed)));
        let (mut event, progress) = (told.event(EventCause::Prompt), &draft.record.progress);
        (event.step, event.workflow) = (progress.step_name.clone(), progress.workflow.clone());
        (event.model, event.usage, event.tokens) = (model.clone(), usage.clone(), tokens);
        draft.log(|| event);
        // A later turn may have begun, in another conversation.
        let is_last = [0, prepared.token].contains(&self.slot.turn);
        let token = (is_last && self.engine.keeps_history).then_some(prepared.token);
        token.into_iter().for_each(|_| draft.patch.note(Note::OpenTurn(0)));
        self.slot.turn = if is_last { 0 } else { self.slot.turn };
        self.save_booking(draft, &mut report, token).await;
        let warning = Warning::join(
            prepared.warning.take().into_iter().chain(joined([&report.finish().warning])),
        );
        (Turn { stop_reason, text, model, usage, tokens, warning }, why)
    }

    /// The turn's share of the usage. The conversation's new total is noted for the store.
    fn measure(
        &self,
        prepared: &mut Prepared<'a>,
        reply: &Result<Reply, AgentError>,
    ) -> Option<Usage> {
        let (mut usage, draft) = (prepared.agent.0.take_usage(), &mut prepared.current.draft);
        let total = usage.as_ref().and_then(|own| own.cost.clone());
        let is_free = matches!(reply, Err(AgentError::Refused(_) | AgentError::Unavailable(_)));
        let is_replaced = self.slot.live.as_ref().is_some_and(|live| {
            live.record.id == draft.record.id && !live.agent.is(&prepared.agent)
        });
        if !is_replaced && (total.is_some() || !is_free && draft.record.progress.cost.is_some()) {
            draft.patch.note(Note::Cost(total.as_ref()));
        }
        match usage.as_mut().zip(total) {
            Some((usage, total)) => usage.cost = prepared.meter.advance(total),
            None if is_free => {}
            None => *prepared.meter = Meter::Unknown,
        }
        usage
    }

    /// A failure, with what else is known that may have caused it.
    fn explain(
        &self,
        prepared: &Prepared<'a>,
        error: &AgentError,
        model: Option<&str>,
        has_overflowed: bool,
    ) -> String {
        let context = self
            .slot
            .live
            .as_ref()
            .and_then(|live| live.doubts.context.as_ref())
            .filter(|_| !has_overflowed);
        let window = context.and_then(|(used, last)| {
            let (last, model) = last.as_deref().zip(model).filter(|(last, model)| last != model)?;
            Some(format!(
                "the conversation had {used} tokens on {}, which may be more than {} takes",
                Quoted(last),
                Quoted(model)
            ))
        });
        // The text of a lost connection is those words already.
        let words =
            prepared.agent.0.last_words().filter(|_| !matches!(error, AgentError::Disconnected(_)));
        let log = words.map(|words| format!("the agent has logged: {}", sanitize(&words)));
        Vec::from_iter([sanitize(&error.to_string())].into_iter().chain(window).chain(log))
            .join("; ")
    }
}
