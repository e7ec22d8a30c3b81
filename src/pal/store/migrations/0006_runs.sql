CREATE TABLE runs (
    id TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    agent TEXT NOT NULL,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    root TEXT NOT NULL,
    host TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    leg BIGINT NOT NULL,
    wanted TEXT NOT NULL,
    pause TEXT NOT NULL,
    error TEXT NOT NULL,
    dispatched BIGINT NOT NULL,
    wake_at DOUBLE PRECISION,
    request_key TEXT UNIQUE
);

CREATE INDEX runs_by_time ON runs (created_at, id);

CREATE INDEX runs_by_agent ON runs (agent, created_at, id);

CREATE INDEX runs_by_status ON runs (status, created_at, id);

CREATE INDEX runs_by_root ON runs (root);

CREATE TABLE run_orders (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    body TEXT NOT NULL
);

CREATE TABLE tails (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    text TEXT NOT NULL
);

CREATE TABLE meters (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope, name)
);

CREATE TABLE reservations (
    run TEXT NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    most DOUBLE PRECISION NOT NULL,
    least DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (run, scope, name)
);

CREATE TABLE records (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);
