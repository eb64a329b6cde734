-- name: disputed(accruals)
-- The facts of these accruals that have an open conflict.
SELECT accrual_id, kind FROM rewards.agent_performance_cases
WHERE accrual_id = ANY(:accruals::uuid[]) AND reason = 'Conflict' AND state = 'open';

-- name: engagements()
-- Every row, as the model's directory of who has worked with whom.
SELECT agent_user_id AS agent, tenant_id AS tenant, currency_id::text AS currency,
       coalesce(deals_won_count + deals_lost_count, 0)::bigint AS deals
FROM rewards.agent_performance;

-- name: uncounted(conflicts, accruals, since, ours)
-- An event's case has its origin, and is as old as its row.
SELECT event.*, name AS topic, c.id AS case_id, c.state AS case_state
FROM (
    SELECT *, true AS is_conflict FROM rewards.agent_performance_conflicts WHERE :conflicts
    UNION ALL
    SELECT *, false FROM rewards.agent_performance_unknown_statuses
) AS event
JOIN rewards.agent_performance_topics ON number = topic_number
LEFT JOIN rewards.agent_performance_cases AS c
       ON (c.accrual_id, c.received_at) = (event.accrual_id, recorded_at)
      AND c.origin = jsonb_build_object('topic', name, 'partition', kafka_partition,
                                        'offset', kafka_offset)
WHERE NOT starts_with(coalesce(event.message_id, ''), :ours)
  AND (:accruals::uuid[] IS NULL OR event.accrual_id = ANY(:accruals::uuid[]))
  AND (:since::bigint IS NULL OR commit_number > :since AND c.id IS NULL)
ORDER BY commit_number, topic_number, kafka_partition, kafka_offset;

-- name: end_counted_statuses(accruals)!
-- A replay meets an event again after the mapping under which it was counted has been removed.
UPDATE rewards.agent_performance_cases AS c SET state = 'redundant', version = version + 1
FROM rewards.agent_performance_facts AS fact
JOIN rewards.agent_performance_topics ON number = topic_number
WHERE fact.accrual_id = ANY(:accruals::uuid[]) AND c.accrual_id = fact.accrual_id
  AND state = 'open' AND reason = 'ToStatus.unknown' AND dlq_offset IS NULL
  AND origin = jsonb_build_object('topic', name, 'partition', kafka_partition,
                                  'offset', kafka_offset);

-- name: add_mapped_facts(facts)!
INSERT INTO rewards.agent_performance_facts
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :facts::json);

-- name: cases_set_aside(ids)
SELECT c.id FROM rewards.agent_performance_cases AS c
JOIN rewards.agent_performance_facts AS fact USING (accrual_id, kind)
JOIN rewards.agent_performance AS shown USING (agent_user_id, tenant_id)
WHERE c.id = ANY(:ids::bigint[]) AND shown.currency_id::text <> fact.currency_id;

-- name: contradicted_repairs(topics, ours)
-- For each repair in the ledger that an event of the producer's contradicts: the first such
-- conflict's case, and the repair's.
SELECT DISTINCT ON (c.accrual_id, c.kind) c.id, repair.id
FROM rewards.agent_performance_cases AS c
JOIN rewards.agent_performance_facts AS fact USING (accrual_id, kind)
LEFT JOIN rewards.agent_performance_cases AS repair
       ON repair.accrual_id = c.accrual_id AND repair.message_id = fact.message_id
WHERE c.state = 'open' AND c.cause = 'Conflict' AND c.origin ->> 'topic' = ANY(:topics)
  AND starts_with(fact.message_id, :ours) AND NOT fact.voided AND c.undone IS NULL
ORDER BY c.accrual_id, c.kind, c.received_at, (c.origin ->> 'offset')::bigint;

-- name: end_settled_conflicts()!
-- An amendment has closed their conflicts, and its record says who and why. The other cases of
-- their accruals may have been waiting for that.
WITH settled AS (
    UPDATE rewards.agent_performance_cases AS c
    SET state = 'redundant', version = version + 1, doubts = '[]', due_at = NULL
    WHERE state = 'open' AND cause = 'Conflict' AND NOT EXISTS (
        SELECT FROM rewards.agent_performance_conflicts
        WHERE (accrual_id, kind, recorded_at) = (c.accrual_id, c.kind, c.received_at)
          AND c.origin @> jsonb_build_object('partition', kafka_partition, 'offset', kafka_offset)
    )
    RETURNING accrual_id
)
UPDATE rewards.agent_performance_cases SET due_at = now()
WHERE state = 'open' AND cause <> 'Conflict' AND accrual_id IN (SELECT * FROM settled);
