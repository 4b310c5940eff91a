-- Each `record` and `item` is JSON.

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    ended      INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_age ON sessions (ended, updated_at);

-- Every message ever accepted, so that a retry is not queued again.
CREATE TABLE messages (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Open prompts, and the ledger: the closed ones.
CREATE TABLE prompts (
    id         TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    agent_key  TEXT NOT NULL,
    closed_at  INTEGER,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX prompts_by_key ON prompts (session_id, agent_key);
CREATE INDEX prompts_by_time ON prompts (closed_at);

CREATE TABLE items (
    session_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    revision   INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    item       TEXT NOT NULL,
    UNIQUE (session_id, id)
) STRICT;
CREATE INDEX items_by_place ON items (session_id, seq);
CREATE INDEX items_by_revision ON items (session_id, revision);
