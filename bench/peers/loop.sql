-- Moves a sorted batch into the ledger, whose unique index drops duplicates, and folds the rest.
WITH new AS (
    INSERT INTO rewards.agent_performance_facts ({columns})
    SELECT * FROM batch
    ON CONFLICT DO NOTHING
    RETURNING accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, completed_at,
              cancel_reason IS NOT DISTINCT FROM 'DealCancelled' AS deal
), reversals AS (
    -- Both halves are in this batch,
    SELECT agent_user_id, tenant_id, currency_id, cancelled.deal,
           least(created.amount, cancelled.amount) AS amount
    FROM new AS created
    JOIN new AS cancelled USING (accrual_id, agent_user_id, tenant_id, currency_id)
    WHERE created.kind = 'Created' AND cancelled.kind = 'Cancelled'
    UNION ALL
    -- or the other came earlier: this statement doesn't see its own inserts.
    SELECT new.agent_user_id, new.tenant_id, new.currency_id, new.deal OR old.deal,
           least(new.amount, old.amount)
    FROM new, LATERAL (
        SELECT amount, cancel_reason IS NOT DISTINCT FROM 'DealCancelled' AS deal
        FROM rewards.agent_performance_facts
        WHERE accrual_id = new.accrual_id
          AND kind = CASE new.kind WHEN 'Created' THEN 'Cancelled' ELSE 'Created' END
          AND (agent_user_id, tenant_id, currency_id)
              = (new.agent_user_id, new.tenant_id, new.currency_id)
        LIMIT 1
    ) AS old
    WHERE new.kind IN ('Created', 'Cancelled')
)
INSERT INTO bench.deltas
SELECT agent_user_id, tenant_id, currency_id,
       count(*) FILTER (WHERE kind = 'Created'),
       count(*) FILTER (WHERE deal),
       coalesce(sum(amount) FILTER (WHERE kind = 'Created'), 0),
       coalesce(sum(amount) FILTER (WHERE kind = 'Paid'), 0),
       min(completed_at), max(completed_at)
FROM new
WHERE kind IN ('Created', 'Paid', 'Cancelled')
GROUP BY 1, 2, 3
UNION ALL
SELECT agent_user_id, tenant_id, currency_id, -deal::int, 0, -amount, 0, NULL, NULL FROM reversals
