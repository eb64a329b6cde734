-- name: copy_facts()#
COPY rewards.agent_performance_facts ({columns}) FROM STDIN (FORMAT binary)

-- name: ledger_is_empty()$
SELECT NOT EXISTS (SELECT FROM rewards.agent_performance_facts);

-- name: ledger_pages()$
SELECT pg_relation_size('rewards.agent_performance_facts') / current_setting('block_size')::int;

-- name: probe_facts(accruals)
SELECT {columns}
-- The subquery hides how many are wanted, or the server might stop to compile the plan.
FROM unnest((SELECT :accruals::uuid[])) AS wanted (id), LATERAL (
    SELECT * FROM rewards.agent_performance_facts WHERE accrual_id = id
    OFFSET 0  -- one index probe for each accrual, however stale the table's statistics
) AS fact;

-- name: scan_for_facts(accruals)
SELECT {columns} FROM rewards.agent_performance_facts WHERE accrual_id = ANY(:accruals::uuid[]);

-- name: facts_on_pages(first, end, kinds)
SELECT {columns} FROM rewards.agent_performance_facts
WHERE ctid >= :first::tid AND ctid < :end::tid AND kind = ANY(:kinds);

-- name: only_paid(paid, others)
SELECT uuid_send(accrual_id) FROM rewards.agent_performance_facts AS payment
WHERE kind = :paid AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_facts
    WHERE accrual_id = payment.accrual_id AND kind = ANY(:others)
);

-- name: facts_of(accruals, kinds)
SELECT * FROM rewards.agent_performance_facts
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY min(least(completed_at, occurred_at)) OVER (PARTITION BY accrual_id), accrual_id,
         array_position(:kinds::text[], kind);

-- name: conflicts_of(accruals)
SELECT * FROM rewards.agent_performance_conflicts
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY occurred_at NULLS FIRST, commit_number, topic_number, kafka_partition, kafka_offset;

-- name: overruled_statements(accruals)
SELECT lost.*, greatest(made_at, occurred_at) AS until
FROM rewards.agent_performance_amended_facts AS lost
JOIN rewards.agent_performance_amendments ON number = amendment
WHERE accrual_id = ANY(:accruals::uuid[]) AND outcome IN ('superseded', 'overruled');

-- name: add_conflicts(statements, commit_number)
INSERT INTO rewards.agent_performance_conflicts
SELECT * FROM json_populate_recordset(
    json_populate_record(
        NULL::rewards.agent_performance_conflicts,
        json_build_object('commit_number', :commit_number::bigint, 'recorded_at', now())
    ),
    :statements::json
)
ON CONFLICT DO NOTHING
RETURNING topic_number, kafka_partition, kafka_offset;

-- name: add_unknown_statuses(statements, commit_number)!
INSERT INTO rewards.agent_performance_unknown_statuses
SELECT * FROM json_populate_recordset(
    json_populate_record(
        NULL::rewards.agent_performance_unknown_statuses,
        json_build_object('commit_number', :commit_number::bigint, 'recorded_at', now())
    ),
    :statements::json
)
ON CONFLICT DO NOTHING;

-- name: add_cancel_reasons(reasons)
INSERT INTO rewards.agent_performance_cancel_reasons (reason)
SELECT unnest(:reasons::text[])
ON CONFLICT DO NOTHING
RETURNING reason;

-- name: add_withheld(messages)!
INSERT INTO rewards.agent_performance_withheld
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_withheld, :messages::json)
ON CONFLICT DO NOTHING;
