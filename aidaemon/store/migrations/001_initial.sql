-- Times are seconds since the epoch. A scope is 'person:ID' or 'group:ID'.

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread TEXT NOT NULL,
    model TEXT,
    -- Turns up to this one are no longer sent: the summary stands for them.
    history_after INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '',
    -- JSON lists of skill ids: active in the last turn, and chosen for the next.
    active_skills TEXT NOT NULL DEFAULT '[]',
    next_skills TEXT NOT NULL DEFAULT '[]',
    -- Recognises a client that sends its own history with each request.
    fingerprint TEXT,
    updated_at REAL NOT NULL,
    UNIQUE (channel, chat, thread)
);
CREATE INDEX conversations_by_fingerprint ON conversations (fingerprint)
    WHERE fingerprint IS NOT NULL;

-- An open turn is an inbox row.
CREATE TABLE turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    event_id TEXT,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    scope TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The rest of the message, as JSON.
    details TEXT NOT NULL,
    client_history TEXT,
    received_at REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'open',
    attempts INTEGER NOT NULL DEFAULT 0,
    started_call TEXT,
    reply TEXT NOT NULL DEFAULT '',
    trace TEXT NOT NULL DEFAULT '{}',
    finished_at REAL,
    UNIQUE (conversation_id, event_id)
);
CREATE INDEX turns_by_conversation ON turns (conversation_id, seq);
CREATE INDEX open_turns ON turns (conversation_id, seq) WHERE status = 'open';
CREATE VIRTUAL TABLE turn_search USING fts5 (
    words, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

-- What the model and the tools said within a turn.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    turn_seq INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    message TEXT NOT NULL
);
CREATE INDEX steps_by_turn ON steps (turn_seq);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    turn_seq INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- The standing grant that a yes gives or offers, as JSON.
    grant_offer TEXT,
    -- Where the question went, if not to the turn's own conversation.
    asked_in INTEGER REFERENCES conversations,
    answerer_role TEXT NOT NULL DEFAULT 'owner',
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    answered_by TEXT
);
CREATE INDEX approvals_by_turn ON approvals (turn_seq);
CREATE UNIQUE INDEX one_pending_approval_a_turn ON approvals (turn_seq) WHERE status = 'pending';

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    person TEXT NOT NULL,
    created_at REAL NOT NULL
);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    chunk TEXT NOT NULL,
    created_at REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0,
    error TEXT,
    failed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX outbox_by_conversation ON outbox (conversation_id, id);

CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    category TEXT NOT NULL,
    key TEXT NOT NULL,
    -- Category and key with case and separators folded.
    identity TEXT NOT NULL,
    value TEXT NOT NULL,
    author TEXT NOT NULL,
    updated_at REAL NOT NULL,
    UNIQUE (scope, identity)
);
CREATE INDEX facts_by_age ON facts (scope, updated_at);
CREATE INDEX facts_by_category ON facts (scope, category);
CREATE VIRTUAL TABLE fact_search USING fts5 (
    words, tokenize = 'porter unicode61 remove_diacritics 2'
);

-- A cache of parsed headers, so that a start reads only the files that changed.
CREATE TABLE skill_files (
    path BLOB PRIMARY KEY,
    signature TEXT NOT NULL,
    parsed TEXT NOT NULL
);

CREATE TABLE skill_versions (
    skill_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL,
    -- NULL when the change was found on disk.
    author TEXT,
    created_at REAL NOT NULL,
    compressed BLOB NOT NULL,
    PRIMARY KEY (skill_id, revision)
);

CREATE TABLE skill_settings (
    skill_id TEXT PRIMARY KEY,
    enabled INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE activations (
    turn_seq INTEGER NOT NULL,
    skill_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    cause TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX activations_by_time ON activations (at, skill_id);

CREATE TABLE usage (
    at REAL NOT NULL,
    purpose TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    completion_tokens INTEGER NOT NULL,
    estimated INTEGER NOT NULL
);
CREATE INDEX usage_by_time ON usage (at);
