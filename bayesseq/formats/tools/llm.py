"""What a language model gives: strings with labels, whose places in the text have to be found."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Range, Span
from bayesseq.core.tags import clean_label
from bayesseq.core.tokens import tokenize
from bayesseq.formats.batch import UNNAMED, Batch, Objects, Waiting
from bayesseq.formats.copies import with_text
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.values import Object, first_item, maybe, name_of, plain_name, score_in
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

_TEXTS = ("text", "sentence", "input", "input_text", "document", "content")
_STRINGS = ("text", "entity", "string", "span", "mention", "word", "name", "extraction_text", "value")
_LABELS = ("label", "type", "entity_type", "entity_group", "category", "tag", "class", "extraction_class")
_REPLIES = ("response", "output", "completion", "reply")
_ANSWER = re.compile(r"entit|span|extraction|predict|mention|^ner$|^labels$|^answer$|^result$")
_GOLD = re.compile(r"gold|truth|^true|expected|reference")
_ABOUT_THE_RUN = ("model", "model_name", "prompt_id", "prompt_name", "run")
KEYS = ("id", "entities", *_ABOUT_THE_RUN, *_TEXTS, *_STRINGS, *_LABELS, *_REPLIES)
_BRACKET, _JSON_START, _MOST_BRACKETS = re.compile(r"[\[{]"), re.compile(r'[\[{\s]+"'), 20
_LOOK_ALIKES = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d", "------''\"\"")


class _Pair(NamedTuple):
    """An item of a reply, with "" for what is missing."""

    string: str = ""
    label: str = ""
    item: Any = None

    @property
    def is_whole(self) -> bool:
        return bool(self.string and self.label)


def looks_like(data: Object) -> bool:
    if data.get("entities") == [] and "tokens" not in data:
        return True
    return any(_is_answer(key, value) for key, value in data.items())


def _is_answer(key: str, value: Any) -> bool:
    if not (key in _REPLIES or _ANSWER.search(key.lower()) or _GOLD.search(key.lower())):
        return False
    if key == "spans" and isinstance(item := first_item(value), dict) and "start" in map(plain_name, item):
        return False
    return any(pair.is_whole for pair in _pairs(value) or ())


def _pairs(value: Any) -> list[_Pair] | None:
    """`None` if it is no such reply."""
    if isinstance(value, str):
        return _pairs_in_prose(value)
    if isinstance(value, dict):
        inner = next((value[key] for key in value if _ANSWER.search(key.lower())), None)
        if isinstance(inner, list | dict) and not isinstance(first_item(inner), str):
            return _pairs(inner)
        if all(strings is None or isinstance(strings, list) for strings in value.values()):
            value = [[string, label] for label, strings in value.items() for string in strings or ()]
        elif value.keys().isdisjoint(["error", "refusal"]) and all(isinstance(label, str) for label in value.values()):
            is_item = not (value.keys().isdisjoint(_STRINGS) or value.keys().isdisjoint(_LABELS))
            value = [value] if is_item else list(map(list, value.items()))
    if not isinstance(value, list):
        return None
    pairs = []
    for item in value:
        parts = item
        if isinstance(item, dict):
            parts = [next((item[key] for key in keys if key in item), None) for keys in (_STRINGS, _LABELS)]
        string, label = parts if isinstance(parts, list) and len(parts) == 2 else (None, None)
        is_text = isinstance(string, str) and isinstance(label, str)
        pairs.append(_Pair(str(string).strip(), clean_label(label), item) if is_text else _Pair())
    return pairs


def _pairs_in_prose(reply: str) -> list[_Pair] | None:
    """The first JSON in a reply that names spans. An empty one counts only if it stands alone or in a code fence."""
    empty, position = None, 0
    for _ in range(_MOST_BRACKETS):
        if not (bracket := _BRACKET.search(reply, position)):
            break
        try:
            value, position = json.JSONDecoder().raw_decode(reply, bracket.start())
        except (ValueError, RecursionError):
            if _JSON_START.match(reply, bracket.start()):
                return None  # it was cut off
            position = bracket.end()
            continue
        pairs, before = _pairs(value), reply[: bracket.start()].strip()
        if any(pair.is_whole for pair in pairs or ()):
            return pairs
        if pairs == [] and (value or not before or before.endswith(("```", "```json"))):
            empty = pairs
    return empty


def _failed(data: Object, pairs: list[_Pair]) -> bool:
    """A script often records an empty list beside a reply that it could not parse."""
    if data.get("finish_reason") in ("length", "content_filter", "error") or data.get("refusal") or data.get("error"):
        return True
    return not pairs and any(isinstance(data.get(key), str) and _pairs(data[key]) is None for key in _REPLIES)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    found = list(dict.fromkeys(key for data in sample for key, value in data.items() if _is_answer(key, value)))
    gold = [key for key in found if _GOLD.search(key.lower())]
    keys = [key for key in found if key not in gold] or ([] if gold else ["entities"])
    if batch.choices.layer is not None and any(batch.choices.layer in data for data in sample):
        keys = [batch.choices.layer]
    keys = [key for key in keys if key not in _REPLIES] or keys  # a parsed reply is as good as the raw one
    text_key = batch.choices.columns.get("text") or _text_key(sample, found, batch)

    replies: Counter[tuple[str, str, str | None]] = Counter()

    def parse(data: Object, where: str) -> Record | None:
        text = maybe(data, text_key, str) if text_key else None
        run = "/".join(name for key in _ABOUT_THE_RUN if (name := name_of(data.get(key))))
        if text is None and data.get("id") is None:
            raise InputError(
                'the reply has neither a text nor an "id" to find one by. Add one, or name it with --column text=KEY.'
            )
        if data.get("id") is not None:  # a second reply to the same text is another run
            replies[run, str(data["id"]), text] += 1
            if (number := replies[run, str(data["id"]), text]) > 1:
                run = f"{run or batch.file.stem}#{number}"
        name = batch.number(text or "", run) if data.get("id") is None else data["id"]
        used = ("id", text_key or "", *keys, *found, *_ABOUT_THE_RUN, *_REPLIES, "prompt", "finish_reason")
        record = batch.record(name, where, text, fields=data, used=used)

        def place(record: Record) -> None:
            finder = _Finder(with_text(record).text or "", batch.choices.strings == "every", where)
            for key in keys:
                source = "/".join(filter(None, [run, key * (len(keys) > 1)])) or UNNAMED
                batch.local.add(source)
                batch.listed.add(source)
                who, pairs = quote(source or batch.file.stem), _pairs(data.get(key))
                usable = [pair for pair in pairs or () if pair.is_whole]
                if pairs is None or _failed(data, pairs) or (pairs and not usable):
                    batch.notes.repair(f"{who}: refused, cut-off or unparsable reply left unjudged", where)
                else:
                    batch.notes.repair(
                        f"{who}: item without a string or a label dropped", where, len(pairs) - len(usable)
                    )
                    batch.answer(record, source, finder.labels(usable, who, batch.notes))
            if gold and (pairs := _pairs(data.get(gold[0]))) is not None:
                record.labels = finder.labels(
                    [pair for pair in pairs if pair.is_whole], "the gold", batch.notes if not keys else Notes()
                )

        if text is None:
            batch.waiting.append(Waiting(record, place))
            return None
        place(record)
        return record

    return batch.each(objects, parse)


def _text_key(sample: Sequence[Object], answers: list[str], batch: Batch) -> str | None:
    """A usual name, or else the field that holds most of the strings, and of those the shortest: a prompt does too."""
    if usual := next((key for key in _TEXTS if any(isinstance(data.get(key), str) for data in sample)), None):
        return usual
    held: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for data in sample[:100]:
        strings = [string for key in answers for string, *_ in (_pairs(data.get(key)) or ())[:20] if string]
        for key, value in data.items():
            if isinstance(value, str) and key not in (*answers, *_REPLIES, *_ABOUT_THE_RUN, "id"):
                held[key][0] += sum(string in value for string in strings)
                held[key][1] += len(value)
    most = max((count for count, _ in held.values()), default=0)
    best = min((key for key in held if held[key][0] >= 0.8 * most > 0), key=lambda key: held[key][1], default=None)
    if best:
        batch.notes.tell(f"the text is the field {quote_some([best])} (--column text=KEY names another)")
    return best


def _loose(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().translate(_LOOK_ALIKES)


class _Finder:
    """Finds strings in one text, on the edges of its tokens."""

    def __init__(self, text: str, every: bool, where: str) -> None:
        self.text, self.every, self.where = text, every, where
        words, starts, ends = tokenize(text)
        self.words, self.starts, self.ends = list(map(_loose, words)), starts.tolist(), ends.tolist()
        self.places: dict[str, list[int]] = defaultdict(list)
        for number, word in enumerate(self.words):
            self.places[word].append(number)

    def _occurrences(self, string: str) -> tuple[list[Range], bool]:
        """Ranges of tokens, and whether they match exactly."""
        words = list(map(_loose, tokenize(string)[0]))
        if not words:
            return [], False
        rarest = min(range(len(words)), key=lambda k: len(self.places.get(words[k], ())))
        firsts = (place - rarest for place in self.places.get(words[rarest], ()))
        loose = [(k, k + len(words)) for k in firsts if k >= 0 and self.words[k : k + len(words)] == words]
        exact = [(a, b) for a, b in loose if self.text[self.starts[a] : self.ends[b - 1]] == string]
        return exact or loose, bool(exact)

    def labels(self, pairs: Sequence[_Pair], who: str, notes: Notes) -> Labels:
        """Longer strings go first, so that a shorter one lies inside them only if it occurs nowhere else."""
        by_string: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
        for string, label, item in pairs:
            by_string[string].append((label, score_in(item, notes, self.where)))
        taken = bytearray(len(self.words))
        spans: dict[Span, float | None] = {}
        for string in sorted(by_string, key=len, reverse=True):
            labels, (found, exact) = by_string[string], self._occurrences(string)
            if not found:
                cause = "that is only part of a word" if string in self.text[: 2**16] else "that is not in the text"
                notes.repair(f"{who}: string {cause} dropped", f"{self.where}, {quote(string, 40)}")
                continue
            notes.repair(f"{who}: string found by ignoring case and spacing", self.where, not exact)
            free: list[Range] = []
            for first, stop in found:
                if not any(taken[first:stop]) and not (free and first < free[-1][1]):
                    free.append((first, stop))
            places = free or found[:1]
            if len(places) > len(labels):
                outcome = "marked each time" if self.every else "marked in order"
                notes.repair(f"{who}: string that occurs more often than listed {outcome} (--strings)", self.where)
            size = max(len(labels), len(places) if self.every else 0)
            for number in range(size):
                first, stop = places[min(number, len(places) - 1)]
                label, score = labels[min(number, len(labels) - 1)]
                spans.setdefault((self.starts[first], self.ends[stop - 1], label), score)
                taken[first:stop] = b"\1" * (stop - first)
        return Labels(sorted(spans), scores={span: x for span, x in spans.items() if x is not None} or None)


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS)
