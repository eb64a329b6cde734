-- What the peers need beside the product's own tables, which they fill.
CREATE SCHEMA bench;

-- The last offset whose fact a writer has committed. A replay after a crash skips up to it.
CREATE TABLE bench.marks (
    writer integer,
    topic_number integer,
    kafka_partition integer,
    kafka_offset bigint NOT NULL,
    PRIMARY KEY (writer, topic_number, kafka_partition)
);

-- A replay may pair a creation with its cancellation at another offset, so marks can't guard that.
CREATE TABLE bench.reversed (accrual_id uuid PRIMARY KEY);

-- Changes to rows. They never outlive their transaction, so each writer sees only its own.
CREATE UNLOGGED TABLE bench.deltas (
    agent uuid, tenant uuid, currency text, won bigint, lost bigint, accrued numeric, paid numeric,
    first_at timestamptz, last_at timestamptz, reverses uuid
);

-- Adds the deltas to the rows, in key order so that two writers can't deadlock.
CREATE PROCEDURE bench.settle() LANGUAGE sql AS $$
    WITH taken AS (
        DELETE FROM bench.deltas RETURNING *
    ), fresh AS (
        INSERT INTO bench.reversed SELECT reverses FROM taken WHERE reverses IS NOT NULL
        ON CONFLICT DO NOTHING RETURNING accrual_id
    )
    INSERT INTO rewards.agent_performance AS stored (
        agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
        commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at,
        version
    )
    SELECT agent, tenant, min(currency), sum(won), sum(lost), sum(accrued), sum(paid),
           min(first_at), max(last_at), 1
    FROM taken
    WHERE reverses IS NULL OR reverses IN (SELECT accrual_id FROM fresh)
    GROUP BY agent, tenant
    ORDER BY agent, tenant
    ON CONFLICT (agent_user_id, tenant_id) DO UPDATE
    SET deals_won_count = stored.deals_won_count + excluded.deals_won_count,
        deals_lost_count = stored.deals_lost_count + excluded.deals_lost_count,
        commission_accrued_total =
            stored.commission_accrued_total + excluded.commission_accrued_total,
        commission_paid_total = stored.commission_paid_total + excluded.commission_paid_total,
        first_activity_at = least(stored.first_activity_at, excluded.first_activity_at),
        last_activity_at = greatest(stored.last_activity_at, excluded.last_activity_at),
        version = stored.version + 1,
        updated_at = now();
$$;
