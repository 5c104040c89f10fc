-- The secrets that a task has obtained, sealed to its signature. This is how its processes tell
-- each other, since they may not have the store's key.
CREATE TABLE task_secrets (
    task_id BIGINT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number BIGINT NOT NULL,
    name TEXT NOT NULL,
    sealed {bytes} NOT NULL,
    PRIMARY KEY (task_id, number)
);
