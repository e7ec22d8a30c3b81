CREATE TABLE notes (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    text TEXT NOT NULL,
    thread TEXT REFERENCES threads (id) ON DELETE CASCADE,
    written_at DOUBLE PRECISION NOT NULL,
    used_at DOUBLE PRECISION NOT NULL,
    uses BIGINT NOT NULL
);

CREATE INDEX notes_by_folder ON notes (folder);
