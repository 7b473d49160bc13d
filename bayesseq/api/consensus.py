"""The public face of a result."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.spans import Span
from bayesseq.formats.notebook import records_html
from bayesseq.formats.outgoing import Outgoing
from bayesseq.formats.registry import OWN
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import check_token_probabilities, is_held_whole, target_named, write_for_tool
from bayesseq.inference.decode import Decoder
from bayesseq.inference.model import Model
from bayesseq.inference.result import Result, Summary
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes
from bayesseq.support.options import whole_number

if TYPE_CHECKING:
    from bayesseq.api.review import Review
    from bayesseq.inference.tuning import Tuning
    from bayesseq.quality.agreement import Agreement
    from bayesseq.quality.assessment import Assessment
    from bayesseq.quality.audit import Quality
    from bayesseq.quality.ratings import Ratings


class Consensus(Sequence[dict[str, Any]]):
    """One set of labels for the input's records. As a sequence it holds them in the output format.

    `model` is what the fit learned, and `tuning` what `tune` found. Where spans of different types overlap, `layers`
    has this result and then those of the later layers alone.
    """

    def __init__(
        self,
        decoder: Decoder,
        model: Model,
        notes: Notes,
        *,
        n_records: int,
        loaded: bool = False,
        tuning: Tuning | None = None,
        threshold: float | None = None,
        input_files: Sequence[str] = (),
        nested: object = None,
        later: Sequence[Consensus] = (),
        inputs: object = None,
    ) -> None:
        """`aggregate` makes one. `nested` and `inputs` are not needed: the decoder's dataset has them."""
        self.model, self.decoder, self.tuning = model, decoder, tuning
        self.input_files, self._later = input_files, later
        self.quality: Quality | None = None
        """How good the records that nobody reviewed are. Only an `audit` gives this."""
        layers = [(each.model, each.decoder) for each in self.layers]
        self._result = Result(layers, notes, n_records, threshold, input_files, loaded=loaded)

    # The first layer's inner parts, for input that is in memory.
    corpus = property(lambda self: self.decoder.layout.corpus)
    inputs = property(lambda self: self.corpus.records)
    labelling = property(lambda self: self._result.whole().layers[0].labelling)
    nested = property(lambda self: self._result.whole().layers[0].nested)
    referee = property(lambda self: self._assessment.referees[0])

    @property
    def layers(self) -> list[Consensus]:
        return [self, *self._later]

    @property
    def in_memory(self) -> bool:
        """False for one that was made from shards on disk."""
        return self.decoder.data.store.in_memory

    @property
    def types(self) -> tuple[str, ...]:
        """The types of span."""
        return self._result.types

    @property
    def notes(self) -> Notes:
        """What was repaired, and what looks wrong."""
        return self._result.notes

    @property
    def summary(self) -> Summary:
        """What was read, fitted and found."""
        return self._result.summary

    def __len__(self) -> int:
        return self._result.n_records

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        page, number = self._result.place(index)
        return page.record(number)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.records()

    def __repr__(self) -> str:
        spans = sum(self.summary.spans.values())
        return f"<Consensus by {self.model.settings.model}: {len(self):,} records, {spans:,} spans>"

    def spans_in(self, index: int) -> tuple[Sequence[Span], Sequence[float], Sequence[Span]]:
        """A record's spans in token indices, their probabilities, and those of them that make its tags."""
        page, number = self._result.place(index)
        return page.spans_in(number)

    def span_counts(self) -> Counter[str]:
        """How many spans there are of each type."""
        return self._result.tally().spans.copy()

    @property
    def tags(self) -> list[list[str]]:
        """Each record's IOB2 tags."""
        return [tags for page in self._result.pages() for tags in page.tags()]

    @property
    def tagger(self) -> Any:
        """The tagger that the loop learned, if there was one."""
        return self.model.tagger

    @cached_property
    def marginals(self) -> list[Floats]:
        """For each record, [token, tag]: the probability of O, and then of B and I for each of `types`."""
        return [each for page in self._result.pages() for each in page.marginals()]

    def records(self, *, probabilities: bool = False) -> Iterator[dict[str, Any]]:
        """The records in the output format, with one {tag: probability} a token if asked."""
        return (record for page in self._result.pages() for record in page.records(probabilities))

    def write(self, path: str | os.PathLike[str], *, probabilities: bool = False, to: str | None = None) -> None:
        """Write to a place that is not one of the inputs, or to standard output for "-".

        `to` names a tool's format, as for `convert`. What that cannot hold is added to `notes`.
        """
        check_token_probabilities(to := target_named(to), probabilities)
        if to == OWN:
            self._result.write(path, probabilities)
        else:
            if is_held_whole(path, to):
                self._result.whole(f"--to {to}")
            write_for_tool(self._result.outgoing(np.arange(len(self))), path, to, self.notes, self.input_files)

    def outgoing(self, index: int, *, to_review: bool = False) -> Outgoing:
        page, number = self._result.place(index)
        return page.outgoing(number, to_review=to_review, has_tagger=bool(self.model.tagging))

    @cached_property
    def _assessment(self) -> Assessment:
        from bayesseq.quality.assessment import Assessment

        return Assessment(self._result)

    @property
    def ratings(self) -> Ratings:
        """Each source's estimated precision, recall and F1, and its kind of error."""
        return self._assessment.ratings

    @property
    def agreement(self) -> Agreement:
        """Span F1 between the sources, Cohen's and Fleiss's kappa, and Krippendorff's alpha."""
        return self._assessment.agreement_in_detail

    @cached_property
    def review(self) -> Review:
        """The records from the most doubtful down."""
        from bayesseq.api.review import Review

        return Review(self)

    @cached_property
    def disagreements(self) -> Review:
        """The same for just the records on which the sources differ, unless gold has decided them."""
        from bayesseq.api.review import Review

        order, on = self._assessment.queue.order, self._assessment.queue.on
        is_disputed = np.concatenate(list(self._result.map(lambda page: on(page).disputed(), "Comparing the answers")))
        return Review(self, order[is_disputed[order]])

    def sample(self, size: int = 100, *, seed: int = 0) -> Review:
        """Records drawn at random from those without gold. Once they are corrected, they are an `audit`."""
        from bayesseq.api.review import Review

        size, generator = whole_number("--sample-size", size), np.random.default_rng(whole_number("--seed", seed, 0))
        parts = self._result.map(lambda page: page.start + page.unreviewed(), "Finding the records without gold")
        if not len(rest := np.concatenate(list(parts))):
            raise InputError("every record has gold, so there is none to draw. Drop --sample.")
        return Review(self, generator.permutation(rest)[:size], ranked=False)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that works offline, with the ratings and the records to review."""
        from bayesseq.report.page import write_report

        write_report(self._assessment, path, audit=self.quality)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each span."""
        rows = [{"id": record["id"], **span} for record in self for span in record["spans"]]
        return as_frame(rows, ["id", "start", "end", "label", "text", "probability"])

    def _repr_html_(self) -> str:
        return records_html(self)

    def close(self) -> None:
        """Remove what the result keeps on disk, which is nothing unless it was made out of core."""
        self.decoder.data.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
