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

ALTER TABLE rewards.agent_performance_positions
    -- The offset, leader epoch and digest of the furthest message read. If Kafka has another
    -- message there, the log has diverged.
    ADD last_read bigint[] NOT NULL DEFAULT '{}',
    -- The dlq.topic-id of its dead letters. It changes only when offsets are used a second time.
    ADD origin_id text NOT NULL DEFAULT '',
    -- After a divergence: a message before this offset may be in the DLQ already.
    ADD reread_to bigint NOT NULL DEFAULT 0,
    -- An operator has agreed to do without what compaction removed before this offset.
    ADD accepted_to bigint NOT NULL DEFAULT 0;
UPDATE rewards.agent_performance_positions SET origin_id = kafka_id
FROM rewards.agent_performance_topics WHERE number = topic_number;

ALTER TABLE rewards.agent_performance_dlq_positions ADD last_read bigint[] NOT NULL DEFAULT '{}';

-- A broker without topic ids reports the zero UUID.
UPDATE rewards.agent_performance_topics SET kafka_id = '' WHERE kafka_id = 'AAAAAAAAAAAAAAAAAAAAAA';
DELETE FROM rewards.agent_performance_dlq_positions WHERE kafka_id = 'AAAAAAAAAAAAAAAAAAAAAA';

-- A diverged log is read again under a new topic number. That must not record a message twice.
DELETE FROM rewards.agent_performance_conflicts AS later
USING rewards.agent_performance_conflicts AS first
WHERE (first.accrual_id, first.kind, first.kafka_partition, first.kafka_offset,
       first.agent_user_id, first.tenant_id, first.currency_id, first.amount)
    = (later.accrual_id, later.kind, later.kafka_partition, later.kafka_offset,
       later.agent_user_id, later.tenant_id, later.currency_id, later.amount)
  AND (first.occurred_at, first.completed_at, first.cancel_reason)
      IS NOT DISTINCT FROM (later.occurred_at, later.completed_at, later.cancel_reason)
  AND first.topic_number < later.topic_number;
CREATE UNIQUE INDEX agent_performance_conflicts_message ON rewards.agent_performance_conflicts (
    accrual_id, kind, kafka_partition, kafka_offset, agent_user_id, tenant_id, currency_id, amount,
    coalesce(occurred_at, '-infinity'), coalesce(completed_at, '-infinity'),
    coalesce(md5(cancel_reason), '')
);
CREATE UNIQUE INDEX agent_performance_unknown_statuses_message
ON rewards.agent_performance_unknown_statuses (
    accrual_id, md5(kind), kafka_partition, kafka_offset, agent_user_id, tenant_id, currency_id,
    amount, coalesce(occurred_at, '-infinity'), coalesce(md5(cancel_reason), '')
);

-- An imported event with no time of its own was dated at the moment of import. It becomes undated.
-- The record of each import tells which those were. One that kept its own MessageId can't be told
-- from the producer's event by that id, so it must also be no older than the import.
WITH misdated AS MATERIALIZED (
    SELECT DISTINCT stated.topic_number, stated.kafka_partition, stated.kafka_offset
    FROM (
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_facts
        UNION ALL
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_conflicts
        UNION ALL
        SELECT accrual_id, kind, amount, message_id, occurred_at,
               topic_number, kafka_partition, kafka_offset
        FROM rewards.agent_performance_amended_facts
    ) AS stated
    JOIN rewards.agent_performance_topics AS topic ON topic.number = stated.topic_number
    JOIN rewards.agent_performance_amended_facts AS sent USING (accrual_id, kind, amount)
    JOIN rewards.agent_performance_amendments AS import ON import.number = sent.amendment
    WHERE sent.outcome = 'imported' AND sent.occurred_at IS NULL
      AND (stated.message_id = 'import:' || import.number
           OR stated.message_id = sent.message_id
              AND stated.occurred_at > import.made_at - interval '5 minutes'
              AND topic.name !~ 'commission-accrual-(created|status-changed)')
), conflicts AS (
    UPDATE rewards.agent_performance_conflicts SET occurred_at = NULL
    WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated)
), amended AS (
    UPDATE rewards.agent_performance_amended_facts SET occurred_at = NULL
    WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated)
)
UPDATE rewards.agent_performance_facts AS fact
SET occurred_at = (
    -- Where such an event superseded a dated fact, the fact gets that time back.
    SELECT occurred_at FROM rewards.agent_performance_amended_facts AS earlier
    WHERE (accrual_id, kind, outcome) = (fact.accrual_id, fact.kind, 'superseded')
      AND NOT EXISTS (
          SELECT FROM misdated
          WHERE (topic_number, kafka_partition, kafka_offset)
              = (earlier.topic_number, earlier.kafka_partition, earlier.kafka_offset)
      )
    ORDER BY amendment DESC
    LIMIT 1
)
WHERE (topic_number, kafka_partition, kafka_offset) IN (TABLE misdated);

-- What reviewers have let the rules assume. A withdrawn approval stays, as the record.
CREATE TABLE rewards.agent_performance_standing_rules (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    approved_by text NOT NULL,
    approved_at timestamptz NOT NULL DEFAULT now(),
    note text,
    withdrawn_by text,
    withdrawn_at timestamptz,
    withdrawal_note text
);
CREATE UNIQUE INDEX ON rewards.agent_performance_standing_rules (name) WHERE withdrawn_at IS NULL;

-- Two keys of a draft have plainer names.
UPDATE rewards.agent_performance_cases
SET draft = draft - 'strays' - 'has_loose_key' || jsonb_strip_nulls(jsonb_build_object(
    'unknown_fields', draft -> 'strays', 'has_unverified_key', draft -> 'has_loose_key'
))
WHERE draft ?| ARRAY['strays', 'has_loose_key'];

-- Who may write. The holder renews it, and anybody may take it once it has expired.
CREATE TABLE rewards.agent_performance_lease (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    holder uuid,                            -- new for each process
    holder_name text,                       -- for people
    expires_at timestamptz                  -- null once it has been given back
);
INSERT INTO rewards.agent_performance_lease DEFAULT VALUES;

-- A run can commit only until somebody else takes the lease.
ALTER TABLE rewards.agent_performance_runs ADD holder uuid;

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

-- Repairs that are in the corrected topic and must not count. The worker passes over them.
CREATE TABLE rewards.agent_performance_withdrawn_repairs (message_id text PRIMARY KEY);
INSERT INTO rewards.agent_performance_withdrawn_repairs
SELECT message_id FROM rewards.agent_performance_cases
WHERE message_id IS NOT NULL AND state IN ('open', 'redundant', 'dropped');

-- No role may delete from the ledger. This removes only what the record has just called withdrawn.
CREATE FUNCTION rewards.agent_performance_remove_withdrawn_facts(amendment_number bigint)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM rewards.agent_performance_facts AS fact
    USING rewards.agent_performance_amended_facts AS gone
    JOIN rewards.agent_performance_amendments ON number = amendment
    WHERE number = amendment_number AND made_at >= now() AND outcome = 'withdrawn'
      AND (fact.accrual_id, fact.kind, fact.topic_number, fact.kafka_partition, fact.kafka_offset)
        = (gone.accrual_id, gone.kind, gone.topic_number, gone.kafka_partition, gone.kafka_offset)
$$;

-- How far the worker had read when some cases were decided. An event that came later may have
-- been skipped as a duplicate of a repair, so undoing that repair reads on from here again.
CREATE TABLE rewards.agent_performance_checkpoints (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    taken_at timestamptz NOT NULL DEFAULT now(),
    positions jsonb NOT NULL  -- by "topic number:partition"
);

ALTER TABLE rewards.agent_performance_cases
    ADD checkpoint bigint,  -- the latest one before its decision
    ADD undone text;        -- the action of the last decision that was undone

CREATE INDEX ON rewards.agent_performance_decisions (decided_at);

-- A decision in the console, from its preview on. Any replica can show it and confirm it.
CREATE TABLE rewards.agent_performance_reviews (
    id text PRIMARY KEY,
    made_at timestamptz NOT NULL DEFAULT now(),
    review json
);

-- Who is signed in to the console. A digest is of no use without both the cookie and the token.
CREATE TABLE rewards.agent_performance_sign_ins (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- A message id as it is searched for: whatever its letter case, hyphens and braces.
CREATE FUNCTION rewards.agent_performance_search_key(id text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN left(lower(translate(id, '-{}', '') COLLATE "C"), 200);

-- The accrual of each message id. The console fills it, since an index on the ledger would slow
-- the worker. If both of these tables are emptied, it is filled again.
CREATE TABLE rewards.agent_performance_message_ids (
    accrual_id uuid NOT NULL,
    message_id text NOT NULL
);
CREATE INDEX ON rewards.agent_performance_message_ids
    (rewards.agent_performance_search_key(message_id) COLLATE "C");

-- It has the messages of every commit and amendment up to these.
CREATE TABLE rewards.agent_performance_message_ids_position (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    commit_number bigint NOT NULL DEFAULT -1,
    amendment bigint NOT NULL DEFAULT 0
);

CREATE INDEX ON rewards.agent_performance_cases
    (rewards.agent_performance_search_key(draft ->> 'message_id') COLLATE "C");

-- Earlier lessons keep their edits. They were never scored, so trust is earned from here on.
ALTER TABLE rewards.agent_performance_lessons
    DROP examples,
    ADD scores jsonb NOT NULL DEFAULT '{}',    -- each prediction, and whether it was right
    ADD first_was_right boolean,               -- null if there was no suggestion
    ADD resets boolean NOT NULL DEFAULT false; -- an undo or a contradiction: trust starts again
UPDATE rewards.agent_performance_lessons SET edit = 'other' WHERE edit = 'near';

-- A rule that the model has offered: for this symptom, this edit.
ALTER TABLE rewards.agent_performance_standing_rules ADD symptom text, ADD edit text;

-- What is usual: the natural logarithms of each agency's latest amounts, the oldest first.
CREATE TABLE rewards.agent_performance_amount_windows (
    currency_id text NOT NULL,
    tenant_id uuid NOT NULL,
    log_amounts double precision[] NOT NULL,
    PRIMARY KEY (currency_id, tenant_id)
);

-- The facts up to this commit have been compared with the usual. Each save raises the version.
CREATE TABLE rewards.agent_performance_suspect_position (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    commit_number bigint NOT NULL,
    version bigint NOT NULL DEFAULT 0
);

-- One row for each case of a suspect amount.
CREATE TABLE rewards.agent_performance_suspects (
    case_id bigint PRIMARY KEY,
    currency_id text NOT NULL,
    tenant_id uuid NOT NULL,
    occurred_at timestamptz NOT NULL,
    log_amount double precision,              -- only of a creation, since those make the windows
    distance double precision NOT NULL,       -- the logarithm of how many times the usual it is
    confirmed boolean NOT NULL DEFAULT false  -- as far as the windows know
);
