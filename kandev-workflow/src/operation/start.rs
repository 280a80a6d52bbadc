//! Gives a session a running agent that has its profile and its stored settings.

use std::sync::Arc;

use kandev_acp_model::Field;
use kandev_rules::Step;
use kandev_session::{
    AgentError, Draft, Event, EventCause, FieldOutcome, Launch, Outcome, Patch, Reason, Start,
    TaskStore, Warning, WarningCause, sanitize,
};

use super::{Current, Operation, cancellable, joined};
use crate::Error;
use crate::dyn_agents::{Running, SessionAgent};
use crate::live_agent::{Live, new_token};

/// How many later starts try a conversation that could not be reopened.
const MOST_REOPENINGS: u64 = 3;

/// A conversation that has its profile's settings, and is not yet the task's.
pub(super) struct Opened {
    pub(super) agent: Running,
    pub(super) start: Start,
    pub(super) is_fresh: bool,
    warning: Option<Warning>,
}

/// A conversation that has become the task's.
pub(super) struct Started {
    pub(super) is_fresh: bool,
    pub(super) outcome: Outcome,
}

impl<'a> Operation<'a> {
    /// Starts the session's agent unless it is running, and with `resets` gives it an empty conversation. `None` if no
    /// conversation was opened. A session in a terminal gets no agent.
    pub(super) async fn ensure_agent(
        &mut self,
        current: &mut Current<'a>,
        resets: bool,
        step: Option<&Step>,
    ) -> Result<Option<Box<Started>>, Error> {
        let record = current.draft.record();
        let is_served =
            self.slot.live.as_ref().is_some_and(|live| live.is_of(record) && live.is_alive());
        if is_served && !resets && !record.is_passthrough {
            return Ok(None);
        }
        // Most operations return above. Boxing the rest keeps their futures small.
        Box::pin(async {
            if self.slot.live.as_ref().is_some_and(|live| live.is_of(current.draft.record())) {
                let drift = current.draft.notice_drift(&self.agent(), step).await;
                self.warn_later(drift);
            }
            if !is_served || current.draft.record().is_passthrough {
                self.stop_agent().await;
            }
            if current.draft.record().is_passthrough {
                return Ok(None);
            }
            let first = self.start(current, resets, step).await?;
            if !(has_repeated_rule(&first.outcome) && first.outcome.has_lost_agent()) {
                return Ok(Some(first));
            }
            // The agent has crashed twice while this rule was applied. Start it again without the rule, so that the task can go on.
            self.stop_agent().await;
            let mut second = self.start(current, false, step).await?;
            second.is_fresh |= first.is_fresh;
            second.outcome.warn_first(first.outcome.warning);
            Ok(Some(second))
        })
        .await
    }

    async fn start(
        &mut self,
        current: &mut Current<'a>,
        resets: bool,
        step: Option<&Step>,
    ) -> Result<Box<Started>, Error> {
        let running = self.slot.live.as_ref().map(|live| live.agent.clone());
        match self.open(&mut current.draft, running, resets, step).await {
            Ok(opened) => Ok(self.adopt(current, opened, step).await),
            Err(error) => {
                let session_id = &current.draft.record().id;
                Err(self.log_failure(session_id, EventCause::Start, step, error).await)
            }
        }
    }

    /// Opens the session's conversation, or with `resets` a new one, and applies the profile.
    pub(super) async fn open(
        &self,
        draft: &mut Draft<'a>,
        running: Option<Running>,
        resets: bool,
        step: Option<&Step>,
    ) -> Result<Opened, Error> {
        let record = draft.record();
        let start = match record.next_start() {
            Start::Resume if resets => Start::ContextReset,
            start => start,
        };
        let had_turns = start == Start::Resume && !record.hosting.is_unprompted;
        let mut launch = Launch::new(self.task.id(), &record.id, record.profile());
        launch.catalogue = Some(Arc::clone(&self.engine.catalogue));
        launch.profile.family = draft.family().map(str::to_owned);
        launch.conversation = if resets { None } else { record.conversation().map(str::to_owned) };
        let not_started =
            |why: String| Error::NotStarted { family: launch.profile.family.clone(), why };

        let regained = self.regain(draft, &launch, resets).await;
        let is_regained = regained.is_some();
        let agent = match (regained, &running) {
            (Some(agent), _) => Ok(agent),
            (None, Some(running)) => cancellable(self.task, running.process.reset()).await,
            (None, None) => cancellable(self.task, self.engine.agents.start(&launch)).await,
        };
        let mut agent = agent.map_err(|error| match error {
            AgentError::Cancelled => Error::Cancelled,
            AgentError::Unavailable(why) => not_started(sanitize(&why)),
            error => not_started(sanitize(&error.to_string())),
        })?;

        let profile = draft.apply_profile(&SessionAgent(Some(&agent)), step).await;
        // A snapshot taken now would not be the profile's, and could never be replaced.
        if start == Start::First && profile.fields.iter().any(is_unsettled) {
            agent.process.stop().await;
            let why = profile.warning.map(|warning| warning.message).unwrap_or_default();
            return Err(if self.task.is_cancelled() { Error::Cancelled } else { not_started(why) });
        }
        if let Some(applied) = &mut agent.applied_profile {
            let taken = profile.fields.iter().filter(|outcome| outcome.status.reason().is_none());
            *applied = taken
                .filter_map(|outcome| Some((outcome.field.clone(), outcome.requested.clone()?)))
                .collect();
        }

        let is_fresh = !is_regained && !has_reopened(&agent, &launch);
        let cause = if !had_turns {
            None
        } else if is_regained {
            Some(WarningCause::ConversationRegained)
        } else if is_fresh {
            note_loss(draft, &agent, &launch)
        } else {
            None
        };
        let conversation_warning = cause.and_then(|cause| draft.skipped(step, cause).warning);
        let warning = joined([profile.warning, conversation_warning]);
        Ok(Opened { agent, start, is_fresh, warning })
    }

    /// Tries to reopen a conversation that an earlier start has lost.
    ///
    /// Agents give the same error for a conversation that is gone and for a passing fault. So the next few starts try the
    /// lost conversation first, unless a context reset has made it worthless.
    async fn regain(
        &self,
        draft: &mut Draft<'a>,
        launch: &Launch,
        resets: bool,
    ) -> Option<Running> {
        let lost = draft.record().hosting.lost_conversation.clone();
        if lost.is_empty() {
            return None;
        }
        let mut launch = launch.clone();
        launch.conversation = Some(lost.clone());
        let mut agent = if resets {
            None
        } else {
            cancellable(self.task, self.engine.agents.start(&launch)).await.ok()
        };
        if let Some(other) = agent.take_if(|agent| !has_reopened(agent, &launch)) {
            other.process.stop().await;
        }
        let hosting = draft.hosting_mut();
        hosting.reopenings += 1;
        if resets || agent.is_some() || hosting.reopenings >= MOST_REOPENINGS {
            hosting.lost_conversation = String::new();
            hosting.reopenings = 0;
        }
        if agent.is_some() {
            hosting.is_unprompted = false;
            draft.note_conversation(&lost);
            draft.forget_total();
        }
        agent
    }

    /// Makes a conversation the task's: takes the snapshot if it is due, and replays what is stored.
    pub(super) async fn adopt(
        &mut self,
        current: &mut Current<'a>,
        opened: Opened,
        step: Option<&Step>,
    ) -> Box<Started> {
        let draft = &mut current.draft;
        let Opened { agent, start, is_fresh, warning } = opened;
        let has_shared_total = !is_fresh && self.was_served_meanwhile(draft).await;
        let mut outcome = draft
            .initialize(&SessionAgent(Some(&agent)), &self.engine.store, start, step, warning)
            .await;
        let open_turn = draft.record().hosting.open_turn;
        if open_turn != 0 && !self.slot.is_in_turn(open_turn) {
            outcome.warn_last(give_up_on_turn(draft, step));
        }
        if is_fresh || draft.record().hosting.is_unprompted {
            draft.note_empty_conversation(agent.process.conversation());
        }
        if has_shared_total {
            draft.forget_total();
        }

        let token = new_token();
        draft.hosting_mut().agent = Some(token);
        self.slot.live = Some(Box::new(Live {
            agent,
            token,
            record: draft.record().clone(),
            number: current.number,
            turns: Arc::default(),
            is_dismissed: Arc::default(),
            // After a cancellation its settings may be half applied, so the next operation starts another.
            is_gone: self.task.is_cancelled() || outcome.has_lost_agent(),
            context: None,
        }));
        tracing::info!(session = current.number, ?start, "opened a conversation");
        Box::new(Started { is_fresh, outcome })
    }

    /// Whether another backend may have spent something in the conversation while our agent was starting.
    async fn was_served_meanwhile(&self, draft: &Draft<'a>) -> bool {
        let Ok(sessions) = self.engine.store.load(self.task.id()).await else { return true };
        sessions.iter().any(|now| now.id == draft.record().id && draft.has_been_served_since(now))
    }

    /// Records an error in the history, if there is one, and gives the error back. A failed write is only logged.
    pub(super) async fn log_failure(
        &self,
        session_id: &str,
        cause: EventCause,
        step: Option<&Step>,
        error: Error,
    ) -> Error {
        if self.engine.has_history {
            let mut event = Event::new(cause, step.map(Step::name));
            event.warning = Some(error.to_string());
            if let Err(unsaved) =
                self.engine.store.save(session_id, Patch::new().record(event)).await
            {
                tracing::error!("{}", Error::Store(unsaved));
            }
        }
        error
    }
}

/// Whether a start has sent a rule again that an earlier agent did not survive.
fn has_repeated_rule(outcome: &Outcome) -> bool {
    let Some(warning) = &outcome.warning else { return false };
    warning.causes.iter().any(|cause| matches!(cause, WarningCause::RuleRepeated(_)))
}

/// Whether the agent is in the conversation that the launch asked for.
fn has_reopened(agent: &Running, launch: &Launch) -> bool {
    launch.conversation.is_some()
        && agent.process.reopen_failure().is_none()
        && agent.process.conversation() == launch.conversation.as_deref()
}

/// Handles an agent that has opened a new conversation in place of one with turns. If the agent reported a failure to
/// reopen the old conversation, its id is kept so that later starts try again.
fn note_loss(draft: &mut Draft<'_>, agent: &Running, launch: &Launch) -> Option<WarningCause> {
    let failure = agent.process.reopen_failure();
    let hosting = draft.hosting_mut();
    if failure.is_some() && hosting.lost_conversation.is_empty() {
        hosting.lost_conversation = launch.conversation.clone().unwrap_or_default();
        hosting.reopenings = 0;
    }
    // An agent that names no conversations gets no warning.
    agent.process.conversation()?;
    let unexplained = if launch.conversation.is_some() {
        "the agent opened another"
    } else {
        "its id is not stored"
    };
    Some(WarningCause::ConversationLost(sanitize(failure.unwrap_or(unexplained))))
}

/// Books a turn whose end was never stored, with an unknown cost.
fn give_up_on_turn(draft: &mut Draft<'_>, step: Option<&Step>) -> Option<Warning> {
    let warning = draft.skipped(step, WarningCause::TurnNotBooked).warning;
    let mut event = Event::new(EventCause::Prompt, draft.record().place.step_name.as_deref());
    event.warning =
        draft.skipped(None, WarningCause::TurnNotBooked).warning.map(|warning| warning.message);
    draft.log(|| event);
    draft.hosting_mut().open_turn = 0;
    draft.forget_total();
    warning
}

/// Whether this field of a profile fails a first start. As in Kandev, a value that isn't offered is only a warning, but a
/// refused model fails the launch.
fn is_unsettled(outcome: &FieldOutcome) -> bool {
    match outcome.status.reason() {
        None => false,
        Some(Reason::NotSent | Reason::Unavailable(_)) => true,
        Some(Reason::Refused(_)) => outcome.field == Field::Model,
        Some(reason) => reason.leaves_value_unknown(),
    }
}
