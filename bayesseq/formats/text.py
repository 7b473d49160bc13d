"""From a file's bytes to text: compression, byte-order marks and encodings."""

import codecs
import gzip
import io
import lzma
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, filterfalse, takewhile
from json import detect_encoding
from typing import IO, Any

from bayesseq.formats.files import ZIP_FAULTS, File, file_at, too_expansive
from bayesseq.support import limits, progress
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_CHUNK = 2**20
_HEAD = 2**16
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
"""Windows-1252 fits almost any bytes. But a long run of high ones is another alphabet, and these pairs are UTF-8."""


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
        start = self.first_bytes[:1024]
        return b"\0" in start and not {"\0", "\ufffd"}.isdisjoint(start.decode(detect_encoding(start), "replace")[:-1])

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
        while chunk := stream.read(_CHUNK) + stream.readline(_HEAD):
            unpacked += len(chunk)
            # In an archive, `size` is what the file takes there.
            packed = min(metered.count, file.size or metered.count)
            if stream is not buffered and unpacked > limits.ARCHIVE_EXPANSION * packed:
                raise too_expansive(file.name)
            yield chunk


def _encoding_of(chunk: bytes, named: str | None) -> str:
    """What a byte-order mark says, or else the one `named`, or else a guess among those that need no flag."""
    found = detect_encoding(chunk)  # from a mark, or from the zeros around a first character that is ASCII
    if named and found not in _MARKED and not found.startswith(codecs.lookup(named).name):
        return named
    if named or found != "utf-8":
        return found
    from charset_normalizer import from_bytes

    line = next(filterfalse(bytes.isascii, chunk.splitlines(keepends=True)), b"")
    line = line.rstrip(bytes(range(128, 256))) if len(chunk) >= _CHUNK else line  # a chunk may end inside a letter
    # All that fit are asked for: the library's own first choice turns some UTF-8 into Windows-1252.
    fitting = from_bytes(line, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False)
    return "utf-8" if any("utf_8" in match.could_be_from_charset for match in fitting) else "cp1252"


def _decode(chunks: Iterator[bytes], name: str, notes: Notes, named: str | None) -> Iterator[str]:
    """ASCII reads the same in most encodings, so the first chunk with anything else in it decides."""
    line, encoding, decoder = 1, "", None
    for number, chunk in enumerate(chain(chunks, [b""])):
        if decoder is None and (named or not chunk.isascii() or (b"\0" in chunk[:4] and not number)):
            decoder = codecs.getincrementaldecoder(encoding := _encoding_of(chunk, named))()
            if encoding == "cp1252" and not named:
                where = f"{name}, line {line + len(list(takewhile(bytes.isascii, chunk.splitlines())))}"
                notes.warn(f"{name} is not UTF-8 and was read as Windows-1252; --encoding names another", where)
        try:
            if encoding == "cp1252" and not named and (odd := _NOT_WESTERN.search(chunk)):
                raise UnicodeDecodeError(encoding, chunk, odd.start(), odd.end(), "not Western text")
            text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode()
        except UnicodeError as error:
            line += error.object.count(10, 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            remedy = "Save the file as UTF-8, or name its encoding with --encoding."
            remedy = "--encoding covers every file, so save them all as UTF-8 and drop it." if named else remedy
            wanted = encoding if named or encoding.startswith(("utf-16", "utf-32")) else "UTF-8"
            raise InputError(f"the bytes here are not {wanted} text. {remedy}", f"{name}, line {line}") from None
        if text:
            yield text
        line += text.count("\n")
