-- When each of the worker's commits was made, and so when its facts became known.
CREATE TABLE rewards.agent_performance_commits (
    commit_number bigint PRIMARY KEY,
    committed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- It stands for all commits before the upgrade that made this table. Their times are unknown.
    is_upgrade boolean NOT NULL DEFAULT false
);
CREATE INDEX ON rewards.agent_performance_commits (committed_at);
INSERT INTO rewards.agent_performance_commits (commit_number, is_upgrade)
SELECT max(commit_number), true FROM rewards.agent_performance_runs
HAVING count(*) > 0 AND EXISTS (SELECT FROM rewards.agent_performance_facts);

-- Both times are taken under the ledger's lock, so they put commits and amendments in one order.
ALTER TABLE rewards.agent_performance_amendments ALTER made_at SET DEFAULT clock_timestamp();

-- What the ledger held just before an amendment changed a fact. If it held none, a voided one.
CREATE TABLE rewards.agent_performance_earlier_facts (
    amendment bigint NOT NULL,
    LIKE rewards.agent_performance_facts,
    PRIMARY KEY (accrual_id, kind, amendment)
);
CREATE INDEX ON rewards.agent_performance_earlier_facts (amendment);

-- Entries summed by day, set-aside ones too. They only save time, and may be behind the ledger.
CREATE TABLE rewards.agent_performance_daily_sums (
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    currency_id text COLLATE "C" NOT NULL,
    day date NOT NULL,  -- '-infinity' for what is undated
    entries bigint NOT NULL,
    won bigint NOT NULL,
    lost bigint NOT NULL,
    accrued numeric NOT NULL,
    paid numeric NOT NULL,
    PRIMARY KEY (agent_user_id, tenant_id, currency_id, day)
);
CREATE INDEX ON rewards.agent_performance_daily_sums (tenant_id, day);

-- The state of the ledger that the daily sums are of. Without this row they aren't used.
CREATE TABLE rewards.agent_performance_daily_state (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    time_zone text NOT NULL,
    commit_number bigint NOT NULL,
    amendment bigint NOT NULL
);
