-- The mark that a summary inherits from a stranger's text. A reply's is in its turn's trace.
ALTER TABLE conversations ADD COLUMN summary_mark TEXT NOT NULL DEFAULT '';
-- The summary without what such text added. Older ones can't be taken apart, and go on whole.
ALTER TABLE conversations ADD COLUMN own_summary TEXT NOT NULL DEFAULT '';
UPDATE conversations SET own_summary = summary;

CREATE TABLE file_marks (
    path BLOB PRIMARY KEY,
    mark TEXT NOT NULL,
    -- The file's ctime, in nanoseconds.
    written INTEGER NOT NULL
) WITHOUT ROWID;

UPDATE turns SET trace = json_set(trace, '$.mark', 'outside')
WHERE kind = 'chat' AND (json_extract(details, '$.quote.by_stranger')
    OR seq IN (SELECT turn_seq FROM steps WHERE instr(message, '"untrusted":')));

-- Where the last such turn or /new that a summary covers is no /new.
UPDATE conversations SET summary_mark = 'outside' WHERE summary != '' AND 'chat' = (
    SELECT kind FROM turns WHERE conversation_id = conversations.id AND seq <= history_after
        AND (json_extract(trace, '$.mark') != ''
            OR kind != 'chat' AND status = 'done' AND lower(substr(text, 2)) = 'new')
    ORDER BY seq DESC LIMIT 1
);

-- These allowed a program with any arguments, and so every program.
DELETE FROM grants WHERE instr(key, 'terminal:') = 1;
