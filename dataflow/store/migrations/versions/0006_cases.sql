-- Two keys of a draft have plainer names.
UPDATE rewards.agent_performance_cases
SET draft = draft - 'strays' - 'has_loose_key' || jsonb_strip_nulls(jsonb_build_object(
    'unknown_fields', draft -> 'strays', 'has_unverified_key', draft -> 'has_loose_key'
))
WHERE draft ?| ARRAY['strays', 'has_loose_key'];
