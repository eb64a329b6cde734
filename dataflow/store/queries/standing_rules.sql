-- name: standing_rule_approvals()
SELECT * FROM rewards.agent_performance_standing_rules ORDER BY id;

-- name: learned_rules()
SELECT symptom, edit, approved_by FROM rewards.agent_performance_standing_rules
WHERE symptom IS NOT NULL AND withdrawn_at IS NULL;

-- name: approve_standing_rule(name, by, note, symptom, edit)!
INSERT INTO rewards.agent_performance_standing_rules (name, approved_by, note, symptom, edit)
VALUES (:name, :by, :note, :symptom, :edit)
ON CONFLICT DO NOTHING;

-- name: withdraw_standing_rule(name, by, note)!
UPDATE rewards.agent_performance_standing_rules
SET withdrawn_by = :by, withdrawn_at = now(), withdrawal_note = :note
WHERE name = :name AND withdrawn_at IS NULL;
