"""The table for writing rules: what each source marks, and how that lies beside the others' marks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints, offsets_of, span_ids
from bayesseq.core.marked import Marked
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics import f1
from bayesseq.metrics.by_source import Matched
from bayesseq.metrics.errors import matches_in
from bayesseq.metrics.pairs import Pair

_COMMONEST, _MISTAKES = 5, 5
_MOST_STRINGS, _LONGEST_STRING = 20_000, 200
"""A source's rarer strings are forgotten past the first, which keeps the memory flat."""


@dataclass(frozen=True)
class RuleFacts:
    """One source's row. A share is `None` where there is nothing to divide by."""

    records: int
    """Those that it judged."""
    spans: int
    coverage: float | None
    """The share of those records in which it marks something."""
    overlap: float | None
    """The share of its spans on which another source has a span."""
    conflicts: float | None
    """The share of its spans on which another source has a span with another type or other edges."""
    commonest: list[tuple[str, int]]
    """Its commonest strings, with their counts."""
    precision: float | None = None
    recall: float | None = None
    """Strict, on the gold records that it judged and the types that it looked for."""
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    """Its commonest wrong spans and then its commonest missed ones. Each has a `kind`, `predicted` and `gold` as
    [string, type] or `None`, a `count`, and the `id` of the first such record."""


class RuleTable(Tabular, dict[str, RuleFacts]):
    """By source, what it marks and how that lies beside the others' marks."""

    gold_records = 0
    """How many records the precision and recall rest on."""

    @property
    def silent(self) -> list[str]:
        """The sources that never mark anything."""
        return [name for name, facts in self.items() if not facts.spans]

    def rows(self) -> list[dict[str, Any]]:
        keys = [
            "records",
            "spans",
            "coverage",
            "overlap",
            "conflicts",
            *["precision", "recall"] * bool(self.gold_records),
        ]
        return [
            {"source": name, **{key: getattr(facts, key) for key in keys}}
            | {"commonest": ", ".join(string for string, _ in facts.commonest)}
            for name, facts in self.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(facts) for name, facts in self.items()}

    def score(self, answers: Mapping[str, Matched]) -> None:
        """Add the figures on the gold."""
        self.gold_records = len({truth.key for own in answers.values() for truth, _ in own})
        for name, own in answers.items():
            pairs = [Pair.of(truth, guess.labels.spans) for truth, guess in own if guess.labels]
            rows = [row for pair in pairs for row in f1.tally(pair, False).values()]
            tally = np.reshape(rows, (-1, 4)).sum(axis=0)
            precision, recall, _ = map(float, f1.rates(tally))
            self[name] = replace(
                self[name] if name in self else RuleFacts(0, 0, None, None, None, []),
                precision=precision if tally[f1.PREDICTED] else None,
                recall=recall if tally[f1.GOLD] else None,
                mistakes=_commonest_mistakes(pairs),
            )


class RuleTally:
    """It takes the records in any number of parts, and keeps none."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        """These sources come first, and have a row even if they answer nothing."""
        self.counts: dict[str, Counter[str]] = defaultdict(Counter, {name: Counter() for name in names})
        self.strings: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, marked: Marked) -> None:
        answer, start, end = marked.answer, marked.start, marked.end
        record, source = marked.owner[answer], marked.source[answer]
        others = _overlapping(record, start, end) - _overlapping(answer, start, end)
        same = span_ids(record, start, end, marked.label)[0]
        agreeing = np.bincount(same)[same] - 1
        for what, answers in (
            ("records", np.arange(len(marked.sizes))),
            ("marked", marked.sizes > 0),
            ("spans", answer),
            ("overlap", answer[others > 0]),
            ("conflicts", answer[others > agreeing]),
        ):
            for name, count in marked.by_source(answers).items():
                self.counts[name][what] += count
        texts, order = [each.text for each in marked.records], np.argsort(source, kind="stable")
        places = zip(record[order].tolist(), start[order].tolist(), end[order].tolist(), strict=True)
        strings = [
            (text[a:b] if (text := texts[k]) else marked.records[k].string(a, b))[:_LONGEST_STRING]
            for k, a, b in places
        ]
        for name, edges in zip(
            marked.sources, pairwise(offsets_of(list(marked.by_source(answer).values()))), strict=True
        ):
            self._count_strings(name, strings[slice(*edges)])

    def _count_strings(self, name: str, strings: Iterable[str]) -> None:
        own = self.strings[name]
        own.update(strings)
        if len(own) > 2 * _MOST_STRINGS:
            self.strings[name] = Counter(dict(own.most_common(_MOST_STRINGS)))

    def table(self) -> RuleTable:
        def facts(name: str, n: Counter[str]) -> RuleFacts:
            shares = (("marked", "records"), ("overlap", "spans"), ("conflicts", "spans"))
            coverage, overlap, conflicts = (n[part] / n[whole] if n[whole] else None for part, whole in shares)
            commonest = self.strings[name].most_common(_COMMONEST)
            return RuleFacts(n["records"], n["spans"], coverage, overlap, conflicts, commonest)

        return RuleTable({name: facts(name, counts) for name, counts in self.counts.items()})


def _overlapping(group: Ints, start: Ints, end: Ints) -> Ints:
    """[span]: how many of its group it overlaps, itself included. They begin before its end, and have not yet ended."""
    base = group * (end.max(initial=0) + 1)
    start, end = base + start, base + end
    return np.sort(start).searchsorted(end) - np.sort(end).searchsorted(start, side="right")


def _commonest_mistakes(pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for pair in pairs:
        for match in (match for match in matches_in(pair) if match.kind != "right"):
            given, true = (span and (pair.record.string(*span[:2]), span[2]) for span in (match.predicted, match.gold))
            row = {"kind": match.kind, "predicted": given, "gold": true, "count": 0, "id": pair.record.id}
            found.setdefault((given, true), row)["count"] += 1
    ordered = sorted(found.values(), key=lambda row: -row["count"])
    wrong, missed = ([row for row in ordered if bool(row["predicted"]) is kind] for kind in (True, False))
    return wrong[:_MISTAKES] + missed[:_MISTAKES]
