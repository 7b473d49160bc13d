"""Writing results so that a failed run loses nothing: beside the target, then renamed into place."""

import glob
import hashlib
import json
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from bayesseq.support.errors import OutputError
from bayesseq.support.options import as_path

MANIFEST = "manifest.json"
"""Every folder that bayesseq makes has this file, which lists the folder's contents under "files"."""
EXPORT = "export"
"""The kind of a folder that is written for another tool. People edit those, so its manifest also has "sha256"."""


def check_file(path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> None:
    """Refuse now an output file that could not, or must not, be written later."""
    if is_stream(as_path("the output", path)):
        _check_not_an_input(path, _state_of(path, sys.stdout), inputs)
        return
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise OutputError(f"{path}: this is a folder. Name a file to write.")
    _check_place(path, target, inputs)


def check_folder(path: str | os.PathLike[str], kind: str, inputs: Sequence[str] = ()) -> None:
    """Refuse now an output folder that holds anything but an earlier `kind` ("model", say) that bayesseq saved."""
    target = Path(os.path.realpath(as_path("the output", path)))
    if os.fspath(path) == "-" or target == Path.cwd():
        raise OutputError(f"{path}: a saved {kind} needs a folder of its own. Name a new one.")
    if saved_kind(target) not in (kind, None):
        raise OutputError(f"{path}: this folder holds a saved {saved_kind(target)}. Name another, or remove it.")
    if target.exists() and not target.is_dir():
        raise OutputError(f"{path}: this is a file. Name a folder to write.")
    if target.is_dir() and (foreign := sorted(_contents(target) - _own_contents(target))):
        raise OutputError(
            f"{path}: this folder holds {foreign[0]}, which bayesseq did not write. Name a new or empty folder."
        )
    if kind == EXPORT and target.is_dir() and (edited := _edited(target)):
        raise OutputError(
            f"{path}: {edited[0]} was changed after bayesseq wrote it, and writing here would lose that. "
            "Name a new folder, or remove this one."
        )
    _check_place(path, target, inputs)


def manifest_in(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The manifest that bayesseq wrote in `folder`. It is empty if there is none."""
    try:
        manifest = json.loads((Path(folder) / MANIFEST).read_bytes())
        return manifest if manifest["format"].startswith("bayesseq-") else {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def saved_kind(folder: str | os.PathLike[str]) -> str | None:
    """What bayesseq saved in `folder`, if anything."""
    return manifest_in(folder).get("format", "").removeprefix("bayesseq-") or None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a standard stream, a pipe or a device: one can go through it only once, and it has no size."""
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.fspath(path) in ("-", "/dev/stdout", "/dev/stderr")


def _state_of(path: str | os.PathLike[str], standard: IO[str]) -> os.stat_result | None:
    """That of the plain file which `path` names, or to which the shell has tied the `standard` stream for "-"."""
    try:
        state = os.fstat(standard.fileno()) if os.fspath(path) == "-" else os.stat(path)
    except (OSError, ValueError, AttributeError):
        return None
    return state if stat.S_ISREG(state.st_mode) else None


def _check_not_an_input(path: str | os.PathLike[str], state: os.stat_result | None, inputs: Sequence[str]) -> None:
    for given in inputs:
        if state and (other := _state_of(given, sys.stdin)) and os.path.samestat(state, other):
            name = "that standard input comes from" if given == "-" else given
            raise OutputError(f"{path}: writing here would overwrite the input {name}. Choose another name.")


def _check_place(path: str | os.PathLike[str], target: Path, inputs: Sequence[str]) -> None:
    _check_not_an_input(path, _state_of(target, sys.stdout), inputs)
    for given in inputs:
        if given == "-" or not os.path.exists(given):
            continue
        real = Path(os.path.realpath(given))
        if real in target.parents and not target.exists():
            raise OutputError(f"{path}: this lies in the input {given}, and would be read with it. Write outside that.")
        if (target.exists() and target.samefile(given)) or real in target.parents or target in real.parents:
            raise OutputError(f"{path}: writing here would overwrite the input {given}. Choose another name.")
    if saved_kind(target.parent):
        raise OutputError(f"{path}: {target.parent} is a saved {saved_kind(target.parent)}. Write somewhere else.")
    folder = next(parent for parent in target.parents or [target] if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OutputError(f"{path}: {folder} is not a folder that you can write in. Choose another place.")


def _contents(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if not path.is_dir() and path.name != ".DS_Store")
    return {path.relative_to(folder).as_posix() for path in paths}


def _own_contents(folder: Path) -> set[str]:
    files = manifest_in(folder).get("files")
    return {MANIFEST, *map(str, files)} if isinstance(files, list) else set()


def _digest(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _edited(folder: Path) -> list[str]:
    """The files of an export that have changed. A manifest without digests was written last, so its time tells."""
    names = sorted(_contents(folder) - {MANIFEST})
    if isinstance(digests := manifest_in(folder).get("sha256"), dict):
        return [name for name in names if _digest(folder / name) != digests.get(name)]
    return [name for name in names if (folder / name).stat().st_mtime_ns > (folder / MANIFEST).stat().st_mtime_ns]


def _beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Those that a killed run left beside `path`."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f".{glob.escape(target.name[:40])}.{'[0-9a-f]' * 8}.tmp"):
        if draft.is_file():
            draft.unlink()


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(
            f"{path}: it could not be written ({error.strerror}). Check the free space and the permissions."
        ) from None


@contextmanager
def new_file(path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> Iterator[IO[bytes]]:
    """A stream that replaces `path` once the block ends well. "-" is standard output."""
    check_file(path, inputs)
    with _explained(path):
        if os.fspath(path) == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with open(path, "ab") as stream:
                yield stream
        else:
            target = Path(os.path.realpath(path))
            draft = _beside(target)
            try:
                with open(draft, "xb") as stream:
                    if target.exists():
                        shutil.copymode(target, draft)
                    yield stream
                    stream.flush()
                    os.fsync(stream.fileno())
                os.replace(draft, target)
            finally:
                draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: str | os.PathLike[str], manifest: Mapping[str, Any]) -> Iterator[Path]:
    """An empty folder that, with `manifest` added, replaces `path` once the block ends well."""
    check_folder(path, kind := manifest["format"].removeprefix("bayesseq-"))
    target = Path(os.path.realpath(path))
    with _explained(path):
        draft, old = _beside(target), _beside(target)
        draft.mkdir()
        try:
            yield draft
            content = {**manifest, "files": sorted(_contents(draft))}
            if kind == EXPORT:
                content["sha256"] = {name: _digest(draft / name) for name in content["files"]}
            (draft / MANIFEST).write_text(json.dumps(content, indent=1) + "\n", encoding="ascii")
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)
