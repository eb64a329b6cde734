-- name: current_positions(topics)
-- Where we are in the latest incarnation of each of these topics.
SELECT name AS topic, kafka_id, stored.*
FROM (
    SELECT DISTINCT ON (name) * FROM rewards.agent_performance_topics
    WHERE name = ANY(:topics)
    ORDER BY name, number DESC
) AS topic
JOIN rewards.agent_performance_positions AS stored ON topic_number = number
ORDER BY name, partition;

-- name: add_topic(name, kafka_id)$
INSERT INTO rewards.agent_performance_topics (name, kafka_id)
VALUES (:name, :kafka_id)
RETURNING number;

-- name: set_topic_id(number, kafka_id)!
-- Its broker has been upgraded, and has topic ids now.
UPDATE rewards.agent_performance_topics SET kafka_id = :kafka_id WHERE number = :number;

-- name: set_positions(positions)!
-- The position never goes back, even while a rebuild reads the topic again.
INSERT INTO rewards.agent_performance_positions AS stored
SELECT * FROM json_populate_recordset(NULL::rewards.agent_performance_positions, :positions::json)
ON CONFLICT (topic_number, partition) DO UPDATE
SET position = greatest(stored.position, excluded.position),
    replay_position = excluded.replay_position,
    dead_lettered_to = excluded.dead_lettered_to,
    last_read = greatest(stored.last_read, excluded.last_read),
    accepted_to = excluded.accepted_to;

-- name: add_gap(topic_number, partition, first_offset, last_offset, accepted_by)!
INSERT INTO rewards.agent_performance_gaps
    (topic_number, partition, first_offset, last_offset, accepted_by)
VALUES (:topic_number, :partition, :first_offset, :last_offset, :accepted_by);

-- name: dlq_places(topic, kafka_id)
-- How far each partition of the DLQ has been filed.
SELECT partition, position, last_read FROM rewards.agent_performance_dlq_positions
WHERE topic = :topic AND kafka_id = :kafka_id;

-- name: set_dlq_place(topic, kafka_id, partition, position, last_read)*!
INSERT INTO rewards.agent_performance_dlq_positions
VALUES (:topic, :kafka_id, :partition, :position, :last_read)
ON CONFLICT (topic, kafka_id, partition) DO UPDATE
SET position = excluded.position, last_read = excluded.last_read;
