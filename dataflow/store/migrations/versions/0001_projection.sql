-- One row for each agent and tenant. Other services write to it too, and may have made it.
CREATE TABLE IF NOT EXISTS rewards.agent_performance (
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    deals_won_count bigint NOT NULL DEFAULT 0,
    deals_lost_count bigint NOT NULL DEFAULT 0,
    commission_accrued_total numeric NOT NULL DEFAULT 0,
    commission_paid_total numeric NOT NULL DEFAULT 0,
    currency_id text,
    first_activity_at timestamptz,
    last_activity_at timestamptz,
    version bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now(),
    membership_status text,
    PRIMARY KEY (agent_user_id, tenant_id)
) WITH (fillfactor = 70);

-- Lifetime totals of an agent, one line for each currency. Agencies that the agent has left count.
CREATE VIEW rewards.agent_performance_summary AS
SELECT agent_user_id,
       currency_id,
       count(*) AS tenant_count,
       sum(deals_won_count)::bigint AS deals_won_count,
       sum(deals_lost_count)::bigint AS deals_lost_count,
       sum(commission_accrued_total) AS commission_accrued_total,
       sum(commission_paid_total) AS commission_paid_total,
       min(first_activity_at) AS first_activity_at,
       max(last_activity_at) AS last_activity_at
FROM rewards.agent_performance
WHERE currency_id IS NOT NULL
GROUP BY agent_user_id, currency_id;

-- Each topic that we have read. One that is deleted and made again gets a new number.
CREATE TABLE rewards.agent_performance_topics (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    kafka_id text NOT NULL  -- empty where the cluster has no topic ids
);

-- Everything before position has been counted, skipped or dead-lettered.
-- Reading resumes at replay_position, which is lower only during a rebuild.
-- dead_lettered_to keeps up with position, except in shadow, which sends nothing to the DLQ.
CREATE TABLE rewards.agent_performance_positions (
    topic_number integer NOT NULL REFERENCES rewards.agent_performance_topics,
    partition integer NOT NULL,
    position bigint NOT NULL,
    replay_position bigint NOT NULL,
    dead_lettered_to bigint NOT NULL,
    PRIMARY KEY (topic_number, partition)
);

-- Offsets that expired unread, and that an operator has agreed to do without.
CREATE TABLE rewards.agent_performance_gaps (
    topic_number integer NOT NULL REFERENCES rewards.agent_performance_topics,
    partition integer NOT NULL,
    first_offset bigint NOT NULL,
    last_offset bigint NOT NULL,
    accepted_at timestamptz NOT NULL DEFAULT now(),
    accepted_by text NOT NULL
);

-- The ledger, one row for each fact. In every commit the counters are exactly its fold.
-- Its indexes are in indexes.sql, because a first load builds them last.
CREATE TABLE rewards.agent_performance_facts (
    accrual_id uuid NOT NULL,
    kind text COLLATE "C" NOT NULL,
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    currency_id text NOT NULL,
    amount numeric NOT NULL,
    cancel_reason text,
    completed_at timestamptz,
    voided boolean NOT NULL DEFAULT false,
    message_id text,
    occurred_at timestamptz,
    topic_number integer NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset bigint NOT NULL,
    commit_number bigint NOT NULL
);

-- Messages that restated a fact in other terms. They count for nothing.
CREATE TABLE rewards.agent_performance_conflicts (
    LIKE rewards.agent_performance_facts,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (topic_number, kafka_partition, kafka_offset)
);
CREATE INDEX ON rewards.agent_performance_conflicts (accrual_id);

-- Invalid messages that a shadow run met. They are dead-lettered once the table is adopted.
CREATE TABLE rewards.agent_performance_withheld (
    topic_number integer NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset bigint NOT NULL,
    reason text NOT NULL,
    accrual_id uuid,
    agent_user_id uuid,
    tenant_id uuid,
    PRIMARY KEY (topic_number, kafka_partition, kafka_offset)
);

-- One row for each start of the worker. Only the latest may write.
CREATE TABLE rewards.agent_performance_runs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    started_at timestamptz NOT NULL DEFAULT now(),
    rebuild boolean NOT NULL,               -- it reads the topics from their start
    shadow boolean NOT NULL,                -- the counters are another consumer's; runs inherit it
    commit_number bigint NOT NULL,          -- its last commit; numbers go on from run to run
    committed_at timestamptz,
    facts_to_sync bigint,
    facts_synced bigint NOT NULL DEFAULT 0,
    live_at timestamptz,
    caught_up_at timestamptz,
    rows_mended bigint NOT NULL DEFAULT 0,
    waiting_for text,                       -- a dependency that holds up one of its processes
    waiting_at timestamptz,
    ending text CHECK (ending IN ('stop', 'restart')),  -- asks all its processes to end
    -- After either of these, no snapshot taken so far may be used again.
    start_over boolean NOT NULL DEFAULT false,  -- the next run is to be a rebuild
    amended boolean NOT NULL DEFAULT false      -- the ledger changed under it; it can't commit
);

-- One case for each dead letter and each conflict. It holds only fields that were recognised.
CREATE TABLE rewards.agent_performance_cases (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    identity uuid NOT NULL UNIQUE,  -- a digest of a dead letter's origin, or of a conflict's terms
    reason text NOT NULL,
    cause text NOT NULL,            -- its group: the reason, and a code that one answer fits
    received_at timestamptz NOT NULL,
    origin jsonb,
    dlq_partition integer,          -- null for a conflict
    dlq_offset bigint,
    draft jsonb NOT NULL,
    accrual_id uuid,
    kind text COLLATE "C",
    state text NOT NULL DEFAULT 'open'
        CHECK (state IN ('open', 'repaired', 'applied', 'redundant', 'superseded', 'dropped')),
    version integer NOT NULL DEFAULT 0,  -- rises with each decision on it
    due_at timestamptz DEFAULT now(),    -- when the corrector is next to try it
    person_only boolean NOT NULL DEFAULT false,
    symptoms text[] NOT NULL DEFAULT '{}',
    doubts jsonb NOT NULL DEFAULT '[]',
    suggestions jsonb NOT NULL DEFAULT '[]',
    terms jsonb,                    -- its fields as the latest decision left them
    message_id text,                -- of the repair, as the ledger will show it
    sent_at timestamptz             -- null while the repair is yet to reach Kafka
) WITH (fillfactor = 80);
CREATE INDEX ON rewards.agent_performance_cases (accrual_id);
CREATE INDEX ON rewards.agent_performance_cases (state, cause, id) INCLUDE (reason, received_at);
CREATE INDEX ON rewards.agent_performance_cases (due_at) WHERE state = 'open';
CREATE INDEX ON rewards.agent_performance_cases ((draft #>> '{fields,AgentUserId}'))
    WHERE state = 'open';

-- Every decision on a case: who or what made it, on what evidence, and each field before and after.
CREATE TABLE rewards.agent_performance_decisions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    case_id bigint NOT NULL,
    decided_at timestamptz NOT NULL DEFAULT now(),
    stage text NOT NULL CHECK (stage IN ('rule', 'model', 'person', 'producer')),
    decided_by text NOT NULL,
    action text NOT NULL,
    evidence text NOT NULL,
    changes jsonb NOT NULL,
    confidence double precision,
    to_study boolean NOT NULL       -- the model has yet to learn from it
);
CREATE INDEX ON rewards.agent_performance_decisions (case_id);
CREATE INDEX ON rewards.agent_performance_decisions (id) WHERE to_study;

-- What the model has drawn from decisions: for a symptom, the edit that turned out to be right.
CREATE TABLE rewards.agent_performance_lessons (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    decision_id bigint NOT NULL,
    symptom text NOT NULL,
    edit text NOT NULL,
    examples jsonb NOT NULL         -- the evidence of each candidate, and whether it was right
);
CREATE INDEX ON rewards.agent_performance_lessons (symptom, id);

-- Outdated reference ids and what replaces them. The operator keeps it.
CREATE TABLE rewards.agent_performance_mappings (
    field text NOT NULL,
    old text NOT NULL,
    new text NOT NULL,
    mapped_by text NOT NULL DEFAULT current_user,
    mapped_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (field, old)
);

-- Every dead letter before position has its case.
CREATE TABLE rewards.agent_performance_dlq_positions (
    topic text NOT NULL,
    kafka_id text NOT NULL,
    partition integer NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (topic, kafka_id, partition)
);

-- Each deliberate change to the numbers: who made it, and why.
CREATE TABLE rewards.agent_performance_amendments (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action text NOT NULL,  -- void, restore, supersede, uphold, import, adopt or undo-adopt
    subject text NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now(),
    made_by text NOT NULL,
    database_role text NOT NULL DEFAULT session_user,
    reason text
);

-- The facts and conflicts that an amendment touched, as they stood before it.
CREATE TABLE rewards.agent_performance_amended_facts (
    accrual_id uuid NOT NULL,
    kind text COLLATE "C" NOT NULL,
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    currency_id text NOT NULL,
    amount numeric NOT NULL,
    cancel_reason text,
    completed_at timestamptz,
    message_id text,
    occurred_at timestamptz,
    topic_number integer NOT NULL,  -- 0 for an import, which is recorded before it is sent
    kafka_partition integer NOT NULL,
    kafka_offset bigint NOT NULL,
    amendment bigint NOT NULL,
    outcome text NOT NULL  -- voided, restored, superseded, overruled or imported
);
CREATE INDEX ON rewards.agent_performance_amended_facts (accrual_id);
CREATE INDEX ON rewards.agent_performance_amended_facts (agent_user_id);

-- What `adopt --undo` puts back: the group's offsets here, and the old counters below.
CREATE TABLE rewards.agent_performance_adoptions (
    amendment bigint PRIMARY KEY REFERENCES rewards.agent_performance_amendments,
    consumer_group text NOT NULL,
    offsets jsonb NOT NULL,
    undone_by bigint REFERENCES rewards.agent_performance_amendments,
    offsets_restored boolean NOT NULL DEFAULT false
);

CREATE TABLE rewards.agent_performance_adopted_rows (
    amendment bigint NOT NULL,
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    currency_id text,
    deals_won_count bigint NOT NULL,
    deals_lost_count bigint NOT NULL,
    commission_accrued_total numeric NOT NULL,
    commission_paid_total numeric NOT NULL,
    first_activity_at timestamptz,
    last_activity_at timestamptz,
    PRIMARY KEY (amendment, agent_user_id, tenant_id)
);

-- What `status` had counted in the ledger by a commit, so that it reads only later facts.
-- Emptying it costs one full count.
CREATE TABLE rewards.agent_performance_findings (
    only_row boolean PRIMARY KEY CHECK (only_row),
    commit_number bigint NOT NULL,
    amendment bigint NOT NULL,
    anomalies bigint NOT NULL,
    awaiting_creation bigint NOT NULL,
    clashing_rows text[] NOT NULL
);
