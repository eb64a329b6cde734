-- The names in braces are lists of our columns, which store/table.py fills in.

-- name: agent_rows(agent)
-- A table that someone else made may have no membership_status.
SELECT tenant_id, to_jsonb(stored) ->> 'membership_status' AS membership_status, version::bigint,
       updated_at::timestamptz, {values}
FROM rewards.agent_performance AS stored
WHERE agent_user_id = :agent
ORDER BY tenant_id;

-- name: agent_summary(agent)
SELECT agent_user_id, tenant_count, {values}
FROM rewards.agent_performance_summary
WHERE agent_user_id = :agent
ORDER BY currency_id;

-- name: rows_of_agents(agents)
-- Of all agents, if that is null.
SELECT agent_user_id, tenant_id, {values}
FROM rewards.agent_performance
WHERE :agents::uuid[] IS NULL OR agent_user_id = ANY(:agents::uuid[])
ORDER BY agent_user_id;

-- name: top_agents(tenant, currency, limit)
-- Only the chosen counter is summed for everyone; the others, for the winners.
WITH chosen AS NOT MATERIALIZED (
    SELECT * FROM rewards.agent_performance
    WHERE currency_id IS NOT NULL
      AND (:tenant::uuid IS NULL OR tenant_id = :tenant::uuid)
      AND (:currency::text IS NULL OR currency_id::text = :currency::text)
), scores AS MATERIALIZED (
    SELECT agent_user_id, currency_id, sum({by}) AS score
    FROM chosen
    GROUP BY agent_user_id, currency_id
)
SELECT best.agent_user_id, best.currency_id::text, totals.*
FROM (SELECT DISTINCT currency_id FROM scores) AS currency,
LATERAL (
    SELECT * FROM scores
    WHERE currency_id = currency.currency_id
    ORDER BY score DESC NULLS LAST, agent_user_id
    LIMIT :limit
) AS best,
LATERAL (
    SELECT count(*) AS tenant_count, {sums},
           min(first_activity_at)::timestamptz AS first_activity_at,
           max(last_activity_at)::timestamptz AS last_activity_at
    FROM chosen
    WHERE (agent_user_id, currency_id) = (best.agent_user_id, best.currency_id)
) AS totals
ORDER BY best.currency_id, score DESC NULLS LAST, best.agent_user_id;

-- name: set_rows(rows)!
UPDATE rewards.agent_performance AS stored
SET ({columns}) = (SELECT {columns} FROM (SELECT new.*) AS given),
    version = coalesce(stored.version, 0) + 1,
    updated_at = now()
FROM json_populate_recordset(NULL::rewards.agent_performance, :rows::json) AS new
WHERE (stored.agent_user_id, stored.tenant_id) = (new.agent_user_id, new.tenant_id);
