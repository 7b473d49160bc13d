"""The flags that say how input is read, which every command that reads any has."""

from typing import Annotated, Any

import click

from bayesseq.cli.flags import Text, Texts
from bayesseq.cli.signatures import Option, as_keyword, parameters_of
from bayesseq.formats.registry import described, readable
from bayesseq.support.errors import UsageError, quote

_PAIRS = {"columns": "--column", "rename_labels": "--rename-label", "rename_sources": "--rename-source"}


def _keep(context: click.Context, option: click.Parameter, value: Any) -> None:
    context.meta.setdefault("reading", {})[option.name] = as_keyword(value)


def _flag(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, expose_value=False, callback=_keep)


_FROM = f"The input's format, if it is not recognised: {described(readable())}."


def _flags(
    encoding: Annotated[Text, _flag("--encoding", "NAME", "Encoding of input that is not UTF-8, such as gbk.")] = None,
    from_: Annotated[Text, _flag("--from", "FORMAT", _FROM)] = None,
    gold_from: Annotated[Text, _flag("--gold-from", "FORMAT", "Likewise of the gold and development labels.")] = None,
    gold_source: Annotated[Text, _flag("--gold-source", "NAME", "Whose answers are the labels, among several.")] = None,
    join: Annotated[Text, _flag("--join", "HOW", "Join records by id, by text, or auto.")] = None,
    layer: Annotated[Text, _flag("--layer", "NAME", "The labels' feature, columns, key, control or sheet.")] = None,
    tag_names: Annotated[Text, _flag("--tag-names", "O,B-X,...", "The names of numbered tags, in order.")] = None,
    offsets: Annotated[Text, _flag("--offsets", "UNIT", "They count code-points, utf-16, graphemes or utf-8.")] = None,
    empty: Annotated[Text, _flag("--empty", "WHAT", "An empty answer means nothing (found), unread, or auto.")] = None,
    strings: Annotated[Text, _flag("--strings", "HOW", "Mark a model's string: every (time) or in-order.")] = None,
    columns: Annotated[Texts, _flag("--column", "ROLE=NAME", "The column for id, text, source and so on.")] = None,
    rename_labels: Annotated[Texts, _flag("--rename-label", "OLD=NEW", "Rename or merge labels. Repeatable.")] = None,
    rename_sources: Annotated[Texts, _flag("--rename-source", "OLD=NEW", "Likewise for sources.")] = None,
    drop_labels: Annotated[Texts, _flag("--drop-label", "NAME", "Read this label as O. Repeatable.")] = None,
    drop_sources: Annotated[Texts, _flag("--drop-source", "NAME", "Leave this source out. Repeatable.")] = None,
) -> None:
    """Never called: the flags are made from it."""


def reading_flags(*, with_gold: bool) -> list[click.Parameter]:
    """A command's function gets their values from `reading`."""
    return [each for each in parameters_of(_flags) if with_gold or not str(each.name).startswith("gold")]


def reading(context: click.Context) -> dict[str, Any]:
    """The flags as the library's keywords."""
    given = context.meta.get("reading", {})
    return given | {
        name: dict(_pair(each, _PAIRS[name]) for each in given[name] or ()) for name in given.keys() & _PAIRS
    }


def _pair(setting: str, flag: str) -> tuple[str, str]:
    old, _, new = setting.rpartition("=")
    if not (old.strip() and new.strip()):
        raise UsageError(
            f"{flag} is {quote(setting)}. Write it as {flag} {'ROLE=NAME' if flag == '--column' else 'OLD=NEW'}."
        )
    return old, new
