-- This server's key for links, in hex. It is the same as a home and as a machine.
CREATE TABLE link_key (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    secret TEXT NOT NULL,
    public TEXT NOT NULL
) STRICT;

CREATE TABLE invitations (
    secret_hash BLOB PRIMARY KEY,
    expires_at  INTEGER NOT NULL,
    is_reusable INTEGER NOT NULL
) STRICT;

-- Every machine that has joined this home. `standing` is listed, lapsed or removed.
-- `shown` is JSON: its sessions and prompts as it last told them. It is only a copy.
CREATE TABLE machines (
    id           TEXT PRIMARY KEY,
    public_key   TEXT NOT NULL UNIQUE,
    name         TEXT NOT NULL,
    standing     TEXT NOT NULL,
    is_temporary INTEGER NOT NULL,
    version      TEXT NOT NULL,
    last_seen_at INTEGER NOT NULL,
    shown        TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- The answers that this home has passed to a machine. `outcome` is JSON.
CREATE TABLE machine_answers (
    request_id  TEXT NOT NULL,
    response_id TEXT NOT NULL,
    name        TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    PRIMARY KEY (request_id, response_id)
) STRICT, WITHOUT ROWID;

-- The messages that a machine has yet to take. `ask` is JSON, as it goes on the link.
CREATE TABLE machine_messages (
    machine_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    ask        TEXT NOT NULL,
    was_sent   INTEGER NOT NULL DEFAULT 0,
    refusal    TEXT,
    UNIQUE (machine_id, id)
) STRICT;

-- Who asked, for the machines' decisions in `prompts`.
CREATE TABLE machine_askers (session_id TEXT PRIMARY KEY, asker TEXT NOT NULL) STRICT;

-- The home that this server has joined.
CREATE TABLE membership (
    id         INTEGER PRIMARY KEY CHECK (id = 1),
    route      TEXT NOT NULL,
    home_key   TEXT NOT NULL,
    machine_id TEXT NOT NULL,
    name       TEXT NOT NULL
) STRICT;

-- The decisions of which that home has no copy, or an outdated one.
CREATE TABLE uncopied_decisions (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    request_id TEXT NOT NULL UNIQUE
) STRICT;

CREATE TRIGGER copy_new_decision AFTER INSERT ON prompts
WHEN new.closed_at IS NOT NULL AND EXISTS (SELECT 1 FROM membership)
BEGIN
    INSERT INTO uncopied_decisions (request_id) VALUES (new.id);
END;

CREATE TRIGGER copy_changed_decision AFTER UPDATE ON prompts
WHEN new.closed_at IS NOT NULL AND EXISTS (SELECT 1 FROM membership)
BEGIN
    DELETE FROM uncopied_decisions WHERE request_id = new.id;
    INSERT INTO uncopied_decisions (request_id) VALUES (new.id);
END;

-- What `beckon phone` chose. `way` is JSON, and `url` the address that it last had.
CREATE TABLE way_in (
    id         INTEGER PRIMARY KEY CHECK (id = 1),
    way        TEXT NOT NULL,
    url        TEXT NOT NULL,
    former_url TEXT
) STRICT;

-- Why the push service refused the last notification.
ALTER TABLE push_subscriptions ADD COLUMN problem TEXT;
