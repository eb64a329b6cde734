-- name: lessons_on_rules(memory)
-- The latest lessons of each symptom that has a standing rule.
SELECT lesson.* FROM (
    SELECT DISTINCT symptom FROM rewards.agent_performance_standing_rules WHERE withdrawn_at IS NULL
) AS rule, LATERAL (
    SELECT * FROM rewards.agent_performance_lessons
    WHERE symptom = rule.symptom ORDER BY id DESC LIMIT :memory
) AS lesson;
