//! Runs the engine one request at a time, so that a host needs no callbacks.

pub(crate) mod remote;

use std::fmt::{self, Debug, Formatter};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use kandev_acp_model::{Catalogue, Configuration};
use kandev_lint::Policy;
use kandev_rules::{Settings, Step};
use kandev_session::spawn::{self, Caller, SpawnError, Spawned};
use kandev_session::{Booking, Cancellation, Outcome, Retry, Session, Start, TurnEnd, Warning};
use serde_json::Value;

use crate::ErrorCode;
use crate::reply::{self, Error, ok, or_builtin, parse};
use remote::Remote;

pub(crate) const METHODS: [&str; 8] = [
    "choose",
    "end_turn",
    "enforce",
    "enter_step",
    "initialize",
    "record_choice",
    "record_step",
    "spawn",
];

requests! {
    struct SessionName {
        task_id: String,
        id: String,
        /// The host's agents. The default is Kandev's built-in ones.
        catalogue: Option<Catalogue>,
        /// Whether the host wants `events` with each `patch`.
        #[serde(default)]
        keeps_history: bool,
        /// The model and options that the host gave the agent's process at its start, without any that failed, or `{}`.
        /// Give it in every operation. `initialize` refuses a request without it, since the host's list may not show them yet.
        applied_profile: Option<Configuration>,
    }

    pub(crate) struct EnforceRequest {
        session: SessionName,
        step: Step,
        /// The workflow's name.
        workflow: String,
        policy: Policy,
        /// The workflow's file. It is needed if a requirement has `files`.
        #[serde(default)]
        file: String,
        /// Whether a value passes once it is acknowledged. Otherwise the list must show it too.
        #[serde(default)]
        takes_acknowledgements: bool,
        /// The permission mode in effect. Without it, a requirement's `modes` holds the prompt.
        mode: Option<String>,
        #[serde(default)]
        retry: Retry,
    }

    pub(crate) struct EndTurnRequest {
        session: SessionName,
        turn: TurnEnd,
        /// The step that the turn ran in.
        step: Option<Step>,
    }

    pub(crate) struct InitializeRequest {
        session: SessionName,
        start: Start,
        /// The current step, to name in a warning.
        step: Option<Step>,
    }

    pub(crate) struct EnterStepRequest {
        session: SessionName,
        step: Step,
    }

    pub(crate) struct RecordStepRequest {
        session: SessionName,
        step: Step,
        /// Which start the agent's next will be.
        start: Start,
    }

    pub(crate) struct ChoiceRequest {
        session: SessionName,
        choice: Configuration,
    }

    pub(crate) struct SpawnRequest {
        /// Empty ids are taken from the arguments' `sender_task_id` and `sender_session_id`.
        caller: Caller,
        /// The tool's arguments, as the agent sent them or as Kandev's handler receives them.
        arguments: Value,
    }
}

replies! {
    /// How an operation ended.
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub(crate) enum Ending {
        /// Of every operation but `spawn`.
        Outcome {
            outcome: Box<Outcome>,
            /// The warning as a row for Kandev's `task_session_messages`.
            status_message: Option<Value>,
            /// Whether no prompt may be sent. Only of `enforce`.
            #[serde(skip_serializing_if = "Option::is_none")]
            is_held: Option<bool>,
            /// Only of `end_turn`.
            #[serde(skip_serializing_if = "Option::is_none")]
            booking: Option<Booking>,
        },
        Spawned { spawned: Spawned },
        SpawnFailed { error: SpawnError },
    }
}

impl Ending {
    fn of_outcome(outcome: Outcome, is_held: Option<bool>, booking: Option<Booking>) -> Self {
        let status_message = outcome.warning.as_ref().map(Warning::to_status_message);
        Self::Outcome { outcome: Box::new(outcome), status_message, is_held, booking }
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self::of_outcome(outcome, None, None)
    }
}

/// The engine's future. It is polled by hand, once at the start and once after each answer.
type Running = Pin<Box<dyn Future<Output = Ending> + Send>>;

/// A single run of `initialize`, `enter_step`, `record_step`, `choose`, `record_choice`, `enforce`, `end_turn` or
/// `spawn`.
///
/// [`Self::next`] says what the engine needs; the host does it and passes the result to [`Self::answer`],
/// until the reply's `kind` is `outcome`, `spawned` or `spawn_failed`. It may be dropped at any point.
///
/// An operation never asks for a model that the agent's list lacks. Only Rust's own transport tries that, with
/// ACP's older `session/set_model`.
///
/// ```
/// let request = r#"{"session": {"task_id": "t", "id": "s", "applied_profile": {}}, "start": "first"}"#;
/// let mut operation = kandev_json::JsonOperation::start("initialize", request);
/// assert_eq!(operation.next(), r#"{"ok":{"kind":"sessions","task_id":"t"}}"#);
///
/// let end = operation.answer(r#"{"kind": "sessions", "error": "the database is locked"}"#);
/// assert!(end.contains("could not be read (the database is locked)"));
/// ```
pub struct JsonOperation {
    running: Option<Running>,
    remote: Remote,
    cancellation: Cancellation,
    /// The reply to `next`.
    reply: String,
}

impl JsonOperation {
    /// Runs up to the first request. If `method` or `request` is wrong, every reply says so.
    pub fn start(method: &str, request: &str) -> Self {
        let remote = Remote::default();
        let cancellation = Cancellation::new();
        let (running, reply) = match begin(method, request, remote.clone(), cancellation.clone()) {
            Ok(running) => (Some(running), String::new()),
            Err(error) => (None, reply::text(Err(error))),
        };
        let mut operation = Self { running, remote, cancellation, reply };
        operation.advance();
        operation
    }

    /// The pending request, or how the operation ended. Asking changes nothing.
    pub fn next(&self) -> String {
        self.reply.clone()
    }

    /// Takes `{"kind", "ok"}` or `{"kind", "error"}` for the pending request, and replies as
    /// [`Self::next`] then would. After an error reply the request is still pending.
    pub fn answer(&mut self, answer: &str) -> String {
        if let Err(error) = parse(answer).and_then(|answer| self.remote.deliver(answer)) {
            return reply::text(Err(error));
        }
        self.advance();
        self.next()
    }

    /// Lets no further agent call be requested. Go on answering, so that what succeeded is stored.
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// Runs the engine up to its next request or its end, and notes the reply.
    fn advance(&mut self) {
        let Some(running) = &mut self.running else { return };
        let reply = match running.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => ok::<()>(&self.remote.pending()),
            Poll::Ready(ending) => {
                self.running = None;
                ok(&ending)
            }
        };
        self.reply = reply::text(reply.map(|reply| reply.text));
    }
}

impl Debug for JsonOperation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").field("reply", &self.reply).finish_non_exhaustive()
    }
}

/// Refuses an object with none of a step's keys. A struct whose keys are spelt otherwise would pass for a step
/// without rules.
fn require_step(step: &Step) -> Result<(), Error> {
    let is_step = !step.name().is_empty()
        || step.id().is_some()
        || step.rules().is_some()
        || step.has_invalid_rules();
    if !is_step {
        let message = "`step` has no `id`, `name` or rules; it must be in Kandev's JSON";
        return Err(ErrorCode::InvalidRequest.because(message));
    }
    Ok(())
}

fn parse_choice(request: &str) -> Result<(SessionName, Settings), Error> {
    let ChoiceRequest { session, choice } = parse(request)?;
    let choice =
        Settings::new(&choice).map_err(|error| ErrorCode::InvalidRequest.because(error))?;
    Ok((session, choice))
}

/// Reads an operation's request, and gives the future that runs it against `remote`.
fn begin(
    method: &str,
    request: &str,
    mut remote: Remote,
    cancellation: Cancellation,
) -> Result<Running, Error> {
    // Boxes `$ending` as a future, with `$session` and `$agent` set up for the session that `$name` names.
    // This is a macro because an async closure can't be required to give a future that is `Send`.
    macro_rules! in_session {
        ($name:expr, |$session:ident, $agent:ident| $ending:expr) => {
            Box::pin(async move {
                let name = $name;
                let mut $agent = remote;
                $agent.keeps_history = name.keeps_history;
                $agent.applied_profile = name.applied_profile.unwrap_or_default();
                let catalogue = or_builtin(name.catalogue.as_ref());
                let $session = Session::new(&$agent, catalogue, &name.task_id, &name.id)
                    .with_cancellation(&cancellation);
                $ending
            })
        };
    }
    Ok(match method {
        "initialize" => {
            let InitializeRequest { session, start, step } = parse(request)?;
            if session.applied_profile.is_none() {
                let needs = "`session` needs `applied_profile`: the model and options that the host has given this process, or `{}`";
                return Err(ErrorCode::InvalidRequest.because(needs));
            }
            in_session!(session, |session, agent| {
                session.initialize(&agent, start, step.as_ref()).await.into()
            })
        }
        "enter_step" => {
            let EnterStepRequest { session, step } = parse(request)?;
            require_step(&step)?;
            in_session!(session, |session, agent| session.enter_step(&agent, &step).await.into())
        }
        "record_step" => {
            let RecordStepRequest { session, step, start } = parse(request)?;
            require_step(&step)?;
            in_session!(session, |session, host| session.record_step(&step, start).await.into())
        }
        "choose" => {
            let (session, choice) = parse_choice(request)?;
            in_session!(session, |session, agent| session.choose(&agent, &choice).await.into())
        }
        "record_choice" => {
            let (session, choice) = parse_choice(request)?;
            in_session!(session, |session, host| session.record_choice(&choice).await.into())
        }
        "enforce" => {
            let EnforceRequest {
                session,
                step,
                workflow,
                policy,
                file,
                takes_acknowledgements,
                mode,
                retry,
            } = parse(request)?;
            if workflow.is_empty() || step.name().is_empty() {
                let needs = "a policy is enforced by the names of the workflow and the step";
                return Err(ErrorCode::InvalidRequest.because(needs));
            }
            let gate = policy.gate(&file, &workflow, step.name());
            let mut gate = gate.map_err(|error| ErrorCode::InvalidRequest.because(error))?;
            if takes_acknowledgements {
                gate = gate.taking_acknowledgements();
            }
            remote.mode = mode;
            in_session!(session, |session, agent| {
                let outcome = session.enforce_again(&agent, &step, &gate, &retry).await;
                let is_held = outcome.is_held();
                Ending::of_outcome(outcome, Some(is_held), None)
            })
        }
        "end_turn" => {
            let EndTurnRequest { session, turn, step } = parse(request)?;
            in_session!(session, |session, agent| {
                let (outcome, booking) = session.end_turn(&agent, &turn, step.as_ref()).await;
                Ending::of_outcome(outcome, None, Some(booking))
            })
        }
        "spawn" => {
            let SpawnRequest { caller, arguments } = parse(request)?;
            Box::pin(async move {
                match spawn::call(&remote, &caller, &arguments).await {
                    Ok(spawned) => Ending::Spawned { spawned },
                    Err(error) => Ending::SpawnFailed { error },
                }
            })
        }
        _ => return Err(reply::unknown_method(method, &METHODS)),
    })
}
