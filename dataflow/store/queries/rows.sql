-- name: write_rows(rows)$
-- Sets our columns where they differ, and returns how many rows that changed. Activity times
-- only widen, because others set them too. An upsert would lock the rows that are right as well,
-- and use up the ids of a table with a serial key.
WITH folded AS MATERIALIZED (
    SELECT agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
           commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at
    FROM json_populate_recordset(NULL::rewards.agent_performance, :rows::json)
), updated AS (
    UPDATE rewards.agent_performance AS stored
    SET currency_id = folded.currency_id,
        deals_won_count = folded.deals_won_count,
        deals_lost_count = folded.deals_lost_count,
        commission_accrued_total = folded.commission_accrued_total,
        commission_paid_total = folded.commission_paid_total,
        first_activity_at = least(stored.first_activity_at, folded.first_activity_at),
        last_activity_at = greatest(stored.last_activity_at, folded.last_activity_at),
        version = coalesce(stored.version, 0) + 1,
        updated_at = now()
    FROM folded
    WHERE (stored.agent_user_id, stored.tenant_id) = (folded.agent_user_id, folded.tenant_id)
      AND (
          stored.currency_id, stored.deals_won_count, stored.deals_lost_count,
          stored.commission_accrued_total, stored.commission_paid_total,
          stored.first_activity_at, stored.last_activity_at
      ) IS DISTINCT FROM (
          folded.currency_id, folded.deals_won_count, folded.deals_lost_count,
          folded.commission_accrued_total, folded.commission_paid_total,
          least(stored.first_activity_at, folded.first_activity_at),
          greatest(stored.last_activity_at, folded.last_activity_at)
      )
    RETURNING 1
), inserted AS (
    INSERT INTO rewards.agent_performance (
        agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
        commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at,
        version, updated_at
    )
    SELECT folded.*, 1, now()
    FROM folded
    WHERE NOT EXISTS (
        SELECT FROM rewards.agent_performance AS stored
        WHERE (stored.agent_user_id, stored.tenant_id) = (folded.agent_user_id, folded.tenant_id)
        OFFSET 0  -- one index probe for each row, however stale the table's statistics
    )
    RETURNING 1
)
SELECT (SELECT count(*) FROM updated) + (SELECT count(*) FROM inserted);

-- name: forget_set_aside_activity(rows)!
-- Before a row changes its currency: times that the old currency's facts gave it go with them.
UPDATE rewards.agent_performance AS stored
SET first_activity_at = CASE
        WHEN first_activity_at NOT BETWEEN set_aside[1] AND set_aside[2] THEN first_activity_at END,
    last_activity_at = CASE
        WHEN last_activity_at NOT BETWEEN set_aside[1] AND set_aside[2] THEN last_activity_at END
FROM json_to_recordset(:rows::json)
    AS folded (agent_user_id uuid, tenant_id uuid, currency_id text, set_aside timestamptz[])
WHERE (stored.agent_user_id, stored.tenant_id) = (folded.agent_user_id, folded.tenant_id)
  AND stored.currency_id::text <> folded.currency_id;

-- name: zero_rows_without_facts(counted_kinds)!
-- The fold of no facts is zero. The row itself may be another service's, so it stays.
UPDATE rewards.agent_performance AS stored
SET deals_won_count = 0, deals_lost_count = 0,
    commission_accrued_total = 0, commission_paid_total = 0,
    version = coalesce(version, 0) + 1, updated_at = now()
WHERE (deals_won_count, deals_lost_count, commission_accrued_total, commission_paid_total)
      <> (0, 0, 0, 0)
  AND NOT EXISTS (
      SELECT FROM rewards.agent_performance_facts AS fact
      WHERE (fact.agent_user_id, fact.tenant_id) = (stored.agent_user_id, stored.tenant_id)
        AND kind = ANY(:counted_kinds) AND NOT voided
  );

-- name: has_counters()$
SELECT EXISTS (
    SELECT FROM rewards.agent_performance
    WHERE (deals_won_count, deals_lost_count, commission_accrued_total, commission_paid_total)
          <> (0, 0, 0, 0)
);
