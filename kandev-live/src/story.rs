//! A task's history, and why it is on its model.

use kandev_acp_model::Quoted;
use kandev_host::rows::{self, Query};
use kandev_lint::Checker;
use kandev_session::{
    Event, EventCause, FieldChange, Occasion, Recorded, SessionRecord, SessionState, TaskStore,
    find_original,
};

use crate::audit::{Origin, Places, Trace};
use crate::database::Tasks;
use crate::database::task_log::{Happening, Listener, StepKey, TaskLog, Trigger, Turn};
use crate::{Database, DatabaseError};

/// What has happened to one task, whether Kandev or the engine ran it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Story {
    /// A sentence on which model the task is on, and why.
    pub why: String,
    /// The task's sessions, oldest first. A session that Kandev has completed counts as open, since Kandev revives
    /// those.
    pub sessions: Vec<SessionRecord>,
    /// The engine's history, and Kandev's moves and turns, oldest first.
    pub history: Vec<Recorded>,
    /// What could not be read, a line each.
    pub notes: Vec<String>,
}

/// A story asks for one task, so the one log that it hears is the answer.
impl Listener for TaskLog {
    fn hear(&mut self, task: TaskLog) {
        *self = task;
    }
}

impl Database {
    /// `None` for a task without a session.
    pub async fn story(&self, task_id: &str) -> Result<Option<Story>, DatabaseError> {
        let mut sessions = self.store.load(task_id).await?;
        sessions.sort_by_key(|session| (session.started_at, session.id.clone()));
        let mut history = self.store.history(task_id).await?;
        let mut notes = Vec::new();
        let mut log = TaskLog::default();
        let (kandev, edits) = self.read_with_edits().await?;
        let mut places = Places::new(kandev, edits, &Checker::default());
        if self.has("task_session_turns") {
            log = self
                .stream_task_logs(Tasks::One(task_id), places.has_guard(), log, &mut notes)
                .await?;
        }
        if sessions.iter().any(|session| session.state == SessionState::Finished) {
            let sql = "SELECT id FROM task_sessions WHERE task_id = $1 AND state = 'COMPLETED'";
            let completed =
                rows::fold(&self.store, Query::small(sql, &[task_id]), Vec::new(), |ids, row| {
                    ids.extend(row.text(0).map(str::to_owned))
                })
                .await?;
            for session in &mut sessions {
                // Kandev revives a completed session. The engine, whose sessions have a step, never does.
                if completed.contains(&session.id) && session.place.step.is_none() {
                    session.state = SessionState::Open;
                }
            }
        }
        let original = find_original(&sessions).session();
        let Some(active) =
            sessions.iter().rfind(|session| session.is_primary).or(original).or(sessions.last())
        else {
            return Ok(None);
        };
        let why = why_on_its_model(active, &history, &log, &mut places);
        history.extend(events_from_log(log, &mut places));
        history.sort_by_key(|recorded| recorded.at);
        Ok(Some(Story { why, sessions, history, notes }))
    }
}

/// The sentence for [`Story::why`].
fn why_on_its_model(
    session: &SessionRecord,
    history: &[Recorded],
    log: &TaskLog,
    places: &mut Places,
) -> String {
    let present = match enforced_model(history, session) {
        Some(model) => Some((model.to_owned(), Origin::Policy)),
        None => present_model(log, session, places),
    };
    let Some((model, origin)) = present else {
        return "The task is on its agent's own model, which has not been recorded.".to_owned();
    };
    // The engine stores each change of model as an override, so without one the model is the profile's.
    let is_run_by_engine = !history.is_empty();
    let has_override = session.layers().overrides.model.is_some();
    let origin = if is_run_by_engine && !has_override { Origin::Profile } else { origin };
    match from_history(history, session, &model).or_else(|| in_words(origin, places)) {
        Some(reason) => format!("The task is on {}, because {reason}.", Quoted(&model)),
        None => format!("The task is on {}; its records don't show why.", Quoted(&model)),
    }
}

/// The model that the policy has put the session on, if nothing has changed it since. Such a model lasts only for its
/// step, so the stored settings don't show it.
fn enforced_model<'a>(history: &'a [Recorded], session: &SessionRecord) -> Option<&'a str> {
    for Recorded { event, .. } in
        history.iter().rev().filter(|recorded| recorded.session_id == session.id)
    {
        let Some(change) = event.changes.iter().find(|change| change.field == "model") else {
            continue;
        };
        let is_in_force =
            event.cause == EventCause::Enforce && event.step == session.place.step_name;
        return if is_in_force { change.to.as_deref() } else { None };
    }
    None
}

/// The engine's last event that gave the session this model.
fn from_history(history: &[Recorded], session: &SessionRecord, model: &str) -> Option<String> {
    let gives =
        |change: &FieldChange| change.field == "model" && change.to.as_deref() == Some(model);
    let mut events = history
        .iter()
        .rev()
        .filter(|recorded| recorded.session_id == session.id)
        .map(|recorded| &recorded.event);
    events.find_map(|event| {
        let step = Quoted(event.step.as_deref().unwrap_or_default());
        match event.cause {
            _ if !event.changes.iter().any(gives) => None,
            EventCause::Rule => Some(format!("the rule of {step} set that")),
            EventCause::Enforce => Some(format!("the policy insisted on that in {step}")),
            EventCause::Choice => Some("a person chose that".to_owned()),
            EventCause::Drift => Some("the agent changed to that by itself".to_owned()),
            EventCause::Switch if event.occasion == Some(Occasion::Created) => {
                Some(format!("{step} opened a session on that"))
            }
            _ => None,
        }
    })
}

/// The model that a session's next prompt would run on, and where Kandev's tables show it to come from.
fn present_model(
    log: &TaskLog,
    session: &SessionRecord,
    places: &mut Places,
) -> Option<(String, Origin)> {
    let (mut trace, mut last_turn) = (Trace::new(log, places), None);
    for (at, happening) in &log.happenings {
        match happening {
            Happening::Move(arrival) => trace.enter(arrival, *at, places),
            Happening::RuleWarning(step_id) => trace.note_warning(step_id),
            Happening::Turn(turn) => {
                let running = trace.run(turn, places);
                if turn.session == session.id {
                    last_turn = Some((turn, running));
                }
            }
        }
    }
    // The last turn tells the model if Kandev has stored none, or if that turn was meant to run on the stored one and didn't.
    let stored = session.effective().model;
    let belies_stored = |turn: &Turn| turn.intended_model == stored && turn.model != stored;
    let tells_model = |turn: &Turn| stored.is_none() || belies_stored(turn);
    let running = match last_turn {
        Some((turn, running)) if tells_model(turn) && running.model.is_some() => running,
        _ => {
            let model = stored.clone().or_else(|| session.snapshot()?.model.clone());
            let next = Turn {
                session: session.id.clone(),
                intended_model: model.clone(),
                model,
                ..Turn::default()
            };
            trace.run(&next, places)
        }
    };
    Some((running.model?, running.origin))
}

/// As a clause; `None` if it is unknown.
fn in_words(origin: Origin, places: &Places) -> Option<String> {
    let step = |place: usize| places.all[place].label();
    Some(match origin {
        Origin::Profile => "its session was started on that, and nothing has changed it".to_owned(),
        Origin::ReplacedPin => "it has replaced a pin by a profile with that model".to_owned(),
        Origin::Creator => "the agent that created it was on that".to_owned(),
        Origin::Rule(place) => {
            format!("the rule of {} set that, and no later step has changed it", step(place))
        }
        Origin::Restore(place) => format!("the rule of {} restored that", step(place)),
        Origin::LateSnapshot(place) => {
            format!("the rule of {} restored the model in Kandev's snapshot", step(place))
        }
        Origin::Chat => "a person picked that in the chat".to_owned(),
        Origin::Fallback => "its agent fell back to that".to_owned(),
        Origin::Policy => "the guard put it on that".to_owned(),
        Origin::Unknown => return None,
    })
}

/// Kandev's moves and turns as events. A move belongs to the session of the last turn before it.
fn events_from_log(log: TaskLog, places: &mut Places) -> Vec<Recorded> {
    let mut name = |key: Option<StepKey>| {
        let index = places.find(&key, None);
        key.map(|_| places.all[index].name.clone().unwrap_or_else(|| "(deleted)".to_owned()))
    };
    let mut all = Vec::new();
    let mut session = String::new();
    let mut last_model: Option<String> = None;
    for (at, happening) in log.happenings {
        let event = match happening {
            Happening::RuleWarning(_) => continue,
            Happening::Move(arrival) => {
                let from = name(arrival.from.map(StepKey::Id));
                let to = name(Some(StepKey::Id(arrival.to)));
                let mut event = Event::new(EventCause::Move, to.as_deref());
                if from.is_some() {
                    event.changes.extend(FieldChange::between(
                        "step",
                        from.as_deref(),
                        to.as_deref(),
                    ));
                }
                event.occasion = match arrival.trigger {
                    Trigger::Created | Trigger::CreatedByAgent => Some(Occasion::Created),
                    Trigger::Dragged => Some(Occasion::Dragged),
                    Trigger::Automatic => Some(Occasion::Automatic),
                    Trigger::Other => None,
                };
                event
            }
            Happening::Turn(turn) => {
                let mut event = Event::new(EventCause::Prompt, name(turn.step).as_deref());
                if let (Some(last), Some(now)) = (&last_model, &turn.model) {
                    event.changes.extend(FieldChange::between("model", Some(last), Some(now)));
                }
                last_model.clone_from(&turn.model);
                session = turn.session;
                event.model = turn.model;
                event.tokens = turn.tokens;
                event.cost = turn.cost;
                event
            }
        };
        if let Some(at) = at {
            all.push(Recorded::new(at, &session, event));
        }
    }
    all
}
