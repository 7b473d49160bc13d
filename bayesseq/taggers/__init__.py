"""Taggers: models that label new text."""
