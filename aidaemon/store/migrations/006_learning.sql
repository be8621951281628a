-- What learning has made of some turns, or has tried to.
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    state TEXT NOT NULL,
    -- The rest, as JSON.
    details TEXT NOT NULL
);

-- News of it that has yet to reach the outbox, since a command may promote while no daemon runs.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- NULL for the owners.
    person TEXT,
    message TEXT NOT NULL
);

CREATE INDEX chat_turns_by_scope ON turns (scope, seq) WHERE kind = 'chat';
CREATE INDEX commands ON turns (conversation_id, seq) WHERE kind != 'chat';
-- Where others' words came in. JSON columns hold only what differs from the defaults.
CREATE INDEX outside_turns ON turns (conversation_id, seq)
    WHERE instr(details, '"quote":') OR instr(details, '"files":') OR instr(details, '"one_shot":');
CREATE INDEX outside_steps ON steps (turn_seq) WHERE instr(message, '"untrusted":');
CREATE INDEX activations_by_skill ON activations (skill_id, turn_seq);

-- Which turn a platform's message answers, so that a reaction to it can rate that turn.
ALTER TABLE outbox ADD COLUMN turn_id TEXT;
CREATE TABLE sent_replies (
    channel TEXT NOT NULL,
    message TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    PRIMARY KEY (channel, message)
) WITHOUT ROWID;
