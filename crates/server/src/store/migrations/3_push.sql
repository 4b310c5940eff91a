-- The server's VAPID key, in PKCS #8. Subscriptions are bound to it.
CREATE TABLE push_key (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    pkcs8 BLOB NOT NULL
) STRICT;

-- A device's Web Push subscription, which goes when the device is revoked.
CREATE TABLE push_subscriptions (
    device_id TEXT PRIMARY KEY REFERENCES devices (id) ON DELETE CASCADE,
    endpoint  TEXT NOT NULL UNIQUE,
    p256dh    BLOB NOT NULL,
    auth      BLOB NOT NULL
) STRICT;
