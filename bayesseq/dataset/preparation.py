"""The one way from a user's inputs to a `Dataset` for each layer, whatever the store.

1. Read: the input becomes shards of joined records.
2. Draft: each shard is divided into layers, and numbers its own words, sources and labels.
3. The names of all the shards give each layer's schema and vocabulary.
4. Shelve: each shard takes the numbers of the whole, and is cut into blocks.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, count, islice
from typing import NamedTuple

from bayesseq.core.schema import Schema, make_schema
from bayesseq.dataset.budget import LONG_RECORD, Resources, input_bytes, needed_for, shard_bytes
from bayesseq.dataset.cluster import DaskStore
from bayesseq.dataset.dataset import Dataset, Shelved, shelve
from bayesseq.dataset.drafting import Drafted, Drafter
from bayesseq.dataset.gathering import Gathered, Request, gather, no_answers
from bayesseq.dataset.numbering import Names
from bayesseq.dataset.spool import Extract, NotRecords, Spool
from bayesseq.dataset.stores import SPOOL, DiskStore, Folder, Store
from bayesseq.dataset.tag_sets import outside_labels
from bayesseq.dataset.workspace import Workspace, fingerprint
from bayesseq.formats import editing
from bayesseq.formats.batch import Batch
from bayesseq.formats.format import format_of
from bayesseq.formats.reading import Inputs, batches_of, files_in
from bayesseq.formats.registry import OWN
from bayesseq.formats.shelf import Shelf
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes
from bayesseq.support.output import is_stream


@dataclass(frozen=True)
class Target:
    """The terms in which the input is to be numbered."""

    types: Sequence[str] | None = None
    flat: bool = False
    """Whether overlapping spans are dropped."""
    fitted: Sequence[tuple[Schema, Sequence[str]]] = ()
    """The schema and vocabulary of each layer of a fitted model. What it never saw is numbered after them."""


class Prepared(NamedTuple):
    layers: list[Dataset]
    n_records: int
    """How many are the input's. Those after them come from the gold or the development labels alone."""
    notes: Notes
    audited: Sequence[int] = ()


@contextmanager
def open_store(
    request: Request, resources: Resources, purpose: object, in_memory_only: Mapping[str, object]
) -> Iterator[Store]:
    """The store that `request` needs. It is closed if the block fails, and otherwise left to its result.

    A run resumes one with the same files and `purpose`, unless that is `None`.
    """
    paths = files_in(request.inputs, request.gold)
    limit = resources.limit(paths, in_memory_only, endless=isinstance(request.inputs, Iterator))
    store = Store(resources.threads)
    if limit:
        options = (files_in(request.gold), request.choices, purpose, shard_bytes(limit))
        repeatable = purpose is not None and _is_files(request.inputs) and _is_files(request.gold)
        workspace = Workspace(resources.work, fingerprint(paths, options) if repeatable else None)
        store = (DaskStore if resources.scheduler else DiskStore)(workspace, limit, resources.threads)
    with ExitStack() as on_failure:
        on_failure.callback(store.close)
        with store.working():
            store.expect(input_bytes(paths) if limit else 0)
            if isinstance(store, DaskStore):
                store.connect(resources.scheduler or "")
            yield store
        on_failure.pop_all()


def _is_files(inputs: Inputs | None) -> bool:
    return inputs is None or len(files_in(inputs)) == (len(inputs) if isinstance(inputs, list | tuple) else 1)


def prepare(request: Request, target: Target | None = None, store: Store | None = None) -> Prepared:
    target, store = target or Target(), store or Store()
    n_shards, n_records, n_bytes, notes, audited = store.step(lambda: _read(request, store))
    store.expect(n_bytes)
    later, found = store.step(lambda: _draft_all(request, target, store, range(n_shards)))
    notes.add(found.notes)
    if n_bytes:  # the checks that `load` makes on all the records
        editing.Editor(request.choices, notes, found.labels, found.sources).check_names()
        editing.check_source_names(sorted(found.layers[0].given), notes)
    if request.needs_answers and not found.layers[0].given:
        raise no_answers(store.get("texts-0").record(0), bool(found.layers[0].counted))
    _check_scopes(found.layers, target, notes)
    store.discard(SPOOL)
    layers = [_layer(k, names, later, target, store, range(n_shards), notes) for k, names in enumerate(found.layers)]
    _describe_layers([layer.schema for layer in layers], found.n_nested, notes)
    store.describe(n_shards, notes)
    return Prepared(layers, n_records, notes, audited)


def _read(request: Request, store: Store) -> tuple[int, int, int, Notes, list[int]]:
    """The numbers of shards, of the input's own records and of bytes spooled; the notes; and the audited records."""
    notes, can_reread = (
        Notes(),
        not (isinstance(request.inputs, Iterator) or any(map(is_stream, files_in(request.inputs)))),
    )
    batches = batches_of(request.inputs, notes, request.choices)
    first = list(islice(batches, 1))
    batches, is_plain = (
        chain(first, batches),
        can_reread and _is_files(request.inputs) and request.dev is request.audit is None,
    )
    if (store.memory or is_plain) and any(batch.format == OWN for batch in first):
        try:
            with store.spool(new=True) as stream:
                spool = Spool(request, batches, stream, notes)
                shards, n_records = spool.shards(store.memory)
            return _put(shards, store), n_records, spool.ends[-1], notes, []
        except (NotRecords, InputError) as error:  # read in order, the file's first fault is the one that is named
            if store.memory and isinstance(error, InputError):
                raise
            if not can_reread:
                raise InputError(
                    "records from a stream cannot be followed by another tool's file. Name that file first."
                ) from None
            batches = batches_of(request.inputs, notes := Notes(), request.choices)
    if not (store.memory and isinstance(store, Folder)):
        gathered, n_records = gather(request, batches, notes)
        return _put([gathered], store), n_records, 0, notes, gathered.audited
    with tempfile.TemporaryFile(dir=store.path) as file:
        gathered, n_records = gather(request, _watched(batches, store.memory, notes), notes, partial(Shelf, file))
        return _put(gathered.in_shards(shard_bytes(store.memory)), store), n_records, 0, notes, []


def _put(shards: Iterable[Extract | Gathered], store: Store) -> int:
    for number, shard in enumerate(shards):
        store.put(f"read-{number}", shard)
    return number + 1


def _watched(batches: Iterable[Batch], memory: int, notes: Notes) -> Iterator[Batch]:
    """Only JSON objects are read one by one."""
    for batch in batches:
        if not format_of(batch.format).objects and needed_for(batch.file.size or 0) > max(
            memory, needed_for(LONG_RECORD)
        ):
            notes.warn("a file in this format is read whole, and may not fit in --memory; split it", batch.file.name)
        yield batch


def _draft_all(request: Request, target: Target, store: Store, shards: range) -> tuple[list[list[str]], Drafted]:
    """The types of each layer after the first, and what the drafts found."""

    def drafted(later: list[list[str]] | None) -> Iterable[Drafted]:
        types = [name for schema, _ in target.fitted for name in schema.types] or target.types
        task = Drafter(store, request.choices, target.flat, types, later)
        return store.track(store.map(task, shards), "Numbering the records", shards)

    later = [list(schema.types) for schema, _ in target.fitted[1:]]
    found, put_off = Drafted(), False
    for each in drafted(later if target.fitted else None):
        found.add(each)
        put_off |= not each.layers
    if not target.fitted and ((later := found.overlaps.layers(target.types)) or put_off):
        found = Drafted()
        for each in drafted(later):
            found.add(each)
    return later, found


def _layer(
    layer: int, names: Names, later: list[list[str]], target: Target, store: Store, shards: range, notes: Notes
) -> Dataset:
    known: Sequence[str] = ()
    if target.fitted:
        fitted, known = target.fitted[layer]
        schema = fitted.with_sources([*names.given, *names.counted])
        if unseen := schema.sources[len(fitted.sources) :]:
            notes.warn(f"the model never saw {quote_some(unseen)}; such a source is trusted as its average one")
    else:
        first = target.types and [name for name in target.types if not any(name in own for own in later)]
        types = later[layer - 1] if layer else first
        given = {source: set() if types else set(own) for source, own in names.counted.items()}
        for source, own in names.given.items():
            given.setdefault(source, set()).update(own)
        schema = make_schema(given, names.gold, types, notes)
    schema = replace(schema, scopes=names.scopes, kinds=names.kinds)
    words = dict(zip(dict.fromkeys(known) | names.words | names.other_words, count()))

    def shelved(schema: Schema) -> tuple[Dataset, Notes]:
        task, found = partial(_shelve, store, layer, schema, words), Notes()

        def parts() -> Iterator[Shelved]:
            for part, own in store.track(store.map(task, shards, light=True), "Making blocks", shards):
                found.add(own)
                yield part

        return Dataset.of(store, layer, schema, list(words), parts()), found

    data, found = shelved(schema)
    if not target.fitted and (outside := outside_labels(data)):
        data, found = shelved(schema.without(outside))
    notes.add(found)
    if store.in_memory:
        store.discard(f"draft-{layer}-0")
    return data


def _shelve(store: Store, layer: int, schema: Schema, words: dict[str, int], shard: int) -> tuple[Shelved, Notes]:
    def work() -> tuple[Shelved, Notes]:
        own, notes, texts = store.get(f"draft-{layer}-{shard}"), Notes(), cache(lambda: store.get(f"texts-{shard}"))
        return shelve(
            store, layer, shard, own.corpus(schema, words, notes, lambda number: texts().record(number))
        ), notes

    return store.once(f"shelved-{layer}-{len(schema.outside)}-{shard}", work)


def _check_scopes(layers: Sequence[Names], target: Target, notes: Notes) -> None:
    """Point out what may be a slip in the spelling of a source or a type."""
    scopes, sources = layers[0].scopes, layers[0].given.keys() | layers[0].counted.keys()
    if not target.fitted and (unknown := sorted(scopes.keys() - sources)):
        notes.warn(f'"scopes" names {quote_some(unknown)}, but the sources are {quote_some(sorted(sources))}')
    labels = set(target.types or ()).union(*(own for names in layers for own in (names.gold, *names.given.values())))
    for source in sorted(scopes):
        if not target.fitted and scopes[source] and scopes[source].isdisjoint(labels):
            notes.warn(f'the "scopes" of {quote(source)} name no label in use, so its silence counts for nothing')
        if beyond := sorted(set().union(*(names.given.get(source, ()) for names in layers)) - scopes[source]):
            notes.warn(f'{quote(source)} marks {quote_some(beyond)}, which its "scopes" lack; those marks still count')


def _describe_layers(schemas: Sequence[Schema], n_nested: int, notes: Notes) -> None:
    if len(schemas) > 1:
        listed = "; ".join(", ".join(schema.types) for schema in schemas)
        notes.tell(f"spans of different types overlap, so they are aggregated in {len(schemas)} layers: {listed}")
    if n_nested:
        notes.tell(f"spans that overlap others of their layer, kept because most sources marked them: {n_nested:,}")
