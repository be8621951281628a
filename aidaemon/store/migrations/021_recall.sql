-- What recall searches. All of it is made from turns and imported messages, and goes when they change.

-- Passages belong to a shelf, so that a search never touches another's, and one row moves them all.
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    project TEXT NOT NULL,
    -- Goes up when something is taken off it, so that what was read of it is read again.
    removals INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX shelves_by_scope ON shelves (scope, project);

-- A source is a turn's seq, or an imported message's id with a minus sign.
CREATE TABLE unindexed (source INTEGER PRIMARY KEY);

CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf INTEGER NOT NULL,
    source INTEGER NOT NULL,
    -- Its number within the source.
    part INTEGER NOT NULL,
    -- Sorts by conversation, and within one by time.
    place INTEGER NOT NULL,
    at INTEGER NOT NULL,
    size INTEGER NOT NULL,
    -- It ends with a question.
    asks INTEGER NOT NULL,
    role TEXT NOT NULL,
    speaker TEXT NOT NULL,
    mark TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_shelf ON passages (shelf);
CREATE INDEX passages_by_source ON passages (source);

-- Each term starts with its shelf's id.
CREATE VIRTUAL TABLE passage_search USING fts5 (
    terms, detail = none, columnsize = 0, tokenize = "ascii tokenchars '_+#'"
);

CREATE TABLE passage_vectors (
    passage INTEGER PRIMARY KEY,
    -- A byte for each dimension. Empty if the encoder refused the text.
    vector BLOB NOT NULL
);

CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    DELETE FROM passage_search WHERE rowid = old.id;
    DELETE FROM passage_vectors WHERE passage = old.id;
    UPDATE shelves SET removals = removals + 1 WHERE id = old.shelf;
END;

CREATE TRIGGER turn_changed AFTER UPDATE OF status, text, reply, details, trace ON turns
WHEN new.kind = 'chat' AND new.status IN ('done', 'failed') AND (
    new.status != old.status OR new.text != old.text OR new.reply != old.reply
    OR new.details != old.details
    OR coalesce(json_extract(new.trace, '$.mark'), '') != coalesce(json_extract(old.trace, '$.mark'), '')
) BEGIN
    DELETE FROM passages WHERE source = new.seq;
    INSERT OR IGNORE INTO unindexed VALUES (new.seq);
END;

CREATE TRIGGER turn_removed AFTER DELETE ON turns BEGIN
    DELETE FROM passages WHERE source = old.seq;
END;

CREATE TRIGGER imported_added AFTER INSERT ON imported BEGIN
    INSERT OR IGNORE INTO unindexed VALUES (-new.id);
END;

CREATE TRIGGER imported_changed AFTER UPDATE OF text, mark ON imported
WHEN new.text != old.text OR new.mark != old.mark BEGIN
    DELETE FROM passages WHERE source = -new.id;
    INSERT OR IGNORE INTO unindexed VALUES (-new.id);
END;

CREATE TRIGGER imported_removed AFTER DELETE ON imported BEGIN
    DELETE FROM passages WHERE source = -old.id;
END;

INSERT INTO unindexed SELECT seq FROM turns WHERE kind = 'chat' AND status IN ('done', 'failed');
INSERT INTO unindexed SELECT -id FROM imported;
