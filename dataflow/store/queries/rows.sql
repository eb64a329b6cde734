-- In this file `new` is a line of totals, and `stored` is its row in the shared table.
-- `rows.py` fills in what stands in braces.

-- name: row_as_written()#
-- Our columns of a row, once its totals are written to it. Other services set the activity times
-- too, so a time that is wider than ours stays, unless our own earlier totals put it there.
(CASE WHEN new.facts > 0 THEN new.currency_id ELSE stored.currency_id::text END)::{currency},
{new_counters},
CASE WHEN stored.first_activity_at IS NULL OR stored.first_activity_at >= new.first_activity_at
       OR stored.first_activity_at = (SELECT first_activity_at FROM {earlier_totals})
     THEN new.first_activity_at ELSE stored.first_activity_at END,
CASE WHEN stored.last_activity_at IS NULL OR stored.last_activity_at <= new.last_activity_at
       OR stored.last_activity_at = (SELECT last_activity_at FROM {earlier_totals})
     THEN new.last_activity_at ELSE stored.last_activity_at END

-- name: earlier_totals()#
rewards.agent_performance_totals AS earlier
WHERE (earlier.agent_user_id, earlier.tenant_id) = (new.agent_user_id, new.tenant_id)
  AND earlier.shown

-- name: given_lines()#
-- An array for each column. Each is in a subquery, which hides its length from the planner. So it
-- expects a few lines and probes the index for each, however many there are.
SELECT {arrays}

-- name: store_totals()#
INSERT INTO rewards.agent_performance_totals ({totals}) {given_lines}
ON CONFLICT (agent_user_id, tenant_id, currency_id) DO UPDATE SET ({totals}) = ({excluded_totals})

-- name: write_rows()
-- Sets our columns where they differ, and returns how many rows that changed. An upsert would lock
-- the rows that are right as well, and use up the ids of a table with a serial key.
WITH new AS ({source}), updated AS (
    UPDATE rewards.agent_performance AS stored
    SET ({columns}, version, updated_at) = ({as_written}, coalesce(stored.version, 0) + 1, now())
    FROM new
    WHERE new.shown
      AND (stored.agent_user_id, stored.tenant_id) = (new.agent_user_id, new.tenant_id)
      AND ({stored_columns}) IS DISTINCT FROM ({as_written})
    RETURNING 1
), inserted AS (
    INSERT INTO rewards.agent_performance (agent_user_id, tenant_id, {columns}, version, updated_at)
    SELECT agent_user_id, tenant_id, currency_id::{currency}, {new_counters},
           first_activity_at, last_activity_at, 1, now()
    FROM new
    WHERE shown AND facts > 0 AND NOT EXISTS (
        SELECT FROM rewards.agent_performance AS stored
        WHERE (stored.agent_user_id, stored.tenant_id) = (new.agent_user_id, new.tenant_id)
        OFFSET 0  -- one index probe for each row, however stale the table's statistics
    )
    RETURNING 1
)
SELECT (SELECT count(*) FROM updated) + (SELECT count(*) FROM inserted);

-- name: all_totals()
SELECT * FROM rewards.agent_performance_totals

-- name: rows_that_would_change()
-- What `write_rows` would do. The casts are for a table that someone else made.
SELECT new.agent_user_id, new.tenant_id, stored.agent_user_id IS NOT NULL, held.*, due.*
FROM ({given_lines}) AS new
LEFT JOIN rewards.agent_performance AS stored
       ON (stored.agent_user_id, stored.tenant_id) = (new.agent_user_id, new.tenant_id),
LATERAL (
    SELECT stored.currency_id::text, {held_counters},
           stored.first_activity_at::timestamptz, stored.last_activity_at::timestamptz
) AS held,
LATERAL (SELECT {as_written}) AS due
WHERE new.shown AND ROW(held.*) IS DISTINCT FROM ROW(due.*)
ORDER BY new.agent_user_id, new.tenant_id;

-- name: zero_rows_without_totals()
-- The fold of no facts is zero. The row itself may be another service's, so it stays.
UPDATE rewards.agent_performance AS stored
SET ({counters}, version, updated_at) = ({zeros}, coalesce(version, 0) + 1, now())
WHERE ({counters}) <> ({zeros}) AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_totals AS line
    WHERE (line.agent_user_id, line.tenant_id) = (stored.agent_user_id, stored.tenant_id)
);

-- name: has_counters()
SELECT EXISTS (SELECT FROM rewards.agent_performance WHERE ({counters}) <> ({zeros}));

-- name: forget_totals()!
DELETE FROM rewards.agent_performance_totals;

-- name: totals_of_rows(agents, tenants)
SELECT line.*
FROM unnest((SELECT :agents::uuid[]), (SELECT :tenants::uuid[])) AS wanted (agent, tenant), LATERAL (
    SELECT * FROM rewards.agent_performance_totals
    WHERE (agent_user_id, tenant_id) = (agent, tenant)
    OFFSET 0
) AS line;

-- name: totals_of_agents(agents)
SELECT * FROM rewards.agent_performance_totals
WHERE agent_user_id = ANY(:agents::uuid[]) AND facts > 0
ORDER BY agent_user_id, tenant_id, NOT shown, currency_id;

-- name: oddities()
SELECT coalesce(sum(anomalies), 0)::bigint AS anomalies,
       count(DISTINCT (agent_user_id, tenant_id)) FILTER (WHERE facts > 0 AND NOT shown)
           AS currency_clashes,
       coalesce(sum(awaiting_creation), 0)::bigint AS awaiting_creation
FROM rewards.agent_performance_totals;

-- name: activity_without(agent_user_id, tenant_id, currency_id, accruals)^
SELECT min(completed_at), max(completed_at) FROM rewards.agent_performance_facts
WHERE (agent_user_id, tenant_id, currency_id) = (:agent_user_id, :tenant_id, :currency_id)
  AND NOT voided AND accrual_id <> ALL(:accruals::uuid[]);

-- name: facts_in_totals()$
SELECT coalesce(sum(facts), 0) FROM rewards.agent_performance_totals;
