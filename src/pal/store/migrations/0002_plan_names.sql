CREATE TABLE thread_names (
    thread TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    folder TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (folder, name)
);

CREATE INDEX blob_owners_by_hash ON blob_owners (hash);
