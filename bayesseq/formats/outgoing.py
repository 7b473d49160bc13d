"""What every writer is given: a record with its text, and the answers to write for it."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from bayesseq.core.alignment import on_tokens, split_tokens
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span, flatten
from bayesseq.core.tags import tags_of
from bayesseq.formats.batch import SHADOWED, TOOL_FIELDS, UNNAMED, remembered
from bayesseq.formats.copies import with_text
from bayesseq.formats.native import KEYS
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

_UNSAFE_NAME = re.compile(r"[^\w.@+#-]|^\.")
CONSENSUS = "bayesseq"
"""The name under which a consensus, or a record's own labels, are written."""


@dataclass(frozen=True, eq=False)
class Outgoing:
    """`record` has text, tokens that no span cuts, and the answers to write as its `annotations`."""

    record: Record
    scores: Mapping[Span, float] = field(default_factory=dict)
    """The probabilities of the consensus's spans."""
    had_text: bool = True
    to_review: bool = False
    """Whether a person is still to judge it."""

    @classmethod
    def of(
        cls,
        record: Record,
        answers: Mapping[str, Labels],
        scores: Mapping[Span, float] | None = None,
        *,
        to_review: bool = False,
    ) -> Self:
        """`answers` and `scores` are in the record's own unit of position."""
        scored = [span for labels in answers.values() for span in labels.spans if span in (scores or {})]
        own = with_text(replace(record, annotations=dict(answers), labels=Labels(scored)))
        moved = {new: (scores or {})[old] for new, old in zip((own.labels or Labels()).spans, scored, strict=True)}
        every = Labels([span for labels in own.annotations.values() for span in labels.spans])
        split_tokens(own, every, Notes())
        return cls(own, moved, record.text is not None, to_review)

    @property
    def text(self) -> str:
        return self.record.text or ""

    @property
    def answers(self) -> dict[str, Labels]:
        return self.record.annotations

    def id_in(self, tool: str) -> str | int:
        return remembered(self.record, tool, "id", str | int, self.record.id)

    def metadata(self, taken: Container[str] = ()) -> dict[str, Any]:
        """The input's other fields under their first names, but for those names that are `taken`."""
        result = {}
        for key, value in self.record.fields.items():
            first = key.removeprefix(SHADOWED) if key.removeprefix(SHADOWED).strip().lower() in KEYS else key
            if key != TOOL_FIELDS:
                result[SHADOWED + first if first in taken else first] = value
        return result

    def whole_spans(self, source: str, notes: Notes) -> list[Span]:
        """For a format that cannot say that a token was not judged."""
        labels = self.answers[source]
        notes.repair(lost("unjudged tokens", "written as unmarked"), self.record.where, len(labels.gaps))
        return list(labels.spans)

    def tags(self, source: str, notes: Notes) -> list[str | None]:
        """For a format of one tag a token. `None` is no judgement."""
        size = len(self.record.words())
        if source not in self.answers:
            return [None] * size
        given = self.answers[source]
        flat = flatten(given.spans)
        notes.repair(lost("overlapping spans", "the longer kept"), self.record.where, len(given.spans) - len(flat))
        return tags_of(on_tokens(Labels(flat, given.gaps), self.record, Notes()), size)

    def sentence_starts(self) -> set[int]:
        """The tokens that begin a sentence, where the input said so."""
        before, total = [], 0
        for token in self.record.words():
            before.append(total)
            total += len("".join(token.split()))
        breaks = remembered(self.record, "sentences", "starts", list, [])
        return {bisect_left(before, start) for start in breaks if isinstance(start, int)}


def lost(what: str, outcome: str) -> str:
    return f"the format cannot hold {what}: {outcome}"


def sources_of(items: Sequence[Outgoing]) -> list[str]:
    return list(dict.fromkeys(source for item in items for source in item.answers))


def document_paths(items: Sequence[Outgoing], folder: Path, notes: Notes) -> Iterator[tuple[Outgoing, str, Path]]:
    """For a format with a file for each document: each answer's path without a suffix. Sources get a folder each."""
    sources = sources_of(items)
    folders = dict(zip(sources, _file_names(sources, notes), strict=True)) if len(sources) > 1 else {}
    for item, name in zip(items, _file_names([str(item.record.id) for item in items], notes), strict=True):
        notes.repair(lost("other fields", "left out"), item.record.where, bool(item.metadata().keys() - {"doc"}))
        for source in item.answers or sources[:1] or [UNNAMED]:
            path = folder / folders.get(source, "") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            yield item, source, path


def _file_names(names: list[str], notes: Notes) -> list[str]:
    """Names that stay inside their folder, and differ on a file system that ignores case."""
    result, taken = [], set()
    for number, name in enumerate(names, 1):
        safe = _UNSAFE_NAME.sub("_", name).encode()[:180].decode(errors="ignore") or "_"
        while safe.casefold() in taken:
            safe += f"_{number}"
        taken.add(safe.casefold())
        notes.repair(lost("an id or a name that is no file name", "changed"), quote(name), safe != name)
        result.append(safe)
    return result


def outgoing(records: list[Record], notes: Notes) -> list[Outgoing]:
    """The sources' answers or, if there are none, the records' own labels. Gold must never pass for a source."""
    has_sources = any(record.annotations for record in records)
    items = []
    for record in records:
        for what, held in (
            ("counts", record.counts or record.source_counts),
            ("token probabilities", record.probabilities),
            ("a record's own labels beside its sources'", has_sources and record.labels),
        ):
            notes.repair(lost(what, "left out"), record.where, bool(held))
        own = {} if record.labels is None else {CONSENSUS: record.labels}
        items.append(
            Outgoing.of(record, record.annotations if has_sources else own, None if has_sources else record.scores)
        )
    return items
