-- name: record_decisions(decisions)
-- A decision holds only if its case is still at the version that was judged. Returns those cases.
WITH new AS (
    SELECT * FROM jsonb_to_recordset(:decisions::jsonb) AS new (
        id bigint, version integer, state text, terms jsonb, stage text, decided_by text,
        action text, evidence text, changes jsonb, confidence float8, to_study boolean
    )
), decided AS (
    UPDATE rewards.agent_performance_cases AS c
    SET state = new.state,
        version = c.version + 1,
        terms = new.terms,
        accrual_id = coalesce((new.terms ->> 'AccrualId')::uuid, c.accrual_id),
        kind = coalesce(new.terms ->> 'ToStatus', c.kind),
        message_id = CASE new.action
            WHEN 'repair' THEN format('repair:%%s:%%s', c.identity, c.version + 1)
            ELSE c.message_id END,
        sent_at = CASE WHEN new.action <> 'repair' THEN c.sent_at END,
        checkpoint = CASE WHEN new.action IN ('repair', 'amend')
            THEN (SELECT max(id) FROM rewards.agent_performance_checkpoints) ELSE c.checkpoint END,
        undone = CASE new.action WHEN 'undo' THEN (
            SELECT action FROM rewards.agent_performance_decisions WHERE case_id = c.id
            ORDER BY id DESC LIMIT 1
        ) ELSE c.undone END,
        person_only = c.person_only OR new.state = 'open',
        doubts = CASE new.state WHEN 'open' THEN jsonb_build_array(new.evidence) ELSE '[]' END,
        suggestions = '[]',
        due_at = CASE new.state WHEN 'open' THEN now() END
    FROM new
    WHERE c.id = new.id AND c.version = new.version
    RETURNING new.*, c.message_id
), withdrawn AS (
    INSERT INTO rewards.agent_performance_withdrawn_repairs
    SELECT message_id FROM decided WHERE message_id IS NOT NULL AND state IN ('open', 'redundant')
    ON CONFLICT DO NOTHING
)
INSERT INTO rewards.agent_performance_decisions
    (case_id, stage, decided_by, action, evidence, changes, confidence, to_study)
SELECT id, stage, decided_by, action, evidence, changes, confidence, to_study
FROM decided ORDER BY id
RETURNING case_id;

-- name: decisions_of(ids)
-- Every decision on some cases, in order.
SELECT row_to_json(d)::text FROM rewards.agent_performance_decisions AS d
WHERE case_id = ANY(:ids::bigint[])
ORDER BY id;

-- name: decisions_page(before, limit, text, stage, action, cause)
-- The history, the latest first. The caller fills in what it means that a case matches `text`.
SELECT (to_jsonb(d) || jsonb_build_object(
    'accrual_id', c.accrual_id,
    'agent_user_id', coalesce(c.terms, c.draft -> 'fields') ->> 'AgentUserId'
))::text
FROM rewards.agent_performance_decisions AS d
JOIN rewards.agent_performance_cases AS c ON c.id = case_id
WHERE (:before::bigint IS NULL OR d.id < :before)
  AND :stage::text IN ('', stage) AND :action::text IN ('', action)
  AND :cause::text IN ('', cause, reason)
  AND ({matches} OR strpos(lower(decided_by || ' ' || evidence), :text) > 0)
ORDER BY d.id DESC
LIMIT :limit;

-- name: latest_decision()$
-- Where the metrics start counting.
SELECT coalesce(max(id), 0) FROM rewards.agent_performance_decisions;

-- name: count_decisions(after)
-- For the metrics: the decisions since they were last read.
SELECT stage, action, count(*), max(id) FROM rewards.agent_performance_decisions
WHERE id > :after
GROUP BY stage, action;

-- name: take_unsent_repairs(limit)
-- Commit only once Kafka has them. Until then they are locked, so two senders don't both send one.
UPDATE rewards.agent_performance_cases SET sent_at = now()
WHERE id = ANY(ARRAY(
    SELECT id FROM rewards.agent_performance_cases
    WHERE state = 'repaired' AND sent_at IS NULL
    LIMIT :limit
    FOR UPDATE SKIP LOCKED
))
RETURNING message_id, terms::text, draft ->> 'occurred_at';

-- name: mark_applied()
-- Applied means that the ledger shows the repair's own message. Returns the other repairs whose
-- fact it has.
WITH arrived AS (
    SELECT c.id, c.version, c.message_id = fact.message_id AS is_ours
    FROM rewards.agent_performance_cases AS c,
    LATERAL (
        SELECT coalesce(message_id, '') AS message_id FROM rewards.agent_performance_facts
        WHERE accrual_id = c.accrual_id AND kind = c.kind
        LIMIT 1
    ) AS fact
    WHERE c.state = 'repaired'
), applied AS (
    UPDATE rewards.agent_performance_cases AS c
    SET state = 'applied'  -- and the same version, so an undo of the repair still holds
    FROM arrived
    WHERE is_ours AND c.id = arrived.id AND c.version = arrived.version
)
SELECT id FROM arrived WHERE NOT is_ours;

-- name: take_decisions_to_study(limit)
-- Each is taken once, in one transaction with its lessons.
UPDATE rewards.agent_performance_decisions SET to_study = false
WHERE id IN (
    SELECT id FROM rewards.agent_performance_decisions WHERE to_study
    ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED
)
RETURNING id, case_id, action;

-- name: mappings()
-- The operator's table of outdated values.
SELECT field, old, new, mapped_by, mapped_at FROM rewards.agent_performance_mappings
ORDER BY field, old;

-- name: set_mapping(field, old, new, by)!
-- Adds one, or replaces that of the same outdated value.
INSERT INTO rewards.agent_performance_mappings (field, old, new, mapped_by)
VALUES (:field, :old, :new, :by)
ON CONFLICT (field, old) DO UPDATE SET new = :new, mapped_by = :by, mapped_at = now();

-- name: remove_mapping(field, old)!
-- No row is touched if there was none.
DELETE FROM rewards.agent_performance_mappings WHERE field = :field AND old = :old;
