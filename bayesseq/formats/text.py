"""From a file's bytes to text: compression, byte-order marks and encodings."""

from __future__ import annotations

import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import IO, Any

from bayesseq.formats.files import ZIP_FAULTS, File, file_at, too_expansive
from bayesseq.support import limits, progress
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_CHUNK = 2**20
_HEAD = 2**16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_UNMARKED = (
    (re.compile(rb"[^\0]\0\0\0"), "utf-32-le"),
    (re.compile(rb"\0\0\0[^\0]"), "utf-32-be"),
    (re.compile(rb"[^\0]\0[^\0]\0"), "utf-16-le"),
    (re.compile(rb"\0[^\0]\0[^\0]"), "utf-16-be"),
)
# Western text has lone accented letters. A long run of high bytes is another alphabet, and a
# well-formed multibyte letter is UTF-8.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def read_text(path: str, notes: Notes, encoding: str | None = None) -> Iterator[str]:
    """Yield the text of a file, or of standard input for "-", in pieces. Line ends stay as they are."""
    return Opened(file_at(path), notes, encoding).pieces()


class Opened:
    """A file whose start can be looked at before it is read, once, as bytes or as text."""

    def __init__(self, file: File, notes: Notes, encoding: str | None = None) -> None:
        self.file = file
        chunks = _explained(_read_bytes(file), file.name)
        self.first_bytes = next(chunks, b"")
        self._chunks = chain([self.first_bytes], chunks)
        self._pieces = _decode(self._chunks, file.name, notes, encoding)

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.first_bytes[:1024] and _detect(self.first_bytes) is None

    @cached_property
    def head(self) -> str:
        """The start of the text."""
        head = ""
        while len(head) < _HEAD and (piece := next(self._pieces, None)) is not None:
            head += piece
        return head

    def pieces(self) -> Iterator[str]:
        return chain([self.head], self._pieces)

    @cached_property
    def text(self) -> str:
        return "".join(self.pieces())

    def data(self) -> bytes:
        return b"".join(self._chunks)


def lines_of(pieces: Iterable[str], name: str) -> Iterator[str]:
    """The lines of a text that comes in pieces, whatever its line ends."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        held = "\r" if text.endswith("\r") else ""
        *lines, rest = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        rest += held
        if len(rest) > limits.RECORD_BYTES:
            raise too_large("a line", name)
        yield from lines
    yield rest.removesuffix("\r")


def too_large(what: str, where: str) -> InputError:
    return InputError(f"{what} is larger than {limits.RECORD_BYTES // 2**20} MiB, which is the limit. Split it.", where)


def _explained(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    try:
        yield from chunks
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.", name) from None
    except IsADirectoryError:
        raise InputError("this is a folder. Name the files in it.", name) from None
    except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError, *ZIP_FAULTS) as error:
        raise InputError(f"the compressed file is damaged ({error}). Make or fetch it again.", name) from None
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror or error}). Check its permissions.", name) from None


class _Metered(io.RawIOBase):
    """A stream that reports how much of it was read."""

    def __init__(self, stream: IO[bytes], advance: progress.Advance) -> None:
        self.stream, self.advance, self.count = stream, advance, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        self.advance(len(data))
        return len(data)


def _read_bytes(file: File) -> Iterator[bytes]:
    with file.open() as raw, progress.task(f"Reading {file.parts[-1]}", file.size or None) as advance:
        metered = _Metered(raw, advance)
        buffered = io.BufferedReader(metered)
        stream = gzip.GzipFile(fileobj=buffered) if buffered.peek(2).startswith(b"\x1f\x8b") else buffered
        unpacked = 0
        while chunk := stream.read(_CHUNK):
            unpacked += len(chunk)
            # In an archive, `size` is what the file takes there.
            packed = min(metered.count, file.size or metered.count)
            if stream is not buffered and unpacked > limits.ARCHIVE_EXPANSION * packed:
                raise too_expansive(file.name)
            yield chunk


def _detect(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    return next((encoding for pattern, encoding in _UNMARKED if pattern.match(head)), None)


def _decode(chunks: Iterator[bytes], name: str, notes: Notes, encoding: str | None) -> Iterator[str]:
    chunk = next(chunks, b"")
    encoding = _detect(chunk) or encoding
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    line, only_ascii, guessed = 1, True, False
    while True:
        try:
            if guessed and (odd := _NOT_WESTERN.search(chunk)):
                raise UnicodeDecodeError("cp1252", chunk, odd.start(), odd.end(), "not Western text")
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            breaks = before.count(b"\n")
            where = f"{name}, line {line + breaks}"
            if encoding is None and chunk and only_ascii and before.isascii() and not guessed:
                chunk = decoder.getstate()[0] + chunk
                decoder, guessed = codecs.getincrementaldecoder("cp1252")(), True
                notes.warn(f"{name} is not UTF-8 and was read as Windows-1252; --encoding names another", where)
                continue
            raise InputError(
                f"the bytes here are not {encoding or 'UTF-8'} text. Save the file as UTF-8, "
                "or name its encoding with --encoding.",
                where,
            ) from None
        if text:
            yield text
        if not chunk:
            return
        line += text.count("\n")
        only_ascii = only_ascii and text.isascii()
        chunk = next(chunks, b"")
