ALTER TABLE skill_settings ADD COLUMN locked INTEGER NOT NULL DEFAULT 0;
-- If set, only that person or group has the skill.
ALTER TABLE skill_settings ADD COLUMN scope TEXT;

-- Proposals that wait for review, and what became of them.
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    status TEXT NOT NULL DEFAULT 'pending',
    -- Whose words it comes from.
    scope TEXT NOT NULL,
    -- The rest, as JSON.
    proposal TEXT NOT NULL,
    created_at REAL NOT NULL,
    decided_by TEXT
);
