-- Ids are never reused, since a run's event id is made from one.
CREATE TABLE schedules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    -- Who made it. The account is empty for the owner at the terminal or over HTTP.
    person TEXT NOT NULL,
    account TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The text is sent as it is, and not run as a prompt.
    verbatim INTEGER NOT NULL,
    -- As it was given. Durations and intervals count from set_at.
    timing TEXT NOT NULL,
    timezone TEXT NOT NULL,
    set_at REAL NOT NULL,
    catch_up TEXT NOT NULL,
    next_at REAL NOT NULL,
    -- When next_at was worked out, which shows whether the clock has been set back since.
    planned_at REAL NOT NULL,
    paused INTEGER NOT NULL,
    -- The run whose outcome has not been counted yet.
    turn_id TEXT,
    failures INTEGER NOT NULL,
    -- What last went wrong.
    note TEXT NOT NULL
);
CREATE INDEX schedules_by_scope ON schedules (scope);
