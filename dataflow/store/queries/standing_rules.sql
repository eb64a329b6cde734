-- name: standing_rule_approvals()
SELECT * FROM rewards.agent_performance_standing_rules ORDER BY id;

-- name: approve_standing_rule(name, by, note)!
INSERT INTO rewards.agent_performance_standing_rules (name, approved_by, note)
VALUES (:name, :by, :note)
ON CONFLICT DO NOTHING;

-- name: withdraw_standing_rule(name, by, note)!
UPDATE rewards.agent_performance_standing_rules
SET withdrawn_by = :by, withdrawn_at = now(), withdrawal_note = :note
WHERE name = :name AND withdrawn_at IS NULL;
