//! `audit` on SQLite, against one query that reads the same fields and does nothing with them; and its memory.

use std::error::Error;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use kandev_benches::{Table, medians, task};
use kandev_lint::{Checker, Policy};
use kandev_live::{AuditOptions, Database, GroupBy};
use peak_alloc::PeakAlloc;
use rusqlite::Connection;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// It neither sorts nor looks into the metadata.
const BARE: &str = r#"
    SELECT t.task_id, t.started_at, t.id, t.task_session_id, t.metadata, m.first_at, u.agent_type, u.model, u.tokens_in, u.tokens_out,
        u.tokens_cached_read, u.tokens_cached_write, u.cost_subcents, u.cost_source, u.estimated
    FROM task_session_turns t LEFT JOIN task_usage_events u ON u.turn_id = t.id
    LEFT JOIN (SELECT turn_id, min(created_at) AS first_at, min(type) FROM task_session_messages GROUP BY turn_id) m ON m.turn_id = t.id
    UNION ALL SELECT task_id, occurred_at, to_workflow_step_id, from_workflow_step_id, to_workflow_id, "trigger",
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM task_step_transitions
    UNION ALL SELECT task_id, started_at, id, agent_profile_id, agent_profile_snapshot, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM task_sessions"#;

/// So many tasks have their turns in the last hour, whatever the size of the database.
const RECENT_TASKS: usize = 100;
/// 2 January 2027.
const LAST_HOUR: Duration = Duration::from_secs(1_798_848_000);
const IN_LAST_HOUR: &str =
    "task_id IN (SELECT task_id FROM task_session_turns WHERE started_at >= '2027-01-02')";

/// The rows of some tasks, one table after another. `session --task` also needs the boards.
fn bare_for(tasks: &str) -> Vec<String> {
    let tables = [
        "task_session_turns",
        "task_usage_events",
        "task_session_messages",
        "task_step_transitions",
        "task_sessions",
    ];
    let of_tasks = tables.map(|table| format!("SELECT * FROM {table} WHERE {tasks}"));
    let boards = ["workflows", "workflow_steps", "agent_profiles"]
        .map(|table| format!("SELECT * FROM {table}"));
    [&of_tasks[..], &boards].concat()
}

fn read(connection: &Connection, queries: &[String]) -> rusqlite::Result<()> {
    for query in queries {
        let mut select = connection.prepare(query)?;
        let (columns, mut rows) = (select.column_count(), select.query([])?);
        while let Some(row) = rows.next()? {
            for column in 0..columns {
                black_box(row.get::<_, rusqlite::types::Value>(column)?);
            }
        }
    }
    Ok(())
}

/// Tasks of ten turns, with random ids and metadata as long as Kandev's. Every second turn follows a move, and two of the ten break the policy.
fn fill(turns: usize) -> String {
    format!(
        r#"WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {turns} / 10)
        INSERT INTO task_sessions (id, task_id, agent_profile_id, started_at)
        SELECT hex(randomblob(18)), hex(randomblob(18)), 'strong', '2027-01-01 00:00:00+00:00' FROM numbers;
        CREATE TEMP TABLE turns AS
        SELECT hex(randomblob(18)) AS id, s.id AS session, task_id, key AS number, value AS step, iif(key % 4 = 0, 'sol', 'luna') AS model,
            iif(s.rowid <= {RECENT_TASKS}, '2027-01-02', '2027-01-01') || ' 00:0' || key || ':02.123456789+00:00' AS at
        FROM task_sessions s CROSS JOIN json_each('["plan","plan","implement","implement","review","review","docs","docs","review","review"]');
        INSERT INTO task_session_turns SELECT id, task_id, session, at, json_object('agent_id', session, 'agent_type', 'codex-acp',
            'model', model, 'workflow_step_id_at_start', step, 'prompt_usage', json('{{"cached_read_tokens":600,"cached_write_tokens":30,
            "estimated":false,"input_tokens":100,"output_tokens":50,"output_tokens_present":true,"provider_reported_cost_present":true,
            "provider_reported_cost_subcents":200,"thought_tokens":0,"total_tokens":780}}'), 'runtime_config_snapshot',
            json_object('model', model, 'config_options', json('[{{"id":"effort","name":"effort","value":"low","value_name":"low"}}]'))), at FROM turns;
        INSERT INTO task_usage_events SELECT id, task_id, session, 'codex-acp', model, 100, 50, 600, 30, 200, 'provider_reported', 0, at, 0, 780,
            NULL, NULL, NULL, NULL FROM turns;
        INSERT INTO task_session_messages SELECT turns.id, task_id, 'message', value, at, 'Done.', '{{}}' FROM turns CROSS JOIN json_each('["user","agent"]');
        INSERT INTO task_step_transitions SELECT task_id, 'plan', step, 'ship', 'manual_move', at, 'human' FROM turns WHERE number % 2 = 0;
        INSERT INTO tasks SELECT task_id, 'Task ' || rowid, NULL, 'ship' FROM task_sessions;"#
    )
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (runtime, folder) =
        (tokio::runtime::Builder::new_current_thread().build()?, tempfile::tempdir()?);
    let policy: Policy =
        serde_json::from_str(r#"{"require": [{"steps": ["Review"], "models": ["sol"]}]}"#)?;
    let (checker, mut table, mut peaks) =
        (Checker::default().with_policy(policy, ""), Table::default(), Vec::new());
    for turns in [10_000, 100_000] {
        let path = folder.path().join(format!("{turns}.db"));
        let connection = Connection::open(&path)?;
        connection.execute_batch(
            &(include_str!("../../../kandev-live/tests/kandev.sql").to_owned() + &fill(turns)),
        )?;
        let address = path.to_string_lossy().parse()?;
        let database = runtime.block_on(Database::open(&address))?;
        let audit = |by: GroupBy, since: Option<SystemTime>| {
            let mut options = AuditOptions::default();
            (options.by, options.since) = (by, since);
            runtime.block_on(database.audit(&checker, &options))
        };
        let mut peak = 0;
        for by in [GroupBy::Step, GroupBy::Day, GroupBy::Workflow, GroupBy::Model] {
            HEAP.reset_peak_usage();
            if audit(by, None)?.total.turns != turns {
                return Err("the audit has missed turns".into());
            }
            peak = peak.max(HEAP.peak_usage());
        }
        peaks.push(peak as f64);
        let task_id: String =
            connection.query_row("SELECT task_id FROM task_sessions", [], |row| row.get(0))?;
        let task_rows = bare_for(&format!("task_id = '{task_id}'"));
        // Each is timed from opening the file, as the command is.
        let story =
            || runtime.block_on(async { Database::open(&address).await?.story(&task_id).await });
        story()?.ok_or("the task has no story")?;
        let times = medians([task(story), task(|| read(&Connection::open(&path)?, &task_rows))]);
        table.ratio(
            &format!("session --task / its own rows, among {turns} turns"),
            times[0] / times[1],
            Some(2.0),
        );
        if turns < 100_000 {
            continue;
        }
        let all_rows = [BARE.to_owned()];
        read(&connection, &all_rows)?;
        for by in [GroupBy::Step, GroupBy::Day, GroupBy::Task, GroupBy::Workflow, GroupBy::Model] {
            let times = medians([task(|| audit(by, None)), task(|| read(&connection, &all_rows))]);
            table.ratio(
                &format!("audit by {by:?} / the bare query of 100,000 turns"),
                times[0] / times[1],
                Some(2.0),
            );
        }

        let since = Some(SystemTime::UNIX_EPOCH + LAST_HOUR);
        if audit(GroupBy::Step, since)?.total.turns != 10 * RECENT_TASKS {
            return Err("the last hour has missed turns".into());
        }
        let recent: Vec<String> = (connection
            .prepare(&format!("SELECT task_id FROM task_sessions WHERE {IN_LAST_HOUR}"))?)
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
        // The bare query finds its tasks once, as the audit does.
        let mut recent_rows = bare_for(&format!("task_id IN ('{}')", recent.join("', '")));
        recent_rows.push(format!("SELECT task_id FROM task_sessions WHERE {IN_LAST_HOUR}"));
        let times = medians([
            task(|| audit(GroupBy::Step, since)),
            task(|| read(&connection, &recent_rows)),
        ]);
        table.ratio("audit of the last hour / its own rows", times[0] / times[1], Some(2.0));
    }
    table.ratio("peak heap at 100,000 turns / at 10,000", peaks[1] / peaks[0], Some(1.25));
    Ok(table.finish())
}
