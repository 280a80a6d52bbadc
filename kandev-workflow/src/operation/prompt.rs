//! A turn, which holds the task's lock only before and after.

use std::sync::Arc;

use kandev_acp_model::Field;
use kandev_session::internal::Note;
use kandev_session::{AgentError, Cause, Event, EventCause, Usage, Warning, sanitize};
use tokio::sync::Mutex;

use super::{Current, Operation, cancellable, joined};
use crate::erased::Running;
use crate::meter::Meter;
use crate::{Error, Task, Turn};

/// What a turn needs while other operations go on.
struct Prepared<'a> {
    current: Current<'a>,
    agent: Running,
    meter: Arc<Mutex<Meter>>,
    step: Option<String>,
    warning: Option<Warning>,
}

impl Prepared<'_> {
    /// The turn's share of the usage. The new total is noted for the store.
    fn measure(&mut self, mut usage: Usage, meter: &mut Meter) -> Usage {
        if let Some(total) = usage.cost {
            self.current.draft.patch.note(Note::Cost(Some(&total)));
            usage.cost = meter.advance(total);
        }
        usage
    }
}

impl<'a> Operation<'a> {
    pub(crate) async fn prompt(task: &'a Task, text: &str) -> Result<Turn, Error> {
        let mut turn = Self::begin(task).await.prepare_prompt().await?;
        let mut meter = Arc::clone(&turn.meter).lock_owned().await;
        if let Some(total) = turn.agent.0.take_usage().and_then(|usage| usage.cost) {
            meter.calibrate(total);
        }
        let list = turn.agent.0.options().await.ok().flatten();
        let reply = cancellable(task, turn.agent.0.prompt(text)).await;

        let mut operation = Self::begin(task).await;
        let live = operation.slot.live.as_mut().filter(|live| live.agent.is(&turn.agent));
        // What an operation has set meanwhile is for the next turn; anything else the agent did.
        let is_ours = live.as_ref().is_some_and(|live| live.seen != list);
        let list = if is_ours { list } else { turn.agent.0.options().await.ok().flatten() };
        if let Some(live) = live {
            live.is_gone |= matches!(reply, Err(AgentError::Disconnected(_)));
        }
        let model = list.and_then(|list| list.value(&Field::Model).map(str::to_owned));
        let reported = turn.agent.0.take_usage();
        let is_refused = matches!(reply, Err(AgentError::Refused(_) | AgentError::Unavailable(_)));
        if !is_refused && reported.as_ref().is_none_or(|usage| usage.cost.is_none()) {
            *meter = Meter::Unknown;
            turn.current
                .draft
                .record
                .progress
                .cost
                .take()
                .inspect(|_| turn.current.draft.patch.note(Note::Cost(None)));
        }
        let usage = reported.map(|usage| turn.measure(usage, &mut meter));
        let tokens = reply.as_ref().ok().and_then(|reply| reply.tokens);
        let workflow = turn.current.draft.record.progress.workflow.clone();
        turn.current.draft.log(|| {
            let mut event = Event::new(EventCause::Prompt, turn.step.as_deref());
            (event.model, event.usage, event.tokens, event.workflow) =
                (model.clone(), usage.clone(), tokens, workflow);
            event
        });
        let mut report = turn.current.draft.report(None);
        operation.save(&mut turn.current.draft, &mut report).await;
        let warning =
            Warning::join(turn.warning.into_iter().chain(joined([&report.finish().warning])));
        let ended = |stop_reason, text| Turn { stop_reason, text, model, usage, tokens, warning };
        match reply {
            Ok(reply) => Ok(ended(reply.stop_reason, reply.text)),
            Err(AgentError::Cancelled) => Err(Error::Cancelled),
            Err(error) => Err(Error::Prompt {
                why: sanitize(&error.to_string()),
                turn: Box::new(ended(String::new(), String::new())),
            }),
        }
    }

    async fn prepare_prompt(mut self) -> Result<Prepared<'a>, Error> {
        let (mut current, warning) = match (self.resume().await, &self.slot.live) {
            (Ok((mut current, warning)), Some(_)) => {
                if current.draft.record.progress.is_unprompted {
                    current.draft.patch.note(Note::IsUnprompted(false));
                }
                let mut report = current.draft.report(None);
                self.save(&mut current.draft, &mut report).await;
                (current, joined([&warning, &report.finish().warning]))
            }
            (Ok(resumed), None) => resumed,
            (Err(Error::Store(error)), Some(live)) if live.is_alive() => {
                let mut current =
                    self.current(live.record.clone(), live.number - 1, live.is_original);
                let cause = Cause::StoreUnreadable(sanitize(&error.to_string()));
                let warning = current.draft.report(None).because(cause).finish().warning;
                current.draft.patch.note(Note::IsUnprompted(false));
                self.save_later(&mut current.draft);
                self.notice_drift(None, None).await;
                (current, joined([&self.with_drift(warning)]))
            }
            (Err(error), _) => return Err(error),
        };
        current.draft.patch = Default::default();
        let live =
            self.slot.live.as_ref().ok_or_else(|| Error::Passthrough(self.task.id.to_string()))?;
        let (agent, meter) = (live.agent.clone(), Arc::clone(&live.meter));
        let step = current.draft.record.progress.step_name.clone();
        Ok(Prepared { current, agent, meter, step, warning })
    }
}
