"""Whom to trust and what to review: ratings of sources, their agreement, and the queue of doubtful records."""
