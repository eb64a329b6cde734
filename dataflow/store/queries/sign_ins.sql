-- name: add_sign_in(digest, seconds)!
WITH expired AS (DELETE FROM rewards.agent_performance_sign_ins WHERE expires_at < now())
INSERT INTO rewards.agent_performance_sign_ins (digest, expires_at)
VALUES (:digest, now() + make_interval(secs => :seconds));

-- name: find_sign_in(digests)$
SELECT digest FROM rewards.agent_performance_sign_ins
WHERE digest = ANY(:digests) AND expires_at > now();

-- name: end_sign_in(digests)!
DELETE FROM rewards.agent_performance_sign_ins WHERE digest = ANY(:digests);
