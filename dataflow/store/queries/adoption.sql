-- The names in braces are lists of our columns, which store/table.py fills in.

-- name: counters_digest()$
SELECT coalesce(sum(hashtextextended(ROW(agent_user_id, tenant_id, {counters})::text, 0)), 0)
FROM rewards.agent_performance
WHERE ({counters}) <> ({zeros});

-- name: gaps_met_in_shadow()
SELECT json_build_object(
    'topic', name, 'partition', partition, 'first', first_offset, 'last', last_offset
)
FROM rewards.agent_performance_gaps
JOIN rewards.agent_performance_topics ON number = topic_number
WHERE accepted_by = 'shadow'
ORDER BY name, partition, first_offset;

-- name: save_adoption(amendment, consumer_group, offsets)!
WITH adoption AS (
    INSERT INTO rewards.agent_performance_adoptions (amendment, consumer_group, offsets)
    VALUES (:amendment, :consumer_group, :offsets::jsonb)
)
INSERT INTO rewards.agent_performance_adopted_rows (amendment, agent_user_id, tenant_id, {columns})
SELECT :amendment, agent_user_id, tenant_id, {values}
FROM rewards.agent_performance;

-- name: last_adoption()
SELECT row_to_json(adoption)::text FROM rewards.agent_performance_adoptions AS adoption
ORDER BY amendment DESC
LIMIT 1;

-- name: adopted_rows(amendment, agents)
SELECT agent_user_id, tenant_id, {columns}
FROM rewards.agent_performance_adopted_rows
WHERE amendment = :amendment AND agent_user_id = ANY(:agents::uuid[]);

-- name: mark_undone(amendment, undone_by)!
UPDATE rewards.agent_performance_adoptions SET undone_by = :undone_by WHERE amendment = :amendment;

-- name: mark_offsets_restored(amendment)!
UPDATE rewards.agent_performance_adoptions SET offsets_restored = true WHERE amendment = :amendment;

-- name: set_shadow(shadow)!
-- The next run inherits it.
UPDATE rewards.agent_performance_runs
SET shadow = :shadow
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);
