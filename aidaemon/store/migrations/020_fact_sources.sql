-- Where a fact came from: 'typed', 'saved' or 'noticed'. Nothing says so for the older ones.
ALTER TABLE facts ADD COLUMN source TEXT NOT NULL DEFAULT 'unknown';
-- The message that it came from, and for a noticed fact the words in it that back it.
ALTER TABLE facts ADD COLUMN turn_id TEXT;
ALTER TABLE facts ADD COLUMN quote TEXT NOT NULL DEFAULT '';
