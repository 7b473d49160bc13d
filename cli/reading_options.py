"""The flags that say how input is read, which every command that reads any has."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from bayesseq.cli.common import running
from bayesseq.support.errors import UsageError, quote

_FORMATS = "jsonl, label-studio, doccano, prodigy, brat, webanno, conll, table, huggingface, spacy, wrench, llm or text"
_SINGLE = {
    "from_": ("--from", "FORMAT", f"The input's format, if it is not recognised: {_FORMATS}."),
    "gold_from": ("--gold-from", "FORMAT", "Likewise of the gold and the development labels."),
    "gold_source": ("--gold-source", "NAME", "Whose answers are the labels, where a file of labels has several."),
    "join": ("--join", "HOW", "Join records by id, by text, or auto."),
    "layer": ("--layer", "NAME", "The feature, column, span group, control or sheet that holds the labels."),
    "tag_names": ("--tag-names", "O,B-X,...", "The names of tags that are given as numbers, in order."),
    "offsets": ("--offsets", "UNIT", "What offsets count: code-points, utf-16, graphemes or utf-8."),
    "empty": ("--empty", "WHAT", "What a tool's empty answer means: nothing (was found), unread, or auto."),
    "strings": ("--strings", "HOW", "Mark a model's string at every occurrence, or in-order."),
}
_PAIRS = {
    "columns": ("--column", "ROLE=NAME", "A table's column for id, text, token, position, source, label and so on."),
    "rename_labels": ("--rename-label", "OLD=NEW", "Rename a label; the same NEW merges. Repeatable."),
    "rename_sources": ("--rename-source", "OLD=NEW", "Rename a source; the same NEW merges. Repeatable."),
}
_LISTS = {
    "drop_labels": ("--drop-label", "NAME", "Read this label as O. Repeatable."),
    "drop_sources": ("--drop-source", "NAME", "Leave this source out. Repeatable."),
}


def reads(*, gold: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. It gets them in its `**reading`, as the library's keywords."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [each for each in own if each.kind is not each.VAR_KEYWORD]
        for name, (flag, metavar, text) in (_SINGLE | _PAIRS | _LISTS).items():
            if gold or not name.startswith("gold"):
                kind = str | None if name in _SINGLE else list[str] | None
                hint = Annotated[kind, Option(flag, metavar=metavar, help=text)]  # type: ignore[valid-type]
                parameters.append(
                    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
                )

        @wraps(command)
        def with_flags(**given: Any) -> None:
            with running(quiet=True):
                for name, (flag, metavar, _) in _PAIRS.items():
                    given[name] = dict(_pair(each, flag, metavar) for each in given[name] or ())
            command(**given)

        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _pair(setting: str, flag: str, metavar: str) -> tuple[str, str]:
    old, _, new = setting.rpartition("=")
    if not (old.strip() and new.strip()):
        raise UsageError(f"{flag} is {quote(setting)}. Write it as {flag} {metavar}.")
    return old, new
