//! A Kandev's database with any number of turns, and a policy that some of them break.

use std::path::Path;

use kandev_lint::{Checker, Policy};
use rusqlite::Connection;

/// So many tasks have their turns in the last hour, whatever the size of the database.
pub const RECENT_TASKS: usize = 100;

/// Creates an SQLite file with Kandev's tables and this many turns.
pub fn database_of_turns(path: &Path, turns: usize) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(include_str!("../../kandev-live/tests/kandev.sql"))?;
    connection.execute_batch(&fill(turns))?;
    Ok(connection)
}

/// A checker whose policy wants the strong model in Review.
pub fn checker_of_turns() -> serde_json::Result<Checker<'static>> {
    let policy: Policy =
        serde_json::from_str(r#"{"require": [{"steps": ["Review"], "models": ["sol"]}]}"#)?;
    Ok(Checker::default().with_policy(policy, ""))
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
