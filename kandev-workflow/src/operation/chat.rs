//! What happens between entries: a person's choice, and prompts.

use kandev_rules::Settings;
use kandev_session::internal::Note;
use kandev_session::{AgentError, Cause, Outcome, Warning, sanitize};

use super::{Current, Operation, cancellable, joined};
use crate::erased::Running;
use crate::{Error, Task, Turn};

impl<'a> Operation<'a> {
    pub(crate) async fn choose(mut self, choice: &Settings) -> Result<Outcome, Error> {
        let (mut current, warning) = self.resume().await?;
        let mut report = match &self.slot.live {
            Some(live) => current.draft.choose(&live.agent, choice.values()).await,
            None => current.draft.record_choice(choice.values()),
        };
        self.save(&mut current.draft, &mut report).await;
        let mut outcome = report.finish();
        outcome.warning = joined([&warning, &outcome.warning]);
        Ok(outcome)
    }

    pub(crate) async fn prompt(task: &'a Task, text: &str) -> Result<Turn, Error> {
        let (agent, warning) = Self::begin(task).await.prepare_prompt().await?;
        match cancellable(task, agent.0.prompt(text)).await {
            Ok(reply) => Ok(Turn { stop_reason: reply.stop_reason, text: reply.text, warning }),
            Err(AgentError::Cancelled) => Err(Error::Cancelled),
            Err(error) => {
                if let Some(live) = &mut Self::begin(task).await.slot.live {
                    live.is_gone |=
                        live.agent.is(&agent) && matches!(error, AgentError::Disconnected(_));
                }
                Err(Error::Prompt(sanitize(&error.to_string())))
            }
        }
    }

    /// Gives up the lock before the turn begins.
    async fn prepare_prompt(mut self) -> Result<(Running, Option<Warning>), Error> {
        let (mut current, warning) = match (self.resume().await, &self.slot.live) {
            (Ok(resumed), _) => resumed,
            (Err(Error::Store(error)), Some(live)) if live.is_alive() => {
                let mut current =
                    self.current(live.record.clone(), live.number - 1, live.is_original);
                let cause = Cause::StoreUnreadable(sanitize(&error.to_string()));
                let (agent, warning) = (
                    live.agent.clone(),
                    current.draft.report(None).because(cause).finish().warning,
                );
                current.draft.patch.note(Note::IsUnprompted(false));
                self.save_later(&mut current.draft);
                return Ok((agent, joined([&warning])));
            }
            (Err(error), _) => return Err(error),
        };
        let agent = self.slot.live.as_ref().map(|live| live.agent.clone());
        let agent = agent.ok_or_else(|| Error::Passthrough(self.task.id.to_string()))?;
        if current.draft.record.progress.is_unprompted {
            current.draft.patch.note(Note::IsUnprompted(false));
        }
        let mut report = current.draft.report(None);
        self.save(&mut current.draft, &mut report).await;
        Ok((agent, joined([&warning, &report.finish().warning])))
    }

    /// The active session, with its agent running unless that is in a terminal.
    async fn resume(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        let sessions = self.load().await?;
        let active = sessions.active().ok_or_else(|| Error::NoSession(self.task.id.to_string()))?;
        let mut current = self.take(sessions, active);
        if current.draft.record.is_passthrough {
            self.stop_agent().await;
            return Ok((current, None));
        }
        let started = self.ensure_agent(&mut current, false, None).await?;
        Ok((current, started.and_then(|started| started.outcome.warning)))
    }
}
