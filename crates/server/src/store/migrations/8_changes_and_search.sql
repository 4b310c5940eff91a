-- What each turn did to each file. `before` and `after` are nodes of the snapshot store.
CREATE TABLE changed_files (
    session_id TEXT NOT NULL,
    turn       TEXT NOT NULL,
    ended_at   INTEGER NOT NULL,
    -- Another session's turn overlapped, and may have made this change.
    uncertain  INTEGER NOT NULL,
    root       BLOB NOT NULL,
    path       BLOB NOT NULL,
    before     BLOB,
    after      BLOB,
    UNIQUE (session_id, turn, path)
) STRICT;
CREATE INDEX changed_files_by_root ON changed_files (root, ended_at);

-- The snapshot at which the user last looked at a session's changes.
CREATE TABLE seen_changes (session_id TEXT PRIMARY KEY, tree TEXT NOT NULL) STRICT;

-- The words of chat rows. A row of `search_text` has the rowid of its row in `search_rows`.
CREATE TABLE search_rows (
    id         INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    item_id    TEXT NOT NULL,
    at         INTEGER NOT NULL,
    UNIQUE (session_id, item_id)
) STRICT;
-- The start of a word is looked up as it is typed, and a short one fits many words.
CREATE VIRTUAL TABLE search_text USING fts5 (text, prefix = '2 3 4', content = '', contentless_delete = 1);
CREATE TRIGGER search_rows_removed AFTER DELETE ON search_rows BEGIN
    DELETE FROM search_text WHERE rowid = old.id;
END;
