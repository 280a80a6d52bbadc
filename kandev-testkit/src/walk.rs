//! Takes one task through a workflow's steps.

use kandev_acp_model::{Catalogue, Configuration, Quoted};
use kandev_rules::{Ledger, Step, Via, Workflow};
use kandev_session::{
    Agent, AgentError, Cancellation, Outcome, Patch, Session, SessionRecord, Start, Store,
    StoreError, Warning,
};
use serde_json::Value;

/// The id under which the engine sees whichever session a profile has switched the task to.
const OTHER_SESSION: &str = "profile-switched-session";

/// An [`Agent`] whose context can be reset.
pub trait Conversation: Agent {
    /// Replaces the agent's session with a new one that has the profile's settings.
    fn reset(&mut self) -> impl Future<Output = Result<(), AgentError>>;
}

/// Why a step could not be entered at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WalkError {
    /// The workflow has no step with this index.
    #[error("the workflow has no step {0}")]
    UnknownStep(usize),
    /// The context reset failed, which ends the entry in Kandev too.
    #[error("cannot reset the agent's context in step {}: {cause}", Quoted(step))]
    Reset {
        /// The step's name.
        step: String,
        /// The agent's error.
        cause: AgentError,
    },
}

/// What happened in one step. Values are the original session's, even while another is active.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Visit {
    /// Whether the original session is the active one.
    pub is_in_original: bool,
    /// The initialization that came first: at the start of the walk, or after a context reset.
    pub initialization: Option<Outcome>,
    /// The step's rule.
    pub entry: Outcome,
    /// The values that the agent reports afterwards.
    pub effective: Configuration,
    /// The stored session afterwards, if the store could be read.
    pub record: Option<SessionRecord>,
}

impl Visit {
    /// The initialization's warning and the entry's.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.initialization
            .iter()
            .chain([&self.entry])
            .filter_map(|outcome| outcome.warning.as_ref())
    }
}

/// One task's way through a workflow, on a [`Session`], as a [`Ledger`] directs it.
///
/// The session is taken to have been launched with the profile of the walk's first step; in a resumed
/// walk, of the workflow's start step.
#[derive(Debug)]
pub struct Walk<'a, S> {
    workflow: &'a Workflow,
    catalogue: &'a Catalogue,
    store: &'a S,
    task_id: &'a str,
    session_id: &'a str,
    ledger: Ledger,
    pending_start: Option<Start>,
    cancellation: Cancellation,
}

impl<'a, S: Store> Walk<'a, S> {
    /// A walk in a stored session, whose agent has just started.
    pub fn new(
        workflow: &'a Workflow,
        catalogue: &'a Catalogue,
        store: &'a S,
        task_id: &'a str,
        session_id: &'a str,
        start: Start,
    ) -> Self {
        let mut ledger = Ledger::default();
        if let Some(first) = workflow.start_step().filter(|_| start != Start::First) {
            ledger.enter(workflow, catalogue, first, Via::Move);
            // The start step has given the task its session, but this walk hasn't run its `on_enter`.
            ledger.stay.via = Via::TurnStart;
        }
        Self {
            workflow,
            catalogue,
            store,
            task_id,
            session_id,
            ledger,
            pending_start: Some(start),
            cancellation: Cancellation::new(),
        }
    }

    /// This walk with operations that make no more agent calls once `cancellation` is raised.
    #[must_use]
    pub fn with_cancellation(self, cancellation: &Cancellation) -> Self {
        Self { cancellation: cancellation.clone(), ..self }
    }

    /// Enters the step with this index.
    pub async fn enter(
        &mut self,
        agent: &mut impl Conversation,
        step: usize,
    ) -> Result<Visit, WalkError> {
        let admission = self.ledger.enter(self.workflow, self.catalogue, step, Via::Move);
        let admission = admission.ok_or(WalkError::UnknownStep(step))?;
        let (step, is_in_original) = (&self.workflow.steps()[step], admission.session == 0);
        let mut start = self.pending_start.take();
        // A conversation that has only just begun is as fresh as a reset would make it.
        if is_in_original && start != Some(Start::First) && admission.resets_context {
            agent
                .reset()
                .await
                .map_err(|cause| WalkError::Reset { step: step.name().to_owned(), cause })?;
            start = Some(Start::Resume);
        }
        let session = Session::new(self.store, self.catalogue, self.task_id, self.session_id)
            .with_cancellation(&self.cancellation);
        let initialization = match start {
            Some(start) => Some(session.initialize(agent, start, Some(step)).await),
            None => None,
        };
        let entry = if is_in_original {
            session.enter_step(agent, step).await
        } else {
            self.enter_elsewhere(step).await
        };

        let effective = agent.capabilities().await.ok().flatten().unwrap_or_default().current();
        let sessions = self.store.sessions(self.task_id).await.unwrap_or_default();
        let record = sessions.into_iter().find(|record| record.id == self.session_id);
        Ok(Visit { is_in_original, initialization, entry, effective, record })
    }

    async fn enter_elsewhere(&self, step: &Step) -> Outcome {
        let store = WithOtherSession(self.store);
        Session::new(&store, self.catalogue, self.task_id, OTHER_SESSION)
            .record_step(step, Start::Resume)
            .await
    }
}

/// Shows the engine the session that Kandev would have created, without storing one.
struct WithOtherSession<'a, S>(&'a S);

impl<S: Store> Store for WithOtherSession<'_, S> {
    async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let mut sessions = self.0.sessions(task_id).await?;
        let metadata = serde_json::json!({"created_by": "workflow_switch"});
        sessions.push(SessionRecord::new(OTHER_SESSION, &metadata, &Value::Null)?);
        Ok(sessions)
    }

    async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.0.patch(session_id, patch).await
    }

    async fn write_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.0.write_snapshot(id, snapshot).await
    }
}
