//! Makes a log of each task from the rows of Kandev's tables.

use std::collections::HashMap;
use std::time::SystemTime;

use kandev_host::rows::{self, Query, Row};
use kandev_session::StoreError;
use serde::Deserialize;

use super::evidence::{Evidence, MessageMetadata, parsed};
use super::query::{FIRST_TEXT, KINDS, Kind, TASK, TIME, Tasks};
use super::task_log::{Happening, Listener, Move, Session, StepKey, TaskLog, Trigger};
use super::{Database, filled, text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProfileSnapshot {
    agent_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplacedPins {
    steps: Vec<ReplacedPin>,
}

#[derive(Deserialize)]
struct ReplacedPin {
    replacement_profile_id: String,
}

/// Gathers one task's rows, and hands its log to the listener when the next task's rows begin.
#[derive(Clone)]
struct Reader<L> {
    listener: L,
    task: TaskLog,
    /// By the turn's id.
    turns: HashMap<String, Evidence>,
    /// Usage that names no turn.
    loose_usage: Vec<Evidence>,
}

impl<L: Listener> Reader<L> {
    fn add(&mut self, row: &dyn Row) {
        let task_id = row.text(TASK).unwrap_or_default();
        if self.task.id != task_id {
            self.finish_task();
            self.task.id = task_id.to_owned();
        }
        let Some(kind) = row.integer(0).and_then(|number| KINDS.get(usize::try_from(number).ok()?))
        else {
            return;
        };
        let field = |number: usize| filled(row, FIRST_TEXT + number);
        match kind {
            Kind::Turn => self.turns.entry(text(row, FIRST_TEXT)).or_default().add_turn(row),
            Kind::Usage => match field(0) {
                Some(turn_id) => self.turns.entry(turn_id).or_default().add_usage(row),
                None => self.loose_usage.push_mut(Evidence::default()).add_usage(row),
            },
            Kind::Message => {
                let metadata: MessageMetadata<'_> = parsed(row.text(FIRST_TEXT + 3));
                self.turns.entry(text(row, FIRST_TEXT)).or_default().add_message(row, &metadata);
                if metadata.workflow_session_config
                    && let Some(step_id) = metadata.workflow_step_id
                {
                    self.task
                        .happenings
                        .push((row.time(TIME), Happening::RuleWarning(step_id.into_owned())));
                }
            }
            Kind::Move => {
                self.task.happenings.push((row.time(TIME), Happening::Move(read_move(row))))
            }
            Kind::Session => self.task.sessions.push(Session {
                id: text(row, FIRST_TEXT),
                started_at: row.time(TIME),
                profile_id: field(1),
                family: parsed::<ProfileSnapshot>(row.text(FIRST_TEXT + 2)).agent_name,
                first_model: None,
                metadata: text(row, FIRST_TEXT + 3),
            }),
            Kind::Task => {
                let replaced = parsed::<ReplacedPins>(row.text(FIRST_TEXT + 1)).steps.into_iter();
                self.task.replacing_profiles =
                    replaced.map(|pin| pin.replacement_profile_id).collect();
                self.task.title = field(0);
                self.task.is_on_a_board = field(2).is_some();
            }
        }
    }

    fn finish_task(&mut self) {
        let mut task = std::mem::take(&mut self.task);
        let mut busy_times = Vec::new();
        for evidence in
            self.turns.drain().map(|(_, evidence)| evidence).chain(self.loose_usage.drain(..))
        {
            let completed_at = evidence.completed_at;
            if let Some((at, turn)) = evidence.conclude() {
                if let (Some(start), Some(end)) = (at, completed_at) {
                    busy_times.push((start, end));
                }
                task.happenings.push((at, Happening::Turn(Box::new(turn))));
            }
        }
        if task.sessions.is_empty() && task.happenings.is_empty() {
            return;
        }
        task.sessions.sort_by(|a, b| (a.started_at, &a.id).cmp(&(b.started_at, &b.id)));
        // Moves and warnings were added first, so they stay ahead of a turn of the same instant.
        task.happenings.sort_by_key(|(at, _)| *at);
        busy_times.sort_unstable();
        complete(&mut task, &busy_times);
        self.listener.hear(task);
    }
}

fn read_move(row: &dyn Row) -> Move {
    let trigger = match (row.text(FIRST_TEXT + 3), row.text(FIRST_TEXT + 4)) {
        (Some("task_created"), Some("agent")) => Trigger::CreatedByAgent,
        (Some("task_created"), _) => Trigger::Created,
        (Some("manual_move"), _) | (Some("bulk_move"), Some("human")) => Trigger::Dragged,
        (Some("engine_transition"), _) => Trigger::Automatic,
        _ => Trigger::Other,
    };
    let (to, workflow) = (text(row, FIRST_TEXT), text(row, FIRST_TEXT + 2));
    Move { from: filled(row, FIRST_TEXT + 1), to, workflow, trigger, is_during_turn: false }
}

/// Fills in what only a task's other rows show. `busy_times` has each turn's start and end, in order.
fn complete(task: &mut TaskLog, busy_times: &[(SystemTime, SystemTime)]) {
    let mut step_id = None;
    for (at, happening) in &mut task.happenings {
        match happening {
            Happening::Move(arrival) => {
                let started = busy_times.partition_point(|(start, _)| Some(*start) < *at);
                let is_busy = busy_times[..started].last().is_some_and(|(_, end)| *at < Some(*end));
                arrival.is_during_turn = is_busy && arrival.trigger == Trigger::Dragged;
                step_id = Some(&arrival.to);
            }
            Happening::Turn(turn) => {
                turn.step = turn.step.take().or_else(|| step_id.cloned().map(StepKey::Id));
                // A turn names its agent only if that has reported usage.
                if turn.family.is_none() {
                    let session = task.sessions.iter().find(|session| session.id == turn.session);
                    turn.family = session.and_then(|session| session.family.clone());
                }
            }
            Happening::RuleWarning(_) => {}
        }
    }
}

impl Database {
    /// Hands the listener each task's log from Kandev's own tables. The guard's lines are looked for only if some profile has it.
    pub(crate) async fn stream_task_logs<L: Listener>(
        &self,
        tasks: Tasks<'_>,
        has_guard: bool,
        listener: L,
        notes: &mut Vec<String>,
    ) -> Result<L, StoreError> {
        let sql = self.tasks_query(tasks, has_guard, notes);
        let query = match &tasks {
            Tasks::One(task_id) => Query::small(&sql, std::slice::from_ref(task_id)),
            Tasks::All | Tasks::ActiveSince(_) => Query::new(&sql, &[]),
        };
        let reader = Reader {
            listener,
            task: TaskLog::default(),
            turns: HashMap::new(),
            loose_usage: Vec::new(),
        };
        let mut reader = rows::fold(&self.store, query, reader, Reader::add).await?;
        reader.finish_task();
        Ok(reader.listener)
    }
}
