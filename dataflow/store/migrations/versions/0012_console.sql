-- Who is signed in to the console. A digest is of no use without both the cookie and the token.
CREATE TABLE rewards.agent_performance_sign_ins (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
