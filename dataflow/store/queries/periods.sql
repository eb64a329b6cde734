-- Sums of lines (see entries.sql) over periods. `periods.py` fills in what stands in braces.

-- name: is_counted(set_aside)
-- The account isn't one of those that are set aside.
(agent_user_id, tenant_id, currency_id) NOT IN (
    SELECT (each ->> 0)::uuid, (each ->> 1)::uuid, each ->> 2
    FROM json_array_elements(:set_aside::json) AS each
)

-- name: accounts_set_aside()
SELECT agent_user_id, tenant_id, currency_id FROM rewards.agent_performance_totals
WHERE NOT shown AND facts > 0 AND {scope};

-- name: agents_with_many_currencies(amendment)
-- In one row, at any time after that amendment.
SELECT DISTINCT agent_user_id FROM (
    SELECT agent_user_id, tenant_id, currency_id FROM rewards.agent_performance_totals
    WHERE {scope}
    UNION
    SELECT agent_user_id, tenant_id, currency_id FROM rewards.agent_performance_earlier_facts
    WHERE amendment > :amendment AND {scope}
) AS account
GROUP BY agent_user_id, tenant_id
HAVING count(*) > 1;

-- name: account_precedence()
-- What decides the currency that a row shows.
SELECT agent_user_id, tenant_id, currency_id, count(*) AS facts,
       count(*) FILTER (WHERE kind = 'Created') AS creations,
       min(at) FILTER (WHERE kind = 'Created') AS first_activity_at
FROM ({entries}) AS entry
GROUP BY agent_user_id, tenant_id, currency_id;

-- name: balances()
-- Each account's sums: undated, before the period, and in it.
SELECT agent_user_id, tenant_id, currency_id, part, {sums}
FROM (
    SELECT *, CASE WHEN at = '-infinity' THEN 'undated' WHEN at < {since} THEN 'opening'
                   WHEN at < {until} THEN 'change' ELSE 'later' END AS part
    FROM ({lines}) AS line
) AS line
GROUP BY agent_user_id, tenant_id, currency_id, part
HAVING sum(entries) > 0
ORDER BY agent_user_id, tenant_id, currency_id;

-- name: period_ranking(currency, skip, limit)
WITH accounts AS (
    SELECT agent_user_id, tenant_id, currency_id, {sums}
    FROM ({lines}) AS line
    WHERE {in_period} AND (:currency::text IS NULL OR currency_id = :currency::text)
    GROUP BY agent_user_id, tenant_id, currency_id
    HAVING sum(entries) > 0
), ranked AS (
    SELECT row_number() OVER (PARTITION BY currency_id ORDER BY sum({by}) DESC, agent_user_id)
               AS rank,
           agent_user_id, currency_id, count(*) AS tenant_count, {sums}
    FROM accounts
    WHERE {is_counted}
    GROUP BY agent_user_id, currency_id
)
SELECT rank, agent_user_id, currency_id, tenant_count, {as_counters}
FROM ranked
WHERE rank > :skip AND rank <= :skip + :limit::numeric
ORDER BY currency_id, rank;

-- name: sums_by_day()
SELECT currency_id, nullif({day}, '-infinity') AS day, {sums}
FROM ({lines}) AS line
WHERE {is_counted}
GROUP BY 1, 2
HAVING sum(entries) > 0;

-- name: unbalanced_accounts()
SELECT agent_user_id, tenant_id, currency_id
FROM (
    SELECT agent_user_id, tenant_id, currency_id, entries, won, lost, accrued, paid
    FROM ({lines}) AS line
    UNION ALL
    SELECT agent_user_id, tenant_id, currency_id, -facts, -deals_won_count, -deals_lost_count,
           -commission_accrued_total, -commission_paid_total
    FROM rewards.agent_performance_totals
) AS line
GROUP BY agent_user_id, tenant_id, currency_id
HAVING (sum(entries), sum(won), sum(lost), sum(accrued), sum(paid)) <> (0, 0, 0, 0, 0)
ORDER BY agent_user_id, tenant_id, currency_id;

-- name: period_changes(since, until, repaired, imported, commit_number, amendment)
-- An account that counts now has gained what its entries have gained. One that has come to count,
-- or has ceased to, has also gained or lost all that it had.
WITH counts AS NOT MATERIALIZED (
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, at, won, lost, accrued, paid,
           false AS of_currency
    FROM ({since}) AS entry
    WHERE {is_counted}
    UNION ALL
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, at,
           sign * won, sign * lost, sign * accrued, sign * paid, true
    FROM ({then}) AS entry, LATERAL (SELECT ({is_counted})::int - ({was_counted})::int AS sign) AS s
    WHERE sign <> 0
), changes AS (
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, at, of_currency, {sums}
    FROM counts
    WHERE at IS NOT NULL AND (:since::timestamptz IS NULL OR at >= :since::timestamptz)
      AND (:until::timestamptz IS NULL OR at < :until::timestamptz)
    GROUP BY accrual_id, kind, agent_user_id, tenant_id, currency_id, at, of_currency
    HAVING (sum(won), sum(lost), sum(accrued), sum(paid)) <> (0, 0, 0, 0)
)
SELECT changes.*, coalesce(why.cause, 'currency') AS cause, why.recorded_at, why.detail
FROM changes
LEFT JOIN LATERAL (
    -- A cancellation's entry also changes when its creation does.
    SELECT (array_agg(cause ORDER BY kind = changes.kind DESC, at DESC))[1] AS cause,
           max(at) AS recorded_at,
           string_agg(kind || ': ' || detail, '; ' ORDER BY at, kind DESC) AS detail
    FROM (
        SELECT kind, committed_at AS at, coalesce('message ' || message_id, 'a message') AS detail,
               CASE WHEN starts_with(message_id, :repaired) THEN 'repair'
                    WHEN starts_with(message_id, :imported) THEN 'import' ELSE 'event' END AS cause
        FROM (
            SELECT * FROM rewards.agent_performance_facts WHERE accrual_id = changes.accrual_id
            OFFSET 0  -- one index probe, however stale the statistics
        ) AS fact, LATERAL (
            SELECT committed_at FROM rewards.agent_performance_commits
            WHERE commit_number = fact.commit_number
            OFFSET 0
        ) AS commit
        WHERE commit_number > :commit_number
        UNION ALL
        SELECT kind, made_at,
               concat('amendment ', number, ', ', action, ' by ', made_by, ' (' || reason || ')'),
               'amendment'
        FROM rewards.agent_performance_earlier_facts
        JOIN rewards.agent_performance_amendments ON number = amendment
        WHERE accrual_id = changes.accrual_id AND amendment > :amendment
    ) AS step
    WHERE NOT of_currency AND (kind = changes.kind OR (kind, changes.kind) = ('Created', 'Cancelled'))
) AS why ON true
ORDER BY why.recorded_at, accrual_id, kind, changes.at, agent_user_id, tenant_id, currency_id;

-- name: join_in_bulk()#
-- The planner can't tell how many cancellations a list has, and takes them for too few.
SET LOCAL enable_nestloop = off;

-- name: join_as_usual()#
SET LOCAL enable_nestloop TO DEFAULT;

-- name: latest_facts(currency, since, until, skip, limit)
-- The latest first, a screenful at a time. Those that have no entry go by their own time.
WITH chosen AS MATERIALIZED (
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason,
           completed_at, occurred_at, voided
    FROM rewards.agent_performance_facts
    WHERE {scope}
)
SELECT accrual_id, kind FROM (
    SELECT accrual_id, kind, currency_id, at FROM ({entries}) AS entry WHERE {counted}
    UNION ALL
    SELECT accrual_id, kind, currency_id, coalesce(completed_at, occurred_at)
    FROM chosen
    WHERE {others} AND (voided OR kind NOT IN ('Created', 'Paid', 'Cancelled'))
) AS listed
WHERE (:currency::text IS NULL OR currency_id = :currency::text)
  AND (:since::timestamptz IS NULL OR at >= :since::timestamptz)
  AND (:until::timestamptz IS NULL OR at < :until::timestamptz)
ORDER BY at DESC NULLS LAST, accrual_id, kind DESC
OFFSET :skip LIMIT :limit;

-- name: currencies_shown(tenant)
-- The commonest first.
SELECT currency_id FROM rewards.agent_performance_totals
WHERE shown AND facts > 0 AND (:tenant::uuid IS NULL OR tenant_id = :tenant::uuid)
GROUP BY currency_id
ORDER BY sum(facts) DESC, currency_id;

-- name: largest_tenants(limit)
SELECT tenant_id FROM rewards.agent_performance_totals
GROUP BY tenant_id
ORDER BY sum(facts) DESC, tenant_id
LIMIT :limit;
