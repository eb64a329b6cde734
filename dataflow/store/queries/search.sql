-- name: find_ids(low, high, ending, limit)
-- In one of the sources below, so that it reads only the start of an index's range.
SELECT DISTINCT id FROM ({source}) AS source (id)
WHERE id BETWEEN :low AND :high AND id::text LIKE :ending
ORDER BY id LIMIT :limit;

-- name: agents_in_totals()
SELECT agent_user_id FROM rewards.agent_performance_totals

-- name: agents_in_rows()
SELECT agent_user_id FROM rewards.agent_performance

-- name: agents_in_conflicts()
SELECT agent_user_id FROM rewards.agent_performance_conflicts

-- name: agents_in_open_cases()
SELECT draft #>> '{fields,AgentUserId}' FROM rewards.agent_performance_cases WHERE state = 'open'

-- name: agencies_in_totals()
SELECT tenant_id FROM rewards.agent_performance_totals

-- name: agencies_in_rows()
SELECT tenant_id FROM rewards.agent_performance

-- name: accruals_in_ledger()
SELECT accrual_id FROM rewards.agent_performance_facts

-- name: accruals_in_cases()
SELECT accrual_id FROM rewards.agent_performance_cases

-- name: accruals_withheld()
SELECT accrual_id FROM rewards.agent_performance_withheld

-- name: find_cases(number, more_digits, limit)
-- The case with this number, and then those whose numbers start with it.
SELECT found.* FROM generate_series(0, :more_digits::integer) AS digits, LATERAL (
    SELECT id, cause, state FROM rewards.agent_performance_cases
    WHERE id >= (:number * 10::numeric ^ digits)::bigint
      AND id < ((:number + 1) * 10::numeric ^ digits)::bigint
    ORDER BY id LIMIT :limit
) AS found
ORDER BY id LIMIT :limit;

-- name: message_is_sought(start, last_character, ending)!
-- A condition on `message_id`, for the next query. The indexes have the same key.
rewards.agent_performance_search_key(message_id) COLLATE "C"
    BETWEEN rewards.agent_performance_search_key(:start)
        AND rewards.agent_performance_search_key(:start) || :last_character
AND lower(message_id) LIKE :ending

-- name: find_messages(limit, newest)
-- A message that was never valid is known only to its case.
SELECT DISTINCT * FROM (
    (SELECT message_id, accrual_id, NULL::bigint AS case_id
     FROM rewards.agent_performance_message_ids WHERE {is_sought}
     ORDER BY rewards.agent_performance_search_key(message_id) COLLATE "C" LIMIT 10 * :limit)
    UNION ALL
    (SELECT * FROM (
        SELECT draft ->> 'message_id' AS message_id, accrual_id, id
        FROM rewards.agent_performance_cases
     ) AS filed WHERE {is_sought}
     ORDER BY rewards.agent_performance_search_key(message_id) COLLATE "C" LIMIT :limit)
    UNION ALL
    SELECT message_id, accrual_id, NULL FROM ({unindexed} LIMIT :newest) AS newest WHERE {is_sought}
) AS found
ORDER BY message_id, case_id, accrual_id LIMIT :limit;

-- name: unindexed_messages(commit_number, amendment, until)
-- Those after a position, up to the commit `until`. An amendment may put any message in the ledger.
WITH amended AS (
    SELECT accrual_id, message_id FROM rewards.agent_performance_amended_facts
    WHERE amendment > :amendment
      AND EXISTS (SELECT FROM rewards.agent_performance_amendments WHERE number > :amendment)
)
SELECT accrual_id, message_id FROM (
    SELECT accrual_id, message_id, commit_number FROM rewards.agent_performance_facts
    UNION ALL
    SELECT accrual_id, message_id, commit_number FROM rewards.agent_performance_conflicts
    UNION ALL
    SELECT accrual_id, message_id, commit_number FROM rewards.agent_performance_unknown_statuses
) AS stated
WHERE commit_number > :commit_number AND commit_number <= :until
UNION ALL
SELECT accrual_id, message_id FROM amended
UNION ALL
SELECT accrual_id, message_id FROM rewards.agent_performance_facts
WHERE accrual_id = ANY(ARRAY(SELECT accrual_id FROM amended))

-- name: count_unindexed_messages(newest)$
SELECT count(*) FROM ({unindexed} LIMIT :newest) AS newest;

-- name: index_messages()!
INSERT INTO rewards.agent_performance_message_ids (accrual_id, message_id)
SELECT accrual_id, message_id FROM ({unindexed}) AS stated WHERE message_id IS NOT NULL;

-- name: prefer_indexes()#
-- For this transaction. With a LIMIT the planner would scan the ledger from its oldest page.
SET LOCAL enable_seqscan = off;

-- name: try_to_lock_message_ids()$
SELECT pg_try_advisory_xact_lock(hashtextextended('rewards.agent_performance_message_ids', 0));

-- name: message_ids_position()
SELECT * FROM rewards.agent_performance_message_ids_position;

-- name: ledger_position()
SELECT (SELECT coalesce(max(commit_number), 0) FROM rewards.agent_performance_runs) AS commit_number,
       (SELECT coalesce(max(number), 0) FROM rewards.agent_performance_amendments) AS amendment;

-- name: set_message_ids_position(commit_number, amendment)!
INSERT INTO rewards.agent_performance_message_ids_position (commit_number, amendment)
VALUES (:commit_number, :amendment)
ON CONFLICT (only_row) DO UPDATE
SET commit_number = excluded.commit_number, amendment = excluded.amendment;

-- name: agency_rows(tenant, skip, limit)
SELECT * FROM rewards.agent_performance_totals
WHERE tenant_id = :tenant AND shown
ORDER BY currency_id, commission_accrued_total DESC, agent_user_id
OFFSET :skip LIMIT :limit;
