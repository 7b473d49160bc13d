"""A labelling function for the tutorial."""

import re
from collections.abc import Iterator

FIRST_NAMES = """Ana Omar Mei Lars Priya Tomas Kofi Ingrid Mateo Hana Yusuf Clara Ravi Elena Jonas Amara Felix Noor
Pablo Greta Kenji Lucia Tariq Maja Sofia Nina Oscar Rosa"""
NAME = re.compile(rf"\b(?:{'|'.join(FIRST_NAMES.split())})\b(?: [A-Z]\w+)?")


def people(text: str) -> Iterator[tuple[int, int, str]]:
    """A known first name, with the capitalised word after it."""
    for match in NAME.finditer(text):
        yield match.start(), match.end(), "PER"
