-- name: counters_digest()$
-- Changes if anyone changes a counter.
SELECT coalesce(sum(hashtextextended(ROW(
    agent_user_id, tenant_id, deals_won_count, deals_lost_count,
    commission_accrued_total, commission_paid_total
)::text, 0)), 0)
FROM rewards.agent_performance
WHERE (deals_won_count, deals_lost_count, commission_accrued_total, commission_paid_total)
      <> (0, 0, 0, 0);

-- name: gaps_met_in_shadow()
SELECT name, partition, first_offset, last_offset
FROM rewards.agent_performance_gaps
JOIN rewards.agent_performance_topics ON number = topic_number
WHERE accepted_by = 'shadow'
ORDER BY name, partition, first_offset;

-- name: save_adoption(amendment, consumer_group, offsets)!
WITH adoption AS (
    INSERT INTO rewards.agent_performance_adoptions (amendment, consumer_group, offsets)
    VALUES (:amendment, :consumer_group, :offsets::jsonb)
)
INSERT INTO rewards.agent_performance_adopted_rows
SELECT :amendment, agent_user_id, tenant_id, currency_id::text,
       coalesce(deals_won_count, 0), coalesce(deals_lost_count, 0),
       coalesce(commission_accrued_total, 0), coalesce(commission_paid_total, 0),
       first_activity_at, last_activity_at
FROM rewards.agent_performance;

-- name: last_adoption()^
SELECT amendment, consumer_group, offsets, undone_by, offsets_restored
FROM rewards.agent_performance_adoptions
ORDER BY amendment DESC
LIMIT 1;

-- name: adopted_rows(amendment, agents)
SELECT agent_user_id::text, tenant_id::text, currency_id, deals_won_count, deals_lost_count,
       commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at
FROM rewards.agent_performance_adopted_rows
WHERE amendment = :amendment AND agent_user_id = ANY(:agents::uuid[]);

-- name: mark_undone(amendment, undone_by)!
UPDATE rewards.agent_performance_adoptions SET undone_by = :undone_by WHERE amendment = :amendment;

-- name: mark_offsets_restored(amendment)!
UPDATE rewards.agent_performance_adoptions SET offsets_restored = true WHERE amendment = :amendment;

-- name: set_shadow(shadow)!
-- The next run inherits it.
UPDATE rewards.agent_performance_runs
SET shadow = :shadow
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);
