"""Loading Hugging Face models by name or folder, without remote code."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayesseq.support.errors import BayesseqError, quote


@contextmanager
def _explained(name: str, revision: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's clients and each architecture raise their own kinds
        if isinstance(error, MemoryError):
            raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        what = "loaded" if os.path.isdir(name) else "found as a folder or downloaded"
        raise BayesseqError(
            f"the model {quote(name, 200)}{f' at revision {revision}' if revision else ''} could not be {what} "
            f"({cause}). Check its name and the network, or name a folder that holds it. "
            "The crf tagger needs no download."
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


def latest_revision(name: str) -> str | None:
    """The commit that a model's name stands for now or, offline, when it was last downloaded. A folder has none."""
    if os.path.isdir(name):
        return None
    with _explained(name):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, "config.json")).parent.name


def stamp_of(folder: str) -> str:
    """A string that changes when the model in `folder` does."""
    with _explained(folder):
        files = sorted(path for path in Path(folder).iterdir() if path.is_file())
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return hashlib.sha256(repr((os.path.realpath(folder), stamps)).encode()).hexdigest()


def load(name: str, revision: str | None = None, *, classifier: bool = False) -> tuple[Any, Any]:
    """The tokenizer and the model, in float32: an encoder, or a token `classifier`."""
    with quiet_transformers() as transformers, _explained(name, revision):
        options = {"trust_remote_code": False, "revision": revision}
        saved_as = transformers.AutoConfig.from_pretrained(name, **options).architectures or ()
        if classifier and not any(kind.endswith("ForTokenClassification") for kind in saved_as):
            raise ValueError("it is no token-classification model; an encoder must first go through `bayesseq train`")
        loader = transformers.AutoModelForTokenClassification if classifier else transformers.AutoModel
        model = loader.from_pretrained(name, **options)
        if not classifier and hasattr(model, "encoder") and hasattr(model, "decoder"):
            model = model.get_encoder()
            if type(model).__name__ in saved_as:  # saved without its decoder, under names that the whole model lacks
                model = type(model).from_pretrained(name, revision=revision)
        return transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True, **options), model.float()


def name_labels(config: Any, tags: Sequence[str]) -> Any:
    config.id2label, config.label2id = dict(enumerate(tags)), {tag: number for number, tag in enumerate(tags)}
    return config


def save(folder: Path, *parts: Any) -> None:
    """Write a tokenizer and a model as Hugging Face does."""
    with quiet_transformers():
        for part in parts:
            part.save_pretrained(folder)
    for weights in Path(folder).glob("*.safetensors"):  # safetensors leaves them readable only by their owner
        shutil.copymode(Path(folder) / "config.json", weights)
