-- name: add_amendment(action, subject, made_by, reason)$
INSERT INTO rewards.agent_performance_amendments (action, subject, made_by, reason)
VALUES (:action, :subject, :made_by, :reason)
RETURNING number;

-- name: add_amended_facts(amendment, facts)!
INSERT INTO rewards.agent_performance_amended_facts
SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason,
       completed_at, message_id, occurred_at, topic_number, kafka_partition, kafka_offset,
       :amendment, outcome
FROM json_populate_recordset(NULL::rewards.agent_performance_amended_facts, :facts::json);

-- name: select_facts(action, accruals, since, until, offsets, kinds)
-- The selected facts that the action would change. A null condition lets every fact through.
WITH span AS MATERIALIZED (
    SELECT (SELECT max(number) FROM rewards.agent_performance_topics WHERE name = topic) AS number,
           partition, first, last
    FROM json_to_recordset(:offsets::json)
        AS given (topic text, partition integer, first bigint, last bigint)
)
SELECT accrual_id::text, kind, agent_user_id::text, tenant_id::text, currency_id, amount,
       cancel_reason, completed_at, voided, message_id, occurred_at,
       topic_number, kafka_partition, kafka_offset
FROM rewards.agent_performance_facts AS fact
WHERE (:accruals::uuid[] IS NULL OR accrual_id = ANY(:accruals::uuid[]))
  AND (:since::timestamptz IS NULL OR occurred_at >= :since AND occurred_at < :until)
  AND (:kinds::text[] IS NULL OR kind = ANY(:kinds::text[]))
  AND (:offsets::json IS NULL OR EXISTS (
      SELECT FROM span
      WHERE (number, partition) = (topic_number, kafka_partition)
        AND kafka_offset BETWEEN first AND last
  ))
  AND CASE :action::text
      WHEN 'void' THEN NOT voided
      WHEN 'restore' THEN voided
      ELSE (accrual_id, kind) IN (SELECT accrual_id, kind FROM rewards.agent_performance_conflicts)
  END
ORDER BY fact.accrual_id, kind;

-- name: close_conflicts(facts)!
DELETE FROM rewards.agent_performance_conflicts AS conflict
USING json_to_recordset(:facts::json) AS fact (accrual_id uuid, kind text)
WHERE (conflict.accrual_id, conflict.kind) = (fact.accrual_id, fact.kind);

-- name: replace_facts(facts)!
UPDATE rewards.agent_performance_facts AS fact
SET (agent_user_id, tenant_id, currency_id, amount, cancel_reason, completed_at, voided,
     message_id, occurred_at, topic_number, kafka_partition, kafka_offset)
  = (new.agent_user_id, new.tenant_id, new.currency_id, new.amount, new.cancel_reason,
     new.completed_at, new.voided, new.message_id, new.occurred_at, new.topic_number,
     new.kafka_partition, new.kafka_offset)
FROM json_populate_recordset(NULL::rewards.agent_performance_facts, :facts::json) AS new
WHERE (fact.accrual_id, fact.kind) = (new.accrual_id, new.kind);

-- name: lock_rows(agents)$
-- Of all agents, if that is null. In key order, as the worker takes them.
SELECT count(*) FROM (
    SELECT FROM rewards.agent_performance
    WHERE :agents::uuid[] IS NULL OR agent_user_id = ANY(:agents::uuid[])
    ORDER BY agent_user_id, tenant_id
    FOR NO KEY UPDATE
) AS locked;

-- name: set_rows(rows)!
-- Unlike the worker's write, this takes activity times as they are given.
WITH new AS MATERIALIZED (
    SELECT agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
           commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at
    FROM json_populate_recordset(NULL::rewards.agent_performance, :rows::json)
), updated AS (
    UPDATE rewards.agent_performance AS stored
    SET (currency_id, deals_won_count, deals_lost_count, commission_accrued_total,
         commission_paid_total, first_activity_at, last_activity_at, version, updated_at)
      = (new.currency_id, new.deals_won_count, new.deals_lost_count, new.commission_accrued_total,
         new.commission_paid_total, new.first_activity_at, new.last_activity_at,
         coalesce(stored.version, 0) + 1, now())
    FROM new
    WHERE (stored.agent_user_id, stored.tenant_id) = (new.agent_user_id, new.tenant_id)
    RETURNING stored.agent_user_id, stored.tenant_id
)
INSERT INTO rewards.agent_performance (
    agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
    commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at,
    version, updated_at
)
SELECT new.*, 1, now()
FROM new
WHERE (agent_user_id, tenant_id) NOT IN (SELECT * FROM updated);
