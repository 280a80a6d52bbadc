-- The tables and columns of a Kandev that this crate reads, with one board.
CREATE TABLE kandev_meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE workspaces (id TEXT PRIMARY KEY, name TEXT);
CREATE TABLE workflows (id TEXT PRIMARY KEY, name TEXT, workspace_id TEXT, agent_profile_id TEXT, source TEXT, source_path TEXT);
CREATE TABLE workflow_steps (
    id TEXT PRIMARY KEY, workflow_id TEXT, name TEXT, position INTEGER, events TEXT, agent_profile_id TEXT,
    updated_at TIMESTAMP DEFAULT '2026-12-01 00:00:00+00:00', prompt TEXT, pull_from_step_id TEXT, session_target TEXT,
    profile_session_start_policy TEXT, profile_session_end_policy TEXT, wip_limit INTEGER, is_start_step INTEGER,
    allow_manual_move INTEGER, complete_task_on_enter INTEGER, auto_advance_requires_signal INTEGER
);
CREATE TABLE agents (id TEXT PRIMARY KEY, name TEXT);
CREATE TABLE agent_profiles (
    id TEXT PRIMARY KEY, agent_id TEXT, name TEXT, model TEXT, settings TEXT, mode TEXT, enabled INTEGER DEFAULT 1,
    deleted_at TIMESTAMP, updated_at TIMESTAMP DEFAULT '2026-12-01 00:00:00+00:00', cli_passthrough INTEGER DEFAULT 0,
    fallback_model TEXT DEFAULT '', command_prefix TEXT DEFAULT '', user_modified INTEGER DEFAULT 1
);
CREATE TABLE task_sessions (
    id TEXT PRIMARY KEY, task_id TEXT, agent_profile_id TEXT, started_at TIMESTAMP, metadata TEXT, agent_profile_snapshot TEXT,
    state TEXT, is_primary INTEGER, is_passthrough INTEGER, updated_at TIMESTAMP
);
CREATE TABLE tasks (id TEXT PRIMARY KEY, title TEXT, workflow_agent_overrides TEXT, workflow_id TEXT);
CREATE TABLE task_session_turns (
    id TEXT PRIMARY KEY, task_id TEXT, task_session_id TEXT, started_at TIMESTAMP, metadata TEXT, completed_at TIMESTAMP
);
CREATE TABLE task_session_messages (
    turn_id TEXT, task_id TEXT, type TEXT, author_type TEXT, created_at TIMESTAMP, content TEXT, metadata TEXT
);
CREATE TABLE task_usage_events (
    turn_id TEXT, task_id TEXT, session_id TEXT, agent_type TEXT, model TEXT, tokens_in BIGINT, tokens_out BIGINT,
    tokens_cached_read BIGINT, tokens_cached_write BIGINT, cost_subcents BIGINT, cost_source TEXT, estimated INTEGER,
    occurred_at TIMESTAMP, tokens_thought BIGINT, tokens_total BIGINT, rate_input_per_million BIGINT,
    rate_output_per_million BIGINT, rate_cached_read_per_million BIGINT, rate_cached_write_per_million BIGINT
);
CREATE TABLE task_step_transitions (
    task_id TEXT, from_workflow_step_id TEXT, to_workflow_step_id TEXT, to_workflow_id TEXT, "trigger" TEXT, occurred_at TIMESTAMP,
    actor_kind TEXT
);
CREATE INDEX sessions_by_task ON task_sessions (task_id);
CREATE INDEX turns_by_task ON task_session_turns (task_id);
CREATE INDEX turns_by_session ON task_session_turns (task_session_id, started_at);
CREATE INDEX messages_by_turn ON task_session_messages (turn_id);
CREATE INDEX messages_by_task ON task_session_messages (task_id, author_type, type, created_at);
CREATE INDEX usage_by_turn ON task_usage_events (session_id, turn_id);
CREATE INDEX usage_by_task ON task_usage_events (task_id, occurred_at);
CREATE INDEX transitions_by_task ON task_step_transitions (task_id, occurred_at);

INSERT INTO kandev_meta VALUES ('kandev_version', 'v0.95.1');
INSERT INTO workspaces VALUES ('home', 'Home');
INSERT INTO agents VALUES ('agent', 'codex-acp');
INSERT INTO agent_profiles (id, agent_id, name, model, settings) VALUES
    ('strong', 'agent', 'Strong', 'sol', '{"config_options": {"effort": "high"}}'), ('cheap', 'agent', 'Cheap', 'luna', '{}');
INSERT INTO workflows VALUES ('ship', 'Ship', 'home', 'strong', 'manual', '');
INSERT INTO workflow_steps (id, workflow_id, name, position, events, agent_profile_id) VALUES
    ('plan', 'ship', 'Plan', 0, '{"on_enter": [{"type": "auto_start_agent"}]}', ''),
    ('implement', 'ship', 'Implement', 1, '{"on_enter": [{"type": "configure_session", "config": {"rules": [{"agent_name": "codex", "operation": "set", "model": "luna"}]}}]}', ''),
    ('review', 'ship', 'Review', 2, NULL, ''),
    ('docs', 'ship', 'Docs', 3, NULL, 'cheap');
