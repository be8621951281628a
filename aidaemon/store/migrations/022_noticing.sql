-- The messages that have yet to be read for facts. Older ones never are.
CREATE TABLE unread (
    turn_seq INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    tries INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0
);

-- Set for a standing instruction: '*' for all in its scope, or one person. Older facts stay facts.
ALTER TABLE facts ADD COLUMN holds_for TEXT;
CREATE INDEX instructions ON facts (scope, holds_for) WHERE holds_for IS NOT NULL;
