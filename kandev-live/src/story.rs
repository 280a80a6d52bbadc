//! One task's history, and why it is on its model.

use std::time::SystemTime;

use kandev_acp_model::Quoted;
use kandev_host::rows;
use kandev_lint::Checker;
use kandev_session::{
    Change, Event, EventCause, Occasion, Recorded, SessionRecord, SessionState, TaskStore,
    find_original,
};

use crate::audit::{Expected, Places};
use crate::database::happenings::{Happening, Listener, StepKey, Trigger};
use crate::{Database, DatabaseError};

/// What has happened to one task, whether Kandev or the engine ran it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Story {
    /// A sentence on which model the task is on, and why.
    pub why: String,
    /// Its sessions, oldest first. One that Kandev has completed is open, since Kandev revives those.
    pub sessions: Vec<SessionRecord>,
    /// The engine's history, and Kandev's moves and turns, oldest first.
    pub history: Vec<Recorded>,
    /// What could not be read, a line each.
    pub notes: Vec<String>,
}

#[derive(Clone, Default)]
struct Heard(Vec<(Option<SystemTime>, Happening)>);

impl Listener for Heard {
    fn hear(&mut self, _: &str, at: Option<SystemTime>, happening: Happening) {
        self.0.push((at, happening));
    }
}

impl Database {
    /// `None` for a task without a session.
    pub async fn story(&self, task_id: &str) -> Result<Option<Story>, DatabaseError> {
        let mut sessions = self.store.load(task_id).await?;
        sessions.sort_by_key(|session| (session.started_at, session.id.clone()));
        let (mut history, mut notes, mut heard) =
            (self.store.history(task_id).await?, Vec::new(), Heard::default());
        let (kandev, edits) = self.read_with_edits().await?;
        let mut places = Places::new(kandev, edits, &Checker::default());
        if self.has("task_session_turns") {
            heard = self.tell_turns(Some(task_id), heard, &mut notes).await?;
        }
        if sessions.iter().any(|own| own.state == SessionState::Finished) {
            let sql = "SELECT id FROM task_sessions WHERE task_id = $1 AND state = 'COMPLETED'";
            let completed = rows::fold(&self.store, (sql, &[task_id]), Vec::new(), |ids, row| {
                ids.extend(row.text(0).map(str::to_owned))
            })
            .await?;
            let is_revived =
                |own: &&mut SessionRecord| completed.contains(&own.id) && own.place.step.is_none();
            sessions.iter_mut().filter(is_revived).for_each(|own| own.state = SessionState::Open);
        }
        let original = find_original(&sessions).session();
        let Some(active) =
            sessions.iter().rfind(|own| own.is_primary).or(original).or(sessions.last())
        else {
            return Ok(None);
        };
        let last_turn = heard.0.iter().rev().find_map(|(_, own)| match own {
            Happening::Turn(turn) if turn.session == active.id => turn.model.clone(),
            _ => None,
        });
        let why = match active
            .effective()
            .model
            .or(last_turn)
            .or_else(|| active.snapshot()?.model.clone())
        {
            None => "The task is on its agent's own model, which has not been recorded.".to_owned(),
            Some(model) => {
                let is_original = original.is_some_and(|own| own.id == active.id);
                let reason = from_history(&history, active, &model)
                    .or_else(|| from_moves(&heard, &places, active, is_original, &model));
                let otherwise = match active.layers().overrides.model {
                    Some(_) => "a rule or a person has set that",
                    None => "its session was started on that, and nothing has changed it",
                };
                format!(
                    "The task is on {}, because {}.",
                    Quoted(&model),
                    reason.as_deref().unwrap_or(otherwise)
                )
            }
        };
        history.extend(recorded(heard, &mut places));
        history.sort_by_key(|own| own.at);
        Ok(Some(Story { why, sessions, history, notes }))
    }
}

/// The engine's last event that gave the session this model.
fn from_history(history: &[Recorded], session: &SessionRecord, model: &str) -> Option<String> {
    let gives = |change: &Change| change.field == "model" && change.to.as_deref() == Some(model);
    let mut events =
        history.iter().rev().filter(|own| own.session_id == session.id).map(|own| &own.event);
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

/// The last step that Kandev moved the task to whose pin or rule accounts for this model.
fn from_moves(
    heard: &Heard,
    places: &Places,
    session: &SessionRecord,
    is_original: bool,
    model: &str,
) -> Option<String> {
    let moves = heard.0.iter().rev().filter_map(|(at, own)| {
        if let Happening::Move(own) = own { Some((*at, own)) } else { None }
    });
    let is_overridden = session.layers().overrides.model.is_some();
    moves.enumerate().find_map(|(back, (at, arrival))| {
        let place = places.by_id(&arrival.to)?;
        let (step, since) =
            (place.label(), if back == 0 { "" } else { ", and no later step has changed it" });
        match places.expected(place, session.agent_name(), at)? {
            Expected::Pin(profile) if !is_overridden && profile.settings.model == model => {
                Some(format!("{step} pins the profile {}{since}", Quoted(&profile.name)))
            }
            Expected::Set(values)
                if is_original && is_overridden && values.model.as_deref() == Some(model) =>
            {
                Some(format!("the rule of {step} set that{since}"))
            }
            Expected::Restore
                if is_original
                    && is_overridden
                    && session.snapshot()?.model.as_deref() == Some(model) =>
            {
                Some(format!("the rule of {step} restored the model in Kandev's snapshot{since}"))
            }
            _ => None,
        }
    })
}

/// Kandev's moves and turns as events. A move belongs to the session of the last turn before it.
fn recorded(heard: Heard, places: &mut Places) -> Vec<Recorded> {
    let mut name = |key: Option<StepKey>| {
        let index = places.find(&key, None);
        key.map(|_| places.all[index].name.clone().unwrap_or_else(|| "(deleted)".to_owned()))
    };
    let (mut all, mut session, mut model) = (Vec::new(), String::new(), None);
    for (at, happening) in heard.0 {
        let event = match happening {
            Happening::Session { .. } => continue,
            Happening::Move(arrival) => {
                let [from, to] =
                    [arrival.from, Some(arrival.to)].map(|id| name(id.map(StepKey::Id)));
                let mut event = Event::new(EventCause::Move, to.as_deref());
                event.changes.extend(
                    Change::between("step", from.as_deref(), to.as_deref())
                        .filter(|_| from.is_some()),
                );
                event.occasion = match arrival.trigger {
                    Trigger::Created => Some(Occasion::Created),
                    Trigger::Dragged => Some(Occasion::Dragged),
                    Trigger::Automatic => Some(Occasion::Automatic),
                    Trigger::Other => None,
                };
                event
            }
            Happening::Turn(turn) => {
                let mut event = Event::new(EventCause::Prompt, name(turn.step).as_deref());
                let last: Option<String> = std::mem::replace(&mut model, turn.model.clone());
                event.changes.extend(
                    last.zip(turn.model.as_ref())
                        .and_then(|(last, now)| Change::between("model", Some(&last), Some(now))),
                );
                (event.model, event.tokens, event.cost, session) =
                    (turn.model, turn.tokens, turn.cost, turn.session);
                event
            }
        };
        all.extend(at.map(|at| Recorded::new(at, &session, event)));
    }
    all
}
