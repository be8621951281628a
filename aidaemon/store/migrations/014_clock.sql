-- How far a schedule had got when the clock was set back, in case that is put right.
ALTER TABLE schedules ADD COLUMN reached_at REAL NOT NULL DEFAULT 0;
