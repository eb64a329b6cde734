-- An imported event with no time of its own was dated at the moment of import. It becomes undated.
-- The record of each import tells which those were. One that kept its own MessageId can't be told
-- from the producer's event by that id, so it must also be no older than the import.
WITH misdated AS MATERIALIZED (
    SELECT DISTINCT stated.topic_number, stated.kafka_partition, stated.kafka_offset
    FROM (
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_facts
        UNION ALL
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_conflicts
        UNION ALL
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_amended_facts
    ) AS stated
    JOIN rewards.agent_performance_topics AS topic ON topic.number = stated.topic_number
    JOIN rewards.agent_performance_amended_facts AS sent USING (accrual_id, kind, amount)
    JOIN rewards.agent_performance_amendments AS import ON import.number = sent.amendment
    WHERE sent.outcome = 'imported' AND sent.occurred_at IS NULL
      AND (stated.message_id = 'import:' || import.number
           OR stated.message_id = sent.message_id
              AND stated.occurred_at > import.made_at - interval '5 minutes'
              AND topic.name !~ 'commission-accrual-(created|status-changed)')
), conflicts AS (
    UPDATE rewards.agent_performance_conflicts SET occurred_at = NULL
    WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated)
), amended AS (
    UPDATE rewards.agent_performance_amended_facts SET occurred_at = NULL
    WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated)
)
UPDATE rewards.agent_performance_facts AS fact
SET occurred_at = (
    -- Where such an event superseded a dated fact, the fact gets that time back.
    SELECT occurred_at FROM rewards.agent_performance_amended_facts AS earlier
    WHERE (accrual_id, kind, outcome) = (fact.accrual_id, fact.kind, 'superseded')
      AND NOT EXISTS (
          SELECT FROM misdated
          WHERE (topic_number, kafka_partition, kafka_offset)
              = (earlier.topic_number, earlier.kafka_partition, earlier.kafka_offset)
      )
    ORDER BY amendment DESC
    LIMIT 1
)
WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated);
