"""Showing things in a terminal: progress bars, and users' text made harmless."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rich.cells import cell_len
from rich.console import Console

from bayesseq.support import progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BEFORE_BAR = 0.3
_SECONDS_BETWEEN_LINES = 10.0


def harmless(text: object) -> str:
    """`text` with the characters that a terminal would obey written out as escapes."""
    return _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """A table in which no cell is ever cut or wrapped. The columns in `left` align left, the others right."""
    cells = [[harmless(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: int) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column in left else space + cell

    return ["  ".join(padded(cell, column) for column, cell in enumerate(row)).rstrip() for row in cells]


@contextmanager
def show_progress() -> Iterator[None]:
    """Show long work on standard error: as bars in a terminal or notebook, and else as occasional lines."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    interactive = console.is_interactive or console.is_jupyter
    with progress.listening(_Bars(console).task if interactive else partial(_lines, console)):
        yield


class _Bars:
    def __init__(self, console: Console) -> None:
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
def _lines(console: Console, description: str, total: float | None) -> Iterator[progress.Advance]:
    done, next_line = 0.0, time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(amount: float) -> None:
        nonlocal done, next_line
        done += amount
        if time.monotonic() > next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            console.print(f"{harmless(description)}: " + (f"{done / total:.0%}" if total else f"{done:,.0f}"))

    yield advance
