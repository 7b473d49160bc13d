"""`label`: raw text labelled by word lists, patterns, functions, taggers and language models, each as a source."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any, Unpack

from bayesseq.api.scoring_rules import GoldForRules
from bayesseq.core.marked import Marked
from bayesseq.core.records import Record, scopes_of
from bayesseq.core.schema import warn_of_near_twins
from bayesseq.dataset.cluster import cluster_at
from bayesseq.dataset.streaming import streamed
from bayesseq.formats.choices import PARTS, Choices, ReadOptions
from bayesseq.formats.editing import Editor, check_types
from bayesseq.formats.native_writer import as_object
from bayesseq.formats.reading import Inputs, files_in, with_texts
from bayesseq.formats.values import present
from bayesseq.labellers.protocol import Requests
from bayesseq.labellers.running import Labellers, in_runs
from bayesseq.labellers.sources_file import Sources, files_of, settings_in
from bayesseq.quality.rule_table import RuleTable, RuleTally
from bayesseq.support import progress
from bayesseq.support.errors import UsageError, quote, quote_some
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.options import choose
from bayesseq.support.output import check_file
from bayesseq.support.threads import using

Runs = Iterator[list[Record]]


class Labelled(list[dict[str, Any]]):
    """Records with each source's spans under `annotations`, ready for `aggregate`."""

    def __init__(self, notes: Notes, requests: dict[str, Requests], input_files: Sequence[str]) -> None:
        super().__init__()
        self.notes, self._input_files = notes, input_files
        self.table = RuleTable()
        """What each source marks, and with gold how well."""
        self.requests = requests
        """By source, what each language model was asked."""
        self.n_records = 0
        """How many were read. They are in this list unless they went straight to `output`, or it was a dry run."""

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write to a place that is not one of the inputs, or to standard output for "-"."""
        if len(self) < self.n_records:
            raise UsageError("these records were not kept. Call label without output and dry_run to have them.")
        write_jsonl(self, path, self._input_files)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def label(
    inputs: Inputs,
    sources: Sources,
    *,
    output: str | os.PathLike[str] | None = None,
    gold: Inputs | None = None,
    each: str = "auto",
    dry_run: bool = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Labelled:
    """Apply sources to texts. Any annotations that the texts have are kept beside the new ones.

    Args:
        inputs: Files or folders of text or in any format; texts, as in ["Ana left Oslo"]; or records as dicts.
            Strings are told from files as in `predict`.
        sources: A sources file, or its tables as a dict. There a source may also be a bare function, and a list,
            a pattern, a function or a tagger may be given in place of its name.
        output: Write the records here as they are made, and keep none in memory.
        gold: Labels to score the sources on. Its texts need not be among the inputs. It changes no answer.
        each: What makes a record of a text file: the "file", a "paragraph" or a "line". With "auto" it is each
            file of a folder, and each line of a file that is named.
        dry_run: Check the sources and count the language models' requests. Nothing is sent or written.
        device: Where taggers run: "auto", "cpu", "cuda" or "mps".
        threads: How many cores taggers use; by default all.
        scheduler: The address of a Dask scheduler whose workers are to apply the sources, but for language models.
            They must see the sources' files.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    notes, inputs = Notes(), _as_inputs(inputs)
    choices = replace(Choices.of(encoding, reading), is_raw=True, each=choose("value of --each", each, PARTS))
    choices = choices.beside_gold(files_in(gold))
    tables = settings_in(sources, notes, device=device, choices=choices, is_dry_run=dry_run)
    read = [*files_in(inputs, gold), *files_of(sources, tables)]
    if output is not None:
        check_file(output, read)
    with using(threads), cluster_at(None if dry_run else scheduler) as cluster:
        truth = None if gold is None else GoldForRules(gold, notes, choices)
        labellers = Labellers(tables, notes)
        result = Labelled(notes, labellers.requests, read)
        runs = _counted(in_runs(streamed(inputs, notes, choices)), result)
        if dry_run:
            _plan(runs, labellers, truth)
        else:
            answered = labellers.answered(runs, cluster.spread if cluster else None)
            records = _labelled(answered, labellers, truth, Editor(choices, notes), result)
            result.extend(records) if output is None else write_jsonl(records, output)
    result.table.input_files = read
    return result


def _as_inputs(inputs: Any) -> Inputs:
    """A column of a data frame, or a stream of strings that name no file, holds texts. A missing one is empty."""
    if isinstance(inputs, Iterator):
        head = list(islice(inputs, 1))
        if any(isinstance(each, os.PathLike) or (isinstance(each, str) and os.path.exists(each)) for each in head):
            return [*head, *inputs]
        inputs = chain(head, inputs)
    elif getattr(inputs, "ndim", 0) != 1 and not (isinstance(inputs, list) and any(map(_is_missing, inputs))):
        return with_texts(inputs)
    return (each if isinstance(each, Mapping) else {"text": "" if _is_missing(each) else each} for each in inputs)


def _is_missing(value: Any) -> bool:
    return present(value) is None or value is getattr(sys.modules.get("pandas"), "NA", None)


def _counted(runs: Runs, result: Labelled) -> Runs:
    with progress.task("Labelling records", None) as advance:
        for run in runs:
            yield run
            result.n_records += len(run)
            advance(len(run))


def _plan(runs: Runs, labellers: Labellers, gold: GoldForRules | None) -> None:
    for run in chain(runs, in_runs(gold.records if gold else ())):
        labellers.count_requests(run)


def _labelled(
    runs: Runs, labellers: Labellers, gold: GoldForRules | None, editor: Editor, result: Labelled
) -> Iterator[dict[str, Any]]:
    """The output records, from `runs` that have the sources' answers. Once they are used up, `result` has its table."""

    def edit(run: list[Record]) -> None:
        for record in run:
            editor.edit_labels(record)
            editor.edit_sources(record)

    choices = editor.choices
    names = [choices.rename_sources.get(name, name) for name in labellers.names if name not in choices.drop_sources]
    tally, scopes, kept = RuleTally(names), dict[str, set[str]](), list[Record]()
    for run in runs:
        edit(run)
        tally.add(Marked(run))
        if gold:
            kept += gold.among(run)
            scopes |= scopes_of(run)
        yield from (as_object(record, scores=True) for record in run)
    result.table = tally.table()
    if gold:
        # By text alone: the ids of lines are mere numbers, which the gold of other texts has too.
        partners = gold.partners(kept, "text")
        pairs = list(zip(gold.records, partners, strict=True))
        apart = {truth: Record(truth.id, truth.where, truth.text, truth.tokens) for truth, own in pairs if not own}
        for run in labellers.answered(in_runs(apart.values())):
            edit(run)
        if apart:
            result.notes.tell(
                f"{len(apart):,} of the gold's records are not in the input; they are scored, and not written"
            )
        gold.score(result.table, [own or apart[truth] for truth, own in pairs], scopes | scopes_of(apart.values()))
    editor.check_names()
    _point_out(result, names, {choices.rename_labels.get(x, x) for x in labellers.types - set(choices.drop_labels)})


def _point_out(result: Labelled, names: list[str], types: set[str]) -> None:
    notes, silent = result.notes, [name for name in result.table.silent if name in names]
    check_types(types, notes)
    warn_of_near_twins(types, notes)
    for short, long in pairwise(sorted(types, key=str.casefold)):
        if len(short) > 2 and long.casefold().startswith(short.casefold()) and long[len(short) :].isalpha():
            notes.warn(f"{quote(short)} and {quote(long)} count as two types; if they are one, rename either")
    if rules := [name for name in silent if name not in result.requests]:
        notes.warn(f"{quote_some(rules, 50)} never fired; check spelling and case, or remove what is not needed")
    if models := [name for name in silent if name in result.requests]:
        notes.warn(f"{quote_some(models, 50)} never fired; see what its replies lacked, and --dry-run for its prompt")
