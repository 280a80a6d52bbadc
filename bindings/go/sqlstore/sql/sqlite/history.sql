CREATE TABLE IF NOT EXISTS kandev_workflow_history (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES task_sessions (id) ON DELETE CASCADE ON UPDATE CASCADE,
    at TIMESTAMP NOT NULL,
    event TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS kandev_workflow_history_by_session ON kandev_workflow_history (session_id);
-- For connections with foreign keys off, as the sqlite3 shell has them.
CREATE TRIGGER IF NOT EXISTS kandev_workflow_history_cleanup AFTER DELETE ON task_sessions
BEGIN
    DELETE FROM kandev_workflow_history WHERE session_id = old.id;
END;
