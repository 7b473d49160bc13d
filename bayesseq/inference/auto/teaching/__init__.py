"""What gold teaches `auto`: a correction that is learned from its mistakes. docs/gold.md has the method."""

from collections.abc import Mapping


def has_lessons(learned: Mapping[str, object]) -> bool:
    """A model without them never imports the rest of this folder."""
    return "lessons.cut" in learned
