UPDATE task_sessions
SET updated_at = now() AT TIME ZONE 'UTC',
    metadata = (
  SELECT (old || coalesce((
    SELECT jsonb_object_agg(layer, CASE WHEN jsonb_typeof(change) <> 'object' THEN change ELSE
      ((fields || change) - ARRAY(SELECT key FROM jsonb_each(change) WHERE value = 'null'))
      || CASE WHEN new_options IS NULL THEN '{}' ELSE jsonb_build_object('config_options',
           (options || new_options) - ARRAY(SELECT key FROM jsonb_each(new_options) WHERE value = 'null'))
         END END)
    FROM jsonb_each($2::text::jsonb) AS patch (layer, change),
      LATERAL (SELECT
        CASE jsonb_typeof(old -> layer) WHEN 'object' THEN old -> layer ELSE '{}' END,
        CASE jsonb_typeof(old -> layer -> 'config_options')
          WHEN 'object' THEN old -> layer -> 'config_options' ELSE '{}' END,
        change -> 'config_options'
      ) AS parts (fields, options, new_options)
  ), '{}'))::text
  FROM coalesce(nullif(nullif(metadata, '')::jsonb, 'null'), '{}') AS old)
WHERE id = $1
  AND coalesce(jsonb_typeof(nullif(metadata, '')::jsonb), 'null') IN ('object', 'null')
