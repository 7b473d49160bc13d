"""`predict`: new text labelled by one tagger, or by several as sources."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from bayesseq.core.records import Record
from bayesseq.core.tags import types_of
from bayesseq.dataset.cluster import cluster_at
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.notebook import records_html
from bayesseq.formats.outgoing import outgoing
from bayesseq.formats.reading import Inputs, files_in, load, read_records, with_texts
from bayesseq.formats.registry import OWN
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import check_token_probabilities, target_named, write_for_tool
from bayesseq.labellers.running import in_runs
from bayesseq.support.errors import UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.threads import using
from bayesseq.taggers.choosing import TaggerChoice, tagger_to_use
from bayesseq.taggers.tagging import tag_records


class Predictions(list[dict[str, Any]]):
    """Records in the output format, with `annotations` in place of `tags` and `spans` if taggers are sources."""

    def __init__(self, notes: Notes, input_files: Sequence[str]) -> None:
        super().__init__()
        self.notes, self._input_files = notes, input_files
        self.span_counts: dict[str, Counter[str]] = {}
        """For each tagger, how many spans it found of each type."""

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each span."""
        rows = []
        for record in self:
            answers = record.get("annotations") or dict.fromkeys(self.span_counts, record.get("spans"))
            rows += [{"id": record["id"], "tagger": name, **span} for name in answers for span in answers[name] or ()]
        return as_frame(rows, ["id", "tagger", "start", "end", "label", "text", "probability"])

    def _repr_html_(self) -> str:
        return records_html(self)

    def write(self, path: str | os.PathLike[str], *, to: str | None = None) -> None:
        """Write to a place that is not one of the inputs, or to standard output for "-". `to` is as for `convert`."""
        if (to := target_named(to)) == OWN:
            write_jsonl(self, path, self._input_files)
        else:
            check_token_probabilities(to, any("probabilities" in record for record in self))
            write_for_tool(outgoing(read_records(self, Notes()), self.notes), path, to, self.notes, self._input_files)


def predict(
    inputs: Inputs,
    tagger: TaggerChoice | Sequence[TaggerChoice] | Mapping[str, TaggerChoice],
    *,
    probabilities: bool = False,
    as_source: bool = False,
    tagger_tags: Iterable[str] | str | None = None,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Predictions:
    """Label texts, records, or the lines of a plain text file.

    Args:
        inputs: Files; texts, as in ["Ana left Oslo"]; or records as dicts, as in [{"text": "Oslo"}]. Strings are
            taken for files if any names one, or if each is a single word or ends in a suffix such as .txt.
        tagger: A tagger, a saved tagger's or model's folder, or a Hugging Face token-classification model.
            Several, in a list or by name in a dict, are each written as a source, ready for `aggregate`.
        probabilities: Add each token's tag probabilities.
        as_source: Write even a single tagger as a source.
        tagger_tags: What the labels of a Hugging Face model mean, in order, if it calls them LABEL_0 and so on.
        device: "auto", "cpu", "cuda" or "mps".
        threads: How many cores to use; by default all.
        scheduler: The address of a Dask scheduler whose workers are to do the tagging. They must see the taggers.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    chosen = _named(tagger)
    as_source = as_source or len(chosen) > 1 or isinstance(tagger, Mapping)
    if as_source and probabilities:
        raise UsageError("sources give spans, not token probabilities. Drop --probabilities, or use one tagger.")
    notes = Notes()
    records = load(inputs := with_texts(inputs), notes, Choices.of(encoding, reading), "text").records
    taggers = {name: tagger_to_use(choice, device, tagger_tags or ()) for name, choice in chosen.items()}
    result = Predictions(notes, files_in(inputs))
    for record in records:
        notes.repair("record's own tags or spans replaced", record.where, record.labels is not None)
        notes.repair(
            "source's answer left out of the output", record.where, len(record.annotations) + len(record.source_counts)
        )
    for name, each in taggers.items():
        counts = result.span_counts[name] = Counter(dict.fromkeys(types_of(each.tags), 0))
        with using(threads), cluster_at(scheduler) as cluster:
            if cluster:
                own = os.path.abspath(given) if _is_folder(given := chosen[name]) else given
                make = partial(_tagging, own, device, tagger_tags or (), probabilities)
                tagged = list(chain.from_iterable(cluster.spread(make, in_runs(records))))
            else:
                tagged = list(tag_records(each, records, probabilities=probabilities))
        for number, found in enumerate(tagged):
            counts.update(span["label"] for span in found["spans"])
            if not as_source:
                result.append(found)
                continue
            if number == len(result):
                result.append(
                    {key: value for key, value in found.items() if key not in ("tags", "spans")} | {"annotations": {}}
                )
            result[number]["annotations"][name] = found["spans"]
    return result


def _is_folder(choice: TaggerChoice) -> bool:
    return isinstance(choice, str | os.PathLike) and os.path.isdir(choice)


def _tagging(choice: TaggerChoice, device: str, tags: Any, probabilities: bool) -> Callable[[list[Record]], list[Any]]:
    """On a worker."""
    tagger = tagger_to_use(choice, device, tags)
    return lambda records: list(tag_records(tagger, records, probabilities=probabilities))


def _named(tagger: Any) -> dict[str, Any]:
    """Each tagger under its folder's name, or its class's, numbered if that is taken."""
    if isinstance(tagger, Mapping):
        named = dict(tagger)
    else:
        named = {}
        for choice in tagger if isinstance(tagger, list | tuple) else [tagger]:
            is_path = isinstance(choice, str | os.PathLike)
            base = Path(os.path.abspath(choice)).name if is_path else getattr(choice, "kind", type(choice).__name__)
            names = chain([base], (f"{base}-{number}" for number in range(2, len(named) + 2)))
            named[next(name for name in names if name not in named)] = choice
    if not named:
        raise UsageError("no tagger is named. Give --tagger DIR.")
    return named
