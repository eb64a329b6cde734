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
