import os
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from bayesseq.cli.main import app

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """The folder of real corpora, which is no part of the project."""
    if "BAYESSEQ_DATA" not in os.environ:
        pytest.skip("BAYESSEQ_DATA is not set")
    return Path(os.environ["BAYESSEQ_DATA"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def pytest_configure():
    # The suite runs in parallel processes; more threads in each would only compete.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(params=["cuda", "mps"])
def gpu(request):
    import torch

    if not {"cuda": torch.cuda, "mps": torch.backends.mps}[request.param].is_available():
        pytest.skip(f"no {request.param} device")
    return request.param
