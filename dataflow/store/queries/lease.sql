-- name: has_lease_table()$
SELECT to_regclass('rewards.agent_performance_lease') IS NOT NULL;

-- name: read_lease()
SELECT holder, holder_name, expires_at, coalesce(expires_at > now(), false) AS is_held
FROM rewards.agent_performance_lease;

-- name: take_lease(holder, name, seconds, earlier)!
UPDATE rewards.agent_performance_lease
SET holder = :holder, holder_name = :name, expires_at = now() + make_interval(secs => :seconds)
WHERE expires_at IS NULL OR expires_at <= now() OR holder::text = ANY(:earlier);

-- name: renew_lease(holder, seconds)!
UPDATE rewards.agent_performance_lease
SET expires_at = now() + make_interval(secs => :seconds)
WHERE holder = :holder AND expires_at IS NOT NULL;

-- name: release_lease(holder)!
UPDATE rewards.agent_performance_lease SET expires_at = NULL WHERE holder = :holder;

-- name: mark_as_writer()#
-- It lasts as long as the transaction, so it never marks a pooled session's next client.
SET LOCAL application_name = 'agent-performance writer';

-- name: end_other_writers(holder)!
-- No timeout ends a COPY that waits for its client, so only this frees a frozen writer's locks.
SELECT pg_terminate_backend(pid, 5000)
FROM pg_stat_activity
WHERE application_name = 'agent-performance writer' AND datname = current_database()
  AND pid <> pg_backend_pid() AND pg_has_role(usesysid, 'USAGE')
  AND (SELECT holder FROM rewards.agent_performance_lease) = :holder;

-- name: limit_idling()#
-- For a writer that freezes where its successor may not end its transaction.
SET LOCAL idle_in_transaction_session_timeout = '20s';

-- name: try_session_lock()$
-- Release 0.1.0 has no lease. Its worker holds this lock for as long as its session lasts.
SELECT pg_try_advisory_xact_lock(hashtextextended('rewards.agent_performance', 0));

-- name: session_lock_holder()$
SELECT concat(application_name, ' (backend ', pid, ')')
FROM pg_locks
JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 1
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (classid::bigint << 32 | objid::bigint) = hashtextextended('rewards.agent_performance', 0);
