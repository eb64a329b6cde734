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
