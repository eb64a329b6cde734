-- name: take_checkpoint()!
-- An earlier one serves as well, so there is one a minute at most.
INSERT INTO rewards.agent_performance_checkpoints (positions)
SELECT jsonb_object_agg(topic_number || ':' || partition, position)
FROM rewards.agent_performance_positions
HAVING count(*) > 0 AND coalesce((
    SELECT taken_at FROM rewards.agent_performance_checkpoints ORDER BY id DESC LIMIT 1
), '-infinity') < now() - interval '1 minute';

-- name: read_again(checkpoint)!
-- With no checkpoint, or for a partition that is newer, reading begins at the start.
UPDATE rewards.agent_performance_positions
SET replay_position = least(replay_position, coalesce((
    SELECT (positions ->> (topic_number || ':' || partition))::bigint
    FROM rewards.agent_performance_checkpoints WHERE id = :checkpoint
), 0));

-- name: read_so_far()
SELECT topic_number, partition, position FROM rewards.agent_performance_positions;

-- name: withdrawn_repairs()
SELECT message_id FROM rewards.agent_performance_withdrawn_repairs;

-- name: remove_withdrawn_facts(amendment)!
SELECT rewards.agent_performance_remove_withdrawn_facts(:amendment);

-- name: reopen_conflicts(conflicts)!
INSERT INTO rewards.agent_performance_conflicts
SELECT * FROM json_populate_recordset(
    json_populate_record(NULL::rewards.agent_performance_conflicts, '{"commit_number": 0}'),
    :conflicts::json
)
ON CONFLICT DO NOTHING;

-- name: record_of(accruals)
SELECT touched.*, made_at FROM rewards.agent_performance_amended_facts AS touched
JOIN rewards.agent_performance_amendments ON number = amendment
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY amendment, outcome;

-- name: cases_of_accruals(accruals)
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE accrual_id = ANY(:accruals::uuid[])
ORDER BY id;

-- name: decided_together(decision)
-- The cases that still stand as the same person or stage decided them in that transaction.
SELECT c.id, c.version
FROM rewards.agent_performance_decisions AS one
JOIN rewards.agent_performance_decisions AS d USING (decided_at, decided_by)
JOIN rewards.agent_performance_cases AS c ON c.id = d.case_id
WHERE one.id = :decision AND c.state NOT IN ('open', 'superseded') AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_decisions WHERE case_id = c.id AND id > d.id
)
ORDER BY c.id;

-- name: stop_studying(decisions)!
-- It waits for a corrector that is studying one of them, so the next query finds its lessons.
UPDATE rewards.agent_performance_decisions SET to_study = false
WHERE id = ANY(:decisions::bigint[]);

-- name: forget_lessons(decisions)!
DELETE FROM rewards.agent_performance_lessons WHERE decision_id = ANY(:decisions::bigint[]);
