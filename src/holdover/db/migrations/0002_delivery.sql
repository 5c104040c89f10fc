-- 1 if no write stands for the message: it is stored only to save memory, and ends with its task.
ALTER TABLE messages ADD COLUMN is_spare INTEGER;
-- 1 if a dataset must take it even though it equals the last input.
ALTER TABLE messages ADD COLUMN is_new INTEGER;
-- The nodes that have passed a message of its flight to their `on_fail`, with spaces between.
ALTER TABLE messages ADD COLUMN failed_at TEXT;
