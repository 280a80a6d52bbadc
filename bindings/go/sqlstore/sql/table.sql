CREATE TABLE IF NOT EXISTS task_sessions (
    id TEXT PRIMARY KEY,
    task_id TEXT NOT NULL,
    agent_profile_snapshot TEXT DEFAULT '{}',
    metadata TEXT DEFAULT '{}',
    state TEXT DEFAULT 'CREATED',
    is_primary INTEGER DEFAULT 0,
    is_passthrough INTEGER DEFAULT 0,
    started_at TIMESTAMP NOT NULL,
    updated_at TIMESTAMP NOT NULL
);
CREATE INDEX IF NOT EXISTS task_sessions_by_task ON task_sessions (task_id);
