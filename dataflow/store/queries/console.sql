-- name: open_cases(cause, after, limit)
-- One range of an index, however rare the cause.
SELECT id, version FROM rewards.agent_performance_cases
WHERE state = 'open' AND cause = :cause AND id > :after
ORDER BY id
LIMIT :limit;

-- name: group_extent(cause)^
-- How many open cases a cause has, and the latest of them.
SELECT count(*), max(id) FROM rewards.agent_performance_cases
WHERE state = 'open' AND cause = :cause;

-- name: case_states(ids)
SELECT id, version, CASE WHEN state = 'repaired' AND sent_at IS NULL THEN 'unsent' ELSE state END,
       doubts ->> 0
FROM rewards.agent_performance_cases WHERE id = ANY(:ids::bigint[]);

-- name: lock_review(id)$
-- A second click waits here for the first. One that is new comes back as null.
INSERT INTO rewards.agent_performance_reviews (id) VALUES (:id)
ON CONFLICT (id) DO UPDATE SET id = :id
RETURNING review::text;

-- name: save_review(id, review)!
WITH expired AS (
    DELETE FROM rewards.agent_performance_reviews WHERE id IN (
        SELECT id FROM rewards.agent_performance_reviews
        WHERE made_at < now() - interval '1 day' AND id <> :id
        FOR UPDATE SKIP LOCKED
    )
)
INSERT INTO rewards.agent_performance_reviews (id, review) VALUES (:id, :review::json)
ON CONFLICT (id) DO UPDATE SET review = excluded.review;

-- name: find_review(id)$
SELECT review::text FROM rewards.agent_performance_reviews WHERE id = :id;
