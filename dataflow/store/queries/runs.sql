-- name: latest_run()
-- A process that is held up renews waiting_at every few seconds.
SELECT id, commit_number, generation, rebuild, live_at IS NOT NULL AS live,
       caught_up_at IS NOT NULL AS caught_up, facts_to_sync, facts_synced, rows_mended,
       CASE WHEN waiting_at > now() - interval '10 seconds' THEN waiting_for END AS waiting_for,
       ending, start_over, amended, shadow,
       holder IN (SELECT holder FROM rewards.agent_performance_lease) IS TRUE AS has_lease
FROM rewards.agent_performance_runs
ORDER BY number DESC
LIMIT 1;

-- name: begin_run(holder, rebuild, shadow)$
INSERT INTO rewards.agent_performance_runs (holder, rebuild, shadow, commit_number)
SELECT :holder::uuid, :rebuild, :shadow, coalesce(max(commit_number), 0)
FROM rewards.agent_performance_runs
RETURNING id;

-- name: begin_generation(same_as)!
-- By the clock, so that a number isn't used twice even if the database goes back in time.
UPDATE rewards.agent_performance_runs
SET generation = coalesce(
        :same_as::bigint,
        greatest(generation + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint)
    ),
    amended = false,
    live_at = coalesce(live_at, now())
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);

-- name: advance_commit(caught_up, mended)!
-- It comes last in its transaction, so the time that it logs is when the facts become known.
WITH advanced AS (
    UPDATE rewards.agent_performance_runs
    SET commit_number = commit_number + 1,
        committed_at = now(),
        caught_up_at = coalesce(caught_up_at, CASE WHEN :caught_up THEN now() END),
        rows_mended = rows_mended + :mended
    WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs)
    RETURNING commit_number
)
INSERT INTO rewards.agent_performance_commits (commit_number) TABLE advanced;

-- name: ask_to_end(run_id, ending)!
UPDATE rewards.agent_performance_runs
SET ending = :ending
WHERE coalesce(id = :run_id::uuid, number = (SELECT max(number) FROM rewards.agent_performance_runs))
  AND coalesce(ending, '') NOT IN ('stop', :ending);

-- name: ask_to_start_over()!
UPDATE rewards.agent_performance_runs
SET start_over = true, ending = coalesce(ending, 'restart')
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);

-- name: lock_ledger()$
SELECT pg_advisory_xact_lock(hashtextextended('rewards.agent_performance_facts', 0));

-- name: mark_amended()!
UPDATE rewards.agent_performance_runs
SET amended = true
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);

-- name: note_waiting(run_id, dependency)!
UPDATE rewards.agent_performance_runs
SET waiting_for = :dependency, waiting_at = now()
WHERE id = :run_id AND coalesce(waiting_at < now() - interval '3 seconds', true);

-- name: note_sync(run_id, done, total)!
UPDATE rewards.agent_performance_runs
SET facts_synced = :done, facts_to_sync = :total
WHERE id = :run_id AND (facts_synced < :done OR facts_to_sync IS NULL);
