-- The mark that a summary inherits from a stranger's text. A reply's is in its turn's trace.
ALTER TABLE conversations ADD COLUMN summary_mark TEXT NOT NULL DEFAULT '';

CREATE TABLE file_marks (
    path BLOB PRIMARY KEY,
    mark TEXT NOT NULL,
    -- The file's ctime, in nanoseconds.
    written INTEGER NOT NULL
) WITHOUT ROWID;

-- Each stored reply from where such text came in, up to the next /new.
WITH stretches AS (
    SELECT seq, conversation_id,
        sum(kind != 'chat' AND status = 'done' AND lower(substr(text, 2)) = 'new')
            OVER (PARTITION BY conversation_id ORDER BY seq) AS stretch,
        coalesce(json_extract(details, '$.quote.by_stranger'), 0)
            OR seq IN (SELECT turn_seq FROM steps WHERE instr(message, '"untrusted":')) AS came_in
    FROM turns
), exposure AS (
    SELECT seq, max(came_in) OVER (PARTITION BY conversation_id, stretch ORDER BY seq) AS exposed
    FROM stretches
)
UPDATE turns SET trace = json_set(trace, '$.mark', 'outside')
WHERE kind = 'chat' AND seq IN (SELECT seq FROM exposure WHERE exposed);

UPDATE conversations SET summary_mark = 'outside' WHERE summary != '' AND EXISTS (
    SELECT 1 FROM turns WHERE seq = history_after AND json_extract(trace, '$.mark') != ''
);

-- These allowed a program with any arguments, and so every program.
DELETE FROM grants WHERE instr(key, 'terminal:') = 1;
