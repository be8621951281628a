-- As a column, so that a lesson follows its group to a new id as all other rows do.
ALTER TABLE lessons ADD COLUMN scope TEXT NOT NULL DEFAULT '';
UPDATE lessons SET scope = json_extract(details, '$.scope');
