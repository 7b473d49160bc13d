"""Whose work a file is, when it does not say so or says only "user 1"."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from bayesseq.core.tokens import squeezed
from bayesseq.formats.batch import SPLITS, UNNAMED, Batch
from bayesseq.formats.copies import text_key
from bayesseq.formats.files import File
from bayesseq.formats.format import format_of
from bayesseq.formats.registry import OWN


def name_sources(batches: Sequence[Batch]) -> None:
    """The batches' records must be sequences, since they are read more than once."""
    families: dict[str, list[Batch]] = defaultdict(list)
    for batch in batches:
        if batch.format != OWN and (batch.document or any(UNNAMED in r.annotations for r in batch.records)):
            families[batch.format].append(batch)
    named = {batch: name for family in families.values() for batch, name in _name_family(family)}
    formats = Counter(name for name, _ in {(name, batch.format) for batch, name in named.items()})
    for batch, name in named.items():
        rename_sources(batch, {UNNAMED: f"{name} ({batch.format})" if formats[name] > 1 else name})
    _tell_apart([batch for batch in batches if batch.local])


def rename_sources(batch: Batch, names: Mapping[str, str]) -> None:
    for record in batch.records:
        if not names.keys().isdisjoint(record.annotations):
            record.annotations = {names.get(source, source): labels for source, labels in record.annotations.items()}
    for sources in (batch.local, batch.models, batch.listed):
        renamed = {names.get(source, source) for source in sources}
        sources.clear()
        sources.update(renamed)


def _texts(batch: Batch) -> set[int]:
    """Copies of a document differ here and there, so documents are compared by their lines."""
    if batch.document:
        return {hash(squeezed(line)) for r in batch.records for line in (r.text or "").split("\n") if line.strip()}
    return {hash(text_key(record)) for record in batch.records}


def _repeating(batches: Sequence[Batch], texts: Sequence[set[int]], kin: Callable[[File], Hashable]) -> int:
    """How many of the files hold mostly texts that others of their `kin` hold too."""
    held = Counter((kin(batch.file), text) for batch, own in zip(batches, texts, strict=True) for text in own)
    shared = (sum(held[kin(batch.file), text] > 1 for text in own) for batch, own in zip(batches, texts, strict=True))
    return sum(2 * count > len(own) for count, own in zip(shared, texts, strict=True))


def _name_family(batches: Sequence[Batch]) -> Iterator[tuple[Batch, str]]:
    """One person labels a text once. So where files of one name hold the same texts, the folders are the people."""
    texts = [_texts(batch) if len(batches) > 1 else set() for batch in batches]
    namesakes = _repeating(batches, texts, lambda file: file.stem)
    neighbours = _repeating(batches, texts, lambda file: file.parts[:-1])
    crowded = len({batch.file.parts[:-1] for batch in batches if batch.file.depth}) < sum(
        bool(batch.file.depth) for batch in batches
    )
    as_document = format_of(batches[0].format).as_document
    of_documents = batches[0].document or (as_document and crowded)
    if of_documents and 2 * neighbours < len(batches):
        neighbours = 0
    by_folder = namesakes > neighbours or (of_documents and not neighbours)
    stems = [(*batch.file.parts[:-1], batch.file.stem) for batch in batches]
    if by_folder:
        names, documents = _folders_and_documents(batches, texts)
    else:
        names = _shortest(stems) if namesakes else [batch.file.stem for batch in batches]
        documents = [stem[-2] if len(stem) > 1 else stem[-1] for stem in stems]
    for batch, name, document in zip(batches, names, documents, strict=True):
        if by_folder and of_documents and as_document and batch.file.stem.lower() not in SPLITS:
            as_document(batch)
        for record in batch.records if batch.document else ():
            record.id = record.fields["doc"] = document
        yield batch, name


def _folders_and_documents(batches: Sequence[Batch], texts: Sequence[set[int]]) -> tuple[list[str], list[str]]:
    """The people are the innermost level of folders at which nobody has a text twice. The rest names the text."""
    deepest = min(len(batch.file.parts) - 1 for batch in batches)
    levels = range(1, 1 + max(1, min(deepest, max(batch.file.depth for batch in batches))))
    twice = {k: _repeating(batches, texts, lambda file, k=k: file.parts[-1 - k : -k]) for k in levels}  # type: ignore[misc]
    level = next((k for k in levels if 2 * twice[k] < len(batches)), None)
    if level is None:
        return _shortest([batch.file.parts[:-1] for batch in batches]), [batch.file.stem for batch in batches]
    paths = [(*batch.file.parts[-1 - level : -1], batch.file.stem) for batch in batches]
    return [path[0] for path in paths], ["/".join(path[len(path) > 1 :]) for path in paths]


def _shortest(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """The fewest last parts that tell different paths apart."""
    size = 1
    while len({path[-size:] for path in paths}) < len(set(paths)):
        size += 1
    return ["/".join(path[-size:]) or "input" for path in paths]


def _tell_apart(batches: Sequence[Batch]) -> None:
    """Put the file's name before a number that several files use, and before any local name whose files overlap."""
    # Cloud storage exports one task a file, and its folder is then the export.
    scopes = [
        batch.file.parts[: -1 if batch.file.depth and len({r.key for r in batch.records}) == 1 else None]
        for batch in batches
    ]
    users: dict[str, dict[tuple[str, ...], list[Batch]]] = defaultdict(lambda: defaultdict(list))
    for batch, scope in zip(batches, scopes, strict=True):
        for name in batch.local - {UNNAMED}:
            users[name][scope].append(batch)
    bare = [(*scope[:-1], os.path.splitext(scope[-1])[0]) if scope else () for scope in scopes]
    prefix = dict(zip(scopes, _shortest(bare if len(set(bare)) == len(set(scopes)) else scopes), strict=True))
    changes: dict[Batch, dict[str, str]] = defaultdict(dict)
    for name, by_scope in users.items():
        if len(by_scope) > 1 and (name.isdecimal() or _overlap(name, list(by_scope.values()))):
            for scope, own in by_scope.items():
                for batch in own:
                    changes[batch][name] = f"{prefix[scope]}:{name}"
    for batch, names in changes.items():
        rename_sources(batch, names)
        batch.notes.tell(
            "files that use the same name for a source count as different sources (--rename-source merges)"
        )


def _overlap(source: str, scopes: Sequence[Sequence[Batch]]) -> bool:
    texts = [{hash(text_key(r)) for b in own for r in b.records if source in r.annotations} for own in scopes]
    held = Counter(text for own in texts for text in own)
    return any(2 * sum(held[text] > 1 for text in own) > len(own) for own in texts)
