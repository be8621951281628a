CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    skill_id TEXT NOT NULL,
    text TEXT NOT NULL,
    -- 'named', 'loaded' or 'approved'; or 'wrong' for a request that the skill doesn't serve.
    cause TEXT NOT NULL,
    created_at REAL NOT NULL,
    UNIQUE (scope, skill_id, text)
);

-- NULL leaves it to the skill's header.
ALTER TABLE skill_settings ADD COLUMN mode TEXT;

CREATE TABLE conversation_skills (
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    skill_id TEXT NOT NULL,
    -- 'pinned' or 'blocked'.
    state TEXT NOT NULL,
    PRIMARY KEY (conversation_id, skill_id)
);

-- 1 for a good answer and -1 for a bad one, as its person said.
ALTER TABLE turns ADD COLUMN rating INTEGER;
