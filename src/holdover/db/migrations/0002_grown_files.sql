-- Where each appended file was and how far it went, by which it is known once it has grown.
ALTER TABLE dataset_inputs ADD COLUMN family TEXT;  -- null for a file that format 1 recorded
ALTER TABLE dataset_inputs ADD COLUMN path TEXT;
ALTER TABLE dataset_inputs ADD COLUMN extent TEXT;
CREATE INDEX dataset_inputs_by_family ON dataset_inputs (dataset_id, family, serial);
