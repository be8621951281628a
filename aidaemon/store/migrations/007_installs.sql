-- A revision holds only a skill's text. For an installed skill, this holds the rest.
CREATE TABLE skill_folders (
    skill_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    folder_hash TEXT NOT NULL,
    packed BLOB NOT NULL,
    -- Its entry in the lockfile, as JSON.
    pin TEXT NOT NULL,
    PRIMARY KEY (skill_id, revision)
);
