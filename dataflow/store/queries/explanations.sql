-- name: facts_of_agents(agents, kinds)
SELECT * FROM rewards.agent_performance_facts
WHERE agent_user_id = ANY(:agents::uuid[]) AND kind = ANY(:kinds);

-- name: accruals_of_agent(agent, tenant)$
SELECT ARRAY(
    SELECT DISTINCT accrual_id FROM rewards.agent_performance_facts
    WHERE agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
)::text[];

-- name: conflicts_about(accruals, agent, tenant)
-- Those about these accruals, and those that would give this agent another's accrual.
SELECT * FROM rewards.agent_performance_conflicts
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
ORDER BY commit_number, kafka_offset;

-- name: amendments_of(accruals, agent, tenant)
SELECT * FROM rewards.agent_performance_amended_facts
JOIN rewards.agent_performance_amendments ON number = amendment
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
ORDER BY number, accrual_id, kind;

-- name: corrections_of(accruals, agent, tenant)
-- Cases on these accruals, and the agent's open ones, with their decisions.
SELECT c.id AS "case", accrual_id, kind, cause, state,
       decided_at, decided_by, action, evidence, coalesce(changes, '[]') AS changes
FROM rewards.agent_performance_cases AS c
LEFT JOIN rewards.agent_performance_decisions AS d ON case_id = c.id
WHERE accrual_id = ANY(:accruals::uuid[])
   OR state = 'open' AND draft #>> '{fields,AgentUserId}' = :agent::text
      AND coalesce(draft #>> '{fields,TenantId}' = :tenant::text, true)
ORDER BY c.id, d.id;

-- name: withheld_of(accruals, agent, tenant)
SELECT json_build_object('reason', reason, 'accrual_id', accrual_id, 'origin', json_build_object(
    'topic', name, 'partition', kafka_partition, 'offset', kafka_offset
))::text
FROM rewards.agent_performance_withheld
JOIN rewards.agent_performance_topics ON number = topic_number
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND coalesce(tenant_id = :tenant, true)
ORDER BY topic_number, kafka_partition, kafka_offset;

-- name: withheld_by_row(agents)
-- Invalid messages, with the row that each names: itself, or else through its accrual.
SELECT * FROM (
    SELECT coalesce(withheld.agent_user_id, fact.agent_user_id) AS agent_user_id,
           coalesce(withheld.tenant_id, fact.tenant_id) AS tenant_id,
           coalesce(fact.kind = 'Created', false) AS is_created
    FROM rewards.agent_performance_withheld AS withheld
    LEFT JOIN LATERAL (
        SELECT * FROM rewards.agent_performance_facts WHERE accrual_id = withheld.accrual_id
        ORDER BY kind <> 'Created'
        LIMIT 1
    ) AS fact ON true
) AS named
WHERE agent_user_id = ANY(:agents::uuid[]);

-- name: superseded_facts(agents)
SELECT * FROM rewards.agent_performance_amended_facts
WHERE agent_user_id = ANY(:agents::uuid[]) AND outcome = 'superseded';

-- name: topic_names()
SELECT number, name FROM rewards.agent_performance_topics;

-- name: counted_accruals(kinds)
SELECT accrual_id
FROM rewards.agent_performance_facts
WHERE kind = ANY(:kinds) AND NOT voided
GROUP BY accrual_id;

-- name: waiting_statuses()
-- Changes to an unknown status that nobody has decided on. The next two queries select from it.
SELECT * FROM rewards.agent_performance_unknown_statuses AS event
WHERE NOT EXISTS (
    SELECT FROM rewards.agent_performance_cases
    WHERE (accrual_id, received_at) = (event.accrual_id, recorded_at) AND state <> 'open'
      AND origin @> jsonb_build_object('partition', kafka_partition, 'offset', kafka_offset)
)

-- name: unknown_statuses_about(accruals, agent, tenant)
SELECT * FROM ({waiting}) AS event
WHERE accrual_id = ANY(:accruals::uuid[])
   OR agent_user_id = :agent AND tenant_id = coalesce(:tenant, tenant_id)
ORDER BY commit_number, kafka_offset;

-- name: count_waiting_statuses()
SELECT kind, count(*) FROM ({waiting}) AS event GROUP BY kind ORDER BY count(*) DESC, kind;

-- name: seen_cancel_reasons()
SELECT reason FROM rewards.agent_performance_cancel_reasons ORDER BY first_seen_at DESC, reason;

-- name: backlog()
SELECT (SELECT max(committed_at) FROM rewards.agent_performance_runs) AS last_commit_at,
       (SELECT count(*) FROM rewards.agent_performance_conflicts) AS conflicts,
       (SELECT count(*) FROM rewards.agent_performance_withheld) AS withheld;

-- name: sizes()
SELECT (SELECT count(*) FROM rewards.agent_performance) AS rows,
       (SELECT count(*) FROM rewards.agent_performance_facts) AS facts,
       (SELECT count(*) FROM rewards.agent_performance_conflicts) AS conflicts,
       (SELECT coalesce(sum(position), 0)::bigint FROM rewards.agent_performance_positions)
           AS messages_read;
