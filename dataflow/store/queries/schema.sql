-- name: schema_exists()$
SELECT to_regnamespace('rewards') IS NOT NULL;

-- name: create_schema()#
CREATE SCHEMA IF NOT EXISTS rewards;

-- name: has_migrations()$
SELECT to_regclass('rewards.agent_performance_migrations') IS NOT NULL;

-- name: revision()$
SELECT version_num FROM rewards.agent_performance_migrations;

-- name: table_columns()
-- The shared table's columns, or nothing if it doesn't exist yet.
SELECT attname,
       quote_ident(attname),
       format_type(atttypid, atttypmod),
       attnotnull,
       atthasdef OR attidentity <> '',
       EXISTS (
           SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY(indkey)
       )
FROM pg_attribute
WHERE attrelid = to_regclass('rewards.agent_performance') AND attnum > 0 AND NOT attisdropped
ORDER BY attnum;

-- name: table_has_key()$
-- Whether the shared table allows only one row for each agent and tenant.
SELECT EXISTS (
    SELECT FROM pg_index
    WHERE indrelid = to_regclass('rewards.agent_performance')
      AND indisunique AND indisvalid AND indpred IS NULL AND indnkeyatts = 2
      AND ARRAY(
          SELECT attname::text FROM pg_attribute
          WHERE attrelid = indrelid AND attnum IN (indkey[0], indkey[1])
          ORDER BY 1
      ) = ARRAY['agent_user_id', 'tenant_id']
);

-- name: table_rules(columns)
-- Constraints on these columns that a valid event could break, as (name, definition).
SELECT quote_ident(conname), pg_get_constraintdef(oid)
FROM pg_constraint
WHERE conrelid = to_regclass('rewards.agent_performance') AND contype IN ('c', 'f', 'x')
  AND conkey && ARRAY(
      SELECT attnum FROM pg_attribute WHERE attrelid = conrelid AND attname = ANY(:columns)
  )
ORDER BY conname;

-- name: narrower_keys(columns)
-- Unique indexes that two of our rows could collide in, as (index, its constraint if it has one).
SELECT indexrelid::regclass::text,
       (SELECT quote_ident(conname) FROM pg_constraint
        WHERE conindid = indexrelid AND conrelid = indrelid AND contype IN ('p', 'u'))
FROM pg_index, LATERAL (
    SELECT array_agg(attname::text) AS names FROM pg_attribute
    WHERE attrelid = indrelid AND attnum = ANY(indkey)
) AS key
WHERE indrelid = to_regclass('rewards.agent_performance') AND indisunique AND indpred IS NULL
  AND names <@ :columns::text[] AND NOT names @> ARRAY['agent_user_id', 'tenant_id']
ORDER BY 1;

-- name: remake_summary()$
-- The view stands in the way of a change of type. This SQL makes it again, for the same readers.
SELECT concat(
    'CREATE VIEW ', name, ' AS ', pg_get_viewdef(oid),
    ' ALTER VIEW ', name, ' OWNER TO ', relowner::regrole, ';',
    (
        SELECT string_agg(concat(
            ' GRANT ', privilege_type, ' ON ', name, ' TO ',
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END, ';'
        ), '')
        FROM aclexplode(relacl)
        WHERE grantee <> relowner
    )
)
FROM pg_class, (VALUES ('rewards.agent_performance_summary')) AS summary (name)
WHERE oid = to_regclass(name);

-- name: missing_grants()
-- What the worker needs and this role lacks, as (privileges, table, role).
SELECT string_agg(privilege, ', '), name, quote_ident(current_user)
FROM (VALUES
    ('rewards.agent_performance', ARRAY['SELECT', 'INSERT', 'UPDATE']),
    ('rewards.agent_performance_facts', ARRAY['SELECT', 'INSERT']),
    ('rewards.agent_performance_conflicts', ARRAY['SELECT', 'INSERT']),
    ('rewards.agent_performance_amendments', ARRAY['SELECT']),
    ('rewards.agent_performance_amended_facts', ARRAY['SELECT']),
    ('rewards.agent_performance_withheld', ARRAY['INSERT']),
    ('rewards.agent_performance_unknown_statuses', ARRAY['INSERT']),
    ('rewards.agent_performance_cancel_reasons', ARRAY['SELECT', 'INSERT']),
    ('rewards.agent_performance_mappings', ARRAY['SELECT']),
    ('rewards.agent_performance_totals', ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']),
    ('rewards.agent_performance_commits', ARRAY['SELECT', 'INSERT']),
    ('rewards.agent_performance_earlier_facts', ARRAY['SELECT']),
    ('rewards.agent_performance_daily_sums', ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']),
    ('rewards.agent_performance_daily_state', ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']),
    ('rewards.agent_performance_withdrawn_repairs', ARRAY['SELECT']),
    ('rewards.agent_performance_gaps', ARRAY['INSERT']),
    ('rewards.agent_performance_topics', ARRAY['SELECT', 'INSERT']),
    ('rewards.agent_performance_positions', ARRAY['SELECT', 'INSERT', 'UPDATE']),
    ('rewards.agent_performance_lease', ARRAY['SELECT', 'UPDATE']),
    ('rewards.agent_performance_runs', ARRAY['SELECT', 'INSERT', 'UPDATE'])
) AS needed (name, privileges), unnest(privileges) AS privilege
WHERE NOT CASE privilege WHEN 'DELETE' THEN has_table_privilege(name, privilege)
                         ELSE has_any_column_privilege(name, privilege) END
GROUP BY name
ORDER BY name;

-- name: latest_run_is_shadow()$
-- It works at every revision.
SELECT shadow FROM rewards.agent_performance_runs ORDER BY number DESC LIMIT 1;
