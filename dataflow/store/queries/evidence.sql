-- name: disputed(accruals)
-- Those of the accruals that have an open conflict.
SELECT DISTINCT accrual_id::text FROM rewards.agent_performance_cases
WHERE accrual_id = ANY(:accruals::uuid[]) AND reason = 'Conflict' AND state = 'open';

-- name: sample_accruals(wanted)
-- Whole pages, so that it costs the same on a ledger of any size.
SELECT DISTINCT accrual_id::text
FROM rewards.agent_performance_facts TABLESAMPLE SYSTEM ((
    SELECT least(100, 100.0 * :wanted * 200 / greatest(pg_relation_size(oid), 1)) FROM pg_class
    WHERE oid = 'rewards.agent_performance_facts'::regclass
)) REPEATABLE (0)
ORDER BY 1;

-- name: engagements()
-- Every row, as the model's directory of who has worked with whom.
SELECT agent_user_id::text, tenant_id::text, currency_id::text,
       coalesce(deals_won_count + deals_lost_count, 0)::bigint, first_activity_at, last_activity_at
FROM rewards.agent_performance;

-- name: new_conflicts(since, limit)
-- Those with no case yet. Messages in the same terms share one; a repair's has its own already.
SELECT DISTINCT ON (identity)
       identity::text, recorded_at, name, kafka_partition, kafka_offset,
       accrual_id::text, kind, agent_user_id::text, tenant_id::text, currency_id, amount,
       cancel_reason, completed_at
FROM rewards.agent_performance_conflicts
JOIN rewards.agent_performance_topics ON number = topic_number,
LATERAL (
    SELECT md5(ROW(accrual_id, kind, agent_user_id, tenant_id, currency_id, trim_scale(amount),
                   cancel_reason, completed_at, name)::text)::uuid AS identity
) AS terms
WHERE commit_number > :since AND NOT starts_with(coalesce(message_id, ''), 'repair:')
  AND NOT EXISTS (SELECT FROM rewards.agent_performance_cases WHERE identity = terms.identity)
ORDER BY identity, recorded_at
LIMIT :limit;

-- name: contradicted_repairs(topics)
-- For each repair in the ledger that an event of the producer's contradicts: the first such
-- conflict's case, and the repair's.
SELECT DISTINCT ON (c.accrual_id, c.kind) c.id, repair.id
FROM rewards.agent_performance_cases AS c
JOIN rewards.agent_performance_facts AS fact USING (accrual_id, kind)
LEFT JOIN rewards.agent_performance_cases AS repair
       ON repair.accrual_id = c.accrual_id AND repair.message_id = fact.message_id
WHERE c.state = 'open' AND c.cause = 'Conflict' AND c.origin ->> 'topic' = ANY(:topics)
  AND starts_with(fact.message_id, 'repair:') AND NOT fact.voided
ORDER BY c.accrual_id, c.kind, c.received_at, (c.origin ->> 'offset')::bigint;

-- name: conflict_origins(ids)
-- Where the worker stored each of these cases' conflicts, unless an amendment has closed it.
SELECT accrual_id::text, topic_number, kafka_partition, kafka_offset
FROM rewards.agent_performance_cases AS c
JOIN rewards.agent_performance_conflicts USING (accrual_id, kind)
JOIN rewards.agent_performance_topics ON number = topic_number
WHERE c.id = ANY(:ids::bigint[])
  AND c.origin = jsonb_build_object('topic', name, 'partition', kafka_partition,
                                    'offset', kafka_offset);

-- name: settled_conflicts()
-- Open cases whose fact an amendment has settled.
SELECT id FROM rewards.agent_performance_cases AS c
WHERE state = 'open' AND cause = 'Conflict' AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_conflicts
    JOIN rewards.agent_performance_topics ON number = topic_number
    WHERE accrual_id = c.accrual_id AND kind = c.kind
      AND c.origin = jsonb_build_object('topic', name, 'partition', kafka_partition,
                                        'offset', kafka_offset)
);

-- name: has_open_conflict(accrual, kind)$
-- Whether a case still disputes this fact.
SELECT EXISTS (
    SELECT FROM rewards.agent_performance_cases
    WHERE accrual_id = :accrual AND kind = :kind AND reason = 'Conflict' AND state = 'open'
);
