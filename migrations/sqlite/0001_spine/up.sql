-- Times are UTC. The two migration folders hold the same tables under the same names.

CREATE TABLE identity (
    id TEXT NOT NULL PRIMARY KEY,
    -- Why nothing may run, after a restore or a move.
    standstill TEXT
);

CREATE TABLE blobs (
    sha256 TEXT NOT NULL PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE snapshots (
    id TEXT NOT NULL PRIMARY KEY,
    manifest TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL
);

-- A run's id is its batch ID, so it is never given out twice.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root_id BIGINT NOT NULL,
    parent_id BIGINT REFERENCES runs (id),
    path TEXT NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    definition TEXT NOT NULL,
    kind TEXT NOT NULL,
    environment TEXT NOT NULL,
    business_date DATE NOT NULL,
    state TEXT NOT NULL,
    snapshot_id TEXT NOT NULL REFERENCES snapshots (id),
    started_by TEXT NOT NULL,
    nonce TEXT NOT NULL,
    params TEXT NOT NULL DEFAULT '{}',
    outputs TEXT NOT NULL DEFAULT '{}',
    note TEXT,
    error TEXT,
    waived BOOLEAN NOT NULL DEFAULT FALSE,
    cancelled_by TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    not_before TIMESTAMP,
    rows_read BIGINT NOT NULL DEFAULT 0,
    rows_written BIGINT NOT NULL DEFAULT 0,
    rows_rejected BIGINT NOT NULL DEFAULT 0,
    queued_at TIMESTAMP NOT NULL,
    started_at TIMESTAMP,
    finished_at TIMESTAMP,
    overrides TEXT NOT NULL DEFAULT '[]',
    wait TEXT NOT NULL DEFAULT '{}',
    fate TEXT NOT NULL DEFAULT 'null'
);
CREATE INDEX runs_with_a_fate ON runs (environment, definition) WHERE fate <> 'null';
CREATE INDEX runs_by_root ON runs (root_id);
CREATE INDEX runs_outermost ON runs (environment, id, name, state, started_by, business_date) WHERE parent_id IS NULL;
CREATE INDEX runs_by_date ON runs (environment, business_date, definition, state, id) WHERE parent_id IS NULL;
CREATE INDEX runs_by_state ON runs (environment, state, id) WHERE parent_id IS NULL;
CREATE INDEX runs_by_definition ON runs (environment, definition, id);
CREATE INDEX runs_by_snapshot ON runs (environment, snapshot_id, id);
CREATE INDEX runs_cancelled ON runs (root_id) WHERE cancelled_by IS NOT NULL;

-- One row for each outermost run: what it was started with, and which dispatcher holds it.
CREATE TABLE leases (
    run_id BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id),
    request TEXT NOT NULL,
    holder TEXT,
    epoch BIGINT NOT NULL,
    -- NULL once the run has ended; in the past while it is free to be taken.
    held_until TIMESTAMP,
    -- For a batch that does not overlap itself: whether this holder may run it.
    has_turn BOOLEAN NOT NULL DEFAULT FALSE,
    is_backfill BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX leases_open ON leases (held_until) WHERE held_until IS NOT NULL;

CREATE TABLE attempts (
    run_id BIGINT NOT NULL REFERENCES runs (id),
    number INTEGER NOT NULL,
    root_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    environment TEXT NOT NULL,
    pool TEXT NOT NULL,
    sole_writer_of TEXT,
    executor TEXT NOT NULL,
    snapshot_id TEXT NOT NULL REFERENCES snapshots (id),
    host TEXT,
    pid BIGINT,
    started_at TIMESTAMP NOT NULL,
    finished_at TIMESTAMP,
    rows_read BIGINT NOT NULL DEFAULT 0,
    rows_written BIGINT NOT NULL DEFAULT 0,
    rows_rejected BIGINT NOT NULL DEFAULT 0,
    bytes_read BIGINT NOT NULL DEFAULT 0,
    cpu_ms BIGINT NOT NULL DEFAULT 0,
    peak_memory_bytes BIGINT NOT NULL DEFAULT 0,
    bytes_to_read BIGINT NOT NULL DEFAULT 0,
    io_read_bytes BIGINT NOT NULL DEFAULT 0,
    io_written_bytes BIGINT NOT NULL DEFAULT 0,
    lock_wait_ms BIGINT NOT NULL DEFAULT 0,
    reading_ms BIGINT NOT NULL DEFAULT 0,
    slot_wait_ms BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    last_report BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, number)
);
CREATE INDEX attempts_by_root ON attempts (root_id);
CREATE INDEX attempts_open ON attempts (run_id) WHERE finished_at IS NULL;

CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id BIGINT NOT NULL,
    root_id BIGINT NOT NULL,
    attempt INTEGER NOT NULL,
    at TIMESTAMP NOT NULL,
    stream TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX logs_by_run ON logs (run_id, id);
CREATE INDEX logs_by_root ON logs (root_id, id);

CREATE TABLE sources (
    run_id BIGINT NOT NULL REFERENCES runs (id),
    position INTEGER NOT NULL,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    stored_sha256 TEXT,
    bytes BIGINT NOT NULL,
    rows_read BIGINT NOT NULL,
    rows_rejected BIGINT NOT NULL,
    PRIMARY KEY (run_id, position)
);
CREATE INDEX sources_by_hash ON sources (sha256);
CREATE INDEX sources_by_stored_hash ON sources (stored_sha256);

CREATE TABLE table_uses (
    run_id BIGINT NOT NULL REFERENCES runs (id),
    table_name TEXT NOT NULL,
    written BOOLEAN NOT NULL,
    connection TEXT,
    changes TEXT NOT NULL,
    PRIMARY KEY (run_id, table_name, written)
);
CREATE INDEX table_uses_by_table ON table_uses (table_name, run_id);

-- What the repository last knew of each warehouse's ledger, by the hash of the warehouse's location.
CREATE TABLE ledger_marks (
    location TEXT NOT NULL PRIMARY KEY,
    last_commit BIGINT,
    accepted_through BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE overrides (
    environment TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    reason TEXT,
    set_by TEXT NOT NULL,
    set_at TIMESTAMP NOT NULL,
    expires_at TIMESTAMP,
    PRIMARY KEY (environment, kind, name)
);

-- What servers run in each environment, and what is wrong with the working folder if that is not it.
CREATE TABLE adoptions (
    environment TEXT NOT NULL PRIMARY KEY,
    snapshot_id TEXT REFERENCES snapshots (id),
    problem TEXT,
    version TEXT
);

-- The servers that run, or lately did.
CREATE TABLE servers (
    id TEXT NOT NULL PRIMARY KEY,
    started_at TIMESTAMP NOT NULL,
    good_until TIMESTAMP NOT NULL,
    content TEXT NOT NULL
);

-- One row for each batch that has, or once had, a schedule or a trigger.
CREATE TABLE schedules (
    environment TEXT NOT NULL,
    name TEXT NOT NULL,
    rule TEXT NOT NULL,
    rule_since TIMESTAMP NOT NULL,
    through TIMESTAMP NOT NULL,
    pause TEXT NOT NULL,
    resumed_at TIMESTAMP,
    watched_at TIMESTAMP,
    problem TEXT,
    PRIMARY KEY (environment, name)
);

-- A slot that was run, or `count` of them that were skipped.
CREATE TABLE slots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    name TEXT NOT NULL,
    at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL,
    count BIGINT NOT NULL,
    business_date DATE NOT NULL,
    run_id BIGINT REFERENCES runs (id),
    skipped TEXT
);
CREATE INDEX slots_by_name ON slots (environment, name, id);
CREATE INDEX slots_skipped ON slots (environment, business_date) WHERE skipped IS NOT NULL;

-- The signals that have been consumed.
CREATE TABLE signals (
    environment TEXT NOT NULL,
    consumer TEXT NOT NULL,
    identity TEXT NOT NULL,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    at TIMESTAMP NOT NULL,
    PRIMARY KEY (environment, consumer, identity)
);

CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    root_id BIGINT,
    promise TEXT,
    subject TEXT NOT NULL,
    content TEXT NOT NULL,
    acknowledged_by TEXT,
    acknowledged_at TIMESTAMP
);
CREATE INDEX notices_by_environment ON notices (environment, id);
CREATE INDEX notices_by_root ON notices (root_id);
CREATE INDEX notices_by_promise ON notices (promise);

-- A notice on its way along one route.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    notice_id BIGINT NOT NULL REFERENCES notices (id),
    environment TEXT NOT NULL,
    route TEXT NOT NULL,
    purpose TEXT NOT NULL,
    level TEXT,
    escalation BOOLEAN NOT NULL,
    state TEXT NOT NULL,
    due_at TIMESTAMP NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    reached TEXT NOT NULL DEFAULT '[]',
    remark TEXT
);
CREATE INDEX deliveries_by_notice ON deliveries (notice_id);
CREATE INDEX deliveries_due ON deliveries (state, due_at);

-- The last event that each consumer of the outbox has handled.
CREATE TABLE cursors (
    consumer TEXT NOT NULL PRIMARY KEY,
    event_id BIGINT NOT NULL
);

CREATE TABLE secrets (
    environment TEXT NOT NULL,
    name TEXT NOT NULL,
    ciphertext TEXT NOT NULL,
    set_by TEXT NOT NULL,
    set_at TIMESTAMP NOT NULL,
    PRIMARY KEY (environment, name)
);

CREATE TABLE users (
    name TEXT NOT NULL PRIMARY KEY,
    role TEXT NOT NULL,
    email TEXT,
    password_hash TEXT,
    created_by TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    git_emails TEXT NOT NULL DEFAULT '[]',
    -- The OpenID provider's issuer, a space, and its identifier for the user.
    subject TEXT UNIQUE,
    is_disabled BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_name TEXT NOT NULL REFERENCES users (name),
    role TEXT NOT NULL,
    environment TEXT,
    reason TEXT,
    granted_by TEXT NOT NULL,
    granted_at TIMESTAMP NOT NULL,
    expires_at TIMESTAMP
);
CREATE INDEX grants_by_user ON grants (user_name);

CREATE TABLE sign_in_tries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    account TEXT NOT NULL,
    network TEXT NOT NULL,
    at TIMESTAMP NOT NULL
);

-- Sessions, API tokens and links. Only their SHA-256 is kept.
CREATE TABLE credentials (
    hash TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    user_name TEXT REFERENCES users (name),
    created_at TIMESTAMP NOT NULL,
    expires_at TIMESTAMP,
    -- For an inbox's token, which has no user: ENVIRONMENT/INBOX. For a user's: its label and reach, as JSON.
    scope TEXT
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TIMESTAMP NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL
);

CREATE TABLE audit (
    id BIGINT NOT NULL PRIMARY KEY,
    at TIMESTAMP NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    object TEXT NOT NULL,
    environment TEXT,
    detail TEXT NOT NULL,
    previous_hash TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_actor ON audit (lower(actor), id);
CREATE INDEX audit_by_time ON audit (at);

-- The audit log's last entry, so that the loss of its end shows.
CREATE TABLE audit_head (
    id BIGINT NOT NULL PRIMARY KEY,
    hash TEXT NOT NULL
);

-- A table that a run has finished loading for a business date. `asked_at` is when the run was called for.
CREATE TABLE loads (
    run_id BIGINT NOT NULL REFERENCES runs (id),
    table_name TEXT NOT NULL,
    environment TEXT NOT NULL,
    business_date DATE NOT NULL,
    asked_at TIMESTAMP NOT NULL,
    at TIMESTAMP NOT NULL,
    is_first BOOLEAN NOT NULL,
    PRIMARY KEY (run_id, table_name)
);
CREATE INDEX loads_by_table ON loads (environment, table_name, asked_at);
CREATE INDEX loads_by_date ON loads (environment, business_date, is_first, table_name);

-- Each table's last load for its latest business date.
CREATE TABLE freshness (
    environment TEXT NOT NULL,
    table_name TEXT NOT NULL,
    business_date DATE NOT NULL,
    asked_at TIMESTAMP NOT NULL,
    at TIMESTAMP NOT NULL,
    PRIMARY KEY (environment, table_name)
);

-- Each promise that has been watched. `kept` is NULL until it is kept or broken.
CREATE TABLE promises (
    environment TEXT NOT NULL,
    mart TEXT NOT NULL,
    business_date DATE NOT NULL,
    part BIGINT NOT NULL,
    listed_at TIMESTAMP NOT NULL,
    promised_at TIMESTAMP,
    arrived_at TIMESTAMP,
    kept BOOLEAN,
    told TEXT NOT NULL,
    forecasts TEXT NOT NULL,
    PRIMARY KEY (environment, mart, business_date, part)
);
CREATE INDEX promises_by_time ON promises (environment, listed_at, mart, kept);
CREATE INDEX promises_by_mart ON promises (environment, mart, listed_at);

CREATE TABLE announcements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    mart TEXT,
    text TEXT NOT NULL,
    posted_by TEXT NOT NULL,
    posted_at TIMESTAMP NOT NULL,
    expires_at TIMESTAMP NOT NULL
);

CREATE TABLE subscriptions (
    environment TEXT NOT NULL,
    mart TEXT NOT NULL,
    user_name TEXT NOT NULL REFERENCES users (name),
    only_delays BOOLEAN NOT NULL,
    PRIMARY KEY (environment, mart, user_name)
);

-- What the monitor has spoken up about, so that it does so once.
CREATE TABLE alarms (
    subject TEXT NOT NULL PRIMARY KEY,
    text TEXT NOT NULL
);

CREATE TABLE releases (
    version TEXT NOT NULL PRIMARY KEY,
    tag TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    snapshot_id TEXT NOT NULL REFERENCES snapshots (id),
    change_type TEXT NOT NULL,
    change_requests TEXT NOT NULL,
    commits TEXT NOT NULL,
    -- The nearest earlier releases in its git history.
    parents TEXT NOT NULL,
    notes TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    modified_at TIMESTAMP NOT NULL,
    -- The columns that each load gives.
    loads TEXT NOT NULL,
    -- For one that was imported: where it is from, and its test evidence.
    origin TEXT
);

-- `binding` is a hash of what was approved. An approval counts only while that is the same.
CREATE TABLE approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    version TEXT NOT NULL REFERENCES releases (version),
    environment TEXT NOT NULL,
    binding TEXT NOT NULL,
    approver TEXT NOT NULL,
    issued_by TEXT NOT NULL,
    git_emails TEXT NOT NULL,
    at TIMESTAMP NOT NULL
);

-- The last rehearsal of each release in each target.
CREATE TABLE rehearsals (
    version TEXT NOT NULL REFERENCES releases (version),
    environment TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (version, environment)
);

-- Promotions and rollbacks. An open one holds its environment.
CREATE TABLE moves (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    version TEXT REFERENCES releases (version),
    previous TEXT REFERENCES releases (version),
    actor TEXT NOT NULL,
    started_at TIMESTAMP NOT NULL,
    finished_at TIMESTAMP,
    alive_until TIMESTAMP NOT NULL,
    details TEXT NOT NULL,
    document TEXT,
    -- The frozen document, for archives.
    markdown TEXT,
    warehouses TEXT
);
CREATE INDEX moves_by_state ON moves (environment, state);

-- One file's way: by a job run, or into an inbox.
CREATE TABLE transfers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    run_id BIGINT REFERENCES runs (id),
    position INTEGER NOT NULL,
    inbox TEXT,
    carrier TEXT NOT NULL,
    state TEXT NOT NULL,
    to_name TEXT NOT NULL,
    to_sha256 TEXT,
    from_sha256 TEXT,
    searched TEXT NOT NULL,
    started_at TIMESTAMP NOT NULL,
    heard_at TIMESTAMP NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX transfers_by_environment ON transfers (environment, id);
CREATE INDEX transfers_by_run ON transfers (run_id, position);
CREATE INDEX transfers_by_inbox ON transfers (environment, inbox, started_at) WHERE inbox IS NOT NULL;
CREATE INDEX transfers_by_name ON transfers (environment, to_name) WHERE inbox IS NOT NULL;
CREATE INDEX transfers_by_hash ON transfers (to_sha256);
CREATE INDEX transfers_by_original ON transfers (from_sha256);
CREATE INDEX transfers_running ON transfers (environment) WHERE state = 'running';

-- A load's stages and checks, and what a back-out or a reload has taken back.
CREATE TABLE assays (
    run_id BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id),
    assay TEXT NOT NULL,
    reversal TEXT NOT NULL
);

-- The record's fingerprint and the values are age ciphertext.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    job TEXT NOT NULL,
    business_date DATE NOT NULL,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    file TEXT NOT NULL,
    line BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    made_by TEXT NOT NULL,
    made_at TIMESTAMP NOT NULL,
    withdrawn_by TEXT
);
CREATE INDEX corrections_by_job ON corrections (environment, job);

CREATE TABLE receipts (
    run_id BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id),
    environment TEXT NOT NULL,
    policy TEXT,
    at TIMESTAMP NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX receipts_by_policy ON receipts (environment, policy, run_id);

CREATE TABLE archives (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    table_name TEXT NOT NULL,
    first_date DATE,
    last_date DATE,
    sha256 TEXT NOT NULL,
    searched TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    content TEXT NOT NULL,
    successor BIGINT REFERENCES archives (id),
    approved_by TEXT,
    destroyed_at TIMESTAMP
);
CREATE INDEX archives_by_environment ON archives (environment, id);

-- The batch IDs that wrote an archive's rows.
CREATE TABLE archive_batches (
    batch_id BIGINT NOT NULL,
    archive_id BIGINT NOT NULL REFERENCES archives (id),
    PRIMARY KEY (batch_id, archive_id)
);

CREATE TABLE archive_copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    archive_id BIGINT NOT NULL REFERENCES archives (id),
    path TEXT NOT NULL,
    checked_at TIMESTAMP NOT NULL,
    problem TEXT,
    UNIQUE (archive_id, path)
);

-- The chain of custody.
CREATE TABLE archive_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    archive_id BIGINT NOT NULL REFERENCES archives (id),
    at TIMESTAMP NOT NULL,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX archive_events_by_archive ON archive_events (archive_id, id);

-- What binds is the warehouse's own table of holds. This is their history.
CREATE TABLE holds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    name TEXT NOT NULL,
    connection TEXT NOT NULL,
    table_name TEXT NOT NULL,
    row_condition TEXT,
    reason TEXT NOT NULL,
    placed_by TEXT NOT NULL,
    placed_at TIMESTAMP NOT NULL,
    lifted_by TEXT,
    lifted_at TIMESTAMP
);
CREATE UNIQUE INDEX holds_in_force ON holds (environment, name) WHERE lifted_at IS NULL;

-- Lineage. An ID below zero is a hash of what the row is about; a run of our own has its batch ID.
CREATE TABLE lineage_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    hash BIGINT NOT NULL UNIQUE,
    received_at TIMESTAMP NOT NULL,
    sender TEXT NOT NULL,
    content TEXT NOT NULL
);

-- Jobs and datasets. `wiring_id` is the one that a job has now.
CREATE TABLE lineage_nodes (
    id INTEGER NOT NULL PRIMARY KEY,
    environment TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    short_name TEXT NOT NULL,
    is_file BOOLEAN NOT NULL,
    searched TEXT NOT NULL,
    wiring_id BIGINT,
    content TEXT NOT NULL
);
CREATE INDEX lineage_nodes_by_name ON lineage_nodes (environment, short_name);
-- A search reads this alone. PostgreSQL has no room for `searched` in an index.
CREATE INDEX lineage_nodes_in_order ON lineage_nodes (environment, is_file, short_name, id, kind, searched);

-- The last of other tools' events that is in the graph.
CREATE TABLE lineage_progress (
    event_id BIGINT NOT NULL PRIMARY KEY
);
INSERT INTO lineage_progress VALUES (0);

-- What one version of a job reads and writes. Its runs share it.
CREATE TABLE lineage_wirings (
    id INTEGER NOT NULL PRIMARY KEY,
    environment TEXT NOT NULL,
    content TEXT NOT NULL
);

CREATE TABLE lineage_runs (
    id INTEGER NOT NULL PRIMARY KEY,
    environment TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    heard_at TIMESTAMP NOT NULL,
    is_settled BOOLEAN NOT NULL,
    wiring_id BIGINT,
    content TEXT NOT NULL
);
CREATE INDEX lineage_runs_by_job ON lineage_runs (job_id, heard_at);

-- A dataset that a job has ever read, or written, with the wiring in which it last did.
CREATE TABLE lineage_ties (
    id INTEGER NOT NULL PRIMARY KEY,
    dataset_id BIGINT NOT NULL,
    is_output BOOLEAN NOT NULL,
    job_id BIGINT NOT NULL,
    first_at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL,
    wiring_id BIGINT NOT NULL
);
CREATE INDEX lineage_ties_by_dataset ON lineage_ties (dataset_id, is_output);

-- A dataset that a successful run has read, or written. `counts_at` is on the day whose data that was.
CREATE TABLE lineage_uses (
    run_id BIGINT NOT NULL,
    dataset_id BIGINT NOT NULL,
    is_output BOOLEAN NOT NULL,
    at TIMESTAMP NOT NULL,
    counts_at TIMESTAMP NOT NULL,
    is_replaced BOOLEAN NOT NULL,
    rows_written BIGINT,
    PRIMARY KEY (run_id, dataset_id, is_output)
);
CREATE INDEX lineage_uses_by_dataset ON lineage_uses (dataset_id, is_output, at);
CREATE INDEX lineage_uses_replacing ON lineage_uses (dataset_id, is_output, at) WHERE is_replaced;

-- A warehouse's tables and counters as they were last read, and the periods in which its use was observed.
CREATE TABLE usage_warehouses (
    environment TEXT NOT NULL,
    connection TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (environment, connection)
);

-- The statements that have been counted. `slot` starts with the second. `times` is the most that one import had of it,
-- and `tally` what the last one has had so far.
CREATE TABLE usage_statements (
    slot BIGINT NOT NULL,
    hash BIGINT NOT NULL,
    times BIGINT NOT NULL,
    import BIGINT NOT NULL,
    tally BIGINT NOT NULL,
    PRIMARY KEY (slot, hash)
) WITHOUT ROWID;

-- One measure of one table or index on one day. `warehouse` and `id` are hashes of what they stand for.
CREATE TABLE usage_days (
    id INTEGER NOT NULL PRIMARY KEY,
    warehouse BIGINT NOT NULL,
    measure TEXT NOT NULL,
    name TEXT NOT NULL,
    day DATE NOT NULL,
    amount BIGINT NOT NULL,
    first_at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL,
    hours TEXT NOT NULL
);
CREATE INDEX usage_days_by_name ON usage_days (warehouse, measure, name, day, amount, first_at, last_at);

CREATE TABLE usage_readers (
    id INTEGER NOT NULL PRIMARY KEY,
    warehouse BIGINT NOT NULL,
    name TEXT NOT NULL,
    reader TEXT NOT NULL,
    amount BIGINT NOT NULL,
    first_at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL,
    columns TEXT NOT NULL
);
CREATE INDEX usage_readers_by_name ON usage_readers (warehouse, name, last_at);

CREATE TABLE usage_unparsed (
    id INTEGER NOT NULL PRIMARY KEY,
    warehouse BIGINT NOT NULL,
    statement TEXT NOT NULL,
    amount BIGINT NOT NULL,
    first_at TIMESTAMP NOT NULL,
    last_at TIMESTAMP NOT NULL
);
