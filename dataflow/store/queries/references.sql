-- name: accruals_with_reference(tenant_id, currency_id)
-- One of the two is null.
SELECT accrual_id FROM rewards.agent_performance_facts
WHERE tenant_id = :tenant_id::uuid OR currency_id = :currency_id::text
UNION
SELECT accrual_id FROM rewards.agent_performance_conflicts
WHERE tenant_id = :tenant_id::uuid OR currency_id = :currency_id::text;

-- name: moved_statements(outcome, tenant_id, currency_id)
SELECT accrual_id, topic_number, kafka_partition, kafka_offset
FROM rewards.agent_performance_amended_facts
WHERE outcome = :outcome AND (tenant_id = :tenant_id::uuid OR currency_id = :currency_id::text);
