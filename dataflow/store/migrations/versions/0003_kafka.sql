ALTER TABLE rewards.agent_performance_positions
    -- The offset, leader epoch and digest of the furthest message read. If Kafka has another
    -- message there, the log has diverged.
    ADD last_read bigint[] NOT NULL DEFAULT '{}',
    -- The dlq.topic-id of its dead letters. It changes only when offsets are used a second time.
    ADD origin_id text NOT NULL DEFAULT '',
    -- After a divergence: a message before this offset may be in the DLQ already.
    ADD reread_to bigint NOT NULL DEFAULT 0,
    -- An operator has agreed to do without what compaction removed before this offset.
    ADD accepted_to bigint NOT NULL DEFAULT 0;
UPDATE rewards.agent_performance_positions SET origin_id = kafka_id
FROM rewards.agent_performance_topics WHERE number = topic_number;

ALTER TABLE rewards.agent_performance_dlq_positions ADD last_read bigint[] NOT NULL DEFAULT '{}';

-- A broker without topic ids reports the zero UUID.
UPDATE rewards.agent_performance_topics SET kafka_id = '' WHERE kafka_id = 'AAAAAAAAAAAAAAAAAAAAAA';
DELETE FROM rewards.agent_performance_dlq_positions WHERE kafka_id = 'AAAAAAAAAAAAAAAAAAAAAA';

-- A diverged log is read again under a new topic number. That must not record a message twice.
DELETE FROM rewards.agent_performance_conflicts AS later
USING rewards.agent_performance_conflicts AS first
WHERE (first.accrual_id, first.kind, first.kafka_partition, first.kafka_offset,
       first.agent_user_id, first.tenant_id, first.currency_id, first.amount)
    = (later.accrual_id, later.kind, later.kafka_partition, later.kafka_offset,
       later.agent_user_id, later.tenant_id, later.currency_id, later.amount)
  AND (first.occurred_at, first.completed_at, first.cancel_reason)
      IS NOT DISTINCT FROM (later.occurred_at, later.completed_at, later.cancel_reason)
  AND first.topic_number < later.topic_number;
CREATE UNIQUE INDEX agent_performance_conflicts_message ON rewards.agent_performance_conflicts (
    accrual_id, kind, kafka_partition, kafka_offset, agent_user_id, tenant_id, currency_id, amount,
    coalesce(occurred_at, '-infinity'), coalesce(completed_at, '-infinity'),
    coalesce(md5(cancel_reason), '')
);
CREATE UNIQUE INDEX agent_performance_unknown_statuses_message
ON rewards.agent_performance_unknown_statuses (
    accrual_id, md5(kind), kafka_partition, kafka_offset, agent_user_id, tenant_id, currency_id,
    amount, coalesce(occurred_at, '-infinity'), coalesce(md5(cancel_reason), '')
);
