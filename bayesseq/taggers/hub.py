"""Loading Hugging Face models by name or folder, without remote code."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayesseq.support.errors import BayesseqError, quote


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's clients and each architecture raise their own kinds
        if isinstance(error, MemoryError):
            raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        what = "loaded" if os.path.isdir(name) else "found as a folder or downloaded"
        raise BayesseqError(
            f"the model {quote(name, 200)} could not be {what} ({cause}). Check its name and the network, "
            "or name a folder that holds it. The crf tagger needs no download."
        ) from None


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """The `transformers` module, with its reports and progress bars off inside the block."""
    import transformers

    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def identity(name: str) -> str:
    """A string that changes when the model does. It is found without loading the model."""
    with _explained(name):
        if os.path.isdir(name):
            files = sorted(path for path in Path(name).iterdir() if path.is_file())
            stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
            return hashlib.sha256(repr((os.path.realpath(name), stamps)).encode()).hexdigest()
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(name, "config.json")
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json")).parent.name


def load(name: str, *, classifier: bool = False) -> tuple[Any, Any]:
    """The tokenizer and the model, in float32: an encoder, or a token `classifier`."""
    with quiet_transformers() as transformers, _explained(name):
        options = {"trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if classifier and not any(kind.endswith("ForTokenClassification") for kind in config.architectures or ()):
            raise ValueError("it is no token-classification model; an encoder must first go through `bayesseq train`")
        loader = transformers.AutoModelForTokenClassification if classifier else transformers.AutoModel
        model = loader.from_pretrained(name, **options).float()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True, **options)
        return tokenizer, model
