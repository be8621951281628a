-- The chat in which an account, such as telegram:123, is written to in private.
CREATE TABLE private_chats (account TEXT PRIMARY KEY, chat TEXT NOT NULL) WITHOUT ROWID;

-- Until now, a private chat always went by its user's id.
INSERT INTO private_chats
SELECT DISTINCT channel || ':' || chat, chat FROM conversations
WHERE (channel = 'telegram' AND chat NOT GLOB '-*') OR (channel = 'slack' AND chat GLOB '[UW]*');
