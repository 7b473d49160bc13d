import gc
import threading

import pytest

from bayesseq.support.memory import paused_collector


@pytest.mark.parametrize("was_on", [True, False])
def test_pauses_that_overlap_in_two_threads_end_with_the_last(was_on):
    inside, leave = threading.Event(), threading.Event()

    def other():
        with paused_collector():
            inside.set()
            leave.wait()

    thread = threading.Thread(target=other, daemon=True)
    gc.enable() if was_on else gc.disable()
    try:
        with paused_collector():
            thread.start()
            inside.wait()
        assert not gc.isenabled()
        leave.set()
        thread.join()
        assert gc.isenabled() == was_on
    finally:
        leave.set()
        gc.enable()
