"""`aggregate` on shards. The fit is the one that runs in memory; only where its blocks come from differs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayesseq.api.fitting import Plan
from bayesseq.core.schema import Schema, make_schema
from bayesseq.core.tags import check_type_count
from bayesseq.dataset import budget
from bayesseq.dataset.blocks import Cells
from bayesseq.dataset.corpus import Census
from bayesseq.dataset.layers import Overlaps
from bayesseq.dataset.preparation import NO_SPANS, describe_layers, later_layers, types_of_layer, warn_of_unseen
from bayesseq.dataset.spool import SPOOL, Spooled, spool
from bayesseq.dataset.tag_sets import outside_labels
from bayesseq.dataset.workspace import Workspace, fingerprint
from bayesseq.formats.choices import Choices
from bayesseq.formats.editing import Editor, check_source_names
from bayesseq.formats.reading import Inputs, files_in
from bayesseq.inference import vb
from bayesseq.inference.factors.count_sources import COUNTS_UNUSED
from bayesseq.inference.factors.sources import DENSE_ENTRIES
from bayesseq.inference.model import Model
from bayesseq.shards.building import Names, Parser, Renumberer
from bayesseq.shards.result import StoredConsensus
from bayesseq.shards.runners import Local, OnDask, Runner, added
from bayesseq.shards.stored import Shelf, StoredCorpus, StoredLayout
from bayesseq.support import progress, threads
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_DISK_FOR_A_BYTE = 6
_TABLE_COPIES, _USUAL_SWEEPS = 6, 50
_WORTH_PROCESSES = 2**24


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    gold: Inputs | None
    choices: Choices
    plan: Plan
    types: Sequence[str] | None
    models: Sequence[Model]
    """A loaded one for each layer, or none."""
    flat: bool
    threshold: float | None
    memory: int


def aggregate_in_shards(job: Job, work: str | os.PathLike[str] | None, scheduler: str | None) -> StoredConsensus:
    paths = files_in(job.inputs, job.gold)
    repeatable = not job.models and all(_is_files(each) for each in (job.inputs, job.gold) if each is not None)
    options = (files_in(job.gold), job.choices, job.plan.settings, job.types, job.flat, budget.shard_bytes(job.memory))
    with ExitStack() as on_failure:
        cluster = None if scheduler is None else on_failure.enter_context(closing(OnDask(scheduler)))
        workspace = Workspace(work, fingerprint(paths, options) if repeatable else None)
        on_failure.callback(workspace.remove)
        with workspace.kept_if_cut_short():
            workspace.require_space(_DISK_FOR_A_BYTE * budget.input_bytes(paths))
            if cluster:
                cluster.check(workspace.folder / "lock")
            consensus = _Run(job, workspace, cluster).consensus()
        on_failure.pop_all()
    return consensus


def _is_files(inputs: Inputs) -> bool:
    return len(files_in(inputs)) == (len(inputs) if isinstance(inputs, list | tuple) else 1)


class _Run:
    def __init__(self, job: Job, workspace: Workspace, cluster: OnDask | None) -> None:
        self.job, self.workspace, self.folder = job, workspace, workspace.folder
        size = budget.shard_bytes(job.memory)
        self.spooled: Spooled = workspace.step(lambda: spool(job.inputs, job.gold, job.choices, self.folder, size))
        workspace.require_space(_DISK_FOR_A_BYTE * self.spooled.size)
        processes = (
            min(threads.count(), budget.most_processes(job.memory)) if self.spooled.size > _WORTH_PROCESSES else 1
        )
        self.runner: Runner = cluster or Local(processes)
        self.shards, self.notes = range(self.spooled.n_shards), self.spooled.notes

    def consensus(self) -> StoredConsensus:
        job, notes = self.job, self.notes
        later = [list(model.schema.types) for model in job.models[1:]]
        names, sizes, overlaps, found = self.workspace.step(lambda: self._parse(later))
        if not later and (later := [] if job.flat else later_layers(overlaps, job.types, job.models)):
            names, sizes, overlaps, found = self.workspace.step(lambda: self._parse(later))
        notes.add(found)
        (self.folder / SPOOL).unlink(missing_ok=True)
        layouts = [self._layout(number, own, later) for number, own in enumerate(names)]
        describe_layers([layout.corpus.schema for layout in layouts], overlaps.n_nested, notes)
        if not job.models and not layouts[0].corpus.census.answers.any():
            raise InputError(f'no record has "annotations" with spans. {NO_SPANS}')
        check_source_names(layouts[0].corpus.schema.sources, notes)
        models = list(job.models) or [self._fit(layout) for layout in layouts]
        if unused := int(layouts[0].corpus.census.counted.sum()) * (models[0].settings.annotator is None):
            notes.repair(COUNTS_UNUSED, count=unused)
        if self.spooled.n_written < len(sizes):
            notes.warn("some gold records have no id of the input; they inform the fit and are not written")
        where = "on Dask" if self.runner.is_remote else "out of core"
        notes.tell(f"fitted {where}, from {len(sizes):,} shards" + ", resuming an earlier run" * self.workspace.resumed)
        return StoredConsensus(
            layouts,
            models[0] if job.models else replace(models[0], layers=tuple(models[1:])),
            notes,
            sizes[: self.spooled.n_written],
            loaded=bool(job.models),
            threshold=job.threshold,
            input_files=files_in(job.inputs, job.gold),
        )

    def _parse(self, later: list[list[str]]) -> tuple[list[Names], list[int], Overlaps, Notes]:
        job, notes, overlaps, sizes = self.job, Notes(), Overlaps(), []
        known = [name for model in job.models for name in model.schema.types] or job.types
        parser = Parser(
            self.folder, self.spooled.origins, job.choices, None if job.flat and not later else later, known
        )
        names, editor = [Names() for _ in range(1 + len(later))], Editor(job.choices, notes)
        for parsed in progress.track(self.runner.each(parser, self.shards), "Making shards", len(self.shards)):
            for mine, theirs in zip(names, parsed.layers, strict=True):
                mine.add(theirs)
                check_type_count(set().union(*theirs.given.values(), mine.gold))
            overlaps.absorb(parsed.overlaps)
            overlaps.n_nested += parsed.n_nested
            notes.add(parsed.notes)
            editor.labels |= parsed.editor.labels
            editor.sources |= parsed.editor.sources
            sizes.append(parsed.n_records)
        editor.check_names()
        return names, sizes, overlaps, notes

    def _layout(self, layer: int, names: Names, later: list[list[str]]) -> StoredLayout:
        model = self.job.models[layer] if self.job.models else None
        types = types_of_layer(layer, later, self.job.types)
        given = {source: own | (set() if types else names.counted[source]) for source, own in names.given.items()}
        schema = model.schema.with_sources(given) if model else make_schema(given, names.gold, types, self.notes)
        known = dict.fromkeys(model.vocabulary) if model else names.words
        words = {word: number for number, word in enumerate(known | names.words | names.other_words)}
        layout, notes = self._renumber(layer, schema, words, len(known))
        if model:
            warn_of_unseen(schema, model, self.notes)
        elif outside := outside_labels(layout.corpus):
            layout, notes = self._renumber(layer, schema.without(outside), words, len(known))
        self.notes.add(notes)
        return layout

    def _renumber(self, layer: int, schema: Schema, words: dict[str, int], n_words: int) -> tuple[StoredLayout, Notes]:
        def renumber() -> tuple[np.ndarray, Census, Census, Notes]:
            task, notes = Renumberer(self.folder, layer, schema, words), Notes()
            # Sending a large vocabulary to other processes costs more than this work does.
            results = (
                self.runner.each(task, self.shards) if self.runner.is_remote else threads.in_order(task, self.shards)
            )

            def merged(total: tuple, part: tuple) -> tuple:
                notes.add(part[3])
                return np.union1d(total[0], part[0]), added(total[1], part[1]), added(total[2], part[2])

            nothing: tuple = (np.zeros(0, dtype=np.int64), *[(0,) * len(Census._fields)] * 2)
            keys, census, labelled = reduce(merged, progress.track(results, "Numbering", len(self.shards)), nothing)
            return keys, Census(*census), Census(*labelled), notes

        keys, census, labelled, notes = self.workspace.step(renumber)
        shelf = Shelf(self.folder, layer, schema, len(words), keys)
        corpus = StoredCorpus(shelf, self.shards, self.workspace, self.runner, list(words), n_words, census, labelled)
        return StoredLayout(corpus, Cells.of(keys, schema)), notes

    def _fit(self, layout: StoredLayout) -> Model:
        settings, corpus = self.job.plan.settings, layout.corpus
        self.job.plan.check_kinds(corpus.schema)
        views = {"auto": 2}.get(settings.model, int(settings.recipe.words))
        counts = 8 * (
            views * corpus.n_words * corpus.schema.n_tags + min(len(layout.cells) * corpus.schema.n_tags, DENSE_ENTRIES)
        )
        if counts > 10**7 and budget.PROCESS_BYTES + _TABLE_COPIES * counts > self.job.memory:
            self.notes.warn(
                f"the tables of {corpus.n_words:,} words may need more than --memory; --model ibcc has none"
            )
        used = sum(file.stat().st_size for file in self.folder.iterdir() if not file.name.startswith("step"))
        self.workspace.require_space(used + counts * min(settings.max_iterations + 3, _USUAL_SWEEPS))
        return Model.of(*vb.fit(layout.labelled, settings))
