from contextlib import contextmanager

import pytest

import bayesseq
from bayesseq.support import progress, terminal
from tests.helpers import CROWD


def test_every_task_reaches_its_total(tmp_path):
    shares = {}

    @contextmanager
    def listener(description, total):
        amounts = []
        yield amounts.append
        shares[description] = sum(amounts) / total

    with progress.listening(listener):
        bayesseq.aggregate(CROWD, model="bsc-seq", tolerance=0).write(tmp_path / "out")
    assert shares == {"Reading crowd.jsonl": 1, "Fitting bsc-seq": 1, "Decoding": 1, "Writing": 1}


@pytest.mark.parametrize("is_terminal", ["1", "0"])
def test_long_work_is_shown_on_standard_error(is_terminal, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", -1)
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", -1)
    with bayesseq.show_progress(), progress.task("[red]Work", 2) as advance:
        advance(1)
    shown = capsys.readouterr()
    assert shown.out == ""
    assert "[red]Work" in shown.err
    assert "50%" in shown.err
