import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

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


@pytest.fixture(autouse=True)
def feature_cache(tmp_path_factory, monkeypatch):
    """Each test has an empty cache, and float32, whose results do not depend on how text is batched."""
    monkeypatch.setenv("BAYESSEQ_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("BAYESSEQ_FLOAT32", "1")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A folder with a two-layer BERT of random weights that knows the sample's words, and reads 30 pieces."""
    from tests.tiny_bert import save_tiny_bert

    return save_tiny_bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def small_encoder():
    """A real encoder's name, where tests may download."""
    if not os.environ.get("BAYESSEQ_DOWNLOAD"):
        pytest.skip("BAYESSEQ_DOWNLOAD is not set")
    return "sentence-transformers/all-MiniLM-L6-v2"
