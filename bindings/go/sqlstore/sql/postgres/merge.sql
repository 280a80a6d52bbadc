UPDATE task_sessions
SET updated_at = now() AT TIME ZONE 'UTC',
    metadata = (coalesce(nullif(nullif(metadata, '')::jsonb, 'null'), '{}') || $2::text::jsonb)::text
WHERE id = $1
  AND coalesce(jsonb_typeof(nullif(metadata, '')::jsonb), 'null') IN ('object', 'null')
