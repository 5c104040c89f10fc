-- The versions that each node has had and left. A task may not name one, unless it is back.
CREATE TABLE past_versions (
    branch_id BIGINT NOT NULL REFERENCES branches ON DELETE CASCADE,
    node TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (branch_id, node, version)
);
