"""The result of aggregation."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesseq.core.arrays import Floats, normalised
from bayesseq.core.labelling import by_record, in_record_unit
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tags import tag_names, write_tags
from bayesseq.dataset.corpus import Corpus, Whole
from bayesseq.dataset.layers import Nested
from bayesseq.formats.native_writer import output_record, token_probabilities
from bayesseq.formats.notebook import records_html
from bayesseq.formats.outgoing import CONSENSUS, Outgoing
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import check_token_probabilities, target_named, write_for_tool
from bayesseq.inference import vb
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.profiles import KINDS, Profiles
from bayesseq.inference.decode import Decoder
from bayesseq.inference.model import Model
from bayesseq.inference.settings import make_settings
from bayesseq.inference.tagged_model import TaggedModel
from bayesseq.inference.tuning import Tuning
from bayesseq.support import progress
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Note, Notes

if TYPE_CHECKING:
    from bayesseq.quality.agreement import Agreement
    from bayesseq.quality.ratings import Ratings
    from bayesseq.quality.review import Review


@dataclass(frozen=True)
class Summary:
    """What was read, fitted and found."""

    records: int
    tokens: int
    sources: int
    answers_per_record: float
    unlabelled_records: int
    gold_tokens: int
    spans: dict[str, int]
    """How many the consensus has of each type."""
    model: str
    annotator: str | None
    engine: str
    loaded: bool
    """Whether a saved model was used as it is. The next three then describe its fit."""
    iterations: int
    elbo: float
    stopped: str
    kinds: dict[str, str]
    """What `auto` took each source to be: "judge", "rule", "noise" or "copy of NAME". Empty for other models."""
    repairs: list[Note]
    warnings: list[Note]


class Consensus(Sequence[dict[str, Any]]):
    """One set of labels for the input's records. As a sequence it holds them in the output format."""

    in_memory = True
    """False for one that was made from shards, which has no ratings, review, report or `corpus`."""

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
        nested: Nested | None = None,
        later: Sequence[Consensus] = (),
        inputs: Sequence[Record] | None = None,
    ) -> None:
        """The decoder's corpus may end with records that only informed the fit; `n_records` leaves them out.

        `later` holds the other layers' results. `decoder`, `corpus` and `labelling` are this layer's alone.
        `inputs` has the records with the sources' spans of every layer.
        """
        self.model, self.notes, self.tuning, self.decoder = model, notes, tuning, decoder
        self.corpus: Corpus = decoder.layout.corpus
        self.labelling = decoder.decode(threshold)
        self.inputs = self.corpus.records if inputs is None else inputs
        self.layers, self.nested = [self, *later], nested or {}
        self.input_files, self._loaded, self._threshold = input_files, loaded, threshold or 0.0
        self._found = list(islice(by_record(self.labelling, self.corpus.offsets, self.corpus.schema.types), n_records))

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(name for layer in self.layers for name in layer.corpus.schema.types)

    def __len__(self) -> int:
        return len(self._found)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return output_record(self.corpus.records[chosen], *self.spans_in(chosen))

    def spans_in(self, index: int) -> tuple[Sequence[Span], Sequence[float], Sequence[Span]]:
        """A record's spans in token indices, their probabilities, and those of them that make its tags."""
        spans, probabilities = self._found[index]
        if len(self.layers) == 1 and index not in self.nested:
            return spans, probabilities, spans
        found = {span: p for layer in self.layers for span, p in zip(*layer._found[index], strict=True)}
        for layer in self.layers:
            for span, probability in layer.nested.get(index, {}).items():
                if probability >= self._threshold:
                    found.setdefault(span, probability)
        taken, flat = bytearray(int(self.corpus.lengths[index])), []
        for start, end, label in found:
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                flat.append((start, end, label))
        return sorted(found), [found[span] for span in sorted(found)], flat

    def __repr__(self) -> str:
        spans = sum(self.summary.spans.values())
        return f"<Consensus by {self.model.settings.model}: {len(self):,} records, {spans:,} spans>"

    @property
    def tags(self) -> list[list[str]]:
        """Each record's IOB2 tags."""
        lengths = self.corpus.lengths.tolist()
        return [write_tags(self.spans_in(index)[2], lengths[index]) for index in range(len(self))]

    @property
    def tagger(self) -> Any:
        """The tagger that the loop learned, if there was one."""
        return self.model.tagger

    @cached_property
    def marginals(self) -> list[Floats]:
        """For each record, [token, tag]: the probability of O, and then of B and I for each of `types`."""
        return list(self._marginals())

    def _marginals(self) -> Iterator[Floats]:
        """As in the tags, a later layer has a token only where the earlier ones say O."""
        for first, *others in zip(*(layer._own_marginals() for layer in self.layers), strict=True):
            for other in others:
                first = np.hstack([first[:, :1] * other[:, :1], first[:, 1:], first[:, :1] * other[:, 1:]])
            yield first

    def _own_marginals(self) -> Iterator[Floats]:
        each_record = (
            normalised(posterior.marginals[first:stop])
            for block, _, posterior in self.decoder.posteriors()
            for first, stop in pairwise(block.offsets.tolist())
        )
        return islice(each_record, len(self))

    def records(self, *, probabilities: bool = False) -> Iterator[dict[str, Any]]:
        """The records in the output format, with one {tag: probability} a token if asked."""
        if not probabilities:
            return iter(self)
        tags = tag_names(self.types)
        return (
            record | {"probabilities": token_probabilities(marginals, tags)}
            for record, marginals in zip(self, self._marginals(), strict=True)
        )

    def write(self, path: str | os.PathLike[str], *, probabilities: bool = False, to: str | None = None) -> None:
        """Write to a place that is not one of the inputs, or to standard output for "-".

        `to` names a tool's format, as for `convert`. What that cannot hold is added to `notes`.
        """
        to = target_named(to)
        check_token_probabilities(to, probabilities)
        if to == "jsonl":
            records = progress.track(self.records(probabilities=probabilities), "Writing", len(self))
            write_jsonl(records, path, self.input_files)
        else:
            write_for_tool([self.outgoing(index) for index in range(len(self))], path, to, self.notes, self.input_files)

    def outgoing(self, index: int, *, to_review: bool = False) -> Outgoing:
        """A record for a tool. One that nobody judged has no answer, unless a tagger gave it one."""
        record, (spans, probabilities, _) = self.corpus.records[index], self.spans_in(index)
        scores = dict(zip(in_record_unit(spans, record), probabilities, strict=True))
        answered = index not in self._unlabelled or isinstance(self.model, TaggedModel)
        return Outgoing.of(record, {CONSENSUS: Labels(list(scores))} if answered else {}, scores, to_review=to_review)

    @cached_property
    def _unlabelled(self) -> set[int]:
        return set(self.corpus.unlabelled.tolist())

    @cached_property
    def referee(self) -> Assembly:
        """The fit of `auto` on which this layer's ratings and doubts rest, whichever model made the consensus."""
        model, layout = self.model, self.decoder.layout
        if (model.settings.model, model.settings.engine) != ("auto", "vb"):
            with progress.listening(None):
                model = Model.of(*vb.fit(layout.labelled, make_settings("auto")))
        return model.assemble(layout)

    @cached_property
    def ratings(self) -> Ratings:
        """Each source's estimated precision, recall and F1, and its kind of error."""
        from bayesseq.quality.ratings import rate_sources

        return rate_sources(self)

    @cached_property
    def agreement(self) -> Agreement:
        """Span F1 between the sources, and Krippendorff's alpha."""
        from bayesseq.quality.agreement import measure_agreement

        return measure_agreement([layer.corpus for layer in self.layers], len(self), self.input_files)

    @cached_property
    def review(self) -> Review:
        """The records from the most doubtful down."""
        from bayesseq.quality.review import Review

        return Review(self)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that works offline, with the ratings and the records to review."""
        from bayesseq.report.page import write_report

        write_report(self, path)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each span."""
        rows = [{"id": record["id"], **span} for record in self for span in record["spans"]]
        return as_frame(rows, ["id", "start", "end", "label", "text", "probability"])

    def _repr_html_(self) -> str:
        return records_html(self)

    def span_counts(self) -> Counter[str]:
        return Counter(span[2] for index in range(len(self)) for span in self.spans_in(index)[0])

    @cached_property
    def summary(self) -> Summary:
        corpus, size = self.corpus, len(self)
        answers = np.diff(corpus.pair_offsets[: size + 1]) + np.bincount(corpus.counts.record, minlength=size)[:size]
        n_tokens, n_unlabelled = int(corpus.offsets[size]), int((answers == 0).sum())
        return summarise(self, corpus, self.span_counts(), n_tokens, n_unlabelled, loaded=self._loaded)

    def close(self) -> None:
        """Remove what the result keeps on disk, which is nothing unless it was made out of core."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def summarise(
    consensus: Consensus, corpus: Whole, spans: Counter[str], n_tokens: int, n_unlabelled: int, *, loaded: bool
) -> Summary:
    census, model = corpus.census, consensus.model
    return Summary(
        records=len(consensus),
        tokens=n_tokens,
        sources=int(np.count_nonzero(census.answers + census.counted)),
        answers_per_record=float(census.answers.sum() + census.counted.sum()) / len(consensus),
        unlabelled_records=n_unlabelled,
        gold_tokens=census.gold_tokens,
        spans={name: spans[name] for name in consensus.types},
        model=model.settings.model,
        annotator=model.settings.annotator,
        engine=model.settings.engine,
        loaded=loaded,
        iterations=0 if model.history.stopped == "nothing to fit" else model.history.iterations,
        elbo=model.history.elbo[-1],
        stopped=model.history.stopped,
        kinds=_kinds(model, corpus),
        repairs=consensus.notes.repairs,
        warnings=consensus.notes.warnings,
    )


def _kinds(model: Model, corpus: Whole) -> dict[str, str]:
    if "profile.kind" not in model.learned:
        return {}
    names = corpus.schema.sources
    profiles = Profiles.from_arrays(model.learned, len(names))
    return {
        names[k]: KINDS[profiles.kind[k]] + (f" of {names[profiles.original[k]]}" if profiles.original[k] >= 0 else "")
        for k in np.flatnonzero(corpus.census.answers).tolist()
    }
