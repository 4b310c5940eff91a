ALTER TABLE devices ADD COLUMN rights TEXT NOT NULL DEFAULT 'full';
-- A script's token can never gain a key. Earlier ones cannot be told from browsers.
ALTER TABLE devices ADD COLUMN is_script INTEGER NOT NULL DEFAULT 0;
-- The key that it signs with now, in hex.
ALTER TABLE devices ADD COLUMN public_key TEXT;

-- Every key that a device has had. They outlive it, so that its decisions can still be verified.
CREATE TABLE device_keys (
    device_id  TEXT NOT NULL,
    public_key TEXT NOT NULL,
    PRIMARY KEY (device_id, public_key)
) STRICT, WITHOUT ROWID;

-- The signed requests that were carried out, for as long as their signatures are fresh.
CREATE TABLE spent_signatures (
    device_id TEXT NOT NULL,
    nonce     TEXT NOT NULL,
    signed_at INTEGER NOT NULL,
    PRIMARY KEY (device_id, nonce)
) STRICT, WITHOUT ROWID;
CREATE INDEX spent_signatures_by_age ON spent_signatures (signed_at);
