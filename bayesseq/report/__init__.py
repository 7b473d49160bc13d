"""The report: one HTML page in which to rate the sources and review the records."""
