"""From a file's bytes to text: compression, byte-order marks and encodings."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from bayesseq import limits, progress
from bayesseq.errors import InputError, UsageError, quote
from bayesseq.notes import Notes

_CHUNK = 2**20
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


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, notes: Notes, encoding: str | None = None) -> Iterator[str]:
    """Yield the text of a file, or of standard input for "-", in pieces. Line ends stay as they are."""
    name = display_name(path)
    if encoding is not None:
        try:
            b"    ".decode(encoding, "ignore")
        except (LookupError, UnicodeError):
            raise UsageError(f"{quote(encoding)} is not an encoding. Try utf-8, cp1252 or gbk.") from None
    try:
        yield from _decode(_read_bytes(path), name, notes, encoding)
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.", name) from None
    except IsADirectoryError:
        raise InputError("this is a folder. Name the files in it.", name) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged ({error}). Make or fetch it again.", name) from None
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check its permissions.", name) from None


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


def _read_bytes(path: str) -> Iterator[bytes]:
    name = display_name(path)
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        size = 0 if path == "-" else os.fstat(raw.fileno()).st_size
        advance = stack.enter_context(progress.task(f"Reading {os.path.basename(name)}", size or None))
        metered = _Metered(raw, advance)
        buffered = io.BufferedReader(metered)
        head = buffered.peek(4)
        if head.startswith(b"PK\x03\x04"):
            raise InputError("this is a zip archive or a workbook. Unpack it, or export JSON Lines.", name)
        stream = gzip.GzipFile(fileobj=buffered) if head.startswith(b"\x1f\x8b") else buffered
        unpacked = 0
        while chunk := stream.read(_CHUNK):
            unpacked += len(chunk)
            if unpacked > limits.ARCHIVE_EXPANSION * metered.count:
                raise InputError(
                    f"it expands more than {limits.ARCHIVE_EXPANSION:,} times, which is the limit. "
                    "If you trust it, unpack it first.",
                    name,
                )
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
