-- Running agents have the proxy's address in their environment, so it must come back on the same port.
CREATE TABLE proxy_port (
    id   INTEGER PRIMARY KEY CHECK (id = 1),
    port INTEGER NOT NULL
) STRICT;

CREATE TABLE proxy_logins (
    session_id    TEXT PRIMARY KEY,
    password_hash BLOB NOT NULL
) STRICT;

CREATE TABLE network_rules (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    host    TEXT NOT NULL,
    port    INTEGER NOT NULL,
    UNIQUE (project, host, port)
) STRICT;
