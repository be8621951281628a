-- As chosen with /project and /agent.
ALTER TABLE conversations ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN agent TEXT NOT NULL DEFAULT '';
-- The project whose text the history holds.
ALTER TABLE conversations ADD COLUMN held_project TEXT NOT NULL DEFAULT '';

-- How far a task has come is not stored: its turns tell.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    project TEXT NOT NULL,
    -- What asked for it, so that a request that is repeated starts no second one.
    origin TEXT NOT NULL UNIQUE,
    -- As JSON. A later edit to the workflow's file doesn't change it.
    plan TEXT NOT NULL,
    created_at REAL NOT NULL
);

-- A step that is tried again has several.
CREATE TABLE task_turns (
    turn_seq INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    step INTEGER NOT NULL
);
CREATE INDEX task_turns_by_task ON task_turns (task_id);
