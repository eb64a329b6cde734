-- name: add_lessons(lessons)!
INSERT INTO rewards.agent_performance_lessons
    (decision_id, symptom, edit, scores, first_was_right, resets)
SELECT decision_id, symptom, edit, scores, first_was_right, resets
FROM jsonb_populate_recordset(NULL::rewards.agent_performance_lessons, :lessons::jsonb);

-- name: lessons_version()^
SELECT count(*), coalesce(max(id), 0) FROM rewards.agent_performance_lessons;

-- name: recent_lessons(memory)
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY symptom ORDER BY id DESC) AS age
    FROM rewards.agent_performance_lessons
) AS lesson
WHERE age <= :memory
ORDER BY id;

-- name: cases_with_symptom(symptom)
SELECT row_to_json(c)::text FROM rewards.agent_performance_cases AS c
WHERE state = 'open' AND :symptom = ANY(symptoms)
ORDER BY id;

-- name: count_open_symptoms()
SELECT symptom, count(*) FROM rewards.agent_performance_cases, unnest(symptoms) AS symptom
WHERE state = 'open'
GROUP BY symptom;
