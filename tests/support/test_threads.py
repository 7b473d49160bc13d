from threading import get_ident

from bayesseq.support import threads


def test_work_on_threads_starts_no_more_of_them(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(16), raising=False)

    def inner(_):
        return list(threads.in_order(lambda _: get_ident(), range(8))) == [get_ident()] * 8

    with threads.using(2):
        assert list(threads.in_order(inner, range(4))) == [True] * 4
        assert threads.count() == 2
