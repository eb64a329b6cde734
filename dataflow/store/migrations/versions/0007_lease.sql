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
