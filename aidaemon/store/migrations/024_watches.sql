-- A URL, or a skill's script with its arguments. The schedule then runs only when that changes.
ALTER TABLE schedules ADD COLUMN watch TEXT NOT NULL DEFAULT '';
-- A check of it is due, or under way.
ALTER TABLE schedules ADD COLUMN checking INTEGER NOT NULL DEFAULT 0;
-- How many checks in a row have failed, and why the last did.
ALTER TABLE schedules ADD COLUMN failed_checks INTEGER NOT NULL DEFAULT 0;
ALTER TABLE schedules ADD COLUMN check_problem TEXT NOT NULL DEFAULT '';

-- What the last run found, with its mark, and the project whose text it may hold.
ALTER TABLE schedules ADD COLUMN finding TEXT NOT NULL DEFAULT '';
ALTER TABLE schedules ADD COLUMN finding_mark TEXT NOT NULL DEFAULT '';
ALTER TABLE schedules ADD COLUMN finding_project TEXT NOT NULL DEFAULT '';
ALTER TABLE schedules ADD COLUMN found_at REAL NOT NULL DEFAULT 0;
-- The last run's last tool call failed.
ALTER TABLE schedules ADD COLUMN stumbled INTEGER NOT NULL DEFAULT 0;

-- What each watch last saw. It is large, and so apart from what is listed.
CREATE TABLE baselines (
    schedule_id INTEGER PRIMARY KEY REFERENCES schedules ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- The text, or for a feed a hash of each entry's id.
    seen TEXT NOT NULL,
    -- Of what counts in the text, and of the bytes that it was read from.
    digest TEXT NOT NULL,
    body_digest TEXT NOT NULL,
    etag TEXT NOT NULL,
    modified TEXT NOT NULL,
    -- Changes that no run has dealt with yet.
    untold TEXT NOT NULL
);
