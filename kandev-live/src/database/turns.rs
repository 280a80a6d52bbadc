//! Reads Kandev's sessions, moves and turns with one query.

use std::time::SystemTime;

use kandev_host::rows::{self, Row};
use kandev_session::{Cost, StoreError, Tokens};
use serde::Deserialize;
use serde_json::Value;

use super::happenings::{Happening, Listener, Move, StepKey, Trigger, Turn};
use super::{Database, filled, text};

const SUBCENTS_IN_A_DOLLAR: f64 = 10_000.0;

const USAGE: [&str; 9] = [
    "agent_type",
    "model",
    "tokens_in",
    "tokens_out",
    "tokens_cached_read",
    "tokens_cached_write",
    "cost_subcents",
    "cost_source",
    "estimated",
];

// Each row has its kind, its task, its time and four texts. A turn's then has the columns of `USAGE`.
const SESSION: i64 = 0;
const MOVE: i64 = 1;
const TURN: i64 = 2;
const FIRST_TEXT: usize = 3;
const FIRST_USAGE: usize = 7;

/// A notice, such as a warning or that of a context reset, opens a turn, and the next prompt joins that. The turn's step and
/// settings are then those of the notice, and out of date. This finds such turns, with the time of their prompt.
const NOTICES: &str = "
    LEFT JOIN (
        SELECT turn_id, min(CASE WHEN type = 'message' THEN created_at END) AS prompted_at FROM task_session_messages
        GROUP BY turn_id HAVING min(CASE WHEN type = 'status' THEN created_at END) = min(created_at)
    ) notices ON notices.turn_id = task_session_turns.id";
/// For such a turn, the metadata of the agent's answer, which names its model; or an empty text if it had no prompt.
const ANSWER: &str = "
    CASE WHEN notices.turn_id IS NULL THEN NULL WHEN prompted_at IS NULL THEN '' ELSE coalesce((
        SELECT metadata FROM task_session_messages
        WHERE turn_id = notices.turn_id AND author_type = 'agent' AND type = 'message' ORDER BY created_at LIMIT 1
    ), '{}') END";
const MESSAGE: [&str; 5] = ["turn_id", "type", "author_type", "created_at", "metadata"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    workflow_step_id_at_start: Option<String>,
    agent_type: Option<String>,
    model: Option<String>,
    runtime_config_snapshot: Option<Snapshot>,
    /// Kandev opens such a turn as it restarts an agent.
    lifecycle_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    model: Option<String>,
    mode: Option<String>,
    config_options: Option<Vec<Setting>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Setting {
    id: String,
    value: Value,
}

#[derive(Deserialize)]
struct Profile {
    agent_name: String,
}

/// Joins the rows of a turn that has several usage events.
#[derive(Clone)]
struct Reader<L> {
    listener: L,
    /// The task, the turn's id, and its start.
    open: Option<(String, String, Option<SystemTime>, Turn)>,
    /// Whether that turn has run on another model than Kandev intended.
    has_other_model: bool,
    /// The task at hand, the step of its last move, and each of its sessions with its agent.
    task: String,
    step: Option<String>,
    families: Vec<(String, String)>,
    events: i64,
}

impl<L: Listener> Reader<L> {
    fn add(&mut self, row: &dyn Row) {
        let (task, kind) = (row.text(1).unwrap_or_default(), row.integer(0));
        let is_open = self
            .open
            .as_ref()
            .is_some_and(|(_, id, ..)| kind == Some(TURN) && row.text(FIRST_TEXT) == Some(id));
        if !is_open {
            self.close();
        }
        if self.task != task {
            (self.task, self.families, self.step) = (task.to_owned(), Vec::new(), None);
        }
        let field = |number: usize| filled(row, FIRST_TEXT + number);
        match kind {
            Some(SESSION) => {
                let profile = row
                    .text(FIRST_TEXT + 2)
                    .and_then(|text| serde_json::from_str::<Profile>(text).ok());
                self.families.extend(profile.map(|own| (text(row, FIRST_TEXT), own.agent_name)));
                let session = Happening::Session {
                    id: text(row, FIRST_TEXT),
                    profile_id: field(1),
                    model: None,
                };
                self.listener.hear(task, row.time(2), session);
            }
            Some(MOVE) => {
                let trigger = match row.text(FIRST_TEXT + 3) {
                    Some("task_created") => Trigger::Created,
                    Some("manual_move") => Trigger::Dragged,
                    Some("engine_transition") => Trigger::Automatic,
                    _ => Trigger::Other,
                };
                let (to, workflow) = (text(row, FIRST_TEXT), text(row, FIRST_TEXT + 2));
                self.step = Some(to.clone());
                self.listener.hear(
                    task,
                    row.time(2),
                    Happening::Move(Move { from: field(1), to, workflow, trigger }),
                );
            }
            _ => {
                let has_usage =
                    row.integer(FIRST_USAGE + 2).is_some() || row.text(FIRST_USAGE + 7).is_some();
                if !is_open {
                    self.has_other_model = false;
                    self.open = turn(row, has_usage, self.step.as_deref())
                        .map(|turn| (task.to_owned(), text(row, FIRST_TEXT), row.time(2), turn));
                }
                if let Some((.., turn)) = self.open.as_mut().filter(|_| has_usage) {
                    add_usage(turn, row);
                    // The snapshot is only what Kandev intended. A usage row has the model that answered.
                    let used = filled(row, FIRST_USAGE + 1)
                        .filter(|used| turn.model.as_ref() != Some(used));
                    if let Some(used) = used.filter(|_| !self.has_other_model) {
                        (turn.model, self.has_other_model) = (Some(used), true);
                        turn.options.clear();
                    }
                    self.events += 1;
                }
            }
        }
    }

    fn close(&mut self) {
        if let Some((task, _, at, mut turn)) = self.open.take() {
            // A turn names its agent only if that reported usage.
            turn.family = turn.family.or_else(|| {
                Some(self.families.iter().find(|own| own.0 == turn.session)?.1.clone())
            });
            self.listener.hear(&task, at, Happening::Turn(turn));
        }
    }
}

/// `step` is where the task is by its moves. `None` for a turn that holds only a notice.
fn turn(row: &dyn Row, has_usage: bool, step: Option<&str>) -> Option<Turn> {
    let parsed = |text: Option<&str>| {
        text.and_then(|text| serde_json::from_str::<Metadata>(text).ok()).unwrap_or_default()
    };
    let mut metadata = parsed(row.text(FIRST_TEXT + 2));
    match row.text(FIRST_TEXT + 3) {
        _ if metadata.lifecycle_only && !has_usage => return None,
        None => {}
        Some("") if !has_usage => return None,
        answer => {
            metadata.workflow_step_id_at_start =
                step.map(str::to_owned).or(metadata.workflow_step_id_at_start);
            (metadata.model, metadata.runtime_config_snapshot) =
                (parsed(answer).model.or(metadata.model), None);
        }
    }
    let (snapshot, known) =
        (metadata.runtime_config_snapshot.unwrap_or_default(), |text: Option<String>| {
            text.filter(|own| !own.is_empty())
        });
    let mut turn = Turn {
        session: text(row, FIRST_TEXT + 1),
        step: known(metadata.workflow_step_id_at_start).map(StepKey::Id),
        family: known(metadata.agent_type),
        // The snapshot is taken as the turn starts. The metadata's own `model` is written after its end, when the next step's rule may have run.
        model: known(snapshot.model).or(known(metadata.model)),
        options: snapshot
            .config_options
            .into_iter()
            .flatten()
            .filter_map(|own| {
                if let Value::String(value) = own.value { Some((own.id, value)) } else { None }
            })
            .collect(),
        ..Turn::default()
    };
    turn.mode = known(snapshot.mode).or(turn.options.remove("mode"));
    Some(turn)
}

fn add_usage(turn: &mut Turn, row: &dyn Row) {
    let number =
        |column: usize| row.integer(FIRST_USAGE + column).and_then(|own| u64::try_from(own).ok());
    turn.family = turn.family.take().or_else(|| filled(row, FIRST_USAGE));
    // Kandev writes zeros for an agent that reports only a cost.
    let counts = [2, 3, 4, 5].map(|column| number(column).unwrap_or(0));
    turn.tokens = Tokens::sum(turn.tokens, (counts != [0; 4]).then(|| Tokens::new(counts)));
    let source = row.text(FIRST_USAGE + 7);
    if let Some(subcents) =
        number(6).filter(|&own| own > 0 || source.is_some_and(|own| own != "unpriced"))
    {
        turn.cost = Cost::new(
            turn.cost.as_ref().map_or(0.0, Cost::amount) + subcents as f64 / SUBCENTS_IN_A_DOLLAR,
            "USD",
        );
        turn.is_estimate |=
            source != Some("provider_reported") || number(8).is_some_and(|flag| flag != 0);
    }
}

impl Database {
    /// Tells of every task in Kandev's own tables, or of one.
    pub(crate) async fn tell_turns<L: Listener>(
        &self,
        task: Option<&str>,
        listener: L,
        notes: &mut Vec<String>,
    ) -> Result<L, StoreError> {
        let (turns, events) = ("task_session_turns", "task_usage_events");
        let only = |table: &str| {
            if task.is_some() { format!("{table}.task_id = $1") } else { "1 = 1".to_owned() }
        };
        let (usage, values) = (self.select(events, &USAGE, notes), task.as_slice());
        let same_turn = format!("{events}.turn_id = {turns}.id");
        let join = if self.has(events) {
            format!("LEFT JOIN {events} ON {same_turn}")
        } else {
            String::new()
        };
        let [task_id, start, own] =
            [&["task_id"][..], &["started_at"], &["id", "task_session_id", "metadata"]]
                .map(|names| self.select(turns, names, notes));
        let has_messages = !self.select("task_session_messages", &MESSAGE, notes).contains("NULL");
        let (start, answer, notices) = if has_messages {
            (format!("coalesce(prompted_at, {start})"), ANSWER, NOTICES)
        } else {
            (start, "NULL", "")
        };
        let mut sql = format!(
            "SELECT {TURN}, {task_id}, {start}, {own}, {answer}, {usage} FROM {turns} {join} {notices} WHERE {}",
            only(turns)
        );
        let others: [(i64, &str, &[&str]); 2] = [
            (
                MOVE,
                "task_step_transitions",
                &[
                    "task_id",
                    "occurred_at",
                    "to_workflow_step_id",
                    "from_workflow_step_id",
                    "to_workflow_id",
                    "trigger",
                ],
            ),
            (
                SESSION,
                "task_sessions",
                &["task_id", "started_at", "id", "agent_profile_id", "agent_profile_snapshot"],
            ),
        ];
        for (kind, table, names) in others {
            let (columns, rest) = (
                self.select(table, names, notes),
                ", NULL".repeat(FIRST_USAGE + USAGE.len() - names.len() - 1),
            );
            sql.extend(self.has(table).then(|| {
                format!(
                    " UNION ALL SELECT {kind}, {columns}{rest} FROM {table} WHERE {}",
                    only(table)
                )
            }));
        }
        sql += " ORDER BY 2, 3, 1, 4";
        let mut reader = rows::fold(
            &self.store,
            (&sql, values),
            Reader {
                listener,
                open: None,
                has_other_model: false,
                task: String::new(),
                step: None,
                families: Vec::new(),
                events: 0,
            },
            Reader::add,
        )
        .await?;

        // Deleting a session deletes its turns, and leaves their usage. Counting is far cheaper than looking for that.
        let count = format!("SELECT count(*) FROM {events} WHERE {}", only(events));
        if self.has(events)
            && rows::fold(&self.store, (&count, values), None, |count, row| *count = row.integer(0))
                .await?
                != Some(reader.events)
        {
            let (own, only) = (
                self.select(events, &["task_id", "occurred_at", "turn_id", "session_id"], notes),
                only(events),
            );
            let is_left = format!("NOT EXISTS (SELECT 1 FROM {turns} WHERE {same_turn})");
            let sql = format!(
                "SELECT {TURN}, {own}, NULL, NULL, {usage} FROM {events} WHERE {only} AND {is_left} ORDER BY 2, 3"
            );
            reader = rows::fold(&self.store, (&sql, values), reader, Reader::add).await?;
        }
        reader.close();
        Ok(reader.listener)
    }
}
