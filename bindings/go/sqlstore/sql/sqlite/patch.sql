UPDATE task_sessions
SET metadata = json_patch(coalesce(nullif(CAST(metadata AS TEXT), ''), '{}'), :value),
    updated_at = :now
WHERE id = :id
  AND CASE WHEN json_valid(CAST(metadata AS TEXT))
           THEN json_type(CAST(metadata AS TEXT)) IN ('object', 'null')
           ELSE coalesce(length(metadata), 0) = 0 END
