"""The result of aggregation."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np

from bayesseq import progress
from bayesseq.corpus import OPEN, Corpus, Floats
from bayesseq.formats.output import write_jsonl
from bayesseq.inference.decode import Decoder, normalised
from bayesseq.inference.profiles import KINDS, Profiles
from bayesseq.labelling import by_record, output_record, token_probabilities
from bayesseq.model import Model
from bayesseq.notes import Note, Notes
from bayesseq.tags import write_tags
from bayesseq.tuning import Tuning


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
    ) -> None:
        """The decoder's corpus may end with records that only informed the fit; `n_records` leaves them out."""
        self.model, self.notes, self.tuning, self.decoder = model, notes, tuning, decoder
        self.corpus: Corpus = decoder.layout.corpus
        self.labelling = decoder.decode(threshold)
        self._loaded, self._input_files = loaded, input_files
        self._found = list(islice(by_record(self.labelling, self.corpus.offsets, self.types), n_records))

    @property
    def types(self) -> tuple[str, ...]:
        return self.corpus.schema.types

    def __len__(self) -> int:
        return len(self._found)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return output_record(self.corpus.records[chosen], *self._found[chosen])

    def __repr__(self) -> str:
        spans = sum(len(spans) for spans, _ in self._found)
        return f"<Consensus by {self.model.settings.model}: {len(self):,} records, {spans:,} spans>"

    @property
    def tags(self) -> list[list[str]]:
        """Each record's IOB2 tags."""
        lengths = self.corpus.lengths.tolist()
        return [write_tags(spans, length) for (spans, _), length in zip(self._found, lengths, strict=False)]

    @property
    def tagger(self) -> Any:
        """The tagger that the loop learned, if there was one."""
        return self.model.tagger

    @cached_property
    def marginals(self) -> list[Floats]:
        """For each record, [token, tag]: the probability of each tag in `corpus.schema.tags`."""
        return list(self._marginals())

    def _marginals(self) -> Iterator[Floats]:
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
        tags = self.corpus.schema.tags
        return (
            record | {"probabilities": token_probabilities(marginals, tags)}
            for record, marginals in zip(self, self._marginals(), strict=True)
        )

    def write(self, path: str | os.PathLike[str], *, probabilities: bool = False) -> None:
        """Write JSON Lines to a file that is not one of the inputs, or to standard output for "-"."""
        records = progress.track(self.records(probabilities=probabilities), "Writing", len(self))
        write_jsonl(records, path, self._input_files)

    def _kinds(self) -> dict[str, str]:
        if "profile.kind" not in self.model.learned:
            return {}
        names, marking = self.corpus.schema.sources, np.unique(self.corpus.pair_source).tolist()
        profiles = Profiles.from_arrays(self.model.learned, len(names))
        return {
            names[k]: KINDS[profiles.kind[k]]
            + (f" of {names[profiles.original[k]]}" if profiles.original[k] >= 0 else "")
            for k in marking
        }

    @cached_property
    def summary(self) -> Summary:
        corpus, size, history = self.corpus, len(self), self.model.history
        answers = np.diff(corpus.pair_offsets[: size + 1]) + np.bincount(corpus.counts.record, minlength=size)[:size]
        n_tokens = int(corpus.offsets[size])
        counts = np.bincount(self.labelling.type[self.labelling.start < n_tokens], minlength=len(self.types))
        return Summary(
            records=size,
            tokens=n_tokens,
            sources=len(np.union1d(corpus.pair_source, corpus.counts.source)),
            answers_per_record=float(answers.mean()),
            unlabelled_records=int((answers == 0).sum()),
            gold_tokens=int((corpus.gold != OPEN).sum()),
            spans=dict(zip(self.types, counts.tolist(), strict=True)),
            model=self.model.settings.model,
            annotator=self.model.settings.annotator,
            engine=self.model.settings.engine,
            loaded=self._loaded,
            iterations=0 if history.stopped == "nothing to fit" else history.iterations,
            elbo=history.elbo[-1],
            stopped=history.stopped,
            kinds=self._kinds(),
            repairs=self.notes.repairs,
            warnings=self.notes.warnings,
        )
