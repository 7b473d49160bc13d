"""Each difference between a record's gold spans and those that were predicted for it."""

from collections.abc import Iterator
from typing import NamedTuple

from bayesseq.core.spans import Span
from bayesseq.metrics.pairs import Pair


class Match(NamedTuple):
    kind: str
    """"right", "other type", "other edges", "other edges and type", "missed" or "invented"."""
    gold: Span | None
    predicted: Span | None


def matches_in(pair: Pair) -> Iterator[Match]:
    """Each span is in just one. A wrong one is matched with the free gold span that it overlaps most."""
    right = set(pair.gold) & set(pair.predicted)
    yield from (Match("right", span, span) for span in sorted(right))
    gold, predicted = (dict.fromkeys(sorted(set(spans) - right)) for spans in (pair.gold, pair.predicted))
    for true, given in sorted(_overlaps(list(gold), list(predicted)), key=_distance):
        if true in gold and given in predicted:
            del gold[true], predicted[given]
            differences = ["edges"] * (true[:2] != given[:2]) + ["type"] * (true[2] != given[2])
            yield Match(f"other {' and '.join(differences)}", true, given)
    yield from (Match("missed", span, None) for span in gold)
    yield from (Match("invented", None, span) for span in predicted)


def _overlaps(gold: list[Span], predicted: list[Span]) -> Iterator[tuple[Span, Span]]:
    """Both are sorted."""
    begun, ahead = list[Span](), predicted[::-1]
    for true in gold:
        while ahead and ahead[-1][0] < true[1]:
            begun.append(ahead.pop())
        begun = [given for given in begun if given[1] > true[0]]
        yield from ((true, given) for given in begun if given[0] < true[1])


def _distance(both: tuple[Span, Span]) -> tuple[float, bool]:
    (a, b, one), (c, d, other) = both
    return -(min(b, d) - max(a, c)) / (max(b, d) - min(a, c)), one != other
