-- `entries.py` fills in what stands in braces. A *line* is what is added to one account (an agent,
-- a tenant and a currency) at one time: an entry, an entry taken back, or the sum of a day.

-- name: entries_of()
-- What each of some facts adds, and when. All that is said about time comes from here, and
-- `verify` holds it to the worker's rules in domain/counters.py. An entry depends only on the
-- facts of its own accrual and account.
SELECT agent_user_id, tenant_id, currency_id, accrual_id, kind,
       CASE kind WHEN 'Created' THEN completed_at ELSE occurred_at END AS at,
       (kind = 'Created')::int AS won,
       0 AS lost,
       CASE kind WHEN 'Created' THEN amount ELSE 0 END AS accrued,
       CASE kind WHEN 'Paid' THEN amount ELSE 0 END AS paid
FROM ({facts}) AS fact
WHERE kind IN ('Created', 'Paid') AND NOT voided
UNION ALL
SELECT fact.agent_user_id, fact.tenant_id, fact.currency_id, fact.accrual_id, fact.kind,
       CASE WHEN creation.completed_at > fact.occurred_at
            THEN creation.completed_at ELSE fact.occurred_at END,
       CASE WHEN fact.cancel_reason = 'DealCancelled' AND creation.amount IS NOT NULL
            THEN -1 ELSE 0 END,
       CASE WHEN fact.cancel_reason = 'DealCancelled' THEN 1 ELSE 0 END,
       CASE WHEN creation.amount IS NULL THEN 0 ELSE -least(creation.amount, fact.amount) END,
       0
FROM ({facts}) AS fact
LEFT JOIN ({facts}) AS creation
       ON creation.kind = 'Created' AND NOT creation.voided
      AND (creation.accrual_id, creation.agent_user_id, creation.tenant_id, creation.currency_id)
        = (fact.accrual_id, fact.agent_user_id, fact.tenant_id, fact.currency_id)
WHERE fact.kind = 'Cancelled' AND NOT fact.voided

-- name: create_entries_view()
CREATE OR REPLACE VIEW rewards.agent_performance_entries AS
SELECT entry.*
FROM ({entries}) AS entry
JOIN rewards.agent_performance_totals USING (agent_user_id, tenant_id, currency_id)
WHERE shown;

-- name: in_scope(agents, tenant)!
(:agents::uuid[] IS NULL OR agent_user_id = ANY(:agents::uuid[]))
AND (:tenant::uuid IS NULL OR tenant_id = :tenant::uuid)

-- name: facts_now()
SELECT * FROM rewards.agent_performance_facts WHERE {chosen}

-- name: facts_then()
-- The ledger as it was. Each fact is as the first later amendment found it, if there is one.
-- Adding 0 keeps the planner from the index on commits, which it would read for each accrual.
SELECT {columns} FROM rewards.agent_performance_facts AS fact
WHERE {chosen} AND commit_number + 0 <= {commit_number} AND NOT EXISTS (
    SELECT FROM rewards.agent_performance_earlier_facts
    WHERE (accrual_id, kind) = (fact.accrual_id, fact.kind) AND amendment > {amendment}
)
UNION ALL
SELECT {columns} FROM rewards.agent_performance_earlier_facts AS fact
WHERE {chosen} AND commit_number + 0 <= {commit_number} AND amendment = (
    SELECT min(amendment) FROM rewards.agent_performance_earlier_facts
    WHERE (accrual_id, kind) = (fact.accrual_id, fact.kind) AND amendment > {amendment}
)

-- name: entries_since()
-- Of each accrual that has changed: its entries as they are, less its entries as they were.
SELECT agent_user_id, tenant_id, currency_id, entry.accrual_id, kind, at, sign AS entries,
       sign * won AS won, sign * lost AS lost, sign * accrued AS accrued, sign * paid AS paid
FROM (
    SELECT accrual_id FROM rewards.agent_performance_facts
    WHERE commit_number > {commit_number} AND kind IN ('Created', 'Paid', 'Cancelled') AND {scope}
    UNION
    SELECT accrual_id FROM rewards.agent_performance_earlier_facts WHERE amendment > {amendment}
) AS changed (id), LATERAL (
    WITH now AS MATERIALIZED ({facts_now}), earlier AS MATERIALIZED ({facts_then})
    SELECT 1 AS sign, * FROM ({entries_now}) AS entry
    UNION ALL
    SELECT -1, * FROM ({entries_then}) AS entry
) AS entry
WHERE {scope}

-- name: entries_as_lines()
-- The sign is -1 to take them back.
SELECT agent_user_id, tenant_id, currency_id COLLATE "C" AS currency_id, {at} AS at,
       ({sign} * {count})::bigint AS entries, ({sign} * won)::bigint AS won,
       ({sign} * lost)::bigint AS lost, {sign} * accrued AS accrued, {sign} * paid AS paid
FROM ({entries}) AS entry

-- name: daily_lines()
SELECT agent_user_id, tenant_id, currency_id, day AS at, entries, won, lost, accrued, paid
FROM rewards.agent_performance_daily_sums
WHERE {scope}

-- name: latest_version()
SELECT coalesce(commit_number, 0) AS commit_number, coalesce(number, 0) AS amendment,
       greatest(committed_at, made_at) AS at
FROM (SELECT) AS one
LEFT JOIN (
    SELECT * FROM rewards.agent_performance_commits ORDER BY commit_number DESC LIMIT 1
) AS commit ON true
LEFT JOIN (
    SELECT * FROM rewards.agent_performance_amendments ORDER BY number DESC LIMIT 1
) AS amendment ON true;

-- name: version_at(at)
SELECT coalesce((
           SELECT commit_number FROM rewards.agent_performance_commits WHERE committed_at <= :at
           ORDER BY committed_at DESC LIMIT 1
       ), 0) AS commit_number,
       (
           SELECT coalesce(max(number), 0) FROM rewards.agent_performance_amendments
           WHERE made_at <= :at
       ) AS amendment,
       :at AS at;

-- name: is_long_ago()$
-- Whether so many facts have come since that going back from today would cost more than reading all.
SELECT 3 * count(*) > (SELECT sum(facts) FROM rewards.agent_performance_totals WHERE {scope})
FROM rewards.agent_performance_facts
WHERE commit_number > {commit_number} AND kind IN ('Created', 'Paid', 'Cancelled') AND {scope};

-- name: known_span()^
-- From when, and until when, we can say what the ledger held.
SELECT (
    SELECT CASE WHEN is_upgrade THEN committed_at END FROM rewards.agent_performance_commits
    ORDER BY commit_number LIMIT 1
), clock_timestamp();

-- name: daily_state(zone, since, until)
-- It has a row only if the daily sums can answer: each end of the period begins one of their days.
SELECT commit_number, amendment
FROM rewards.agent_performance_daily_state
WHERE time_zone = :zone AND NOT EXISTS (
    SELECT FROM (VALUES (:since::timestamptz), (:until::timestamptz)) AS ends (at)
    WHERE (at AT TIME ZONE time_zone)::date
        = ((at - interval '1 microsecond') AT TIME ZONE time_zone)::date
);

-- name: begin_daily_sums()#
-- Of two workers that try at once, the second fails on the state's row. One that freezes here
-- must not keep that row locked.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SET LOCAL idle_in_transaction_session_timeout = '1min';

-- name: add_daily_sums()
INSERT INTO rewards.agent_performance_daily_sums AS kept
SELECT agent_user_id, tenant_id, currency_id, at,
       sum(entries), sum(won), sum(lost), sum(accrued), sum(paid)
FROM ({lines}) AS line
GROUP BY agent_user_id, tenant_id, currency_id, at
HAVING (sum(entries), sum(won), sum(lost), sum(accrued), sum(paid)) <> (0, 0, 0, 0, 0)
ORDER BY tenant_id, at
ON CONFLICT (agent_user_id, tenant_id, currency_id, day) DO UPDATE
SET entries = kept.entries + excluded.entries,
    won = kept.won + excluded.won,
    lost = kept.lost + excluded.lost,
    accrued = kept.accrued + excluded.accrued,
    paid = kept.paid + excluded.paid;

-- name: empty_daily_sums()!
DELETE FROM rewards.agent_performance_daily_sums;

-- name: set_daily_state(zone, commit_number, amendment)!
INSERT INTO rewards.agent_performance_daily_state (time_zone, commit_number, amendment)
VALUES (:zone, :commit_number, :amendment)
ON CONFLICT (only_row) DO UPDATE
SET time_zone = :zone, commit_number = :commit_number, amendment = :amendment;

-- name: forget_daily_state()!
DELETE FROM rewards.agent_performance_daily_state;
