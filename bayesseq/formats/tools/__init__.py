"""One module for each format: how it is recognised, read and, for most, written."""
