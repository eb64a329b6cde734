-- Changes to a status that we don't know, with that status as their kind. Each gets a case.
CREATE TABLE rewards.agent_performance_unknown_statuses (
    LIKE rewards.agent_performance_facts,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (topic_number, kafka_partition, kafka_offset)
);

-- Canceled is a spelling of Cancelled. The worker's next start mends the rows.
UPDATE rewards.agent_performance_facts SET cancel_reason = 'DealCancelled'
WHERE lower(translate(cancel_reason, '_-', '')) = 'dealcanceled';
UPDATE rewards.agent_performance_conflicts SET cancel_reason = 'DealCancelled'
WHERE lower(translate(cancel_reason, '_-', '')) = 'dealcanceled';

-- Every other cancel reason that has been seen, so that a new one is reported once.
CREATE TABLE rewards.agent_performance_cancel_reasons (
    reason text PRIMARY KEY,
    first_seen_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO rewards.agent_performance_cancel_reasons (reason)
SELECT DISTINCT cancel_reason FROM rewards.agent_performance_facts
WHERE cancel_reason <> 'DealCancelled';

-- What each row's facts add up to, in each currency. It commits with the facts, so nobody has to
-- read the ledger's history to go on from it. The row shows the line that is `shown`.
CREATE TABLE rewards.agent_performance_totals (
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    currency_id text COLLATE "C" NOT NULL,
    deals_won_count bigint NOT NULL,
    deals_lost_count bigint NOT NULL,
    commission_accrued_total numeric NOT NULL,
    commission_paid_total numeric NOT NULL,
    facts bigint NOT NULL,
    creations bigint NOT NULL,
    anomalies bigint NOT NULL,
    awaiting_creation bigint NOT NULL,
    first_activity_at timestamptz,
    last_activity_at timestamptz,
    shown boolean NOT NULL,
    PRIMARY KEY (agent_user_id, tenant_id, currency_id)
) WITH (fillfactor = 70);

DROP TABLE rewards.agent_performance_findings;

-- It changes whenever the worker drops what it holds in memory, and reads on from its positions.
ALTER TABLE rewards.agent_performance_runs ADD generation bigint NOT NULL DEFAULT 0;

-- Reading the topics again finds the unknown statuses that were skipped, if Kafka still has them.
UPDATE rewards.agent_performance_runs SET start_over = true
WHERE number = (SELECT max(number) FROM rewards.agent_performance_runs);
