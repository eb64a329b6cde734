-- All that each role needs. Run it as the owner, after `agent-performance init`:
--
--   psql "$OWNER_URL" -v ON_ERROR_STOP=1 -f docs/grants.sql \
--     -v worker=ap_worker -v corrector=ap_corrector -v console=ap_console -v reader=ap_reader
--
-- It is safe to repeat.
BEGIN;
SET LOCAL search_path = rewards;

GRANT USAGE ON SCHEMA rewards TO :"worker", :"corrector", :"console", :"reader";
GRANT SELECT ON agent_performance_migrations TO :"worker", :"corrector", :"console", :"reader";

-- The worker adds to the ledger, and can never change or delete a fact.
GRANT SELECT, INSERT, UPDATE
    ON agent_performance, agent_performance_positions, agent_performance_runs TO :"worker";
GRANT SELECT, INSERT
    ON agent_performance_facts, agent_performance_conflicts, agent_performance_topics TO :"worker";
GRANT SELECT ON agent_performance_amendments, agent_performance_amended_facts TO :"worker";
GRANT INSERT ON agent_performance_withheld, agent_performance_gaps TO :"worker";
GRANT INSERT ON agent_performance_unknown_statuses TO :"worker";
GRANT SELECT, INSERT ON agent_performance_cancel_reasons TO :"worker";
GRANT SELECT ON agent_performance_mappings TO :"worker";
GRANT SELECT, INSERT, UPDATE, DELETE ON agent_performance_totals TO :"worker";
GRANT SELECT, UPDATE ON agent_performance_lease TO :"worker";
GRANT UPDATE (kafka_id) ON agent_performance_topics TO :"worker";

-- Looking at rows, facts and cases.
GRANT SELECT
    ON agent_performance, agent_performance_facts, agent_performance_conflicts,
       agent_performance_totals, agent_performance_topics, agent_performance_runs,
       agent_performance_lease, agent_performance_standing_rules,
       agent_performance_unknown_statuses, agent_performance_cancel_reasons,
       agent_performance_cases, agent_performance_decisions, agent_performance_mappings
    TO :"corrector", :"console", :"reader";

-- Asking questions: status, show, top, explain and verify.
GRANT SELECT
    ON agent_performance_summary, agent_performance_positions, agent_performance_withheld,
       agent_performance_amendments, agent_performance_amended_facts
    TO :"console", :"reader";

-- Periods. An analyst or a BI tool needs only USAGE on the schema, and SELECT on the view.
GRANT SELECT ON agent_performance_entries TO :"console", :"reader";
GRANT SELECT
    ON agent_performance_commits, agent_performance_earlier_facts, agent_performance_daily_sums,
       agent_performance_daily_state
    TO :"worker", :"console", :"reader";
GRANT INSERT ON agent_performance_commits TO :"worker";
GRANT INSERT, UPDATE, DELETE
    ON agent_performance_daily_sums, agent_performance_daily_state TO :"worker";
GRANT INSERT ON agent_performance_earlier_facts TO :"corrector", :"console";

-- Filing and deciding cases.
GRANT INSERT, UPDATE ON agent_performance_cases TO :"corrector", :"console";
GRANT INSERT ON agent_performance_decisions TO :"corrector", :"console";
GRANT SELECT, INSERT, UPDATE ON agent_performance_dlq_positions TO :"corrector", :"console";

-- Settling a conflict, which is an amendment.
GRANT SELECT (number), INSERT ON agent_performance_amendments TO :"corrector", :"console";
GRANT INSERT ON agent_performance_amended_facts TO :"corrector", :"console";
GRANT UPDATE ON agent_performance_facts TO :"corrector", :"console";
GRANT DELETE ON agent_performance_conflicts TO :"corrector", :"console";
GRANT INSERT, UPDATE ON agent_performance, agent_performance_totals TO :"corrector", :"console";
GRANT UPDATE (amended) ON agent_performance_runs TO :"corrector", :"console";

-- Signing in.
GRANT SELECT, INSERT, DELETE ON agent_performance_sign_ins TO :"console";

-- Repairs that no longer count, and how far the worker had read when each was decided.
GRANT SELECT ON agent_performance_withdrawn_repairs TO :"worker";
GRANT INSERT ON agent_performance_withdrawn_repairs TO :"corrector", :"console";
GRANT SELECT, INSERT ON agent_performance_checkpoints TO :"corrector", :"console";
GRANT SELECT ON agent_performance_positions TO :"corrector";

-- Undoing decisions, and making mappings and standing rules, in the console.
GRANT EXECUTE ON FUNCTION agent_performance_remove_withdrawn_facts TO :"console";
GRANT INSERT ON agent_performance_facts TO :"console";
GRANT INSERT, UPDATE ON agent_performance_conflicts TO :"console";
GRANT UPDATE (replay_position) ON agent_performance_positions TO :"console";
GRANT UPDATE (to_study) ON agent_performance_decisions TO :"console";
GRANT DELETE ON agent_performance_lessons TO :"console";
GRANT INSERT, UPDATE, DELETE ON agent_performance_mappings TO :"console";
GRANT INSERT, UPDATE ON agent_performance_standing_rules TO :"console";
GRANT SELECT, INSERT, UPDATE, DELETE ON agent_performance_reviews TO :"console";
-- Searching by message id.
GRANT SELECT, INSERT ON agent_performance_message_ids TO :"console";
GRANT SELECT, INSERT, UPDATE ON agent_performance_message_ids_position TO :"console";

-- Learning from decisions.
GRANT UPDATE (to_study) ON agent_performance_decisions TO :"corrector";
GRANT SELECT ON agent_performance_lessons TO :"corrector", :"console", :"reader";
GRANT INSERT ON agent_performance_lessons TO :"corrector";

-- Noticing suspect amounts.
GRANT SELECT, INSERT, UPDATE
    ON agent_performance_suspects, agent_performance_amount_windows,
       agent_performance_suspect_position
    TO :"corrector";
GRANT SELECT ON agent_performance_suspects, agent_performance_amount_windows
    TO :"console", :"reader";

COMMIT;
