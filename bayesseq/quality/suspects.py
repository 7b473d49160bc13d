"""Likely mistakes in one set of labels: where a tagger that never saw the record, or other mentions, say otherwise."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, expand, expit, logit, span_ids
from bayesseq.core.labelling import Spans, spans_of
from bayesseq.core.records import documents_of
from bayesseq.core.spans import Span
from bayesseq.dataset.corpus import Corpus
from bayesseq.formats.native_writer import span_objects
from bayesseq.inference.auto.unanimity import most
from bayesseq.kernels.chain import forward_backward, span_probabilities
from bayesseq.kernels.thresholds import LOWEST, candidates_above
from bayesseq.quality.reasons import usage_in_words
from bayesseq.quality.usage import Usage
from bayesseq.support.errors import quote
from bayesseq.taggers.protocol import Opinion

_AGAINST, _BEHIND = 4, 1
"""In log odds: what it adds if all the other mentions go against a label, and takes away if all are behind it."""
_POWER, _LABELS_LEAD = 0.5, 2.5
"""A tagger is too sure of itself, and where it has even odds the labels are still mostly right."""
_WORTH_A_LOOK = float(expit(-_LABELS_LEAD))


@dataclass(frozen=True, eq=False)
class Suspects:
    """For one layer: each labelled span, and each that may be missing. The arrays are [span], sorted."""

    corpus: Corpus
    spans: Spans
    is_labelled: np.ndarray
    probability: Floats
    """The tagger's."""
    doubt: Floats
    """Roughly the probability that the labels are wrong to have it, or to lack it."""
    alike: Ints
    """This and the next are as in `Usage`."""
    others: Ints

    @classmethod
    def of(cls, corpus: Corpus, path: Ints, opinion: Opinion) -> Self:
        """`path` is the labels' tags, and `opinion` is cross-fitted."""
        posterior = forward_backward(opinion.scores, opinion.steps, corpus.offsets, spans=True)
        usage = Usage.of(corpus, given := spans_of(path))
        every = np.concatenate([given, usage.spans, candidates_above(posterior, LOWEST)[:3]], axis=1)
        ids, size = span_ids(*every)
        (start, end, kind), (alike, others) = np.zeros((3, size), np.int64), np.zeros((2, size), np.int64)
        start[ids], end[ids], kind[ids] = every
        is_labelled, used = np.isin(np.arange(size), ids[: len(given[0])]), ids[len(given[0]) :][: len(usage.alike)]
        alike[used], others[used], spans = usage.alike, usage.others, (start, end, kind)

        probability, against = span_probabilities(posterior, *spans), np.where(is_labelled, others - alike, alike)
        odds = logit(np.where(is_labelled, 1 - probability, probability).clip(1e-6, 1 - 1e-6))
        odds += (_AGAINST * against - _BEHIND * (others - against)) / (others + 1)
        odds += _by_words_nearby(corpus, path, spans, is_labelled)
        is_open = ~most((corpus.judges == 0) | (corpus.gold != OPEN), spans)
        return cls(
            corpus, spans, is_labelled, probability, expit(_POWER * odds - _LABELS_LEAD) * is_open, alike, others
        )

    @property
    def errors(self) -> Floats:
        """[record]: the sum of its doubts."""
        return np.bincount(self.corpus.record_of(self.spans[0]), self.doubt, self.corpus.n_records).astype(np.float64)

    def in_record(self, index: int) -> list[dict[str, Any]]:
        """One for each place that is worth a look, or else for the most doubtful."""
        start, end, _ = self.spans
        rows = np.arange(*start.searchsorted(self.corpus.offsets[index : index + 2]))
        taken, found = np.zeros(len(rows), dtype=np.bool_), list[dict[str, Any]]()
        for row in rows[np.argsort(-self.doubt[rows], kind="stable")].tolist():
            if not self.doubt[row] or (found and self.doubt[row] < _WORTH_A_LOOK):
                break
            if taken[row - rows[0]]:
                continue
            near = rows[(start[rows] < end[row]) & (start[row] < end[rows])]
            given = near[self.is_labelled[near]]
            given = given[np.argmax(self.doubt[given])] if len(given) else None
            suggested = self._rival(row, near) if self.is_labelled[row] else row
            for own in (row, given, suggested):
                taken |= own is not None and (start[rows] < end[own]) & (start[own] < end[rows])
            found.append(self._described(index, row, given, suggested))
        return found

    def _rival(self, row: int, near: Ints) -> int | None:
        """The span to put in place of a labelled one, unless no span at all is likelier."""
        rivals = near[near != row]
        if not len(rivals) or self.probability[rivals].sum() < 1 - self.probability[near].sum():
            return None
        return int(rivals[np.argmax(self.doubt[rivals])])

    def _described(self, index: int, row: int, given: int | None, suggested: int | None) -> dict[str, Any]:
        def shown(own: int) -> dict[str, Any]:
            base, (start, end, kind) = int(self.corpus.offsets[index]), (int(column[own]) for column in self.spans)
            span: Span = (start - base, end - base, self.corpus.schema.types[kind])
            return span_objects(self.corpus.records[index], [span], [float(self.probability[own])])[0]

        main = shown(row)
        reason = f"For {quote(main['text'])} as {main['label']}, the tagger's probability is {main['probability']:.2f}."
        if self.others[row]:
            reason += " " + usage_in_words(main["label"], int(self.alike[row]), int(self.others[row]))
        place = {key: value for key, value in shown(row if given is None else given).items() if key != "probability"}
        place |= {"label": None} if given is None else {}
        suggestion = None if suggested is None else shown(suggested)
        return place | {"suggestion": suggestion, "doubt": float(self.doubt[row]), "reason": reason}


def _by_words_nearby(corpus: Corpus, path: Ints, spans: Spans, is_labelled: np.ndarray) -> Floats:
    """[span]: the log odds that the types of its words elsewhere in the same document add to its doubt."""
    lower = np.unique(np.array([word.lower() for word in corpus.vocabulary], object), return_inverse=True)[1]
    document = documents_of(corpus.records)
    word, kind = span_ids(lower[corpus.words], np.repeat(document, corpus.lengths))[0], (path + 1) // 2
    width, (start, end, own) = len(corpus.schema.types) + 1, spans
    keys, token, row = np.sort(word * width + kind), expand(start, end), np.repeat(np.arange(len(start)), end - start)

    def mentions_as(kinds: Ints) -> Ints:
        wanted = word[token] * width + kinds
        return keys.searchsorted(wanted, side="right") - keys.searchsorted(wanted)

    total, behind = np.bincount(word)[word[token]], mentions_as(kind[token]) - 1
    against = np.where(is_labelled[row], total - 1 - behind, mentions_as(own[row] + 1) * (own[row] + 1 != kind[token]))
    return np.bincount(row, (_AGAINST * against - _BEHIND * behind) / total, len(start)) / (end - start)
