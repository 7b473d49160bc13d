"""What a record's sources said, side by side."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from bayesseq.core.alignment import TokenGrid, on_tokens
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Range, Span, without
from bayesseq.support.notes import Notes


class Answer(NamedTuple):
    """What one source said about a record, overlaps and all, in token indices."""

    spans: Sequence[Span]
    gaps: Sequence[Range]
    scores: Mapping[Span, float]


def answers_in(record: Record) -> dict[str, Answer]:
    """By source."""
    placed = list if record.text is None else TokenGrid(record).spans

    def answer(given: Labels) -> Answer:
        gaps = on_tokens(Labels(gaps=given.gaps), record, Notes()).gaps if given.gaps else []
        scores = {own: score for span, score in (given.scores or {}).items() for own in placed([span])}
        return Answer(placed(given.spans), gaps, scores)

    return {source: answer(given) for source, given in record.annotations.items()}


def sources_differ(record: Record, scopes: Mapping[str, set[str]], meaning: Callable[[str, str], str | None]) -> bool:
    """Whether two of them do, on the tokens that both judged and in the types that both looked for.

    `meaning` gives the type for which a source's label stands, if any.
    """
    answers = set()
    for name, (spans, gaps, _) in answers_in(record).items():
        typed = tuple((start, end, kind) for start, end, label in spans if (kind := meaning(name, label)))
        scope = frozenset(meaning(name, label) for label in scopes[name]) if name in scopes else None
        answers.add((typed, tuple(gaps), scope))
    for one, other in combinations(answers, 2):
        mine, theirs = (set(without(spans, gaps)) for spans, gaps in ((one[0], other[1]), (other[0], one[1])))
        lacking = [(span, other[2]) for span in mine - theirs] + [(span, one[2]) for span in theirs - mine]
        if any(scope is None or span[2] in scope for span, scope in lacking):
            return True
    counted = [Counter(counts.by_type) for counts in record.source_counts.values()]
    whole = [Counter(span[2] for span in spans) for spans, gaps, scope in answers if not gaps and scope is None]
    return any(each != counted[0] for each in counted + whole) if counted else False
