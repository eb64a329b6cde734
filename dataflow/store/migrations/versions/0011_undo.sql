-- Repairs that are in the corrected topic and must not count. The worker passes over them.
CREATE TABLE rewards.agent_performance_withdrawn_repairs (message_id text PRIMARY KEY);
INSERT INTO rewards.agent_performance_withdrawn_repairs
SELECT message_id FROM rewards.agent_performance_cases
WHERE message_id IS NOT NULL AND state IN ('open', 'redundant', 'dropped');

-- No role may delete from the ledger. This removes only what the record has just called withdrawn.
CREATE FUNCTION rewards.agent_performance_remove_withdrawn_facts(amendment_number bigint)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM rewards.agent_performance_facts AS fact
    USING rewards.agent_performance_amended_facts AS gone
    JOIN rewards.agent_performance_amendments ON number = amendment
    WHERE number = amendment_number AND made_at >= now() AND outcome = 'withdrawn'
      AND (fact.accrual_id, fact.kind, fact.topic_number, fact.kafka_partition, fact.kafka_offset)
        = (gone.accrual_id, gone.kind, gone.topic_number, gone.kafka_partition, gone.kafka_offset)
$$;

-- How far the worker had read when some cases were decided. An event that came later may have
-- been skipped as a duplicate of a repair, so undoing that repair reads on from here again.
CREATE TABLE rewards.agent_performance_checkpoints (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    taken_at timestamptz NOT NULL DEFAULT now(),
    positions jsonb NOT NULL  -- by "topic number:partition"
);

ALTER TABLE rewards.agent_performance_cases
    ADD checkpoint bigint,  -- the latest one before its decision
    ADD undone text;        -- the action of the last decision that was undone

CREATE INDEX ON rewards.agent_performance_decisions (decided_at);

-- A decision in the console, from its preview on. Any replica can show it and confirm it.
CREATE TABLE rewards.agent_performance_reviews (
    id text PRIMARY KEY,
    made_at timestamptz NOT NULL DEFAULT now(),
    review json
);
