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
