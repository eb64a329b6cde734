-- name: copy_facts()#
-- Takes JSON arrays without their brackets: JSON and this CSV dialect quote text alike.
COPY rewards.agent_performance_facts FROM STDIN (FORMAT csv, ESCAPE '\', NULL 'null')

-- name: ledger_is_empty()$
SELECT NOT EXISTS (SELECT FROM rewards.agent_performance_facts);

-- name: count_facts(counted_kinds, since)^
-- All facts, those that count in a row, and those committed after a snapshot.
SELECT count(*),
       count(*) FILTER (WHERE kind = ANY(:counted_kinds) AND NOT voided),
       count(*) FILTER (WHERE commit_number > :since)
FROM rewards.agent_performance_facts;

-- name: facts_since(since)
-- As much of each fact as the rules look at. JSON moves the work from Python to the server.
SELECT json_build_array(accrual_id, kind, agent_user_id, tenant_id, currency_id, amount,
                        cancel_reason, completed_at, voided)::text
FROM rewards.agent_performance_facts
WHERE commit_number > :since;

-- name: add_conflicts(conflicts, commit_number)
-- Returns the origins of those that weren't known: a replay meets every conflict again.
-- It also meets each message that an amendment has ruled against, and that message's copies.
INSERT INTO rewards.agent_performance_conflicts
SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason,
       completed_at, voided, message_id, occurred_at, topic_number, kafka_partition, kafka_offset,
       :commit_number
FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :conflicts::json) AS met
WHERE NOT EXISTS (
    SELECT FROM rewards.agent_performance_amended_facts AS lost
    JOIN rewards.agent_performance_amendments ON number = amendment
    WHERE outcome IN ('superseded', 'overruled')
      AND (lost.accrual_id, lost.kind, lost.agent_user_id, lost.tenant_id, lost.currency_id)
        = (met.accrual_id, met.kind, met.agent_user_id, met.tenant_id, met.currency_id)
      AND (lost.amount, lost.completed_at, lower(translate(lost.cancel_reason, '_-', '')))
          IS NOT DISTINCT FROM
          (met.amount, met.completed_at, lower(translate(met.cancel_reason, '_-', '')))
      AND coalesce(met.occurred_at <= greatest(made_at, lost.occurred_at), true)
)
ON CONFLICT DO NOTHING
RETURNING topic_number, kafka_partition, kafka_offset;

-- name: add_withheld(messages)!
INSERT INTO rewards.agent_performance_withheld
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_withheld, :messages::json)
ON CONFLICT DO NOTHING;

-- name: facts_of(accruals, kinds)
SELECT * FROM rewards.agent_performance_facts
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY min(least(completed_at, occurred_at)) OVER (PARTITION BY accrual_id), accrual_id,
         array_position(:kinds::text[], kind);

-- name: conflicts_of(accruals)
SELECT * FROM rewards.agent_performance_conflicts
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY occurred_at NULLS FIRST, commit_number, topic_number, kafka_partition, kafka_offset;

-- name: add_unknown_statuses(events, commit_number)!
INSERT INTO rewards.agent_performance_unknown_statuses
SELECT (json_populate_record(NULL::rewards.agent_performance_unknown_statuses, (
    event || jsonb_build_object('commit_number', :commit_number::bigint, 'recorded_at', now())
)::json)).*
FROM jsonb_array_elements(:events::jsonb) AS event
ON CONFLICT DO NOTHING;

-- name: add_cancel_reasons(reasons)
-- Returns those that are new.
INSERT INTO rewards.agent_performance_cancel_reasons (reason)
SELECT unnest(:reasons::text[])
ON CONFLICT DO NOTHING
RETURNING reason;
