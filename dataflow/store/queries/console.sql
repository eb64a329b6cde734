-- name: open_cases(cause, after, limit)
-- One range of an index, however rare the cause.
SELECT id, version FROM rewards.agent_performance_cases
WHERE state = 'open' AND cause = :cause AND id > :after
ORDER BY id
LIMIT :limit;

-- name: count_open_cases(cause)$
-- The size of one group.
SELECT count(*) FROM rewards.agent_performance_cases WHERE state = 'open' AND cause = :cause;
