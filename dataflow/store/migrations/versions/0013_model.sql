-- Earlier lessons keep their edits. They were never scored, so trust is earned from here on.
ALTER TABLE rewards.agent_performance_lessons
    DROP examples,
    ADD scores jsonb NOT NULL DEFAULT '{}',    -- each prediction, and whether it was right
    ADD first_was_right boolean,               -- null if there was no suggestion
    ADD resets boolean NOT NULL DEFAULT false; -- an undo or a contradiction: trust starts again
UPDATE rewards.agent_performance_lessons SET edit = 'other' WHERE edit = 'near';

-- A rule that the model has offered: for this symptom, this edit.
ALTER TABLE rewards.agent_performance_standing_rules ADD symptom text, ADD edit text;
