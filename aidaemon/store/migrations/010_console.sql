-- Links that have yet to be used, and the browsers that they signed in.
CREATE TABLE sign_ins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Of the link's code or the browser's cookie, so that a copy of this file lets nobody in.
    digest TEXT NOT NULL UNIQUE,
    -- NULL for a link.
    browser TEXT,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL
);

-- What was sent to a conversation in the console, apart from the replies that its turns hold.
CREATE TABLE console_posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL REFERENCES conversations,
    outgoing TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX console_posts_by_conversation ON console_posts (conversation_id, at);
