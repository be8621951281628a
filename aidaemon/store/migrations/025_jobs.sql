-- Ids are never reused, since the event id of the turn that follows a job is made from one.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    scope TEXT NOT NULL,
    person TEXT NOT NULL,
    project TEXT NOT NULL,
    -- The turn that started it. If that followed another job, `chain` is the first of those turns.
    turn_id TEXT NOT NULL,
    chain TEXT NOT NULL,
    -- Which run of the daemon holds it.
    run TEXT NOT NULL,
    command TEXT NOT NULL,
    -- The marks of the strangers' text that may have prompted it, and that may be in its output.
    prompted TEXT NOT NULL,
    started_at REAL NOT NULL,
    mark TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'running',
    exit_code INTEGER,
    -- What ended it, if it did not end by itself.
    cause TEXT NOT NULL DEFAULT '',
    ended_at REAL,
    -- How many characters it has printed, and the last of them.
    printed INTEGER NOT NULL DEFAULT 0,
    log TEXT NOT NULL DEFAULT ''
);
CREATE INDEX jobs_by_conversation ON jobs (conversation_id);
