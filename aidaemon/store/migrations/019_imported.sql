-- Messages from a person's past with another assistant.
CREATE TABLE imported (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    conversation TEXT NOT NULL,
    at REAL NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    mark TEXT NOT NULL,
    -- Of the message as it came, so that importing it again brings back nothing that was forgotten.
    digest BLOB NOT NULL,
    UNIQUE (scope, digest)
);
