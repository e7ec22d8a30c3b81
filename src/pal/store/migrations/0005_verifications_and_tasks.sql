CREATE TABLE verifications (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    ran_at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL
);

CREATE INDEX verifications_by_folder ON verifications (folder, ran_at);

CREATE TABLE tasks (
    folder TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
