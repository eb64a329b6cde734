-- name: add_amendment(action, subject, made_by, reason)$
INSERT INTO rewards.agent_performance_amendments (action, subject, made_by, reason)
VALUES (:action, :subject, :made_by, :reason)
RETURNING number;

-- name: add_amended_facts(facts)!
INSERT INTO rewards.agent_performance_amended_facts
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_amended_facts, :facts::json);

-- name: keep_earlier_facts(facts, amendment)!
-- The ledger's own version of each given fact, or else the given one, which has commit number 0.
WITH given AS (
    SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :facts::json)
)
INSERT INTO rewards.agent_performance_earlier_facts
SELECT DISTINCT ON (accrual_id, kind) :amendment, *
FROM (
    SELECT * FROM rewards.agent_performance_facts
    WHERE (accrual_id, kind) IN (SELECT accrual_id, kind FROM given)
    UNION ALL
    TABLE given
) AS fact
ORDER BY accrual_id, kind, commit_number DESC
ON CONFLICT DO NOTHING;

-- name: amended_facts(accruals, outcome)
SELECT * FROM rewards.agent_performance_amended_facts
WHERE accrual_id = ANY(:accruals::uuid[]) AND outcome = :outcome
ORDER BY amendment DESC;

-- name: select_facts(state, accruals, since, until, offsets, kinds)
-- A null condition lets every fact through.
WITH span AS MATERIALIZED (
    -- A log that has diverged goes on under a new number. Offsets used twice mean the later use.
    SELECT number, partition, first, least(last, (
        SELECT min(kafka_offset) - 1 FROM rewards.agent_performance_facts
        WHERE kafka_partition = partition AND topic_number IN (
            SELECT later.number FROM rewards.agent_performance_topics AS later
            WHERE later.name = topic AND later.number > known.number
        )
    )) AS last
    FROM json_to_recordset(:offsets::json)
        AS given (topic text, partition integer, first bigint, last bigint)
    JOIN rewards.agent_performance_topics AS known ON name = topic
    WHERE kafka_id = (
        SELECT kafka_id FROM rewards.agent_performance_topics WHERE name = topic
        ORDER BY number DESC
        LIMIT 1
    )
)
SELECT * FROM rewards.agent_performance_facts AS fact
WHERE (:accruals::uuid[] IS NULL OR accrual_id = ANY(:accruals::uuid[]))
  AND (:since::timestamptz IS NULL OR occurred_at >= :since AND occurred_at < :until)
  AND (:kinds::text[] IS NULL OR kind = ANY(:kinds::text[]))
  AND (:offsets::json IS NULL OR EXISTS (
      SELECT FROM span
      WHERE (number, partition) = (topic_number, kafka_partition)
        AND kafka_offset BETWEEN first AND last
  ))
  AND CASE :state::text
      WHEN 'counted' THEN NOT voided
      WHEN 'voided' THEN voided
      ELSE (accrual_id, kind) IN (SELECT accrual_id, kind FROM rewards.agent_performance_conflicts)
  END
ORDER BY fact.accrual_id, kind;

-- name: rivals(accruals, prefix)
SELECT * FROM rewards.agent_performance_conflicts
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY CASE WHEN starts_with(message_id, :prefix) THEN recorded_at ELSE occurred_at END
         NULLS FIRST, commit_number, topic_number, kafka_partition, kafka_offset;

-- name: accruals_by_reason(mapped)
SELECT cancel_reason, array_agg(DISTINCT accrual_id)::text[]
FROM (
    SELECT accrual_id, cancel_reason FROM rewards.agent_performance_facts
    UNION ALL
    SELECT accrual_id, cancel_reason FROM rewards.agent_performance_conflicts
    UNION ALL
    SELECT accrual_id, cancel_reason FROM rewards.agent_performance_amended_facts
    WHERE outcome = :mapped
) AS stated
WHERE cancel_reason <> 'DealCancelled'
GROUP BY cancel_reason;

-- name: close_conflicts(conflicts)!
DELETE FROM rewards.agent_performance_conflicts AS conflict
USING json_populate_recordset(NULL::rewards.agent_performance_facts, :conflicts::json) AS closed
WHERE (conflict.topic_number, conflict.kafka_partition, conflict.kafka_offset)
    = (closed.topic_number, closed.kafka_partition, closed.kafka_offset);

-- name: replace_facts(facts)!
-- Here and below, the caller fills in the names of a fact's columns.
UPDATE rewards.agent_performance_facts AS fact
SET ({columns}) = (SELECT {columns} FROM (SELECT new.*) AS given)
FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :facts::json) AS new
WHERE (fact.accrual_id, fact.kind) = (new.accrual_id, new.kind);

-- name: replace_conflicts(facts)!
UPDATE rewards.agent_performance_conflicts AS conflict
SET ({columns}) = (SELECT {columns} FROM (SELECT new.*) AS given)
FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :facts::json) AS new
WHERE (conflict.topic_number, conflict.kafka_partition, conflict.kafka_offset)
    = (new.topic_number, new.kafka_partition, new.kafka_offset);

-- name: lock_rows()$
-- In key order, as the worker takes them.
SELECT count(*) FROM (
    SELECT FROM rewards.agent_performance
    ORDER BY agent_user_id, tenant_id
    FOR NO KEY UPDATE
) AS locked;
