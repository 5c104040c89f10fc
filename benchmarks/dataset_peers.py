"""The same loads in each tool, done the quickest way that its documentation gives.

As a program: `dataset_peers.py TOOL FOLDER FILE.csv [KEY...]`, which upserts if it has keys.
Each class imports its tool only when it is made, so that a process pays for no other.
"""

import os
import sys
from pathlib import Path


def read_csv(path):
    import pyarrow.csv

    return pyarrow.csv.read_csv(path)


class Dlt:
    """Arrow tables, which dlt passes on as Parquet without normalising each row."""

    name = "dlt"

    def __init__(self, folder):
        os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"
        import dlt

        destination = dlt.destinations.duckdb(str(folder / "peer.duckdb"))
        self.pipeline = dlt.pipeline(
            "bench", pipelines_dir=str(folder), destination=destination, dataset_name="data"
        )

    def load(self, rows, keys=()):
        how = {"write_disposition": "merge", "primary_key": list(keys)} if keys else {}
        table = read_csv(rows) if isinstance(rows, Path) else rows
        self.pipeline.run(table, table_name="fills", **how or {"write_disposition": "append"})

    def count(self):
        with self.pipeline.sql_client() as client:
            return client.execute_sql("SELECT count(*) FROM fills")[0][0]

    def close(self):
        self.pipeline.deactivate()


class Deltalake:
    name = "deltalake"

    def __init__(self, folder):
        import deltalake

        self.deltalake, self.path = deltalake, str(folder / "delta")

    def load(self, rows, keys=()):
        table = read_csv(rows) if isinstance(rows, Path) else rows
        if not keys:
            self.deltalake.write_deltalake(self.path, table, mode="append")
            return
        same = " AND ".join(f"old.{key} = new.{key}" for key in keys)
        merge = self.deltalake.DeltaTable(self.path).merge(
            table, same, source_alias="new", target_alias="old"
        )
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def count(self):
        return self.deltalake.DeltaTable(self.path).to_pyarrow_dataset().count_rows()

    def close(self):
        pass


class DuckDB:
    """DELETE and INSERT in one transaction, on a connection that stays open. It keeps no order."""

    name = "DuckDB"

    def __init__(self, folder):
        import duckdb

        self.db = duckdb.connect(str(folder / "plain.duckdb"))

    def load(self, rows, keys=()):
        self.db.register(
            "incoming", self.db.read_csv(str(rows)) if isinstance(rows, Path) else rows
        )
        self.db.execute("BEGIN; CREATE TABLE IF NOT EXISTS fills AS FROM incoming LIMIT 0")
        if keys:
            same = " AND ".join(f"fills.{key} = incoming.{key}" for key in keys)
            self.db.execute(f"DELETE FROM fills USING incoming WHERE {same}")
        self.db.execute("INSERT INTO fills FROM incoming; COMMIT")

    def count(self):
        return self.db.execute("SELECT count(*) FROM fills").fetchone()[0]

    def close(self):
        self.db.close()


PEERS = {peer.name: peer for peer in (Dlt, Deltalake, DuckDB)}

if __name__ == "__main__":
    name, folder, file, *keys = sys.argv[1:]
    tool = PEERS[name](Path(folder))
    tool.load(Path(file), keys)
    tool.close()
