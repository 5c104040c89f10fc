"""CSV, JSON, Parquet, xlsx and frames: finding the rows in each, and writing them."""
