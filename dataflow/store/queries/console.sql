-- name: daily_totals(since)
-- What the facts after commit `since` add to each day. A cancellation takes back on its own day,
-- and is counted with whichever of it and its creation came second.
WITH new AS NOT MATERIALIZED (
    SELECT * FROM rewards.agent_performance_facts WHERE commit_number > :since AND NOT voided
), step AS (
    SELECT currency_id, completed_at AS at, amount AS accrued, 0 AS paid
    FROM new WHERE kind = 'Created'
    UNION ALL
    SELECT currency_id, coalesce(occurred_at, (
        SELECT completed_at FROM rewards.agent_performance_facts
        WHERE accrual_id = new.accrual_id AND kind = 'Created'
    ), now()), 0, amount
    FROM new WHERE kind = 'Paid'
    UNION ALL
    SELECT currency_id, greatest(new.occurred_at, old.completed_at),
           -least(new.amount, old.amount), 0
    FROM new
    JOIN rewards.agent_performance_facts AS old
        USING (accrual_id, agent_user_id, tenant_id, currency_id)
    WHERE new.kind = 'Cancelled' AND old.kind = 'Created' AND NOT old.voided
    UNION ALL
    SELECT currency_id, greatest(old.occurred_at, new.completed_at),
           -least(new.amount, old.amount), 0
    FROM new
    JOIN rewards.agent_performance_facts AS old
        USING (accrual_id, agent_user_id, tenant_id, currency_id)
    WHERE :since > 0 AND new.kind = 'Created' AND old.kind = 'Cancelled' AND NOT old.voided
      AND old.commit_number <= :since
)
SELECT currency_id, least(at, now())::date, sum(accrued), sum(paid)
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

-- name: latest_facts(agent, tenant, kinds, skip, limit)
-- The keys of an agent's facts, the latest first, a screenful at a time.
SELECT accrual_id::text, kind FROM (
    SELECT accrual_id, kind FROM rewards.agent_performance_facts
    WHERE agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id) AND kind = ANY(:kinds)
    ORDER BY coalesce(completed_at, occurred_at) DESC NULLS LAST, accrual_id, kind DESC
    OFFSET :skip LIMIT :limit
) AS page;
