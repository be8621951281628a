-- A turn can be started, and run, by another's tool call.
ALTER TABLE turns ADD COLUMN parent TEXT AS (nullif(json_extract(details, '$.origin.parent'), ''));
CREATE INDEX turns_by_parent ON turns (parent) WHERE parent IS NOT NULL;

-- However a turn ends, none below it is left unfinished.
CREATE TRIGGER parent_ended AFTER UPDATE OF finished_at ON turns
WHEN new.finished_at IS NOT NULL AND EXISTS (SELECT 1 FROM turns WHERE parent = new.id) BEGIN
    UPDATE turns SET status = 'failed', reply = 'Stopped.', finished_at = new.finished_at,
        trace = json_set(trace, '$.ending', 'stopped')
    WHERE finished_at IS NULL AND id IN (
        WITH RECURSIVE below (id) AS (
            SELECT new.id UNION SELECT turns.id FROM turns JOIN below ON turns.parent = below.id
        ) SELECT id FROM below
    );
END;
