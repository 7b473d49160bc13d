"""The corpus as numbered shards, in memory, on disk or on a Dask cluster, and the one pipeline that makes it."""
