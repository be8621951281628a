-- A raw row holds a whole message, which gives way to its parts when its turn comes.
ALTER TABLE outbox ADD COLUMN raw INTEGER NOT NULL DEFAULT 0;
-- Keeps a part where its message was: that row's id or position, and then the part's number.
ALTER TABLE outbox ADD COLUMN position TEXT;
-- It failed because the bot may not write there, and is tried again when someone there writes.
ALTER TABLE outbox ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
