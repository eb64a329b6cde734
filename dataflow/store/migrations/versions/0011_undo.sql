-- Repairs that are in the corrected topic and must not count. The worker passes over them.
CREATE TABLE rewards.agent_performance_withdrawn_repairs (message_id text PRIMARY KEY);
INSERT INTO rewards.agent_performance_withdrawn_repairs
SELECT message_id FROM rewards.agent_performance_cases
WHERE message_id IS NOT NULL AND state IN ('open', 'redundant', 'dropped');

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
