-- Times are milliseconds since 1970, by the database's clock. JSON is text.
-- Slot names are UTF-8 bytes, so that both databases hold and sort any text alike.

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE templates (
    id {id},
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE branches (
    id {id},
    template_id BIGINT NOT NULL REFERENCES templates ON DELETE CASCADE,
    name TEXT NOT NULL,
    parent TEXT,
    revision BIGINT NOT NULL,  -- counts saves
    source TEXT,               -- the file last saved, or null if made on first use
    secret_names TEXT NOT NULL,
    definition TEXT NOT NULL,
    base TEXT,                 -- the parent's definition when the branch was made
    UNIQUE (template_id, name)
);

-- The program that each node's data belongs to.
CREATE TABLE nodes (
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    service TEXT,
    version TEXT,
    label TEXT,
    position INTEGER NOT NULL,
    PRIMARY KEY (branch_id, name)
);

CREATE TABLE tasks (
    id {id},
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    is_temporary INTEGER NOT NULL,
    is_exclusive INTEGER NOT NULL,
    has_process INTEGER NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    signature_digest TEXT NOT NULL,
    error TEXT,
    report TEXT,
    definition TEXT            -- what a run executes, kept until it ends
);
CREATE INDEX tasks_by_branch ON tasks (branch_id, id);
CREATE INDEX tasks_active ON tasks (branch_id) WHERE ended_at IS NULL;
CREATE INDEX tasks_by_age ON tasks (is_temporary, ended_at) WHERE ended_at IS NOT NULL;

-- Messages that a task keeps between processes: deferred, or waiting at a join.
CREATE TABLE messages (
    id {id},
    task_id BIGINT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    node TEXT NOT NULL,
    reason TEXT NOT NULL,
    body TEXT NOT NULL,
    given TEXT,                -- by `task resume`, in place of the body, which outlives a failure
    wire TEXT,                 -- at a join, the input that it came by
    flight TEXT,               -- shared by a deferred message and those that wait for it
    note TEXT NOT NULL DEFAULT '""'
);
CREATE INDEX messages_by_task ON messages (task_id, id);
CREATE INDEX messages_by_flight ON messages (task_id, flight, id);
CREATE INDEX messages_due ON messages (task_id, id) WHERE reason IN ('due', 'answered');

-- A box belongs to a task, or else to its branch for the revisions from `born` up to `retired`.
CREATE TABLE boxes (
    id {id},
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    task_id BIGINT REFERENCES tasks ON DELETE CASCADE,
    node TEXT NOT NULL,
    scope TEXT NOT NULL,
    born BIGINT NOT NULL,
    retired BIGINT
);
CREATE INDEX boxes_by_branch ON boxes (branch_id, task_id, node, scope);
CREATE UNIQUE INDEX boxes_by_task ON boxes (task_id, node, scope) WHERE task_id IS NOT NULL;
CREATE INDEX boxes_retired ON boxes (branch_id) WHERE retired IS NOT NULL;

CREATE TABLE slots (
    box_id BIGINT NOT NULL REFERENCES boxes ON DELETE CASCADE,
    name {bytes} NOT NULL,
    updated_at BIGINT NOT NULL,
    task_id BIGINT,            -- the last writer, which may since have been pruned
    value TEXT NOT NULL,
    PRIMARY KEY (box_id, name)
);

CREATE TABLE changes (
    id {id},
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    task_id BIGINT UNIQUE,
    made_at BIGINT NOT NULL,
    action TEXT NOT NULL
);
CREATE INDEX changes_by_branch ON changes (branch_id, id);
CREATE INDEX changes_by_age ON changes (made_at);

-- Keyed by address, not by box, so that an undo can cross a cold start. Null means unset.
CREATE TABLE history (
    change_id BIGINT NOT NULL REFERENCES changes ON DELETE CASCADE,
    node TEXT NOT NULL,
    scope TEXT NOT NULL,
    name {bytes} NOT NULL,
    old_value TEXT,
    new_value TEXT,
    PRIMARY KEY (change_id, node, scope, name)
);

CREATE TABLE secrets (
    template_id BIGINT NOT NULL REFERENCES templates ON DELETE CASCADE,
    slow_hash {bytes} NOT NULL,
    name TEXT NOT NULL,
    recorded_at BIGINT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (template_id, slow_hash)
);

CREATE TABLE tokens (
    id {id},
    template_id BIGINT NOT NULL REFERENCES templates ON DELETE CASCADE,
    rights TEXT NOT NULL,
    label TEXT,
    created_at BIGINT NOT NULL,
    digest TEXT NOT NULL UNIQUE
);
CREATE INDEX tokens_by_template ON tokens (template_id);

CREATE TABLE datasets (
    id {id},
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    node TEXT NOT NULL,
    row_count BIGINT NOT NULL,
    byte_count BIGINT NOT NULL,
    updated_at BIGINT,
    manifest TEXT,
    previous TEXT,             -- the manifest that an undo returns to
    UNIQUE (branch_id, node)
);

-- The files that Append has taken, each with the serial number of its load.
CREATE TABLE dataset_inputs (
    dataset_id BIGINT NOT NULL REFERENCES datasets ON DELETE CASCADE,
    digest TEXT NOT NULL,
    serial BIGINT NOT NULL,
    PRIMARY KEY (dataset_id, digest, serial)
);
