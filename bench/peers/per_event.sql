-- One fact, in one round trip. Its plans are made while the tables are empty, and kept.
CREATE PROCEDURE pg_temp.apply(
    accrual uuid, its_kind text, agent uuid, tenant uuid, currency text, its_amount numeric,
    reason text, completed timestamptz, message text, occurred timestamptz,
    topic integer, part integer, place bigint, commit_no bigint
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    deal boolean := reason IS NOT DISTINCT FROM 'DealCancelled';
    won integer := (its_kind = 'Created')::int;
    accrued numeric := its_amount * won;
    other record;
BEGIN
    INSERT INTO rewards.agent_performance_facts ({columns})
    VALUES (accrual, its_kind, agent, tenant, currency, its_amount, reason, completed, message,
            occurred, topic, part, place, commit_no)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND OR its_kind NOT IN ('Created', 'Paid', 'Cancelled') THEN
        RETURN;
    END IF;

    IF its_kind <> 'Paid' THEN
        SELECT amount, cancel_reason INTO other
        FROM rewards.agent_performance_facts
        WHERE accrual_id = accrual
          AND kind = CASE its_kind WHEN 'Created' THEN 'Cancelled' ELSE 'Created' END
          AND (agent_user_id, tenant_id, currency_id) = (agent, tenant, currency);
        IF FOUND THEN
            accrued := accrued - least(its_amount, other.amount);
            won := won - (deal OR other.cancel_reason IS NOT DISTINCT FROM 'DealCancelled')::int;
        END IF;
    END IF;

    INSERT INTO rewards.agent_performance AS stored (
        agent_user_id, tenant_id, currency_id, deals_won_count, deals_lost_count,
        commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at,
        version
    )
    VALUES (agent, tenant, currency, won, deal::int, accrued,
            its_amount * (its_kind = 'Paid')::int, completed, completed, 1)
    ON CONFLICT (agent_user_id, tenant_id) DO UPDATE
    SET deals_won_count = stored.deals_won_count + won,
        deals_lost_count = stored.deals_lost_count + deal::int,
        commission_accrued_total = stored.commission_accrued_total + accrued,
        commission_paid_total = stored.commission_paid_total + excluded.commission_paid_total,
        first_activity_at = least(stored.first_activity_at, completed),
        last_activity_at = greatest(stored.last_activity_at, completed),
        version = stored.version + 1,
        updated_at = now();
END
$$
