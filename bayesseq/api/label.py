"""`label`: raw text labelled by word lists, patterns, functions, taggers and language models, each as a source."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

from bayesseq.api.scoring_rules import GoldForRules
from bayesseq.core.records import Record, scopes_of
from bayesseq.core.schema import warn_of_near_twins
from bayesseq.dataset.streaming import streamed
from bayesseq.formats.choices import PARTS, Choices, ReadOptions
from bayesseq.formats.native_writer import as_object
from bayesseq.formats.reading import Inputs, files_in, with_texts
from bayesseq.labellers.protocol import Requests
from bayesseq.labellers.running import Labellers, in_runs
from bayesseq.labellers.sources_file import Sources, files_of, settings_in
from bayesseq.quality.rule_table import RuleTable, RuleTally
from bayesseq.support import progress
from bayesseq.support.errors import UsageError, quote_some
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.options import choose
from bayesseq.support.output import check_file
from bayesseq.support.threads import using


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
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    notes, inputs = Notes(), with_texts(inputs)
    choices = replace(Choices.of(encoding, reading), each=choose("value of --each", each, PARTS))
    choices = choices.beside_gold(files_in(gold))
    tables = settings_in(sources, notes, device=device, every=choices.strings == "every", is_dry_run=dry_run)
    read = [*files_in(inputs, gold), *files_of(sources, tables)]
    if output is not None:
        check_file(output, read)
    with using(threads):
        truth = None if gold is None else GoldForRules(gold, notes, choices)
        labellers = Labellers(tables, notes)
        result = Labelled(notes, labellers.requests, read)
        records = _labelled(streamed(inputs, notes, choices), labellers, truth, result, dry_run)
        if output is None or dry_run:
            result.extend(records)
        else:
            write_jsonl(records, output)
    result.table.input_files = read
    return result


def _labelled(
    records: Iterator[Record], labellers: Labellers, gold: GoldForRules | None, result: Labelled, dry_run: bool
) -> Iterator[dict[str, Any]]:
    """The output records. Once they are used up, `result` has its table."""
    work = labellers.count_requests if dry_run else labellers.label
    tally, scopes = RuleTally(labellers.names), dict[str, set[str]]()
    with progress.task("Labelling records", None) as advance:
        for run in in_runs(records):
            work(run)
            result.n_records += len(run)
            advance(len(run))
            if gold:
                gold.watch(run)
                scopes |= scopes_of(run)
            if not dry_run:
                tally.add(run)
                yield from (as_object(record, scores=True) for record in run)
    if gold:
        partners = gold.partners()
        apart = [
            Record(g.id, g.where, g.text, g.tokens) for g, own in zip(gold.records, partners, strict=True) if not own
        ]
        for run in in_runs(apart):
            work(run)
        if apart:
            result.notes.tell(
                f"{len(apart):,} of the gold's records are not in the input; they are scored, and not written"
            )
    if dry_run:
        return
    result.table = tally.table()
    if gold:
        others = iter(apart)
        gold.score(result.table, [own or next(others) for own in partners], scopes | scopes_of(apart))
    warn_of_near_twins(labellers.types, result.notes)
    if silent := [name for name in result.table.silent if name in labellers.names]:
        result.notes.warn(
            f"{quote_some(silent, 50)} never fired; check spelling and case, or remove what is not needed"
        )
