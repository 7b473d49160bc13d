"""INCEpTION's and WebAnno's projects, in any format. Users and the layer are decided for all the files at once."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label
from bayesseq.core.tokens import composed
from bayesseq.formats.batch import UNNAMED, Batch, remember
from bayesseq.formats.files import File
from bayesseq.formats.strays import NOT_UNDERSTOOD
from bayesseq.formats.text import Opened
from bayesseq.support.errors import InputError, quote, quote_some

Feature = tuple[str, str]
"""The full name of a layer, and that of its feature. A layer without features labels its spans with its own name."""
Uses = dict[Feature, tuple[bool, bool]]
"""Whether each has any span in a file, and any value."""
NAME = "inception"
_LISTING = re.compile(r"exportedproject\d*\.json")
_NUMBERED = re.compile(r"(.*?)(\d{12,})")
"""Some releases name a user's file as Java names a temporary one: a random number follows, mostly of 19 digits."""
_USUAL_DIGITS = 19
LABEL_FEATURES = ("value", "label", "kind", "type", "tag")
_LINGUISTIC = re.compile(r"dkpro\.core\.api\.(lexmorph|segmentation|syntax|transform)\.")


@dataclass(frozen=True)
class Document:
    """A reader's draft of one file."""

    record: Record
    features: Uses
    labels: Callable[[Feature], Labels]
    stem: str
    """The name of the file, or of the one inside it."""
    states: dict[tuple[str, str], str]
    """Of the project's documents, by name and user."""


def draft(
    batch: Batch, record: Record, features: Uses, labels: Callable[[Feature], Labels], stem: str
) -> Iterator[Record]:
    """What a reader returns. Its record comes later, from `settle`."""
    listing = batch.file.matching(_LISTING, 2) if _in_project(batch.file) else None
    if listing and listing.parts not in batch.shared:
        batch.shared[listing.parts] = _states(listing, batch)
    batch.draft = Document(record, features, labels, stem, batch.shared[listing.parts] if listing else {})
    return iter(())


def is_furniture(file: File) -> bool:
    """What a project's archive holds besides people's work."""
    inside = file.parts[-file.depth :]
    if file.stem.startswith(("INITIAL_CAS", "exportedproject")):
        return True
    return any(part in ("annotation_ser", "curation_ser") for part in inside[:-1]) or (
        len(inside) > 1 and inside[-2] in ("source", "log") and file.matching(_LISTING, 1) is not None
    )


def settle(batches: Sequence[Batch]) -> None:
    """Gives each batch the record of its `Document`. Outside a project, the files of one folder go together."""
    projects: dict[object, list[Batch]] = defaultdict(list)
    for batch in batches:
        if batch.draft:
            projects[batch.file.parts[: -3 if _in_project(batch.file) else -1]].append(batch)
    for own in projects.values():
        feature = _feature(own)
        states = own[0].draft.states
        users = _users(own, states)
        for batch in own:
            _answer(batch, feature, users[batch], states)


def _in_project(file: File) -> bool:
    """As annotation/DOCUMENT/USER.tsv, where the folder has the name of the file that was imported."""
    is_placed = file.parts[-3:-2] in (("annotation",), ("curation",))
    return is_placed and ("." in file.parts[-2] or file.matching(_LISTING, 2) is not None)


def _states(listing: File, batch: Batch) -> dict[tuple[str, str], str]:
    try:
        listed = json.loads(Opened(listing, batch.notes).text).get("annotation_documents", [])
        return {(composed(each["name"]), composed(each["user"])): each["state"] for each in listed}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        batch.notes.warn("the project's list of documents cannot be read, so all count as finished", listing.name)
        return {}


def _users(batches: Sequence[Batch], states: dict[tuple[str, str], str]) -> dict[Batch, str]:
    """The names of the files, without any random numbers."""
    stems, listed = {batch: batch.draft.stem for batch in batches}, sorted({user for _, user in states})
    numbered = {batch: stem for batch, stem in stems.items() if stem not in listed and _NUMBERED.fullmatch(stem)}
    if len(set(numbered.values())) < len(numbered) or not _in_project(batches[0].file):  # one that recurs is a name
        return stems
    unlisted: dict[str, dict[Batch, str]] = defaultdict(dict)
    for batch, stem in numbered.items():
        digits = {user: stem[len(own) :] for user in listed if stem.startswith(own := user.ljust(3, "_"))}
        if fitting := [user for user, rest in digits.items() if rest.isdecimal()]:
            stems[batch] = min(fitting, key=lambda user: abs(len(digits[user]) - _USUAL_DIGITS))
        else:
            unlisted[stem.rstrip("0123456789")][batch] = stem
    for name, kin in unlisted.items():
        # Names such as rater1 and rater2 keep as many digits as tell them apart in every document.
        for size in range(len(name), len(name) + 4) if name else ():
            if len({(batch.file.parts[:-1], stem[:size]) for batch, stem in kin.items()}) == len(kin):
                stems |= {batch: stem[:size].rstrip("_") or name for batch, stem in kin.items()}
                batches[0].notes.tell("the numbers after the users' names were taken off; check the sources' names")
                break
    return stems


def _answer(batch: Batch, feature: Feature, user: str, states: dict[tuple[str, str], str]) -> None:
    file, record = batch.file, batch.draft.record
    uses_layer = any(layer == feature[0] and is_used for (layer, _), (is_used, _) in batch.draft.features.items())
    labels = (
        batch.draft.labels(feature) if feature in batch.draft.features else NOT_UNDERSTOOD if uses_layer else Labels()
    )
    remember(record, NAME, layer=feature[0], feature=feature[1])
    batch.records, state = [record], states.get((file.parts[-2], user)) if len(file.parts) > 1 else None
    batch.unsure_empty = state != "FINISHED"
    if not (user.startswith("CURATION_USER") or _in_project(file)):
        batch.document, record.annotations[UNNAMED] = True, labels
        return
    record.id = record.fields["doc"] = file.parts[-2]
    if user.startswith("CURATION_USER") or file.parts[-3] == "curation":
        record.labels = labels
    elif state in ("NEW", "IGNORE"):
        batch.notes.repair("document that its annotator never started or set aside left unjudged", file.name)
    elif not user.startswith("INITIAL_CAS"):
        record.annotations[clean_label(user)] = labels
        if state == "IN_PROGRESS":
            batch.notes.warn("some documents are not marked as finished, and count as read to the end", file.name)


def _feature(batches: Sequence[Batch]) -> Feature:
    first, seen = batches[0], [(feature, *use) for batch in batches for feature, use in batch.draft.features.items()]
    names = {feature: f"{feature[0].rpartition('.')[2]}.{feature[1]}".rstrip(".") for feature, _, _ in seen}
    used, valued = ({row[0] for row in seen if row[k]} for k in (1, 2))
    candidates = list(names)
    if not candidates:
        return "", ""
    if wanted := first.choices.layer:
        candidates = [
            (layer, feature)
            for (layer, feature), name in names.items()
            if composed(wanted).casefold()
            in map(str.casefold, (name, layer, f"{layer}.{feature}", feature, name.partition(".")[0]))
        ]
        if not candidates:
            raise InputError(
                f"--layer is {quote(wanted)}, but it has {quote_some(list(names.values()), 10)}.", first.file.name
            )
    candidates = [each for each in candidates if not _LINGUISTIC.search(each[0])] or candidates
    if len({layer for layer, _ in candidates}) > 1:
        candidates = [each for each in candidates if each in used] or candidates[:1]
    if len({layer for layer, _ in candidates}) == 1:
        candidates = [each for each in candidates if each in valued] or candidates
        candidates = [each for each in candidates if each[1].lower().rstrip("_") in LABEL_FEATURES] or candidates
        candidates = [each for each in candidates if each in valued] or candidates[:1]
    if len(candidates) > 1:
        options = quote_some([names[each] for each in candidates], 10)
        raise InputError(f"several features could hold the labels: {options}. Name one with --layer.", first.file.name)
    if len(names) > 1:
        first.notes.tell(f"the labels are those of {names[candidates[0]]} (--layer names another feature)")
    return candidates[0]
