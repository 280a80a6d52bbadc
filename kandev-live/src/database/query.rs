//! The one statement that reads Kandev's tasks. Being one, it sees one state of the database.

use std::time::SystemTime;

use super::Database;

/// What a row of the result is. Each has this, its task and two times; then five texts, and then numbers.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Usage,
    Turn,
    Message,
    Move,
    Session,
    Task,
}

pub(super) const KINDS: [Kind; 6] =
    [Kind::Usage, Kind::Turn, Kind::Message, Kind::Move, Kind::Session, Kind::Task];
pub(super) const TASK: usize = 1;
pub(super) const TIME: usize = 2;
pub(super) const END: usize = 3;
pub(super) const FIRST_TEXT: usize = 4;
const TEXTS: usize = 5;
pub(super) const FIRST_NUMBER: usize = FIRST_TEXT + TEXTS;

const USAGE_NUMBERS: [&str; 12] = [
    "tokens_in",
    "tokens_out",
    "tokens_thought",
    "tokens_cached_read",
    "tokens_cached_write",
    "tokens_total",
    "cost_subcents",
    "estimated",
    "rate_input_per_million",
    "rate_output_per_million",
    "rate_cached_read_per_million",
    "rate_cached_write_per_million",
];
const COLUMNS: usize = FIRST_NUMBER + USAGE_NUMBERS.len();

const USAGE: &str = "task_usage_events";
const TURNS: &str = "task_session_turns";
const MESSAGES: &str = "task_session_messages";

/// Which tasks to read. Each is read whole, since its earlier turns explain its later ones.
#[derive(Clone, Copy)]
pub(crate) enum Tasks<'a> {
    All,
    /// The tasks with a turn at or after this time.
    ActiveSince(SystemTime),
    One(&'a str),
}

/// The part of the statement that reads one table.
struct Part {
    kind: Kind,
    table: &'static str,
    task_id: &'static str,
    /// From the times on; the rest is NULL.
    columns: Vec<String>,
    condition: &'static str,
}

impl Database {
    /// The query's rows come task by task, and `$1` is the id of [`Tasks::One`]. Each part has an index by task, so
    /// nothing is sorted.
    pub(super) fn tasks_query(
        &self,
        tasks: Tasks<'_>,
        has_guard: bool,
        notes: &mut Vec<String>,
    ) -> String {
        let (start, is_chosen) = match tasks {
            Tasks::All => (String::new(), "IS NOT NULL"),
            Tasks::One(_) => (String::new(), "= $1"),
            Tasks::ActiveSince(since) => {
                (self.active_tasks(since), "IN (SELECT task_id FROM active)")
            }
        };
        let mut selects = Vec::new();
        for mut part in self.parts(has_guard, notes).into_iter().filter(|part| self.has(part.table))
        {
            part.columns.resize(COLUMNS - TIME, "NULL".to_owned());
            let Part { kind, table, task_id, columns, condition } = part;
            selects.push(format!(
                "SELECT {}, {task_id}, {} FROM {table} WHERE {task_id} {is_chosen} AND {condition}",
                kind as u8,
                columns.join(", ")
            ));
        }
        // The second column is the task.
        let order = if let Tasks::One(_) = tasks { "" } else { " ORDER BY 2" };
        format!("{start}{}{order}", selects.join(" UNION ALL "))
    }

    /// Usage outlives a deleted session's turns, so both tables are asked.
    fn active_tasks(&self, since: SystemTime) -> String {
        let since = jiff::Timestamp::try_from(since).unwrap_or(jiff::Timestamp::UNIX_EPOCH);
        let since = since.max(jiff::Timestamp::UNIX_EPOCH).strftime("'%Y-%m-%d %H:%M:%S'");
        // Kandev's index of sessions and start times spares reading the turns themselves.
        let mut select = format!(
            "SELECT task_id FROM {TURNS} WHERE task_session_id IN (SELECT task_session_id FROM {TURNS} WHERE started_at >= {since})"
        );
        if self.has(USAGE) {
            select += &format!(" UNION SELECT task_id FROM {USAGE} WHERE occurred_at >= {since}");
        }
        format!("WITH active AS MATERIALIZED ({select}) ")
    }

    /// The usage comes first, since PostgreSQL takes the columns' types from the first two parts.
    fn parts(&self, has_guard: bool, notes: &mut Vec<String>) -> Vec<Part> {
        let mut part = |kind, table, names: &[&str]| Part {
            kind,
            table,
            task_id: "task_id",
            columns: self.select(table, names, notes),
            condition: "1 = 1",
        };
        let usage_start =
            ["occurred_at", "", "turn_id", "session_id", "agent_type", "model", "cost_source"];
        let usage = part(Kind::Usage, USAGE, &[&usage_start[..], &USAGE_NUMBERS].concat());
        let mut turns = part(
            Kind::Turn,
            TURNS,
            &["started_at", "completed_at", "id", "task_session_id", "metadata"],
        );
        let moves = part(
            Kind::Move,
            "task_step_transitions",
            &[
                "occurred_at",
                "",
                "to_workflow_step_id",
                "from_workflow_step_id",
                "to_workflow_id",
                "trigger",
                "actor_kind",
            ],
        );
        let sessions = part(
            Kind::Session,
            "task_sessions",
            &["started_at", "", "id", "agent_profile_id", "agent_profile_snapshot", "metadata"],
        );
        let tasks = Part {
            task_id: "id",
            ..part(
                Kind::Task,
                "tasks",
                &["", "", "title", "workflow_agent_overrides", "workflow_id"],
            )
        };
        let mut messages = part(
            Kind::Message,
            MESSAGES,
            &["created_at", "", "turn_id", "author_type", "type", "metadata"],
        );

        let needed =
            ["task_id", "turn_id", "author_type", "type", "content", "metadata", "created_at"];
        if !self.lacking(MESSAGES, &needed, notes).is_empty() {
            return vec![usage, turns, moves, sessions, tasks];
        }
        // An agent's answer names its model too, which is looked up only for a turn without usage.
        let answer = format!(
            "(SELECT coalesce(metadata, '') FROM {MESSAGES} WHERE turn_id = {TURNS}.id AND author_type = 'agent' AND type = 'message' \
             ORDER BY created_at LIMIT 1)"
        );
        turns.columns.push(if self.has(USAGE) { format!(
                "CASE WHEN EXISTS (SELECT 1 FROM {USAGE} WHERE session_id = {TURNS}.task_session_id AND turn_id = {TURNS}.id) \
                 THEN NULL ELSE {answer} END"
            ) } else { answer });
        messages
            .columns
            .push("CASE WHEN author_type <> 'user' THEN substr(content, 1, 1000) END".to_owned());
        messages.condition = if has_guard {
            "(author_type = 'user' OR type IN ('status', 'error') OR type = 'message' AND content LIKE '`kandev-workflow: %')"
        } else {
            "(author_type = 'user' OR type IN ('status', 'error'))"
        };
        vec![usage, turns, messages, moves, sessions, tasks]
    }
}
