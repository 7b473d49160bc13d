"""Input larger than memory: converted once to shards on disk, and streamed here or on a Dask cluster."""
