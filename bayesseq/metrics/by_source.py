"""Each source's answers as predictions, beside the gold of what it judged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, merge_ranges, without
from bayesseq.formats.gold import require_labels

Matched = list[tuple[Record, Record]]
"""Gold records, each with its prediction."""


def by_source(matched: Matched, scopes: Mapping[str, set[str]]) -> dict[str, Matched]:
    """The gold is cut back to the tokens that the source judged, and the types that it looked for."""
    answers: dict[str, Matched] = defaultdict(list)
    for truth, record in matched:
        gold = require_labels(truth)
        for name, own in record.annotations.items():
            seen = [span for span in gold.spans if without([span], own.gaps) == [span]]
            gaps = merge_ranges([*gold.gaps, *own.gaps, *(span[:2] for span in set(gold.spans) - set(seen))])
            seen = [span for span in seen if name not in scopes or span[2] in scopes[name]]
            answers[name].append((replace(truth, labels=Labels(seen, gaps)), replace(record, labels=own)))
    return dict(sorted(answers.items()))
