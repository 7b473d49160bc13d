"""A language model behind an OpenAI-compatible endpoint."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import urlsplit

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.finding import Finder
from bayesseq.formats.offsets import CODE_POINTS, Placer
from bayesseq.formats.replies import items_in
from bayesseq.formats.strays import NOT_UNDERSTOOD, Strays
from bayesseq.labellers.chat import Chat, Reply
from bayesseq.labellers.prompt import Prompt
from bayesseq.labellers.protocol import Requests, Texts
from bayesseq.labellers.settings import Key, Settings, are_names, is_name, is_path, whole
from bayesseq.labellers.windows import joined, windows_of
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

_UNCLEAR = "reply that cannot be understood"


def _is_address(value: Any) -> bool:
    try:
        parts = urlsplit(value.strip())
        is_plain = not (parts.username or parts.password or parts.query or re.search(r"[\s\0-\x1f]", value.strip()))
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and is_plain
    except (ValueError, AttributeError, TypeError):
        return False


def _are_described(value: Any) -> bool:
    if isinstance(value, Mapping):
        return are_names(list(value)) and all(isinstance(about, str) for about in value.values()) and bool(value)
    return are_names(value) and bool(value)


def _are_options(value: Any) -> bool:
    try:
        return json.loads(json.dumps(value, allow_nan=False)).keys().isdisjoint(["model", "messages", "stream"])
    except (TypeError, ValueError, AttributeError):
        return False


class Endpoint:
    KEYS: ClassVar = {
        "endpoint": Key(_is_address, 'an address without a password or a query, as in "http://127.0.0.1:8000/v1"'),
        "model": Key(is_name, "the name that the server knows the model by"),
        "types": Key(_are_described, 'each type with what it means, as in { LOC = "cities and countries" }'),
        "key_variable": Key(
            lambda value: isinstance(value, str) and value.isidentifier(),
            'the name of the environment variable that holds the key, as in "OPENAI_API_KEY"',
        ),
        "instructions": Key(lambda value: isinstance(value, str), "text in quotes"),
        "examples": Key(lambda value: is_path(value) or isinstance(value, list | tuple), "a file's name, or a list"),
        "options": Key(_are_options, "a table, without model, messages or stream, as in { max_tokens = 500 }"),
        "window": whole(100, 10**7),
        "concurrency": whole(1, 1000),
        "retries": whole(0, 100),
        "timeout": Key(lambda value: type(value) in (int, float) and 0 < value < 1e6, "a number of seconds above 0"),
    }

    def __init__(self, settings: Settings, notes: Notes) -> None:
        for key in ("model", "types"):
            if key not in settings.values:
                raise settings.fault(key, f"it lacks the key {key}. Add it, with {self.KEYS[key].wanted}.")
        self.settings, self.prompt = settings, Prompt(settings, notes)
        self.types, self.chat = self.prompt.types, Chat(settings, self.prompt)
        self._spellings = {name.casefold(): name for name in self.types} | {name: name for name in self.types}
        self._planned: set[bytes] = set()
        self.requests = Requests(self.chat.address, settings.get("model"))
        if not settings.is_dry_run:
            self.chat.api_key()

    def answers(self, texts: Texts, notes: Notes) -> Iterator[Labels | None]:
        windows = [windows_of(text, self.settings.get("window", 2000)) for text in texts.strings]
        pieces = [[text[w.start : w.end] for w in own] for text, own in zip(texts.strings, windows, strict=True)]
        replies = self._replies(list(dict.fromkeys(piece for own in pieces for piece in own if piece.strip())), notes)
        for record, own, strings in zip(texts.records, windows, pieces, strict=True):
            answers = [self._read(replies.get(piece), piece, record, notes) for piece in strings]
            yield joined(own, answers)

    def _replies(self, pieces: list[str], notes: Notes) -> dict[str, Reply]:
        found, requests = self.chat.cached(pieces), self.requests
        new = [piece for piece in pieces if piece not in found]
        requests.prompt = requests.prompt or (self.prompt.messages(pieces[0]) if pieces else [])
        requests.cached += len(found)
        if self.settings.is_dry_run:  # a real run would find in the cache what it had asked before
            new = [piece for piece in new if self.chat.key_of(piece) not in self._planned]
            self._planned.update(map(self.chat.key_of, new))
        requests.new += len(new)
        requests.characters += sum(len(each["content"]) for piece in new for each in self.prompt.messages(piece))
        return {} if self.settings.is_dry_run else found | self.chat.replies(new, notes)

    def _read(self, reply: Reply | None, text: str, record: Record, notes: Notes) -> Labels | None:
        who, where = self.settings.who, record.where
        if reply is None:
            return None if text.strip() else Labels()
        if reply.has_failed:
            self.requests.failed += 1
            notes.warn(
                f"{who}: some requests failed and gave no vote; run again to repeat just those",
                f"{where}: {reply.lack}",
            )
            return None
        items = None if reply.lack else items_in(reply.content, text, {})
        if items is None:
            return self._no_vote(reply.lack or _UNCLEAR, reply, where, notes)
        typed = [
            (item, self._spellings.get(item.label) or self._spellings.get(item.label.casefold())) for item in items
        ]
        wanted = [item._replace(label=label, given=None) for item, label in typed if label and item.is_whole]
        if others := [item.label for item, label in typed if item.is_whole and not label]:
            notes.repair(
                f"{who}: item of a type not asked for dropped", f"{where}, {quote(others[0], 40)}", len(others)
            )
        if items and not wanted:
            return self._no_vote("reply with only other types" if others else _UNCLEAR, reply, where, notes)
        notes.repair(f"{who}: item without a string or a label dropped", where, len(items) - len(wanted) - len(others))
        placer = Placer(CODE_POINTS, CODE_POINTS, Strays(notes), where)
        found = Finder(text, self.settings.choices.strings == "every", placer, where).labels(wanted, who, notes)
        if found is NOT_UNDERSTOOD:
            return self._no_vote("reply of which nothing is in the text", reply, where, notes)
        return found

    def _no_vote(self, what: str, reply: Reply, where: str, notes: Notes) -> Labels | None:
        self.requests.abstained += 1
        notes.repair(f"{self.settings.who}: {what} left unjudged", f"{where}, {quote(reply.content, 120)}")
        return None
