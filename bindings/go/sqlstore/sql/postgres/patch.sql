UPDATE task_sessions
SET updated_at = now() AT TIME ZONE 'UTC',
    metadata = (
  SELECT (old || coalesce((
    SELECT jsonb_object_agg(layer, CASE WHEN jsonb_typeof(change) <> 'object' THEN change ELSE
      -- Listing the keys to remove is slow, and most patches have none.
      ((fields || change) - CASE WHEN removes_nothing THEN '{}'
         ELSE ARRAY(SELECT key FROM jsonb_each(change) WHERE value = 'null') END)
      || CASE WHEN new_options IS NULL THEN '{}' ELSE jsonb_build_object('config_options',
           (options || new_options) - CASE WHEN removes_nothing AND jsonb_typeof(new_options) = 'object' THEN '{}'
             ELSE ARRAY(SELECT key FROM jsonb_each(new_options) WHERE value = 'null') END)
         END END)
    FROM jsonb_each($2::text::jsonb) AS patch (layer, change),
      LATERAL (SELECT
        CASE jsonb_typeof(old -> layer) WHEN 'object' THEN old -> layer ELSE '{}' END,
        CASE jsonb_typeof(old -> layer -> 'config_options')
          WHEN 'object' THEN old -> layer -> 'config_options' ELSE '{}' END,
        change -> 'config_options',
        change = jsonb_strip_nulls(change)
      ) AS parts (fields, options, new_options, removes_nothing)
  ), '{}'))::text
  FROM coalesce(nullif(nullif(metadata, '')::jsonb, 'null'), '{}') AS old)
WHERE id = $1
  AND coalesce(jsonb_typeof(nullif(metadata, '')::jsonb), 'null') IN ('object', 'null')
