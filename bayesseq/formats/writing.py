"""The one way out to other tools: which formats can be written, and where."""

import os
from collections.abc import Sequence

from bayesseq.formats.format import Format, format_of
from bayesseq.formats.outgoing import Outgoing
from bayesseq.formats.registry import OWN, format_named, writable
from bayesseq.support.errors import OutputError, UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_path
from bayesseq.support.output import EXPORT, check_file, check_folder, new_file, new_folder


def target_named(name: str | None) -> str:
    return format_named(name or OWN, writable())


def check_token_probabilities(to: str, asked: bool) -> None:
    if asked and to != OWN:
        raise UsageError(f"{to} cannot hold token probabilities. Drop --probabilities or --to.")


def _is_folder(path: str, target: Format) -> bool:
    names_a_file = path == "-" or os.path.splitext(path)[1]
    return target.to_folder is not None and not (names_a_file and (target.to_bytes or target.to_objects))


def is_held_whole(path: str | os.PathLike[str], to: str) -> bool:
    """Whether writing this holds all the records in memory."""
    return format_of(to).holds_all(os.fspath(path))


def check_target(path: str | os.PathLike[str], to: str, inputs: Sequence[str] = ()) -> None:
    """Refuse now what could not be written later."""
    if not _is_folder(as_path("the output", path), format_of(to)):
        check_file(path, inputs)
    elif os.fspath(path) == "-":
        raise OutputError(f"{to} is a folder of files. Name one with -o.")
    else:
        check_folder(path, EXPORT, inputs)


def write_for_tool(
    items: Sequence[Outgoing], path: str | os.PathLike[str], to: str, notes: Notes, inputs: Sequence[str] = ()
) -> None:
    check_target(path, to, inputs)
    name, target = os.fspath(path), format_of(to)
    if target.to_folder and _is_folder(name, target):
        with new_folder(path, {"format": f"bayesseq-{EXPORT}"}) as folder:
            target.to_folder(items, folder, notes)
    elif target.to_bytes:
        with new_file(path) as stream:
            stream.writelines(target.to_bytes(items, name, notes))
    else:
        assert target.to_objects, f"{to} has a suffix in the registry, and no writer"
        write_jsonl(target.to_objects(items, notes), path)
