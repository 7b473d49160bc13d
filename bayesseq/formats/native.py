"""bayesseq's own record format: checking one JSON object and making a `Record` of it."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesseq.core.records import Counts, Record, in_characters
from bayesseq.core.spans import Labels, Span, overlapping, without
from bayesseq.core.tags import clean_label, parse_tag, read_tags
from bayesseq.core.tokens import composed
from bayesseq.formats.offsets import trimmed
from bayesseq.formats.values import given_id, present, score_in, whole
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

KEYS = frozenset(
    {"id", "doc", "text", "tokens", "annotations", "tags", "spans", "counts", "outside_runs", "probabilities"}
)
OPENS_WITH_I = "span that opens with I read as opening with B"
_MISCOUNT = 10
"""A count may be wrong. One above twice the tokens plus this is no count of them at all."""
_SPAN_KEYS = frozenset({"start", "end", "label", "text"})


def parse_record(data: object, number: int, where: str, notes: Notes) -> Record:
    """Check one record, the `number`th of its input, counting from 1."""
    try:
        if not isinstance(data, Mapping):
            raise InputError(f'{quote(data)} is not a record. Give a mapping with "tokens" or "text".')
        return _parse(_with_known_keys(data, KEYS), number, where, notes)
    except InputError as error:
        raise InputError(error.message, where) from None


def _with_known_keys(data: Mapping[Any, Any], known: frozenset[str]) -> dict[str, Any]:
    """A copy of `data` in which "Tokens" or " TEXT" has its usual name, unless that name is taken."""
    if known.issuperset(data):
        return dict(data)
    result: dict[str, Any] = {}
    for key, value in data.items():
        if key not in known:
            plain = str(key).strip().lower()
            key = plain if plain in known and plain not in data and plain not in result else str(key)
        result[key] = value
    return result


def _parse(data: dict[str, Any], number: int, where: str, notes: Notes) -> Record:
    name = given_id(data.pop("id", None))
    record = Record(str(number) if name is None else name, where, fields=data, local_id=name is None)
    record.text, record.tokens = present(data.pop("text", None)), _listed(data.pop("tokens", None))
    _check_text(record)

    annotations = present(data.pop("annotations", None))
    if annotations is not None and annotations != []:
        _add_annotations(record, annotations, notes)

    tags, spans = _listed(data.pop("tags", None)), _listed(data.pop("spans", None))
    if spans is not None:
        record.labels = _read_spans(_require_list(spans, "spans"), record, notes)
        record.scores = _scores(spans)
        if "doubtful" in data and _could_be_tags(tags, record):
            _compare_with_tags(record, tags, notes)
        if isinstance(tags, list) and None in tags and _could_be_tags(tags, record):
            gaps = tags_on(tags, record, Notes()).gaps
            record.labels = Labels([span for span in record.labels.spans if without([span], gaps) == [span]], gaps)
    elif tags is not None and record.annotations and not _could_be_tags(tags, record):
        notes.repair('"tags" field that holds no token tags left out', where)
    elif tags is not None:
        record.labels = tags_on(_require_list(tags, "tags"), record, notes)

    record.probabilities = _listed(data.pop("probabilities", None))
    if present(data.get("counts")) is not None:
        record.counts = counts_on(data, record)
    return record


def _scores(spans: list[Any]) -> dict[Any, float] | None:
    scored = [span for span in spans if type(span) is dict and type(span.get("probability")) is float]
    edges = [(span.get("start"), span.get("end"), span.get("label")) for span in scored]
    return dict(zip(edges, (span["probability"] for span in scored), strict=True)) or None


def _compare_with_tags(record: Record, tags: Any, notes: Notes) -> None:
    """Warn of a record from a queue whose tags were edited in place of its spans.

    A span that was only deleted from its spans is among the doubtful ones, or else most sources gave it.
    """
    spans = set(record.labels.spans if record.labels else ())
    tagged, listed = set(tags_on(tags, record, Notes()).spans), record.fields["doubtful"]
    extra, written = tagged - spans, spans & set(record.scores or ())
    record.is_as_written = not extra and spans == written
    doubts = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    known = [(each.get("start"), each.get("end"), each.get("label")) for each in doubts]
    kept = [span for span, each in zip(known, doubts, strict=True) if each.get("in_consensus")]
    answers = record.annotations.values()
    is_added = any(span not in kept and 2 * sum(span in own.spans for own in answers) < len(answers) for span in extra)
    is_deleted = any(span in kept or span not in known for span in written - tagged)
    if is_added or (is_deleted and not extra and None not in tags and not overlapping(sorted(spans))):
        notes.warn(
            'a reviewed record\'s "tags" were edited, and its "spans" not; "spans" counts, so edit that', record.where
        )


def _listed(value: Any) -> Any:
    """A tuple or an array as a list; anything else as it is."""
    if type(value) is list:
        return value
    if hasattr(value, "tolist"):
        return present(value.tolist())
    return list(value) if isinstance(value, tuple) else present(value)


def _require_list(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f'"{key}" is {quote(value)}. It must be a list.')
    return value


def _check_text(record: Record) -> None:
    if record.text is None and record.tokens is None:
        raise InputError(f'record {quote(record.id)} has neither "tokens" nor "text". Add one of them.')
    if record.text is not None and not isinstance(record.text, str):
        raise InputError(f'"text" is {quote(record.text)}. It must be a string; a list goes in "tokens".')
    if record.tokens is not None:
        if set(map(type, _require_list(record.tokens, "tokens"))) - {str}:
            for token in record.tokens:
                if not isinstance(token, str):
                    raise InputError(f"the token {quote(token)} is not a string. Put it in quotes.")
        if record.text is not None:
            record.offsets()


def _could_be_tags(tags: Any, record: Record) -> bool:
    """Beside `annotations`, a field named "tags" is often a list of topics."""
    try:
        read_tags(_require_list(tags, "tags"))
    except InputError:
        return False
    return len(tags) == len(record.words())


def _add_annotations(record: Record, annotations: Any, notes: Notes) -> None:
    if not isinstance(annotations, Mapping):
        raise InputError('"annotations" must map each source\'s name to its labels, as in {"kim": ["B-PER", "O"]}.')
    for key, given in annotations.items():
        source = clean_label(str(key))
        if source not in record.annotations and not record.source_counts and (plain := _plain_answer(given, record)):
            record.annotations[source] = plain
            continue
        try:
            if source in record.annotations or source in record.source_counts:
                raise InputError("the name occurs twice, apart from spacing. Rename one.")
            answer = _read_answer(_listed(given), record, notes)
        except InputError as error:
            raise InputError(f"source {quote(source)} in record {quote(record.id)}: {error.message}") from None
        if isinstance(answer, Counts):
            record.source_counts[source] = answer
        elif answer is not None:
            record.annotations[source] = answer


def _plain_answer(given: Any, record: Record) -> Labels | None:
    """The usual answer, quickly: IOB2 tags, or sorted spans as lists, that need no repair. `None` for any other."""
    if type(given) is not list:
        return None
    spans: list[Span] = []
    text, reached = record.text, 0
    try:
        if given and type(given[0]) is str:
            if text is not None or len(given) != len(record.words()):
                return None
            for index, tag in enumerate(given):
                if tag != "O":
                    role, label = parse_tag(tag)
                    if role == "B":
                        spans.append((index, index + 1, label))
                    elif role == "I" and reached == index and spans and spans[-1][2] == label:
                        spans[-1] = (spans[-1][0], index + 1, label)
                    else:
                        return None
                    reached = index + 1
            return Labels(spans)
        size = len(record.words() if text is None else text)
        for item in given:
            start, end, label = item
            if not (type(item) is list and type(start) is type(end) is int and reached <= start < end <= size):
                return None
            if not (label := clean_label(label)) or (text and (text[start].isspace() or text[end - 1].isspace())):
                return None
            spans.append((start, reached := end, label))
    except (TypeError, ValueError, AttributeError):
        return None
    return Labels(spans)


def _read_answer(given: Any, record: Record, notes: Notes) -> Labels | Counts | None:
    if isinstance(given, Mapping):
        given = _with_known_keys(given, KEYS)
        if "counts" in given:
            return counts_on(given, record)
        for key in ("spans", "tags"):
            if key in given:
                return _read_answer(_listed(given[key]), record, notes)
    if given is None:
        return None
    if not isinstance(given, list):
        raise InputError(f'{quote(given)} is not a list of tags, a list of spans or {{"counts": ...}}.')
    if given and (given[0] is None or isinstance(given[0], str | numbers.Number)):
        return tags_on(given, record, notes)
    labels, scores = _read_spans(given, record, notes), dict[Span, float]()
    for item in given:
        if (score := score_in(item, notes, record.where)) is not None and (span := _read_span(item, record, Notes())):
            scores[span] = max(score, scores.get(span, 0))
    return replace(labels, scores=scores) if scores else labels


def tags_on(tags: list[Any], record: Record, notes: Notes) -> Labels:
    if not tags:
        return Labels()
    if len(tags) == 3 and whole(tags[0]) is not None and isinstance(tags[2], str):
        raise InputError(f"{quote(tags)} looks like one span. Put it in a list: [{quote(tags)}].")
    length = len(record.words())
    if len(tags) != length:
        remedy = "Give one tag for each token." if record.text is None else 'Give "tokens" to match, or spans.'
        raise InputError(f"there are {len(tags):,} tags for {length:,} tokens. {remedy}")
    labels, strays = read_tags(tags)
    notes.repair(OPENS_WITH_I, record.where, strays)
    return labels if record.text is None else in_characters(labels, *record.offsets())


def _read_spans(given: list[Any], record: Record, notes: Notes) -> Labels:
    spans = [span for item in given if (span := _read_span(item, record, notes))]
    if len(spans) > 1:
        distinct = sorted(set(spans))
        notes.repair("repeated span counted once", record.where, len(spans) - len(distinct))
        spans = distinct
    return Labels(spans)


def _read_span(item: Any, record: Record, notes: Notes) -> Span | None:
    covered = None
    parts = _listed(item)
    if type(parts) is not list and isinstance(parts, Mapping):
        fields = _with_known_keys(parts, _SPAN_KEYS)
        parts, covered = [fields.get("start"), fields.get("end"), fields.get("label")], fields.get("text")
    start, end, label = parts if isinstance(parts, list) and len(parts) == 3 else (None, None, None)
    start, end = whole(start), whole(end)
    label = clean_label(str(label)) if isinstance(label, str) or type(label) is int else ""
    if start is None or end is None or not label:
        raise InputError(
            f'{quote(item)} is not a span. Write [start, end, "LABEL"] or '
            '{"start": ..., "end": ..., "label": ...}, with whole numbers.'
        )
    text = record.text
    size, unit = (len(record.words()), "tokens") if text is None else (len(text), "code points")
    if not 0 <= start < end <= size:
        raise InputError(
            f"the span {quote([start, end, label])} does not lie within the record's {size:,} {unit}. "
            f"Count {unit} from 0, with the end after the start and exclusive."
        )
    if text is None:
        return start, end, label
    piece = text[start:end]
    if isinstance(covered, str) and composed("".join(covered.split())) != composed("".join(piece.split())):
        raise InputError(
            f"the span {quote([start, end, label])} says it covers {quote(covered)}, but the text there is "
            f"{quote(piece)}. Count offsets in code points of the unchanged text. "
            'If you moved the span, change or delete its "text" too.'
        )
    return trimmed((start, end, label), text, notes, record.where)


def counts_on(data: Mapping[str, Any], record: Record) -> Counts:
    given = data["counts"]
    if not isinstance(given, Mapping):
        raise InputError(f'"counts" is {quote(given)}. It must map types to numbers, as in {{"PER": 1}}.')
    by_type = {clean_label(str(name)): _count(value, quote(name)) for name, value in given.items()}
    if len(by_type) < len(given) or "" in by_type:
        raise InputError('"counts" has an empty or repeated type. Name each type once.')
    counts = Counts(by_type, _count(data.get("outside_runs"), '"outside_runs"'))
    most = max([count or 0 for count in (*by_type.values(), counts.outside_runs)])
    if most > 2 * len(record.words()) + _MISCOUNT:
        raise InputError(
            f"record {quote(record.id)} has a count of {most:,} and only {len(record.words()):,} tokens. Correct it."
        )
    return counts


def _count(value: Any, name: str) -> int | None:
    if present(value) is None:
        return None
    count = whole(value)
    if count is None or count < 0:
        raise InputError(f"the count of {name} is {quote(value)}. Write 0 or more, or null for not counted.")
    return count
