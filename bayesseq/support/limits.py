"""Stated limits on input. Each is checked before the memory that it guards is spent."""

RECORD_BYTES = 64 * 2**20
JSON_DEPTH = 100
SPAN_TYPES = 500
ARCHIVE_EXPANSION = 1_000

REPORT_RECORDS = 20_000
REPORT_TOKENS = 2_500_000
REPORT_RECORD_TOKENS = 50_000
"""Past these three, a report holds only the most doubtful records that fit."""
