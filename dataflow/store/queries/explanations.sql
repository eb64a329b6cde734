-- name: facts_by_agent(kinds, agents)
-- As much of each fact as the rules look at. Of all agents, if that is null.
SELECT accrual_id::text, kind, agent_user_id::text, tenant_id::text, currency_id, amount,
       cancel_reason, completed_at, voided
FROM (
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason,
           completed_at, voided
    FROM rewards.agent_performance_facts
    WHERE kind = ANY(:kinds) AND (:agents::uuid[] IS NULL OR agent_user_id = ANY(:agents::uuid[]))
    ORDER BY agent_user_id  -- in here, ids are sorted as 16 bytes and not as text
) AS fact
ORDER BY fact.agent_user_id;

-- name: accruals_of_agent(agent, tenant)$
SELECT ARRAY(
    SELECT DISTINCT accrual_id FROM rewards.agent_performance_facts
    WHERE agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
)::text[];

-- name: conflicts_about(accruals, agent, tenant)
-- Those about these accruals, and those that would give this agent another's accrual.
SELECT accrual_id::text, kind, agent_user_id::text, tenant_id::text, currency_id, amount,
       cancel_reason, completed_at, voided, message_id, occurred_at,
       topic_number, kafka_partition, kafka_offset
FROM rewards.agent_performance_conflicts
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
ORDER BY commit_number, kafka_offset;

-- name: amendments_of(accruals, agent, tenant)
SELECT accrual_id::text, kind, agent_user_id::text, tenant_id::text, currency_id, amount,
       cancel_reason, completed_at, false, message_id, occurred_at,
       topic_number, kafka_partition, kafka_offset,
       number, outcome, made_at, made_by, reason
FROM rewards.agent_performance_amended_facts
JOIN rewards.agent_performance_amendments ON number = amendment
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
ORDER BY number, accrual_id, kind;

-- name: corrections_of(accruals, agent, tenant)
-- Cases on these accruals, and the agent's open ones, with their decisions.
SELECT c.id, accrual_id::text, kind, cause, state,
       decided_at, decided_by, action, evidence, coalesce(changes, '[]')
FROM rewards.agent_performance_cases AS c
LEFT JOIN rewards.agent_performance_decisions AS d ON case_id = c.id
WHERE accrual_id = ANY(:accruals::uuid[])
   OR state = 'open' AND draft #>> '{fields,AgentUserId}' = :agent::text
      AND coalesce(draft #>> '{fields,TenantId}' = :tenant::text, true)
ORDER BY c.id, d.id;

-- name: withheld_of(accruals, agent, tenant)
SELECT topic_number, kafka_partition, kafka_offset, reason, accrual_id::text
FROM rewards.agent_performance_withheld
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND coalesce(tenant_id = :tenant, true)
ORDER BY topic_number, kafka_partition, kafka_offset;

-- name: rows_with_withheld(agents)
-- The rows that an invalid message names, itself or through its accrual. The tenant may be null.
SELECT agent_user_id::text, tenant_id::text
FROM rewards.agent_performance_withheld
WHERE agent_user_id = ANY(:agents::uuid[])
UNION
SELECT fact.agent_user_id::text, fact.tenant_id::text
FROM rewards.agent_performance_withheld
JOIN rewards.agent_performance_facts AS fact USING (accrual_id)
WHERE fact.agent_user_id = ANY(:agents::uuid[]);

-- name: topic_names()
SELECT number, name FROM rewards.agent_performance_topics;

-- name: counted_accruals(kinds)
SELECT accrual_id::text
FROM rewards.agent_performance_facts
WHERE kind = ANY(:kinds) AND NOT voided
GROUP BY agent_performance_facts.accrual_id;
