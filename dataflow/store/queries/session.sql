-- name: configure_session()#
-- Whatever the server's defaults. It should also notice soon when we are gone, and free the lock.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET default_transaction_isolation = 'read committed';
SET lock_timeout = '10s';
SET statement_timeout = 0;
SET idle_session_timeout = 0;
SET jit = off;
SET client_connection_check_interval = '1s';
SET tcp_keepalives_idle = 15;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = '60s';

-- name: try_writer_lock()$
-- Held by the one session that may write, for as long as it lasts.
SELECT pg_try_advisory_lock(hashtextextended('rewards.agent_performance', 0));

-- name: lock_holder()^
-- The session that holds the writer's lock, if any does.
SELECT pid, application_name, host(client_addr)
FROM pg_locks
JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 1
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (classid::bigint << 32 | objid::bigint) = hashtextextended('rewards.agent_performance', 0);

-- name: end_other_sessions()!
-- A connection that we gave up on may live on in the server, with the lock and a transaction.
SELECT pg_terminate_backend(pid, 5000)
FROM pg_stat_activity
WHERE application_name = current_setting('application_name')
  AND usename = session_user
  AND pid <> pg_backend_pid();

-- name: begin_snapshot()#
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;

-- name: allow_memory()#
-- For this transaction's sorts and sums. What doesn't fit goes to disk.
SET LOCAL work_mem = '128MB';
SET LOCAL cursor_tuple_fraction = 1;  -- our cursors are read to their end
