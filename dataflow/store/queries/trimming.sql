-- name: cases_by_identity(identities)
SELECT identity, id, state FROM rewards.agent_performance_cases
WHERE identity = ANY(:identities::uuid[]);
