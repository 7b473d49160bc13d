"""The odd span or document of an export that cannot be read. It is counted and left out, unless most are like it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

NOT_UNDERSTOOD = Labels()
"""Stands for an answer of which no span could be read, until `drop_not_understood` takes it out."""
_ENOUGH = 4


class Stray(InputError):
    """A fault that costs one document."""


@dataclass
class Strays:
    """One file's tally."""

    notes: Notes
    spans: int = 0
    misfits: list[InputError] = field(default_factory=list)
    harmless: int = 0
    """Those of the misfits that say nothing of the other spans' offsets."""
    unchecked: int = 0
    """Spans in Latin letters that came without their string."""
    cut: int = 0
    """Those of them that begin or end inside a word."""
    documents: list[InputError] = field(default_factory=list)

    def span(self, cause: str, where: str) -> None:
        self.misfits.append(InputError(cause, where))
        self.notes.repair("span that cannot be placed left out", f"{where}: {cause.partition('. ')[0].rstrip('.')}")

    def document(self, cause: str, where: str) -> None:
        self.documents.append(InputError(cause, where))
        self.notes.repair("document without a text left out", where)

    def watch_edges(self, text: str, start: int, end: int) -> None:
        if text[start:end].isascii():
            self.unchecked += 1
            self.cut += cuts_word(text, start, end)


def cuts_word(text: str, start: int, end: int) -> bool:
    """Judged on plain Latin letters, since other scripts may have no spaces."""
    pairs = (text[max(edge - 1, 0) : edge + 1] for edge in (start, end))
    return any(len(pair) == 2 and pair.isascii() and pair.isalpha() for pair in pairs)


def check_strays(tallies: Sequence[Strays], name: str, *, has_records: bool) -> None:
    """Stop if the faults of these files are the rule, since the offsets that happen to fit are then wrong too."""
    misfits, documents = ([fault for own in tallies for fault in getattr(own, key)] for key in ("misfits", "documents"))
    spans, unchecked, cut = (sum(getattr(own, key) for own in tallies) for key in ("spans", "unchecked", "cut"))
    if documents and not has_records:
        raise documents[0]
    if 2 * (len(misfits) - sum(own.harmless for own in tallies)) > spans or 0 < spans == len(misfits):
        share = f" {len(misfits):,} of the {spans:,} spans cannot be placed." if spans > 1 else ""
        raise InputError(misfits[0].message + share, misfits[0].where)
    if 2 * cut > max(unchecked, _ENOUGH):
        tallies[0].notes.warn(
            "most spans begin or end inside a word. Offsets must count characters, end exclusive", name
        )


def drop_not_understood(record: Record, notes: Notes) -> None:
    for source in [source for source, labels in record.annotations.items() if labels is NOT_UNDERSTOOD]:
        del record.annotations[source]
        notes.repair("answer of which no span could be read left unjudged", record.where)
    if record.labels is NOT_UNDERSTOOD:
        record.labels = None
