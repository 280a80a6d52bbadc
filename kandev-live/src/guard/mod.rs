//! Gives a session of the released Kandev its step's rule, and holds each prompt to the policy.
//!
//! It decides nothing itself. `lookup` asks Kandev where the task is, `calls` tells Kandev's own calls from a person's
//! picks, and the runtime does the rest on a record that `memory` keeps.

mod calls;
mod lookup;
mod memory;
mod sparing;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field, Quoted};
use kandev_host::acp::{AcpSession, ClientSetting, Opening, Verdict, Watcher};
use kandev_lint::{Policy, Requirements, UnplacedFile};
use kandev_rules::{Settings, Step};
use kandev_session::{Agent, Cancellation, Outcome, Session, Start, sanitize};
use pollster::block_on;

use self::calls::StartUp;
use self::lookup::Place;
use self::memory::{Entry, Memory, MemoryError};
use self::sparing::Sparing;
use crate::{Server, ServerError};

/// A busy Kandev answers 503 until its next check of its database succeeds. It is asked again for this long.
const PATIENCE: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_millis(500);
const ADVICE: &str = "Pick settings that the policy allows and send a message, or correct the step's rule or the policy.";

/// The session that Kandev has started an agent for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guarded {
    /// The task's id.
    pub task_id: String,
    /// The session's.
    pub session_id: String,
    /// The id of the session's profile; empty to take the one that the session names.
    pub profile_id: String,
}

impl Guarded {
    /// From the variables that Kandev gives an agent; `None` where there is no task, as for a probe.
    pub fn from_environment() -> Option<Self> {
        let variable = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
        let guarded = Self {
            task_id: variable("KANDEV_TASK_ID"),
            session_id: variable("KANDEV_SESSION_ID"),
            profile_id: variable("KANDEV_AGENT_PROFILE_ID"),
        };
        (!guarded.task_id.is_empty()).then_some(guarded)
    }
}

/// Gives the policy as it is now; `None` if there is none at all. An error says in words what is wrong with it.
pub type PolicySource = Box<dyn FnMut() -> Result<Option<Arc<Policy>>, String> + Send>;

/// Why a prompt can't be checked.
#[derive(Debug, Clone, thiserror::Error)]
enum Trouble {
    #[error("{0}")]
    NoServer(String),
    // Kandev's chat leaves addresses out of an error, so none is given.
    #[error("Kandev can't be asked: {0}")]
    Server(ServerError),
    #[error("Kandev can't be asked: {0}; put a token in the profile's environment variable {name}", name = Guard::TOKEN_VARIABLE)]
    Login(ServerError),
    #[error("Kandev has named no session in KANDEV_SESSION_ID")]
    NoSession,
    #[error("the policy can't be used: {0}")]
    Policy(String),
    #[error("the policy can't be used: {0}")]
    Unplaced(#[from] UnplacedFile),
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

/// What is known of one of the agent's conversations.
#[derive(Default)]
struct Conversation {
    /// `None` once a prompt has been checked. Until then, Kandev's calls only start the agent up.
    start_up: Option<StartUp>,
    /// Whether Kandev has changed a setting since the last prompt.
    has_been_set: bool,
    /// Values that Kandev has set since the last prompt, and that are not in the record yet since a look-up has failed.
    unrecorded: Configuration,
}

/// A [`Watcher`] for the [`Relay`](kandev_host::acp::Relay) in front of an agent that the released Kandev has started.
///
/// Before each prompt it applies what Kandev has skipped or missed of the task's step, and enforces the policy. What it
/// can't check it holds, unless there is no policy at all.
pub struct Guard {
    server: Result<Server, String>,
    guarded: Guarded,
    policy: PolicySource,
    memory: Memory,
    /// By the agent's id for each.
    conversations: HashMap<String, Conversation>,
}

impl Guard {
    /// Where a profile gives the guard its token, since Kandev lets no profile set `KANDEV_TOKEN`.
    pub const TOKEN_VARIABLE: &str = "WORKFLOW_GUARD_TOKEN";

    /// `server` may say in words why there is none. The guard keeps one file for each session in `folder`.
    pub fn new(
        server: Result<Server, String>,
        guarded: Guarded,
        policy: PolicySource,
        folder: PathBuf,
    ) -> Self {
        let memory = Memory::new(folder, &guarded.session_id);
        Self { server, guarded, policy, memory, conversations: HashMap::new() }
    }

    fn session(&self) -> Session<'_, Memory> {
        Session::new(
            &self.memory,
            Catalogue::builtin(),
            &self.guarded.task_id,
            &self.guarded.session_id,
        )
    }

    fn ask<T>(&self, question: impl Fn(&Server) -> Result<T, ServerError>) -> Result<T, Trouble> {
        let server = self.server.as_ref().map_err(|why| Trouble::NoServer(why.clone()))?;
        let (began, mut answer) = (Instant::now(), question(server));
        while matches!(answer, Err(ServerError::Refused { status: 503, .. }))
            && began.elapsed() < PATIENCE
        {
            std::thread::sleep(PAUSE);
            answer = question(server);
        }
        answer.map_err(|cause| match cause {
            ServerError::NeedsToken | ServerError::BadToken => Trouble::Login(cause),
            cause => Trouble::Server(cause),
        })
    }

    /// Stores a person's pick, to be sent with the next prompt if the agent doesn't have it.
    fn record_pick(&self, values: &Configuration) {
        if let Ok(pick) = Settings::new(values) {
            // The replay before the next prompt tells of a value that fails.
            let _ = block_on(self.session().record_choice(&pick));
        }
    }

    /// Stores the step's rule if the task is new there. What Kandev has to say of a rule that doesn't apply, it says itself.
    fn arrive(&self, place: &Place) -> Result<(), Trouble> {
        let rule = calls::rule_for(&place.step, &self.memory.agent_name());
        let last_move = match rule {
            Some(_) => self.ask(|server| server.last_move(&self.guarded.session_id))?,
            None => None,
        };
        let entry = Entry {
            step_id: place.step_id.clone(),
            rule: rule.map(ToString::to_string),
            last_move,
        };
        if self.memory.stay().entry != entry {
            let expected = self.expected_of_kandev(rule)?;
            let _ = block_on(self.session().record_step(&place.step, Start::Resume));
            self.memory.begin_stay(entry, expected);
        }
        Ok(())
    }

    /// Whether the record has the task in this step, with the rule that the step has now.
    fn is_recorded(&self, place: &Place) -> bool {
        let rule = calls::rule_for(&place.step, &self.memory.agent_name());
        let known = self.memory.stay().entry;
        known.step_id == place.step_id && known.rule == rule.map(ToString::to_string)
    }

    fn check(
        &mut self,
        session: &AcpSession,
        policy: Option<&Policy>,
        place: &Place,
        cancellation: &Cancellation,
    ) -> Result<Verdict, Trouble> {
        let gate = match policy.filter(|policy| policy.has_requirements()) {
            Some(policy) => {
                let board = self.ask(|server| server.board_of(place))?;
                policy.gate(
                    board.synced_from().unwrap_or_default(),
                    &board.name,
                    place.step.name(),
                )?
            }
            None => Requirements::default(),
        };
        let must_replay = self.catch_up(session, place)?;

        let (agent, step) = (Sparing::new(session), &place.step);
        let (runtime, before) = (self.session().with_cancellation(cancellation), agent.settings());
        let mut warnings = Vec::new();
        if must_replay {
            let replayed = block_on(runtime.initialize(&agent, Start::Resume, Some(step)));
            warnings.extend(self.warning_worth_telling(replayed, step));
        }
        warnings.extend(self.set_mode(&agent, step, cancellation));
        let enforced = block_on(runtime.enforce(&agent, step, &gate));
        if let Some(conversation) = self.conversations.get_mut(session.id()) {
            conversation.has_been_set &= cancellation.is_cancelled();
        }

        let mut verdict = Verdict::default();
        verdict.has_changed_settings = agent.has_called();
        let warning = enforced.warning.map(|warning| warning.message);
        match enforced.held {
            Some(held) => {
                let why = warning.unwrap_or(held.message);
                verdict.hold = Some(format!("kandev-workflow: {why} {ADVICE}"));
            }
            None => warnings.extend(warning),
        }
        warnings.extend(
            self.memory
                .write()
                .err()
                .map(|error| format!("{error}; a pick may not survive a restart.")),
        );
        let correction = sparing::changes(&before, &agent.settings())
            .map(|changes| format!("in {}, {changes}.", Quoted(step.name())));
        let words = Vec::from_iter(correction.into_iter().chain(warnings));
        if !words.is_empty() {
            verdict.lines.push(format!("kandev-workflow: {}", words.join(" ")));
        }
        Ok(verdict)
    }

    /// Brings the record up to date with the task's step and Kandev's calls. True if the agent may then differ from it.
    fn catch_up(&mut self, session: &AcpSession, place: &Place) -> Result<bool, Trouble> {
        if self.guarded.session_id.is_empty() {
            return Err(Trouble::NoSession);
        }
        let unseen =
            || Conversation { start_up: Some(StartUp::default()), ..Conversation::default() };
        let mut conversation = self.conversations.remove(session.id()).unwrap_or_else(unseen);
        let recorded = self.record(&mut conversation, session, place);
        let must_replay = conversation.has_been_set;
        self.conversations.insert(session.id().to_owned(), conversation);
        recorded.map(|()| must_replay)
    }

    fn record(
        &self,
        conversation: &mut Conversation,
        session: &AcpSession,
        place: &Place,
    ) -> Result<(), Trouble> {
        if let Some(start_up) = &conversation.start_up {
            self.record_start_up(start_up, session, place)?;
            (conversation.start_up, conversation.has_been_set) = (None, true);
        } else if conversation.has_been_set || !self.is_recorded(place) {
            // Kandev makes calls for a card that comes back, so without any the look-up is spared.
            self.arrive(place)?;
            if conversation.has_been_set {
                let stored = self.ask(|server| server.stored_session(&self.guarded.session_id))?;
                self.memory.note_overrides(stored.overrides());
            }
        }
        self.record_calls(&std::mem::take(&mut conversation.unrecorded));
        // Kandev has sent all that it will of this step's rule, so any later call is a pick.
        self.memory.expect_nothing();
        Ok(())
    }

    /// A replay covers every option that the session ever had. That one of those has gone with its model is no news.
    fn warning_worth_telling(&self, replayed: Outcome, step: &Step) -> Option<String> {
        let agent_name = self.memory.agent_name();
        let ruled = calls::rule_for(step, &agent_name).and_then(|rule| rule.operation().values());
        let mut failed = replayed.fields.iter().filter(|outcome| outcome.status.reason().is_some());
        let matters = failed.any(|outcome| {
            outcome.field == Field::Model
                || outcome.in_effect.is_some()
                || ruled.is_some_and(|values| values.get(&outcome.field).is_some())
        });
        if matters { replayed.warning.map(|warning| warning.message) } else { None }
    }

    /// Sets the step's permission mode, once in a stay and unless Kandev has set one. Gives a warning if that fails.
    fn set_mode(
        &self,
        agent: &Sparing<'_>,
        step: &Step,
        cancellation: &Cancellation,
    ) -> Option<String> {
        let mode = step.session_mode()?;
        if self.memory.stay().has_mode || cancellation.is_cancelled() {
            return None;
        }
        self.memory.note_mode();
        let error = block_on(agent.set_mode(mode)).err()?;
        Some(format!("mode {} could not be set: {}.", Quoted(mode), sanitize(&error.to_string())))
    }
}

impl Watcher for Guard {
    fn opened(&mut self, session: &AcpSession, opening: Opening) {
        let conversation =
            Conversation { start_up: Some(StartUp::new(opening)), ..Conversation::default() };
        self.conversations.insert(session.id().to_owned(), conversation);
    }

    fn set_by_client(
        &mut self,
        session: &AcpSession,
        setting: ClientSetting,
        list: Option<Capabilities>,
    ) {
        let Some(conversation) = self.conversations.get_mut(session.id()) else { return };
        if let Some(start_up) = &mut conversation.start_up {
            return start_up.note(setting, list);
        }
        let mut values = std::mem::take(&mut conversation.unrecorded);
        if let ClientSetting::Value(field, value) = &setting {
            conversation.has_been_set = true;
            values.set(field.clone(), value);
        }
        // Only the step that the task is in now shows whether a pick came before that step's rule or after it.
        let place = self.ask(|server| server.place_of(&self.guarded.task_id));
        if place.and_then(|place| place.map_or(Ok(()), |place| self.arrive(&place))).is_err() {
            self.conversations.entry(session.id().to_owned()).or_default().unrecorded = values;
            return;
        }
        self.record_calls(&values);
        if let ClientSetting::Mode(_) = setting {
            self.memory.note_mode();
        }
        // The next prompt writes again, and tells of a failure.
        let _ = self.memory.write();
    }

    fn before_prompt(&mut self, session: &AcpSession, cancellation: &Cancellation) -> Verdict {
        let policy = (self.policy)();
        let checked = self.ask(|server| server.place_of(&self.guarded.task_id)).and_then(|place| {
            let Some(place) = place else { return Ok(Verdict::default()) };
            self.check(
                session,
                policy.clone().map_err(Trouble::Policy)?.as_deref(),
                &place,
                cancellation,
            )
        });
        checked.unwrap_or_else(|trouble| {
            let mut verdict = Verdict::default();
            match policy {
                Ok(None) => verdict.lines.push(format!("kandev-workflow: this prompt is sent unchecked, since {trouble}.")),
                _ => verdict.hold = Some(format!("kandev-workflow: the prompt is held, since {trouble}. Mend that, and send a message.")),
            }
            verdict
        })
    }
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guard").field("guarded", &self.guarded).finish_non_exhaustive()
    }
}
