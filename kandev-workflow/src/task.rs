//! What a host does with one task.

use std::sync::Arc;

use kandev_acp_model::Printable;
use kandev_rules::{Profile, Settings, Via, Workflow};
use kandev_session::{
    AgentProfile, Cancellation, Occasion, Outcome, Recorded, SessionRecord, TaskStore, Totals,
};
use tracing::{Instrument, info_span};

use crate::operation::Operation;
use crate::plan::{Plan, StepKeys};
use crate::sessions::Sessions;
use crate::shield::shield;
use crate::shutdown::RunningTurn;
use crate::slots::Owner;
use crate::{Engine, Entry, Error, StepName, Turn};

/// A task of an [`Engine`].
///
/// Its futures are `Send`, and those that are not `async fn` borrow nothing. One that is dropped after its
/// first poll goes on in the background, on the current Tokio runtime or else on a thread.
#[derive(Debug, Clone)]
pub struct Task {
    pub(crate) engine: Engine,
    pub(crate) owner: Owner,
    pub(crate) chosen: Option<Arc<Chosen>>,
    pub(crate) cancellation: Option<Cancellation>,
}

/// What a person started the task with.
#[derive(Debug)]
pub(crate) struct Chosen {
    pub(crate) profile: AgentProfile,
    /// Whether the person chose only an agent. Such a profile equals no step's profile.
    pub(crate) is_picked: bool,
}

impl Task {
    pub(crate) fn new(engine: Engine, owner: Owner) -> Self {
        Self { engine, owner, chosen: None, cancellation: None }
    }

    /// The task's id.
    pub fn id(&self) -> &str {
        &self.owner.task_id
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled)
    }

    /// Names the agent that a person chose, on its own defaults. It counts only for a new task whose
    /// first step has no profile.
    #[must_use]
    pub fn started_with(self, agent_name: &str) -> Self {
        let mut profile = AgentProfile::default();
        profile.family = Some(self.engine.shared.catalogue.family_id(agent_name).to_owned());
        Self { chosen: Some(Arc::new(Chosen { profile, is_picked: true })), ..self }
    }

    /// As [`Self::started_with`], for a whole profile. A step that pins the same keeps the session.
    #[must_use]
    pub fn started_with_profile(self, profile: Profile) -> Self {
        let profile = self.engine.shared.resolve(profile);
        Self { chosen: Some(Arc::new(Chosen { profile, is_picked: false })), ..self }
    }

    /// This handle with operations that make no more agent calls once `cancellation` is raised. What
    /// has succeeded is still stored. The flag stays raised, so each later call of the handle is [`Error::Cancelled`];
    /// [`Self::cancel_turn`] ends just one turn.
    #[must_use]
    pub fn with_cancellation(self, cancellation: &Cancellation) -> Self {
        Self { cancellation: Some(cancellation.clone()), ..self }
    }

    /// Enters a step in Kandev's order: session switch, context reset, initialization, rule, mode.
    ///
    /// After an error or a crash, just enter the task's step again. That makes no second session, repeats no reset,
    /// and asks for no prompt that has been answered. It sends the rule and mode again, unless a person has chosen settings since.
    ///
    /// | `Via` | The task was moved by | Session switch | Reset, rule, mode, prompt |
    /// |---|---|---|---|
    /// | `Move` | Its creation, a person, an approval, a feeder, `on_turn_complete`, `on_children_completed` | yes | yes |
    /// | `TurnStart` | `on_turn_start` | yes | no; a skipped rule warns |
    /// | `Event` | Any other event trigger | no | no; a skipped rule warns |
    pub fn enter<N: StepName>(
        &self,
        workflow: &Workflow,
        step: N,
        via: Via,
    ) -> impl Future<Output = Result<Entry, Error>> + Send + use<N> {
        let task = self.clone();
        let plan = step
            .find(workflow)
            .and_then(|index| Plan::new(&self.engine.shared, workflow, index, via));
        let plan = plan.ok_or_else(|| Error::UnknownStep(step.to_string()));
        let step = Printable(plan.as_ref().map_or("", |plan| plan.step.name()));
        let span = info_span!("enter", task = %Printable(self.id()), %step, ?via);
        shield(
            async move { traced(Operation::begin(&task).await.enter(&plan?).await) }
                .instrument(span),
        )
    }

    /// Enters the task's present step again, in the way that it arrived there: what to do after a crash. Gives the step's
    /// index too, or `None` for a task that has entered no step.
    pub async fn reenter(&self, workflow: &Workflow) -> Result<Option<(usize, Entry)>, Error> {
        let sessions = Sessions::load(self).await?;
        let Some(active) = sessions.active_record() else { return Ok(None) };
        let Some(step) = StepKeys::of(workflow).find(&active.place)? else { return Ok(None) };
        let entry = self.enter(workflow, step, active.place.via).await?;
        Ok(Some((step, entry)))
    }

    /// Applies what a person chose in the chat selector to the active session, as a `set` would be.
    pub fn choose(
        &self,
        choice: &Settings,
    ) -> impl Future<Output = Result<Outcome, Error>> + Send + use<> {
        let task = self.clone();
        let choice = choice.clone();
        let span = info_span!("choose", task = %Printable(self.id()));
        shield(
            async move { traced(Operation::begin(&task).await.choose(&choice).await) }
                .instrument(span),
        )
    }

    /// Prompts the active session, whose agent is started if it isn't running. Other operations go
    /// on during the turn, and a second prompt waits. A switch of session or a context reset ends it.
    ///
    /// Under a [policy](Engine::with_policy) it may fail with [`Error::Held`]. A turn that fails before any output or tool call is then
    /// sent again on the next fallback.
    pub fn prompt(&self, text: &str) -> impl Future<Output = Result<Turn, Error>> + Send + use<> {
        let task = self.clone();
        let text = text.to_owned();
        let span = info_span!("prompt", task = %Printable(self.id()));
        shield(async move { traced(Operation::prompt(&task, &text).await) }.instrument(span))
    }

    /// Cancels the turn that is under way, whose `prompt` then fails with [`Error::Cancelled`], and waits until it is booked.
    /// Gives whether there was one. The agent keeps running, and later prompts go out as usual.
    pub fn cancel_turn(&self) -> impl Future<Output = bool> + Send + use<> {
        let task = self.clone();
        let cancel = RunningTurn::Cancel(Occasion::Cancelled);
        shield(async move { Operation::begin(&task).await.end_turn(cancel).await })
    }

    /// [`Self::try_stop`], which only logs what could not be stored.
    pub fn stop(&self) -> impl Future<Output = ()> + Send + use<> {
        let stop = self.try_stop();
        async { drop(stop.await) }
    }

    /// Stops the agents of the task and of its helpers, and frees their memory, as when it is done or idle. A turn under way
    /// is cancelled, with the prompts that wait for it. The next operation starts its agent again.
    ///
    /// A warning that a failed call could not return is logged.
    ///
    /// It fails if an earlier write still can't be made. That write is then kept for the next call.
    pub fn try_stop(&self) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let task = self.clone();
        async move {
            let mut owners = vec![task.owner.clone()];
            if task.owner.helper.is_none() {
                owners.extend(task.engine.shared.slots.helpers_of(task.id()));
            }
            let cancel = RunningTurn::Cancel(Occasion::Cancelled);
            match task.engine.stop_all(owners, cancel).await.pop() {
                Some((_, error)) => Err(error),
                None => Ok(()),
            }
        }
    }

    /// The index of the workflow's step that the task was last entering, if any: where to go on after
    /// a crash. It is an error if the workflow no longer has that step.
    pub fn current_step(
        &self,
        workflow: &Workflow,
    ) -> impl Future<Output = Result<Option<usize>, Error>> + Send + use<> {
        let task = self.clone();
        let steps = StepKeys::of(workflow);
        async move { Sessions::load(&task).await?.current_step(&steps) }
    }

    /// The task's stored sessions, oldest first.
    pub fn sessions(
        &self,
    ) -> impl Future<Output = Result<Vec<SessionRecord>, Error>> + Send + use<> {
        let task = self.clone();
        async move { Ok(Sessions::load(&task).await?.into_records()) }
    }

    /// What has happened to the task's sessions, oldest first; nothing unless the store keeps a history.
    pub fn history(&self) -> impl Future<Output = Result<Vec<Recorded>, Error>> + Send + use<> {
        let task = self.clone();
        async move { task.engine.shared.store.history(task.id()).await.map_err(Error::Store) }
    }

    /// What the turns of the task and its helpers have cost, by model. It is [`Error::NoHistory`] unless the store keeps one.
    pub fn totals(&self) -> impl Future<Output = Result<Totals, Error>> + Send + use<> {
        let history = self.history();
        let sessions = self.sessions();
        let has_history = self.engine.shared.has_history;
        async move {
            if !has_history {
                return Err(Error::NoHistory);
            }
            Ok(Totals::of(&history.await?, &sessions.await?))
        }
    }
}

/// Logs the error, if there is one, and passes the result on.
pub(crate) fn traced<T>(result: Result<T, Error>) -> Result<T, Error> {
    result.inspect_err(|error| tracing::error!("{error}"))
}
