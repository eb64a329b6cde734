-- name: totals()^
-- Rows, facts, conflicts, and the messages that the worker has read.
SELECT (SELECT count(*) FROM rewards.agent_performance),
       (SELECT count(*) FROM rewards.agent_performance_facts),
       (SELECT count(*) FROM rewards.agent_performance_conflicts),
       (SELECT coalesce(sum(position), 0) FROM rewards.agent_performance_positions);

-- name: best(limit)
-- By deals first, since amounts in different currencies can't be compared.
SELECT agent_user_id, deals_won_count, deals_lost_count,
       commission_accrued_total, commission_paid_total, currency_id
FROM rewards.agent_performance_summary
ORDER BY deals_won_count DESC, currency_id, commission_accrued_total DESC, agent_user_id
LIMIT :limit;
