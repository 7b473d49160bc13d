"""Stated limits on input. Each is checked before the memory that it guards is spent."""

RECORD_BYTES = 64 * 2**20
JSON_DEPTH = 100
SPAN_TYPES = 500
ARCHIVE_EXPANSION = 1_000
