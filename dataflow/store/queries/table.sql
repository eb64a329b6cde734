-- The casts in this file are for a table that someone else made, with other types.

-- name: agent_rows(agent)
-- Such a table may have no membership_status.
SELECT tenant_id::text, to_jsonb(stored) ->> 'membership_status', version::bigint,
       updated_at::timestamptz, currency_id::text,
       coalesce(deals_won_count, 0)::bigint, coalesce(deals_lost_count, 0)::bigint,
       coalesce(commission_accrued_total, 0)::numeric, coalesce(commission_paid_total, 0)::numeric,
       first_activity_at::timestamptz, last_activity_at::timestamptz
FROM rewards.agent_performance AS stored
WHERE agent_user_id = :agent
ORDER BY tenant_id;

-- name: agent_summary(agent)
SELECT agent_user_id::text, tenant_count, currency_id::text, deals_won_count, deals_lost_count,
       commission_accrued_total::numeric, commission_paid_total::numeric,
       first_activity_at::timestamptz, last_activity_at::timestamptz
FROM rewards.agent_performance_summary
WHERE agent_user_id = :agent
ORDER BY currency_id;

-- name: rows_of_agents(agents)
-- Of all agents, if that is null.
SELECT agent_user_id::text, tenant_id::text, currency_id::text,
       coalesce(deals_won_count, 0)::bigint, coalesce(deals_lost_count, 0)::bigint,
       coalesce(commission_accrued_total, 0)::numeric, coalesce(commission_paid_total, 0)::numeric,
       first_activity_at::timestamptz, last_activity_at::timestamptz
FROM rewards.agent_performance AS stored
WHERE :agents::uuid[] IS NULL OR agent_user_id = ANY(:agents::uuid[])
ORDER BY stored.agent_user_id;

-- name: top_agents(counter, tenant, currency, limit)
-- Only the chosen counter is summed for everyone; the others, for the winners.
WITH chosen AS NOT MATERIALIZED (
    SELECT * FROM rewards.agent_performance
    WHERE currency_id IS NOT NULL
      AND (:tenant::uuid IS NULL OR tenant_id = :tenant::uuid)
      AND (:currency::text IS NULL OR currency_id::text = :currency::text)
), scores AS MATERIALIZED (
    SELECT agent_user_id, currency_id, sum(CASE :counter::text
        WHEN 'deals_won_count' THEN deals_won_count
        WHEN 'deals_lost_count' THEN deals_lost_count
        WHEN 'commission_accrued_total' THEN commission_accrued_total
        WHEN 'commission_paid_total' THEN commission_paid_total
    END) AS score
    FROM chosen
    GROUP BY agent_user_id, currency_id
)
SELECT best.agent_user_id::text, tenants, best.currency_id::text, won, lost, accrued, paid,
       first_at, last_at
FROM (SELECT DISTINCT currency_id FROM scores) AS currency,
LATERAL (
    SELECT * FROM scores
    WHERE currency_id = currency.currency_id
    ORDER BY score DESC NULLS LAST, agent_user_id
    LIMIT :limit
) AS best,
LATERAL (
    SELECT count(*) AS tenants,
           sum(deals_won_count)::bigint AS won, sum(deals_lost_count)::bigint AS lost,
           sum(commission_accrued_total)::numeric AS accrued,
           sum(commission_paid_total)::numeric AS paid,
           min(first_activity_at)::timestamptz AS first_at,
           max(last_activity_at)::timestamptz AS last_at
    FROM chosen
    WHERE (agent_user_id, currency_id) = (best.agent_user_id, best.currency_id)
) AS totals
ORDER BY best.currency_id, score DESC NULLS LAST, best.agent_user_id;
