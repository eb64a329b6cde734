-- name: daily_totals(since)
-- What the facts after commit `since` add to each day. A cancellation takes back on its own day,
-- and is counted with whichever of it and its creation came second. Undated facts have no day.
WITH new AS NOT MATERIALIZED (
    SELECT * FROM rewards.agent_performance_facts WHERE commit_number > :since AND NOT voided
), step AS (
    SELECT currency_id, completed_at AS at, amount AS accrued, 0 AS paid
    FROM new WHERE kind = 'Created'
    UNION ALL
    SELECT currency_id, occurred_at, 0, amount
    FROM new WHERE kind = 'Paid'
    UNION ALL
    SELECT currency_id,
        CASE WHEN new.occurred_at < old.completed_at THEN old.completed_at ELSE new.occurred_at END,
        -least(new.amount, old.amount), 0
    FROM new
    JOIN rewards.agent_performance_facts AS old
        USING (accrual_id, agent_user_id, tenant_id, currency_id)
    WHERE new.kind = 'Cancelled' AND old.kind = 'Created' AND NOT old.voided
    UNION ALL
    SELECT currency_id,
        CASE WHEN old.occurred_at < new.completed_at THEN new.completed_at ELSE old.occurred_at END,
        -least(new.amount, old.amount), 0
    FROM new
    JOIN rewards.agent_performance_facts AS old
        USING (accrual_id, agent_user_id, tenant_id, currency_id)
    WHERE :since > 0 AND new.kind = 'Created' AND old.kind = 'Cancelled' AND NOT old.voided
      AND old.commit_number <= :since
)
SELECT currency_id, CASE WHEN at > now() THEN now() ELSE at END::date AS day,
       sum(accrued) AS accrued, sum(paid) AS paid
FROM step
GROUP BY 1, 2;

-- name: open_cases(cause, after, limit)
-- One range of an index, however rare the cause.
SELECT id, version FROM rewards.agent_performance_cases
WHERE state = 'open' AND cause = :cause AND id > :after
ORDER BY id
LIMIT :limit;

-- name: count_open_cases(cause)$
-- The size of one group.
SELECT count(*) FROM rewards.agent_performance_cases WHERE state = 'open' AND cause = :cause;
