"""The public functions, one a file: each checks its options and calls the parts below."""
