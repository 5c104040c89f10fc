"""A dataset at rest: Parquet files, and the manifest that lists them."""
