"""What a language model or a tagger gives for each text: strings with labels, offsets, or both."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bayesseq.core.records import Record
from bayesseq.formats.batch import UNNAMED, Batch, Objects, Waiting
from bayesseq.formats.copies import with_text
from bayesseq.formats.finding import Finder
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.items import ANSWER, Item, has_whole
from bayesseq.formats.offsets import CODE_POINTS, drawn
from bayesseq.formats.replies import items_in, looks_marked
from bayesseq.formats.strays import Stray
from bayesseq.formats.values import Object, first_item, maybe, name_of, plain_name
from bayesseq.support.errors import quote, quote_some
from bayesseq.support.notes import Notes

_TEXTS = ("text", "sentence", "input", "input_text", "document", "content")
_REPLIES = ("response", "output", "completion", "reply")
_GOLD = re.compile(r"gold|truth|^true|expected|reference")
_WHO = ("model", "model_name", "prompt_id", "prompt_name", "run", "annotator", "annotator_id", "worker", "worker_id")
_WITH_OFFSETS = ("ents", "label", "annotation", "annotations", "results")
"""Keys that hold an answer only if its items fit the text."""
_IDS = ("id", "document_id", "custom_id")
KEYS = (*_IDS, "entities", *_WHO, *_TEXTS, *_REPLIES)


def looks_like(data: Object) -> bool:
    return is_certain(data) or data.get("extractions") == [] or any(_is_answer(data, key) for key in data)


def is_certain(data: Object) -> bool:
    """Whether a record that could be bayesseq's own is a model's all the same: it names strings and labels in JSON."""
    if data.get("entities") == [] and "tokens" not in data:
        return True
    return any(_names_strings(data, key) for key in data) or (
        isinstance(data.get("spans"), list) and _is_answer(data, "spans")
    )


def _names_strings(data: Object, key: str) -> bool:
    if not (key in _REPLIES or ANSWER.search(key.lower()) or _GOLD.search(key.lower())) or _is_own(data, key):
        return False
    return any(item.string and item.label for item in items_in(data[key], None, {}) or ())


def _is_own(data: Object, key: str) -> bool:
    """Whether these are spans of bayesseq's own format."""
    own = set(map(plain_name, item)) if key == "spans" and isinstance(item := first_item(data[key]), dict) else set()
    return "start" in own and ("tokens" in data or ("text" in data and "label" in own))


def _is_answer(data: Object, key: str) -> bool:
    value, text = data[key], next((data[own] for own in _TEXTS if isinstance(data.get(own), str)), None)
    if _names_strings(data, key):
        return True
    if isinstance(value, str) and (key in _REPLIES or ANSWER.search(key.lower())):
        if text is None:
            return key in _REPLIES and "tokens" not in data and looks_marked(value)
        return any(
            item.is_whole and item.string.casefold() in text.casefold() for item in items_in(value, text, {}) or ()
        )
    if not (ANSWER.search(key.lower()) or _GOLD.search(key.lower()) or key.lower() in _WITH_OFFSETS):
        return False
    items = items_in(value, None, {}) if not _is_own(data, key) and (text is not None or "tokens" not in data) else None
    is_list = isinstance(first_item(value), dict)
    return any(item.is_whole and (item.place or (is_list and item.string in (text or ""))) for item in items or ())


def _failed(data: Object, items: list[Item], text: str) -> bool:
    """A script often records an empty list beside a reply that it could not parse."""
    if data.get("finish_reason") in ("length", "content_filter", "error") or data.get("refusal") or data.get("error"):
        return True
    return not items and any(isinstance(data.get(k), str) and items_in(data[k], text, {}) is None for k in _REPLIES)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    named, placer = batch.choices.columns, batch.placer(CODE_POINTS)
    found = list(dict.fromkeys(key for data in sample for key in data if _is_answer(data, key)))
    gold = [key for key in found if _GOLD.search(key.lower())]
    usual = next((key for key in ("extractions", *_REPLIES) if any(key in data for data in sample)), "entities")
    keys = [key for key in found if key not in gold] or ([] if gold else [usual])
    if batch.choices.layer is not None and any(batch.choices.layer in data for data in sample):
        keys = [batch.choices.layer]
    keys = [key for key in keys if key not in _REPLIES] or keys  # a parsed reply is as good as the raw one
    text_key = named.get("text") or _text_key(sample, [*found, *keys], batch)
    id_key = named.get("id") or next((key for key in _IDS if any(key in data for data in sample)), "id")
    who = [named["source"]] if "source" in named else _WHO
    texts = ((data[text_key], data.get(key)) for data in sample for key in keys if isinstance(data.get(text_key), str))
    answers = [(text, items_in(value, text, named) or ()) for text, value in texts if not isinstance(value, str)]
    by_person = any(item.source for _, own in answers for item in own)
    placer.learn((text, [drawn(*x.place, x.label, x.string) for x in own if x.place]) for text, own in answers)
    replies: Counter[tuple[str, str, str | None]] = Counter()

    def parse(data: Object, where: str) -> Record | None:
        text, name = maybe(data, text_key, str), data.get(id_key)
        run = "/".join(own for key in who if not isinstance(data.get(key), dict) and (own := name_of(data.get(key))))
        if text is None and name is None:
            raise Stray(
                'the reply has neither a text nor an "id" to find one by. Add one, or name it with --column text=KEY.'
            )
        if name is not None:  # a second reply to the same text is another run
            replies[run, str(name), text] += 1
            if (number := replies[run, str(name), text]) > 1:
                run = f"{run or batch.file.stem}#{number}"
        used = (id_key, text_key, *keys, *found, *who, *_REPLIES, "prompt", "finish_reason")
        record = batch.record(batch.number(text or "", run) if name is None else name, where, text, None, data, used)

        def place(record: Record) -> None:
            finder = Finder(with_text(record).text or "", batch.choices.strings == "every", placer, where)
            for key in keys:
                source = "/".join(filter(None, [run, key * (len(keys) > 1)])) or UNNAMED
                items = items_in(data.get(key), finder.text, named)
                if items != [] or not by_person:  # where each span names its annotator, an empty list is nobody's
                    _answer(record, source, data, items, finder, batch)
            items = items_in(data.get(gold[0]), finder.text, named) if gold else None
            if items is not None and (has_whole(items) or not items):
                whole = [item for item in items if item.is_whole]
                record.labels = finder.labels(whole, "the gold", batch.notes if not keys else Notes())

        if text is None:
            batch.waiting.append(Waiting(record, place))
            return None
        place(record)
        return record

    return batch.each(objects, parse)


def _answer(record: Record, source: str, data: Object, items: list[Item] | None, finder: Finder, batch: Batch) -> None:
    who, usable = quote(source or batch.file.stem), [item for item in items or () if item.is_whole]
    if items is None or _failed(data, items, finder.text) or (items and not usable):
        batch.listed.add(source)
        batch.notes.repair(f"{who}: refused, cut-off or unparsable reply left unjudged", record.where)
        return
    batch.notes.repair(f"{who}: item without a string or a label dropped", record.where, len(items) - len(usable))
    for person in dict.fromkeys(item.source for item in usable) or [""]:
        name = "/".join(filter(None, [source, person]))
        batch.local.add(name)
        batch.answer(record, name, finder.labels([item for item in usable if item.source == person], who, batch.notes))


def _text_key(sample: Sequence[Object], answers: list[str], batch: Batch) -> str:
    """A usual name, or else the field that holds most of the strings, and of those the shortest: a prompt does too."""
    if usual := next((key for key in _TEXTS if any(isinstance(data.get(key), str) for data in sample)), None):
        return usual
    held: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for data in sample[:100]:
        for key, value in data.items():
            if isinstance(value, str) and key not in (*answers, *_REPLIES, *_WHO, *_IDS):
                items = (item for own in answers for item in (items_in(data.get(own), value, {}) or ())[:20])
                held[key][0] += sum(x.string in value and (bool(x.string) or _ends_in(x, value)) for x in items)
                held[key][1] += len(value)
    most = max((count for count, _ in held.values()), default=0)
    best = min((key for key in held if held[key][0] >= 0.8 * most > 0), key=lambda key: held[key][1], default=None)
    if best:
        batch.notes.tell(f"the text is the field {quote_some([best])} (--column text=KEY names another)")
    return best or "text"


def _ends_in(item: Item, text: str) -> bool:
    end = item.place[1] if item.place else 0
    return 0 < end <= len(text) and not text[end : end + 1].isalnum()


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS)
