-- name: lock_suspect_position()^
SELECT commit_number, version FROM rewards.agent_performance_suspect_position FOR UPDATE;

-- name: add_suspect_position(page, whole)!
-- By the median, since an amended fact of an old commit may lie on any page.
INSERT INTO rewards.agent_performance_suspect_position (commit_number)
SELECT coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY commit_number), 0) - 1
FROM rewards.agent_performance_facts WHERE NOT :whole AND ctid >= :page::tid
ON CONFLICT DO NOTHING;

-- name: save_suspect_position(position)$
UPDATE rewards.agent_performance_suspect_position
SET commit_number = :position, version = version + 1
RETURNING version;

-- name: next_suspect_position(since, until, limit)$
-- Facts lie nearly in the order of their commits. The percentile passes over those that don't.
SELECT CASE WHEN count(*) < :limit THEN :until
       ELSE percentile_disc(0.9) WITHIN GROUP (ORDER BY commit_number) END
FROM (
    SELECT commit_number FROM rewards.agent_performance_facts
    WHERE commit_number > :since AND commit_number <= :until
    LIMIT :limit
) AS next;

-- name: facts_between(since, until, kinds, created)
SELECT fact.*, topic.name AS topic, CASE WHEN kind <> :created THEN (
    SELECT amount FROM rewards.agent_performance_facts
    WHERE (accrual_id, kind, currency_id) = (fact.accrual_id, :created, fact.currency_id)
      AND NOT voided
) END AS created
FROM rewards.agent_performance_facts AS fact
JOIN rewards.agent_performance_topics AS topic ON number = topic_number
WHERE commit_number > :since AND commit_number <= :until AND kind = ANY(:kinds) AND NOT voided
ORDER BY commit_number, kind <> :created, occurred_at;

-- name: amount_windows()
SELECT currency_id, tenant_id, log_amounts FROM rewards.agent_performance_amount_windows;

-- name: amount_history()
SELECT currency_id, sum(cardinality(log_amounts))::int
FROM rewards.agent_performance_amount_windows
GROUP BY currency_id
ORDER BY currency_id;

-- name: save_amount_windows(windows)!
INSERT INTO rewards.agent_performance_amount_windows
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_amount_windows, :windows::json)
ON CONFLICT (currency_id, tenant_id) DO UPDATE SET log_amounts = excluded.log_amounts;

-- name: file_suspects(suspects)!
-- No stage has anything to try on such a case, so it is never due.
WITH filed AS (
    INSERT INTO rewards.agent_performance_cases
        (identity, reason, cause, origin, draft, accrual_id, kind, doubts,
         received_at, person_only, due_at)
    SELECT identity, reason, cause, origin, draft, accrual_id, kind, doubts, now(), true, NULL
    FROM jsonb_populate_recordset(NULL::rewards.agent_performance_cases, :suspects::jsonb)
    ON CONFLICT (identity) DO NOTHING
    RETURNING id, identity
)
INSERT INTO rewards.agent_performance_suspects
    (case_id, currency_id, tenant_id, occurred_at, log_amount, distance)
SELECT id, currency_id, tenant_id, occurred_at, log_amount, distance
FROM filed JOIN jsonb_to_recordset(:suspects::jsonb) AS new (
    identity uuid, currency_id text, tenant_id uuid, occurred_at timestamptz, log_amount float8,
    distance float8
) USING (identity);

-- name: recent_suspect_causes()
SELECT DISTINCT currency_id, distance > 0, cause
FROM rewards.agent_performance_suspects JOIN rewards.agent_performance_cases ON id = case_id
WHERE state = 'open' AND received_at > now() - interval '1 hour';

-- name: confirmed_creations(accruals, created)
SELECT accrual_id FROM rewards.agent_performance_cases
WHERE accrual_id = ANY(:accruals::uuid[]) AND kind = :created AND reason = 'Suspect'
  AND state = 'applied';

-- name: take_verdicts()
UPDATE rewards.agent_performance_suspects AS suspect SET confirmed = NOT confirmed
FROM rewards.agent_performance_cases AS c
WHERE id = case_id AND log_amount IS NOT NULL AND confirmed <> (state = 'applied')
RETURNING suspect.*;

-- name: suspect_groups(limit)
WITH waiting AS (
    SELECT cause, suspect.*
    FROM rewards.agent_performance_suspects AS suspect
    JOIN rewards.agent_performance_cases ON id = case_id
    WHERE state = 'open'
), middle AS (
    SELECT cause, count(*) AS cases, percentile_disc(0.5) WITHIN GROUP (ORDER BY distance) AS median
    FROM waiting
    GROUP BY cause
    ORDER BY cases DESC, cause
    LIMIT :limit
)
SELECT cause, cases, median AS distance, min(currency_id) AS currency_id,
       min(occurred_at) AS since, count(DISTINCT tenant_id) AS agencies,
       min(tenant_id::text) AS tenant_id
FROM middle JOIN waiting USING (cause)
WHERE abs(distance - median) < ln(5)
GROUP BY cause, cases, median
ORDER BY cases DESC, cause;

-- name: latest_amendment_of_any_kind()$
SELECT coalesce(max(number), 0) FROM rewards.agent_performance_amendments;

-- name: end_settled_suspects()!
UPDATE rewards.agent_performance_cases AS c
SET state = 'redundant', version = version + 1, doubts = '[]', due_at = NULL
WHERE state = 'open' AND reason = 'Suspect' AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_facts
    WHERE (accrual_id, kind) = (c.accrual_id, c.kind) AND NOT voided
      AND amount = (c.draft #>> '{fields,CommissionAmount.Value}')::numeric
);
