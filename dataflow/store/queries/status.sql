-- name: worker_figures()^
-- The time of the last commit, open conflicts, and dead letters that a shadow run has withheld.
SELECT (SELECT max(committed_at) FROM rewards.agent_performance_runs),
       (SELECT count(*) FROM rewards.agent_performance_conflicts),
       (SELECT count(*) FROM rewards.agent_performance_withheld);

-- name: last_amendment()$
-- The latest that rewrote facts.
SELECT coalesce(max(number), 0) FROM rewards.agent_performance_amendments
WHERE action IN ('void', 'restore', 'supersede');

-- name: saved_findings(amendment)^
SELECT commit_number, anomalies, awaiting_creation, clashing_rows
FROM rewards.agent_performance_findings
WHERE amendment = :amendment;

-- name: may_save_findings()$
SELECT current_setting('transaction_read_only') = 'off'
   AND has_table_privilege('rewards.agent_performance_findings', 'INSERT')
   AND has_table_privilege('rewards.agent_performance_findings', 'UPDATE');

-- name: save_findings(commit_number, amendment, anomalies, awaiting, clashing)!
INSERT INTO rewards.agent_performance_findings
VALUES (true, :commit_number, :amendment, :anomalies, :awaiting, :clashing)
ON CONFLICT (only_row) DO UPDATE
SET (commit_number, amendment, anomalies, awaiting_creation, clashing_rows) = (
    excluded.commit_number, excluded.amendment, excluded.anomalies, excluded.awaiting_creation,
    excluded.clashing_rows
);

-- name: count_odd_accruals(since, until, kinds)^
-- Anomalies, and facts that await their creation, as they stood at commit `until`, among the
-- accruals that have had a fact after commit `since`.
WITH fact AS (
    SELECT * FROM rewards.agent_performance_facts WHERE :since = 0
    UNION ALL
    SELECT * FROM rewards.agent_performance_facts
    WHERE :since > 0 AND accrual_id IN (
        SELECT accrual_id FROM rewards.agent_performance_facts
        WHERE commit_number > :since AND kind = ANY(:kinds)
    )
), accrual AS (
    SELECT bool_or(kind = 'Created') AS created,
           bool_or(kind = 'Paid' AND NOT voided) AS paid,
           bool_or(kind = 'Cancelled' AND NOT voided) AS cancelled,
           min(account) FILTER (WHERE kind = 'Created' AND NOT voided)
               <> min(account) FILTER (WHERE kind = 'Cancelled' AND NOT voided) AS elsewhere
    FROM fact, LATERAL (
        SELECT hashtextextended(currency_id, uuid_hash_extended(
            tenant_id, uuid_hash_extended(agent_user_id, 0)
        )) AS account
    ) AS digest
    WHERE kind = ANY(:kinds) AND commit_number <= :until
    GROUP BY accrual_id
)
SELECT count(*) FILTER (WHERE paid AND cancelled OR elsewhere),
       coalesce(sum(paid::int + cancelled::int) FILTER (WHERE NOT created), 0)
FROM accrual;

-- name: clashing_rows(since, kinds)$
-- Rows with more than one currency, among those that have had a fact after commit `since`.
-- A row that didn't clash by then had one currency, which any one of its older facts tells.
SELECT ARRAY(
    SELECT agent_user_id || '/' || tenant_id
    FROM (
        SELECT agent_user_id, tenant_id,
               min(currency_id COLLATE "C") AS one, max(currency_id COLLATE "C") AS other
        FROM rewards.agent_performance_facts
        WHERE commit_number > :since AND kind = ANY(:kinds) AND NOT voided
        GROUP BY agent_user_id, tenant_id
    ) AS recent
    WHERE one <> other OR :since > 0 AND one <> (
        SELECT currency_id FROM rewards.agent_performance_facts
        WHERE (agent_user_id, tenant_id) = (recent.agent_user_id, recent.tenant_id)
          AND commit_number <= :since AND kind = ANY(:kinds) AND NOT voided
        LIMIT 1
    )
);
