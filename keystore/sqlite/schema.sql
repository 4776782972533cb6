-- Times are microseconds since 1970, in UTC.
CREATE TABLE IF NOT EXISTS saferetry_operations (
    id          TEXT    NOT NULL PRIMARY KEY,
    key         TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    version     INTEGER NOT NULL,
    provider    TEXT    NOT NULL,
    owner       TEXT    NOT NULL,
    created     INTEGER NOT NULL,
    updated     INTEGER NOT NULL,
    key_expires INTEGER,
    due         INTEGER,
    purged      INTEGER NOT NULL,
    sealed      BLOB    NOT NULL
);
CREATE INDEX IF NOT EXISTS saferetry_operations_list ON saferetry_operations (provider, state, purged, created, id);
CREATE INDEX IF NOT EXISTS saferetry_operations_due ON saferetry_operations (owner, due, id) WHERE due IS NOT NULL;

CREATE TABLE IF NOT EXISTS saferetry_secrets (
    number  INTEGER NOT NULL PRIMARY KEY,
    label   TEXT    NOT NULL UNIQUE,
    retired INTEGER NOT NULL
);

-- Not PRAGMA user_version, which belongs to an application that shares the file.
-- The first row's "store" tells this file from that of another store.
CREATE TABLE IF NOT EXISTS saferetry_schema (version INTEGER NOT NULL PRIMARY KEY, store TEXT NOT NULL DEFAULT (hex(randomblob(16))));
INSERT INTO saferetry_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
