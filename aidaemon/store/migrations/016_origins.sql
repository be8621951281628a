-- Why a turn exists was told by which of four fields it had. Now its message has an origin.
UPDATE turns SET details = json_set(json_remove(details, '$.firing'), '$.origin', json_object(
    'kind', iif(json_extract(details, '$.firing.verbatim'), 'reminder', 'schedule'),
    -- The event id is schedule:ID:DUE.
    'reference', CAST(CAST(substr(event_id, 10) AS INTEGER) AS TEXT),
    'title', json_extract(details, '$.firing.name'),
    'note', coalesce(json_extract(details, '$.firing.label'), ''),
    'unattended', json('true')
)) WHERE json_type(details, '$.firing') = 'object';

UPDATE turns SET details = json_patch(json_remove(details, '$.step'), json_object(
    'origin', json_object(
        'kind', 'task',
        'reference', CAST(json_extract(details, '$.step.task') AS TEXT),
        'title', printf('Task %d, step %d of %d: %s',
            json_extract(details, '$.step.task'), json_extract(details, '$.step.number'),
            json_extract(details, '$.step.total'), json_extract(details, '$.step.name')),
        'details', json_extract(details, '$.step.prompt')),
    'assignment', json_object(
        'kind_reason', json_extract(details, '$.step.kind_reason'),
        'skills', json(json_extract(details, '$.step.skills')),
        'used', json(json_extract(details, '$.step.used')))
)) WHERE json_type(details, '$.step') = 'object';

-- It matters only to a question that has yet to be answered.
UPDATE turns SET details = json_set(details, '$.origin', json_object('kind', 'ask'))
WHERE status IN ('open', 'waiting') AND json_type(details, '$.origin') IS NULL
    AND conversation_id IN (SELECT id FROM conversations WHERE channel = 'ask');
UPDATE turns SET details = json_set(json_remove(details, '$.one_shot'), '$.origin',
    json_object('kind', 'client'))
WHERE json_extract(details, '$.one_shot');

-- A step's history is now made from its task, and a client's is of no use once its request has
-- ended. The column stays, unused, since dropping it would write every turn again.
UPDATE turns SET client_history = NULL WHERE client_history IS NOT NULL;

ALTER TABLE turns ADD COLUMN origin TEXT
    AS (coalesce(json_extract(details, '$.origin.kind'), 'chat'));
ALTER TABLE turns ADD COLUMN unattended INTEGER
    AS (coalesce(json_extract(details, '$.origin.unattended'), 0));

DROP INDEX outside_turns;
CREATE INDEX outside_turns ON turns (conversation_id, seq)
    WHERE instr(details, '"quote":') OR instr(details, '"files":') OR origin = 'client';

-- News of learning goes straight to the outbox. Only accounts and the owner have a private chat.
CREATE TEMPORARY TABLE news AS SELECT id, message,
    iif(instr(person, ':'), substr(person, 1, instr(person, ':') - 1), 'terminal') AS channel,
    iif(instr(person, ':'), 'private-to:' || substr(person, instr(person, ':') + 1), 'main') AS chat
FROM notices
WHERE coalesce(person, 'owner') = 'owner' OR person GLOB 'telegram:*' OR person GLOB 'slack:*';
INSERT OR IGNORE INTO conversations (channel, chat, thread, updated_at)
SELECT channel, chat, '', strftime('%s') FROM news;
INSERT INTO outbox (conversation_id, raw, chunk, created_at)
SELECT c.id, 1, message, strftime('%s') FROM news JOIN conversations c USING (channel, chat)
WHERE thread = '' ORDER BY news.id;
DROP TABLE news;
DROP TABLE notices;
