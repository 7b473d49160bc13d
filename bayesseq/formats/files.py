"""The files that an input names: itself, or those in a folder or a zip archive.

An archive is read in place. Nothing is unpacked, so the names of its members never reach the file system.
"""

from __future__ import annotations

import os
import re
import stat
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from bayesseq.core.tokens import composed
from bayesseq.support import limits
from bayesseq.support.errors import InputError

ZIP_MARK = b"PK\x03\x04"
ZIP_FAULTS = (zipfile.BadZipFile, NotImplementedError, RuntimeError, UnicodeDecodeError, ValueError)
_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True, eq=False)
class File:
    name: str
    """As messages show it."""
    parts: tuple[str, ...]
    """Its whole path, in which an archive counts as a folder."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int | None = None
    depth: int = 0
    """How many of the `parts` lie inside the folder or archive that the user named."""
    tree: Tree | None = field(default=None, repr=False)
    """All the files of that folder or archive. `None` leaves finding others to the file system."""

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.parts[-1].lower().removesuffix(".gz"))[1]

    @property
    def stem(self) -> str:
        name = self.parts[-1]
        return os.path.splitext(name[:-3] if name.lower().endswith(".gz") else name)[0]

    def beside(self, name: str, up: int = 0) -> File | None:
        """The file of this name, compressed or not, in the same folder or in the one `up` levels above."""
        for each in (name, f"{name}.gz"):
            if self.tree is not None:
                if found := self.tree.get(_key((*self.parts[: -1 - up], each))):
                    return found
            elif os.path.isfile(path := os.path.join(self._folder(up), each)):
                return file_at(path)
        return None

    def matching(self, pattern: re.Pattern[str], up: int) -> File | None:
        """As `beside`, the first whose name fits `pattern`."""
        if self.tree is not None:
            names = self.tree.names.get(self.parts[: -1 - up], [])
        else:
            names = sorted(os.listdir(self._folder(up)))
        return next((self.beside(name, up) for name in names if pattern.fullmatch(name.removesuffix(".gz"))), None)

    def _folder(self, up: int) -> str:
        return os.path.join(os.path.dirname(self.name), *[".."] * up)


class Tree(dict[tuple[str, ...], File]):
    """The files of a folder or an archive, by `_key`."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, ...], list[str]] = {}

    def add(self, file: File) -> File:
        self[_key(file.parts)] = file
        self.names.setdefault(file.parts[:-1], []).append(file.parts[-1])
        return file


def _key(parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*parts[:-1], *os.path.splitext(parts[-1])[:1], os.path.splitext(parts[-1])[1].lower())


def file_at(path: str, depth: int = 0, tree: Tree | None = None) -> File:
    """The file at `path`, or standard input for "-"."""
    if path == "-":
        return File("standard input", ("input",), lambda: nullcontext(sys.stdin.buffer), tree=Tree())
    size = os.path.getsize(path) if os.path.isfile(path) else None
    return File(path, _parts(path), lambda: open(path, "rb"), size, depth, tree)


def _parts(path: str) -> tuple[str, ...]:
    return tuple(map(composed, Path(os.path.abspath(path)).parts))


@contextmanager
def files_of(path: str) -> Iterator[list[File]]:
    """The files of one input, in the order of their names. Hidden ones are left out."""
    if os.path.isdir(path):
        yield _in_folder(path)
    elif _is_archive(path):
        with open_archive(path, path) as archive:
            is_workbook = "[Content_Types].xml" in archive.namelist()
            yield [file_at(path)] if is_workbook else _in_archive(archive, path)
    else:
        yield [file_at(path)]


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _LITTER


def _in_folder(path: str) -> list[File]:
    def refuse(error: OSError) -> None:
        raise InputError(f"it cannot be read ({error.strerror}). Check its permissions.", error.filename)

    files, visited, top = [], set(), len(_parts(path))
    tree = Tree()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        first_visit = os.path.realpath(folder) not in visited
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if first_visit and not _hidden(name))
        for name in sorted(names) if first_visit else ():
            if not _hidden(name) and os.path.isfile(inner := os.path.join(folder, name)):
                files.append(tree.add(file_at(inner, len(_parts(inner)) - top, tree)))
    return files


def _is_archive(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return stream.read(4) == ZIP_MARK


def open_archive(source: str | IO[bytes], name: str) -> zipfile.ZipFile:
    """A zip archive within the limit on expansion. No member gives more bytes than it declares."""
    try:
        archive = zipfile.ZipFile(source)
    except (*ZIP_FAULTS, OSError) as error:
        raise InputError(f"the zip archive is damaged ({error}). Make or fetch it again.", name) from None
    packed = os.path.getsize(source) if isinstance(source, str) else source.seek(0, os.SEEK_END)
    if sum(member.file_size for member in archive.infolist()) > limits.ARCHIVE_EXPANSION * packed:
        archive.close()
        raise too_expansive(name)
    return archive


def too_expansive(name: str) -> InputError:
    return InputError(
        f"it expands more than {limits.ARCHIVE_EXPANSION:,} times, which is the limit. "
        "If you trust it, unpack it first.",
        name,
    )


def _in_archive(archive: zipfile.ZipFile, path: str) -> list[File]:
    top = (*_parts(path)[:-1], file_at(path).stem)
    files = []
    tree = Tree()
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        inner = tuple(part for part in composed(member.filename).replace("\\", "/").split("/") if part not in ("", "."))
        if ".." in inner or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"its member {member.filename} points outside it. Make the archive again.", path)
        if member.flag_bits & 1:
            raise InputError("the archive has a password. Unpack it first.", path)
        if not inner or member.is_dir() or any(map(_hidden, inner)):
            continue
        name = "/".join([path, *inner])
        files.append(
            tree.add(File(name, top + inner, partial(archive.open, member), member.compress_size, len(inner), tree))
        )
    return files
