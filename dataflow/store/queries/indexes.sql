-- name: create_indexes()#
-- The ledger by fact, by agent, and by commit.
CREATE UNIQUE INDEX IF NOT EXISTS agent_performance_facts_by_fact
    ON rewards.agent_performance_facts (accrual_id, kind);
CREATE INDEX IF NOT EXISTS agent_performance_facts_by_agent
    ON rewards.agent_performance_facts (agent_user_id);
CREATE INDEX IF NOT EXISTS agent_performance_facts_by_commit
    ON rewards.agent_performance_facts USING brin (commit_number) WITH (autosummarize = on);

-- name: drop_indexes()#
-- Building them after a first load takes a fraction of the time of keeping them up during it.
DROP INDEX IF EXISTS
    rewards.agent_performance_facts_by_fact,
    rewards.agent_performance_facts_by_agent,
    rewards.agent_performance_facts_by_commit;

-- name: may_index()$
-- Only a table's owner may change its indexes.
SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege('rewards', 'CREATE')
FROM pg_class
WHERE oid = 'rewards.agent_performance_facts'::regclass;

-- name: has_indexes()$
-- They are made and dropped together.
SELECT to_regclass('rewards.agent_performance_facts_by_fact') IS NOT NULL;
