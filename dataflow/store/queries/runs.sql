-- name: latest_run()^
-- The run that may write. A process that is held up renews waiting_at every few seconds.
SELECT id::text, commit_number, rebuild, live_at IS NOT NULL, caught_up_at IS NOT NULL,
       facts_to_sync, facts_synced, rows_mended,
       CASE WHEN waiting_at > now() - interval '10 seconds' THEN waiting_for END,
       ending, start_over, amended, shadow
FROM rewards.agent_performance_runs
ORDER BY number DESC
LIMIT 1;

-- name: begin_run(rebuild, shadow)$
-- From here on, no earlier run can commit.
INSERT INTO rewards.agent_performance_runs (rebuild, shadow, commit_number)
SELECT :rebuild, :shadow, coalesce(max(commit_number), 0) FROM rewards.agent_performance_runs
RETURNING id::text;

-- name: snapshot_belongs(run_id, commit_number)$
-- A snapshot belongs if this database has all that its run had committed, and nobody has
-- asked to start over since.
SELECT EXISTS (
    SELECT FROM rewards.agent_performance_runs AS run
    WHERE id = :run_id AND commit_number >= :commit_number
      AND NOT EXISTS (
          SELECT FROM rewards.agent_performance_runs
          WHERE number >= run.number AND (start_over OR amended)
      )
);

-- name: advance_commit(run_id, previous, live, caught_up, mended, to_sync, synced)!
-- Ends each of the writer's transactions. It matches nothing if the database has gone back in
-- time, the ledger has been amended, or another run has begun.
UPDATE rewards.agent_performance_runs AS run
SET commit_number = commit_number + 1,
    committed_at = now(),
    live_at = coalesce(live_at, CASE WHEN :live THEN now() END),
    caught_up_at = coalesce(caught_up_at, CASE WHEN :caught_up THEN now() END),
    rows_mended = rows_mended + :mended,
    facts_to_sync = :to_sync,
    facts_synced = coalesce(:synced, facts_synced)
WHERE id = :run_id AND commit_number = :previous AND NOT amended
  AND NOT EXISTS (SELECT FROM rewards.agent_performance_runs WHERE number > run.number);

-- name: ask_to_end(run_id, ending)!
-- Tells the run's other processes. A stop outranks a restart.
UPDATE rewards.agent_performance_runs
SET ending = :ending
WHERE id = :run_id AND coalesce(ending, '') NOT IN ('stop', :ending);

-- name: ask_to_start_over()!
-- The latest run restarts, and the next one begins with no recovery state.
UPDATE rewards.agent_performance_runs
SET start_over = true, ending = coalesce(ending, 'restart')
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);

-- name: lock_ledger()$
-- Taken first by every transaction that changes the ledger or begins a run.
SELECT pg_advisory_xact_lock(hashtextextended('rewards.agent_performance_facts', 0));

-- name: mark_amended()!
-- The latest run can't commit again, and the next one folds the whole ledger afresh.
UPDATE rewards.agent_performance_runs
SET amended = true, ending = coalesce(ending, 'restart')
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);

-- name: note_waiting(run_id, dependency)!
-- So that the run's other processes don't take the standstill for a fault of their own.
UPDATE rewards.agent_performance_runs
SET waiting_for = :dependency, waiting_at = now()
WHERE id = :run_id AND coalesce(waiting_at < now() - interval '3 seconds', true);
