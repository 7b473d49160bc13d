"""seqeval's own report, in its default mode."""

from collections.abc import Sequence

from bayesseq.core.spans import flatten
from bayesseq.core.tags import write_tags
from bayesseq.metrics.pairs import Pair


def report(pairs: Sequence[Pair]) -> str:
    """seqeval reads tags, so overlapping spans are flattened and spans in text are put on the gold's tokens."""
    from seqeval.metrics import classification_report

    gold, predicted = [], []
    for pair in pairs:
        sides = [write_tags(flatten(sorted(spans)), len(pair.record.words())) for spans in pair.on_tokens()]
        gold.append(sides[0])
        predicted.append(sides[1])
    if not any(tag != "O" for tags in (*gold, *predicted) for tag in tags):
        return "Neither the gold nor the predictions hold a span.\n"
    return str(classification_report(gold, predicted, digits=4, zero_division=0))
