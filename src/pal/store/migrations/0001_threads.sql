CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    head TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    used_at DOUBLE PRECISION NOT NULL
);

CREATE INDEX threads_by_folder ON threads (folder, used_at);

CREATE TABLE events (
    thread TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    kind TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (thread, seq)
);

CREATE INDEX events_by_kind ON events (thread, kind);

CREATE TABLE heads (
    thread TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (thread, name)
);

CREATE TABLE leases (
    thread TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    fence BIGINT NOT NULL,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE inbox (
    thread TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    body TEXT,
    PRIMARY KEY (thread, id)
);

CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    data BYTEA NOT NULL
);

CREATE TABLE blob_owners (
    thread TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    hash TEXT NOT NULL REFERENCES blobs (hash),
    PRIMARY KEY (thread, hash)
);
