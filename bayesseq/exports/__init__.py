"""Taggers written for other libraries."""
