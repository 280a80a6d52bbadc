//! Gives a session a running agent that has its profile and its stored settings.

use std::sync::Arc;

use kandev_acp_model::{Configuration, Field};
use kandev_rules::Step;
use kandev_session::internal::{Draft, Meter, Note, Report};
use kandev_session::{
    AgentError, Cause, Event, EventCause, FieldOutcome, Launch, Occasion, Outcome, Patch, Reason,
    SessionRecord, Start, Warning, sanitize,
};

use super::{Current, Operation, cancellable};
use crate::Error;
use crate::erased::Running;
use crate::live_agent::{Doubts, Live, new_token};

/// How many later starts try a conversation that could not be reopened.
const MOST_REOPENINGS: u64 = 3;

/// A conversation that is on its profile, and not yet the task's.
pub(super) struct Opened<'a> {
    pub(super) agent: Running,
    occasion: Occasion,
    pub(super) is_fresh: bool,
    /// The permission mode, if the profile's was set.
    mode: Option<String>,
    report: Report<'a>,
    /// What is to be stored about a lost conversation.
    patch: Patch,
}

impl Opened<'_> {
    pub(super) fn is_first_start(&self) -> bool {
        self.occasion == Occasion::First
    }
}

/// A conversation that has become the task's.
pub(super) struct Started {
    pub(super) is_fresh: bool,
    pub(super) outcome: Outcome,
}

impl<'a> Operation<'a> {
    /// Starts the session's agent unless it runs already, or gives it an empty conversation.
    pub(super) async fn ensure_agent(
        &mut self,
        current: &mut Current<'a>,
        resets: bool,
        step: Option<&'a Step>,
    ) -> Result<Option<Started>, Error> {
        let is_served =
            self.slot.live.as_ref().is_some_and(|live| live.serves(&current.draft.record));
        if is_served && !resets {
            return Ok(None);
        }
        // Most operations end above, and needn't carry the rest around.
        Box::pin(async {
            if !is_served {
                self.stop_agent().await;
            }
            let first = self.start(current, resets, step).await?;
            if current.draft.record.progress.rule_deaths == 0 {
                return Ok(Some(first));
            }
            // The rule that it had died of has killed it again. The next one goes without.
            self.stop_agent().await;
            current.draft.record.follow(&current.draft.patch);
            let mut second = self.start(current, false, step).await?;
            second.outcome.warning =
                Warning::join(first.outcome.warning.into_iter().chain(second.outcome.warning));
            Ok(Some(Started { is_fresh: first.is_fresh || second.is_fresh, ..second }))
        })
        .await
    }

    async fn start(
        &mut self,
        current: &mut Current<'a>,
        resets: bool,
        step: Option<&'a Step>,
    ) -> Result<Started, Error> {
        let running = self.slot.live.as_ref().map(|live| live.agent.clone());
        match self.open(&current.draft, running, resets, step).await {
            Ok(opened) => Ok(self.adopt(current, opened, step).await),
            Err(error) => Err(self
                .log_failure(&current.draft.record.id, EventCause::Start, step, error)
                .await),
        }
    }

    /// Opens the session's conversation, or with `resets` a new one, and applies the profile.
    pub(super) async fn open(
        &self,
        draft: &Draft<'a>,
        running: Option<Running>,
        resets: bool,
        step: Option<&'a Step>,
    ) -> Result<Opened<'a>, Error> {
        let record = &draft.record;
        let occasion = match record.next_start() {
            Start::First => Occasion::First,
            _ if resets => Occasion::ContextReset,
            _ => Occasion::Resume,
        };
        let mut launch = Launch::new(&self.task.id, &record.id, record.profile());
        launch.catalogue = Some(Arc::clone(&self.engine.catalogue));
        launch.profile.family = draft.family().map(str::to_owned);
        launch.conversation = record.conversation().filter(|_| !resets).map(str::to_owned);
        let not_started =
            |why: String| Error::NotStarted { family: launch.profile.family.clone(), why };
        let mut patch = Patch::new();
        let regained = self.regain(record, &launch, resets, &mut patch).await;
        let is_regained = regained.is_some();
        let call = || {
            running.as_ref().map_or_else(|| self.engine.agents.start(&launch), |old| old.0.reset())
        };
        let agent = match regained {
            Some(agent) => Ok(agent),
            None => cancellable(self.task, call()).await,
        };
        let agent = agent.map_err(|error| match error {
            AgentError::Cancelled => Error::Cancelled,
            AgentError::Unavailable(why) => not_started(sanitize(&why)),
            error => not_started(sanitize(&error.to_string())),
        })?;

        let mut report = draft.apply_profile(&agent, &launch.profile.values, step).await;
        // A snapshot taken now would not be the profile's, and could never be replaced.
        if occasion == Occasion::First && report.fields().iter().any(is_unsettled) {
            agent.0.stop().await;
            let is_cancelled =
                self.task.cancellation.as_ref().is_some_and(|own| own.is_cancelled());
            let why = report.finish().warning.map(|warning| warning.message).unwrap_or_default();
            return Err(if is_cancelled { Error::Cancelled } else { not_started(why) });
        }
        let mode = self.set_mode(&agent, launch.profile.mode.as_deref(), &mut report).await;
        let is_fresh = launch.conversation.is_none()
            || agent.0.reopen_failure().is_some()
            || agent.0.conversation() != launch.conversation.as_deref();
        let is_fresh = is_fresh && !is_regained;
        report.causes.extend(
            (is_regained && !record.progress.is_unprompted).then_some(Cause::ConversationRegained),
        );
        let had_turns = occasion == Occasion::Resume && !record.progress.is_unprompted;
        if is_fresh && had_turns && agent.0.conversation().is_some() {
            let unknown = if launch.conversation.is_some() {
                "the agent opened another"
            } else {
                "its id is not stored"
            };
            report.causes.push(Cause::ConversationLost(sanitize(
                agent.0.reopen_failure().unwrap_or(unknown),
            )));
        }
        if is_fresh
            && had_turns
            && agent.0.reopen_failure().is_some()
            && record.progress.lost_conversation.is_none()
        {
            patch.note(Note::LostConversation(launch.conversation.as_deref().unwrap_or_default()));
            patch.note(Note::Reopenings(0));
        }
        Ok(Opened { agent, occasion, is_fresh, mode, report, patch })
    }

    /// Agents give the same error for a conversation that is gone and for passing trouble. So the next few starts try a lost one
    /// first, unless a context reset has made it worthless.
    async fn regain(
        &self,
        record: &SessionRecord,
        launch: &Launch,
        resets: bool,
        patch: &mut Patch,
    ) -> Option<Running> {
        let (mut launch, tries) = (launch.clone(), record.progress.reopenings + 1);
        launch.conversation = Some(record.progress.lost_conversation.clone()?);
        let mut agent = if resets {
            None
        } else {
            cancellable(self.task, self.engine.agents.start(&launch)).await.ok()
        };
        if let Some(other) = agent.take_if(|own| {
            own.0.reopen_failure().is_some()
                || own.0.conversation() != launch.conversation.as_deref()
        }) {
            other.0.stop().await;
        }
        let is_settled = resets || agent.is_some() || tries >= MOST_REOPENINGS;
        patch.note(if is_settled { Note::LostConversation("") } else { Note::Reopenings(tries) });
        if let Some(id) = launch.conversation.filter(|_| agent.is_some()) {
            patch.set_conversation(id).note(Note::IsUnprompted(false));
            patch.note(Note::Cost(None));
        }
        agent
    }

    /// Makes a conversation the task's: takes the snapshot if it is due, and replays what is stored.
    pub(super) async fn adopt(
        &mut self,
        current: &mut Current<'a>,
        opened: Opened<'a>,
        step: Option<&'a Step>,
    ) -> Started {
        let (draft, Opened { agent, occasion, is_fresh, mut mode, report, patch }) =
            (&mut current.draft, opened);
        draft.record.follow(&patch);
        draft.patch.append(patch);
        let mut doubts = Doubts::default();
        doubts.hear(&report);
        let profile_warning = report.finish().warning;
        let mut event = Event::new(EventCause::Start, step.map(Step::name));
        event.occasion = Some(occasion);
        event.warning = profile_warning.as_ref().map(|warning| warning.message.clone());
        let (store, id) = (&self.engine.store, &draft.record.id.clone());
        let mut report = draft
            .initialize(&agent, event, step, |snapshot| async move {
                store.save_snapshot(id, &snapshot).await
            })
            .await;
        doubts.hear(&report);
        let repeated = draft.finish_rule(&agent, step).await;
        if let Some(repeated) = &repeated {
            doubts.hear(repeated);
            draft.log(|| repeated.event(EventCause::Replay));
        }
        // A replayed model may have changed the mode too.
        let stored_mode = draft.record.mode().map(str::to_owned);
        if stored_mode != draft.record.profile().mode
            || mode.is_some() && (!report.fields().is_empty() || repeated.is_some())
        {
            let mut trouble = draft.report(step);
            mode = self.set_mode(&agent, stored_mode.as_deref(), &mut trouble).await;
            if trouble.has_trouble() {
                draft.log(|| trouble.event(EventCause::Replay));
                report.causes.append(&mut trouble.causes);
            }
        }

        // Nothing has asked for a model, and the agent's own default may have changed since.
        let seen = agent.0.options().await.ok().flatten();
        if let (Some(list), Some(first)) =
            (&seen, draft.record.snapshot().and_then(|own| own.model.as_deref()))
            && draft.record.profile().values.model.is_none()
            && repeated.is_none()
            && report.fields().iter().all(|own| own.field != Field::Model)
        {
            let first = Configuration::new().with_model(first);
            report.causes.extend(draft.drift(&first, &list.current(), step).causes);
        }

        let is_unbooked = ![0, self.slot.turn].contains(&draft.record.progress.open_turn);
        if is_unbooked {
            report.causes.push(Cause::TurnNotBooked);
            let mut event =
                draft.report(None).because(Cause::TurnNotBooked).event(EventCause::Prompt);
            event.step.clone_from(&draft.record.progress.step_name);
            draft.log(|| event);
            draft.patch.note(Note::OpenTurn(0));
            draft.patch.note(Note::Cost(None));
            draft.record.progress.cost = None;
        }

        let token = new_token();
        draft.patch.note(Note::Agent(token));
        let progress = &mut draft.record.progress;
        if is_fresh {
            note_conversation(&agent, &mut draft.patch);
            progress.is_unprompted = true;
            progress.cost.take().inspect(|_| draft.patch.note(Note::Cost(None)));
        }
        let meter = if progress.is_unprompted {
            Meter::Zero
        } else {
            progress.cost.clone().map_or(Meter::Unknown, Meter::Reopened)
        };
        let (record, number, is_original) =
            (draft.record.clone(), current.number, current.is_original);
        self.slot.live = Some(Box::new(Live {
            agent,
            token,
            record,
            number,
            is_original,
            mode,
            seen,
            meter: Arc::new(meter.into()),
            // Its settings may be half applied, so the next operation starts another.
            is_gone: self.task.cancellation.as_ref().is_some_and(|own| own.is_cancelled())
                || repeated.as_ref().is_some_and(Report::has_lost_agent),
            doubts,
        }));
        tracing::info!(session = number, ?occasion, "opened a conversation");

        let mut outcome = report.finish();
        outcome.warning = Warning::join(
            [profile_warning, outcome.warning, repeated.and_then(|own| own.finish().warning)]
                .into_iter()
                .flatten(),
        );
        Started { is_fresh, outcome }
    }

    /// The error itself is what the caller hears of, even if the history can't take it.
    pub(super) async fn log_failure(
        &self,
        session_id: &str,
        cause: EventCause,
        step: Option<&Step>,
        error: Error,
    ) -> Error {
        if self.engine.keeps_history {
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

pub(super) fn note_conversation(agent: &Running, patch: &mut Patch) {
    patch.note(Note::IsUnprompted(true));
    if let Some(id) = agent.0.conversation() {
        patch.set_conversation(id);
    }
}

/// As in Kandev, a value that isn't offered is only a warning, but a refused model fails the launch.
fn is_unsettled(outcome: &FieldOutcome) -> bool {
    outcome.status.reason().is_some_and(|reason| match reason {
        Reason::NotSent | Reason::Unavailable(_) => true,
        Reason::Refused(_) => outcome.field == Field::Model,
        reason => reason.leaves_value_unknown(),
    })
}
