"""Showing things in a terminal: progress bars, and users' text made harmless."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bayesseq.support import progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BEFORE_BAR = 0.3
_SECONDS_BETWEEN_LINES = 10.0


def harmless(text: object) -> str:
    """`text` with the characters that a terminal would obey written out as escapes."""
    return _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """A table in which no cell is ever cut or wrapped. The columns in `left` align left, the others right."""
    cells = [[harmless(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: int) -> str:
        space = " " * (widths[column] - _width(cell))
        return cell + space if column in left else space + cell

    return ["  ".join(padded(cell, column) for column, cell in enumerate(row)).rstrip() for row in cells]


@contextmanager
def show_progress() -> Iterator[None]:
    """Show long work on standard error: as bars in a terminal or notebook, and else as occasional lines."""
    console = None
    if sys.stderr.isatty() or "IPython" in sys.modules:
        from rich.console import Console

        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with progress.listening(
        _Bars(console).task if console and (console.is_interactive or console.is_jupyter) else _lines
    ):
        yield


class _Bars:
    def __init__(self, console: Any) -> None:
        from rich import progress as bars

        columns = (bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn())
        name = bars.TextColumn("{task.description}", markup=False)
        self.bars = bars.Progress(name, *columns, console=console, transient=True, redirect_stdout=False)

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[progress.Advance]:
        number = self.bars.add_task(harmless(description), total=total)
        show_at = time.monotonic() + _SECONDS_BEFORE_BAR

        def advance(amount: float) -> None:
            self.bars.advance(number, amount)
            if time.monotonic() > show_at:
                self.bars.start()

        try:
            yield advance
        finally:
            self.bars.remove_task(number)
            if not self.bars.task_ids:
                self.bars.stop()


@contextmanager
def _lines(description: str, total: float | None) -> Iterator[progress.Advance]:
    done, next_line = 0.0, time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(amount: float) -> None:
        nonlocal done, next_line
        done += amount
        if time.monotonic() > next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            sys.stderr.write(f"{harmless(description)}: " + (f"{done / total:.0%}\n" if total else f"{done:,.0f}\n"))

    yield advance
