"""One module for each format of another tool: how it is recognised, read and, for most, written."""
