"""`check`: the likely mistakes in one set of labels."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from bayesseq.core.records import Record
from bayesseq.dataset.dataset import Dataset
from bayesseq.dataset.gathering import Request
from bayesseq.dataset.preparation import prepare
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.gold import read_labelled
from bayesseq.formats.native_writer import as_object, token_probabilities
from bayesseq.formats.notebook import table_html
from bayesseq.formats.reading import Inputs, files_in
from bayesseq.formats.tabular import as_frame
from bayesseq.inference.agreement import Keeper
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.model import fit
from bayesseq.inference.recipe import VOTE
from bayesseq.inference.result import Result
from bayesseq.inference.sweep import FixedScores
from bayesseq.quality.suspects import Suspects
from bayesseq.support.errors import InputError, UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.threads import using
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions, tagger_to_fit
from bayesseq.taggers.cross_fitting import FOLDS, folds, out_of_fold, training_targets
from bayesseq.taggers.protocol import Opinion

_SOURCE = "labels"
_FEW_SPANS = 100


class Checked(list[dict[str, Any]]):
    """The labelled records, the likeliest mistakes first, with `rank`, `expected_errors` and `suspects`."""

    def __init__(self, records: Sequence[dict[str, Any]], result: Result, errors: np.ndarray) -> None:
        """`check` makes one."""
        super().__init__(records)
        self._result, self._errors, self.notes = result, errors, result.notes

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write to a place that is not one of the inputs, or to standard output for "-"."""
        write_jsonl(self, path, self._result.input_files)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that works offline, in which the records can be corrected in this order."""
        from bayesseq.quality.assessment import Assessment
        from bayesseq.report.page import write_report

        assessment = Assessment(self._result)
        assessment.queue.rank_by(self._errors)
        write_report(assessment, path, suspects={str(record["id"]): record["suspects"] for record in self})

    def _rows(self) -> list[dict[str, Any]]:
        def row(record: dict[str, Any], suspect: dict[str, Any]) -> dict[str, Any]:
            suggestion = {f"suggested_{key}": (suspect["suggestion"] or {}).get(key) for key in ("text", "label")}
            own = {key: value for key, value in suspect.items() if key != "suggestion"}
            return {"rank": record["rank"], "id": record["id"]} | own | suggestion

        return [row(record, suspect) for record in self for suspect in record["suspects"]]

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each suspect."""
        return as_frame(self._rows())

    def _repr_html_(self) -> str:
        return table_html(self._rows())


def check(
    labels: Inputs,
    *,
    tagger: TaggerChoice = "transformer",
    encoder: str | os.PathLike[str] | None = None,
    fine_tune: bool | None = None,
    vectors: str | os.PathLike[str] | None = None,
    epochs: float | None = None,
    probabilities: bool = False,
    device: str = "auto",
    threads: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Checked:
    """Rank the records of one labelled file by how likely each is to hold a mistake.

    Args:
        labels: Records with `tags` or `spans`, in any format. Those marked `"reviewed": true` are not doubted.
        tagger: The one to train on parts of them: "transformer", "crf", "bilstm-crf", a saved one, or your own.
        encoder, fine_tune, vectors, epochs: The tagger's options, as for `train`.
        probabilities: Add each token's tag probabilities, from a tagger that never saw its record.
        device: "auto", "cpu", "cuda" or "mps".
        threads: How many cores to use; by default all.
        seed: Of everything random.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    untrained, notes = tagger_to_fit(tagger, TaggerOptions(encoder, fine_tune, vectors, epochs, device, seed)), Notes()
    records = read_labelled(labels, notes, Choices.of(encoding, reading), "training")
    layers = _as_one_source(records, notes)
    if probabilities and len(layers) > 1:
        raise UsageError("spans of different types overlap here, so a token has no one tag. Drop --probabilities.")
    found, fits, opinions = [], [], []
    with using(threads):
        for data in layers:
            corpus, model = data.whole().corpus, fit(data, VOTE.settings())
            path = model.decoder(data).path()
            opinions.append(own := out_of_fold(untrained, corpus, training_targets(corpus, path), folds(corpus, seed)))
            found.append(Suspects.of(corpus, path, own))
            fits.append((model, _keeping_labels(data, own)))
    errors, output = np.round(sum(each.errors for each in found), 9), list[dict[str, Any]]()
    for index in np.argsort(-errors, kind="stable").tolist():
        suspects = sorted((own for each in found for own in each.in_record(index)), key=lambda own: -own["doubt"])
        record = as_object(replace(records[index], probabilities=None))
        record |= {"rank": len(output) + 1, "expected_errors": float(errors[index]), "suspects": suspects}
        if probabilities:
            rows = opinions[0].probabilities[slice(*corpus.offsets[index : index + 2])]
            record |= {"tokens": corpus.records[index].words()}
            record |= {"probabilities": token_probabilities(rows, corpus.schema.tags)}
        output.append(record)
    return Checked(output, Result(fits, notes, len(records), None, files_in(labels), loaded=False), errors)


def _as_one_source(records: Sequence[Record], notes: Notes) -> list[Dataset]:
    """Each layer of the labels. Those of the reviewed records are also gold."""
    n_spans = sum(len(record.labels.spans) for record in records if record.labels)
    if len(records) < FOLDS or not n_spans:
        raise InputError(
            f"check learns from some records to judge the others, so it needs spans and at least {FOLDS} records. "
            'Split a long text into records that share a "doc".',
            records[0].where,
        )
    if n_spans < _FEW_SPANS:
        notes.warn(f"with under {_FEW_SPANS} spans the tagger learns little, so many of its doubts will be wrong")
    bare = [replace(each, annotations={}, source_counts={}, counts=None, probabilities=None) for each in records]
    answers = [
        as_object(replace(each, labels=None, annotations={_SOURCE: each.labels})) for each in bare if each.labels
    ]
    gold = [as_object(each) for each in bare if each.is_reviewed]
    return prepare(Request(answers, gold or None, choices=Choices(join="id"))).layers


def _keeping_labels(data: Dataset, opinion: Opinion) -> Decoder:
    """One that gives the labels' spans, with the tagger's probabilities."""
    return Decoder(data, opinion.steps, [FixedScores(opinion.scores), Gold()], Keeper("judges"), 1.0)
