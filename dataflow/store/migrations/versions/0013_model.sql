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
