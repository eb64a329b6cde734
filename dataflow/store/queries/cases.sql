-- name: file_cases(cases)!
-- New cases. A message that was dead-lettered twice, or that two readers file, gets one.
INSERT INTO rewards.agent_performance_cases
    (identity, reason, cause, received_at, origin, dlq_partition, dlq_offset, draft, accrual_id,
     kind, person_only, doubts)
SELECT identity, reason, cause, received_at, origin, dlq_partition, dlq_offset, draft, accrual_id,
       kind, person_only, doubts
FROM jsonb_populate_recordset(NULL::rewards.agent_performance_cases, :cases::jsonb)
ON CONFLICT (identity) DO NOTHING;

-- name: cases_by_id(ids)
-- Whole cases, as JSON.
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE id = ANY(:ids::bigint[])
ORDER BY id;

-- name: lock_cases(ids)!
SELECT FROM rewards.agent_performance_cases WHERE id = ANY(:ids::bigint[]) ORDER BY id FOR UPDATE;

-- name: case_matches(text)!
-- A part of two queries: the case's number, a piece of its cause, or the start of one of its ids.
(:text::text = '' OR c.id::text = ltrim(:text, '#') OR strpos(lower(c.cause), :text) > 0
 OR starts_with(c.accrual_id::text, :text)
 OR starts_with(coalesce(c.terms, c.draft -> 'fields') ->> 'AgentUserId', :text)
 OR starts_with(coalesce(c.terms, c.draft -> 'fields') ->> 'TenantId', :text))

-- name: search_cases(states, cause, before, limit)
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE state = ANY(:states) AND :cause::text IN ('', cause, reason) AND {matches}
  AND (:before::bigint IS NULL OR id < :before)
ORDER BY id DESC
LIMIT :limit;

-- name: note_refusal(identity, message_id, doubt)$
-- The worker has dead-lettered this repair. Returns null if we never sent it.
UPDATE rewards.agent_performance_cases
SET doubts = CASE WHEN state = 'repaired' AND message_id = :message_id
                  THEN jsonb_build_array(:doubt::text) ELSE doubts END
WHERE identity = :identity
RETURNING id;

-- name: refused_repairs()
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE state = 'repaired' AND doubts <> '[]';

-- name: cases_with_code(field, code)
-- The open cases that a mapping bears on.
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE state = 'open' AND upper(draft -> 'faults' -> :field::text ->> 'seen') = upper(:code)
ORDER BY id;

-- name: latest_case()$
SELECT coalesce(max(id), 0) FROM rewards.agent_performance_cases;

-- name: cases_page(states, group, dead_letters, limit)
-- `group` is one cause, or a reason, which takes in all of its causes.
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE id IN (
    SELECT id FROM rewards.agent_performance_cases
    WHERE state = ANY(:states)
      AND (:group::text IS NULL OR :group IN (cause, reason))
      AND (NOT :dead_letters OR dlq_offset IS NOT NULL)
    ORDER BY id
    LIMIT :limit
)
ORDER BY id;

-- name: case_groups(states, dead_letters)
-- Counts and ages by cause and state, the largest first.
SELECT cause, state, count(*) AS cases, min(received_at) AS oldest, max(received_at) AS newest,
       min(id) AS first_case
FROM rewards.agent_performance_cases
WHERE state = ANY(:states) AND (NOT :dead_letters OR dlq_offset IS NOT NULL)
GROUP BY state, cause
ORDER BY count(*) DESC, cause, state;

-- name: any_repaired(ids)$
SELECT EXISTS (
    SELECT FROM rewards.agent_performance_cases WHERE id = ANY(:ids::bigint[]) AND state = 'repaired'
);

-- name: due_cases(limit)
-- The corrector's next batch.
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE state = 'open' AND due_at <= now()
ORDER BY due_at
LIMIT :limit;

-- name: leave_open(cases)!
-- Each is tried again when it is twice as old, and sooner if something wakes it. New suggestions
-- are a new version, so that nobody accepts one that they haven't seen.
UPDATE rewards.agent_performance_cases AS c
SET doubts = new.doubts,
    suggestions = new.suggestions,
    symptoms = new.symptoms,
    accrual_id = coalesce(new.accrual_id, c.accrual_id),
    version = c.version + (jsonb_path_query_array(c.suggestions, '$[*].fields')
                           <> jsonb_path_query_array(new.suggestions, '$[*].fields'))::int,
    due_at = now() + least(greatest(now() - c.received_at, '1 minute'), '6 hours')
FROM jsonb_populate_recordset(NULL::rewards.agent_performance_cases, :cases::jsonb) AS new
WHERE c.id = new.id AND c.version = new.version;

-- name: wake_cases(symptoms, accruals)!
-- Open cases are due again: those with one of the symptoms or accruals, where these are given.
UPDATE rewards.agent_performance_cases SET due_at = now()
WHERE state = 'open' AND due_at > now()
  AND (:symptoms::text[] IS NULL OR symptoms && :symptoms::text[])
  AND (:accruals::uuid[] IS NULL OR accrual_id = ANY(:accruals::uuid[]));

-- name: wake_by_facts(since)!
-- The open cases of accruals that have had a new fact.
UPDATE rewards.agent_performance_cases SET due_at = now()
WHERE state = 'open' AND due_at > now() AND accrual_id IN (
    SELECT accrual_id FROM rewards.agent_performance_facts WHERE commit_number > :since
);
