-- The conversation in which something else has been told since the question.
ALTER TABLE approvals ADD COLUMN overtaken_in INTEGER;
