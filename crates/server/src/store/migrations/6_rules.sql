-- `place` is a session's id or a project's folder.
CREATE TABLE rules (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    effect       TEXT NOT NULL,
    kind         TEXT NOT NULL,
    pattern      TEXT NOT NULL,
    scope        TEXT NOT NULL,
    place        TEXT NOT NULL,
    reason       TEXT NOT NULL DEFAULT '',
    expires_at   INTEGER,
    uses         INTEGER NOT NULL DEFAULT 0,
    last_used_at INTEGER,
    UNIQUE (effect, kind, pattern, scope, place)
) STRICT;

-- Network rules keep their ids, and no removed one's id is given out again.
INSERT INTO sqlite_sequence SELECT 'rules', seq FROM sqlite_sequence WHERE name = 'network_rules';
INSERT INTO rules (id, effect, kind, pattern, scope, place)
SELECT id, 'allow', 'host', host || ':' || port, 'project', project FROM network_rules;
DROP TABLE network_rules;
