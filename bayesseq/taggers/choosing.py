"""From what a user names to a tagger."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from bayesseq.core.tags import tag_names, types_of
from bayesseq.support.errors import InputError, ProgramError, UsageError, quote, quote_some
from bayesseq.support.options import as_names, as_path, number, whole_number
from bayesseq.support.output import manifest_in, saved_kind
from bayesseq.taggers import store
from bayesseq.taggers.kinds import KINDS
from bayesseq.taggers.protocol import Tagger, require_methods

logger = logging.getLogger(__name__)

TaggerChoice: TypeAlias = str | os.PathLike[str] | Tagger
"""A built-in tagger's name, a saved tagger's folder, or a tagger."""

TAGGER_FOLDER = "tagger"
"""Where a saved model keeps its tagger."""


@dataclass(frozen=True)
class TaggerOptions:
    encoder: str | os.PathLike[str] | None = None
    fine_tune: bool | None = None
    vectors: str | os.PathLike[str] | None = None
    epochs: float | None = None
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        keep = partial(object.__setattr__, self)
        keep("seed", whole_number("--seed", self.seed, 0))
        if self.epochs is not None:
            keep("epochs", number("--epochs", self.epochs, lambda n: 0 < n < 1e6, "a number above 0"))
        for name in ("encoder", "vectors"):
            keep(name, None if getattr(self, name) is None else as_path(name, getattr(self, name)))

    def only(self, allowed: Sequence[str], what: str) -> dict[str, Any]:
        """The options in `allowed`. Any other that was given is an error, since it would be ignored."""
        for name in ("encoder", "fine_tune", "vectors", "epochs"):
            if name not in allowed and getattr(self, name) is not None:
                raise UsageError(f"--{name.replace('_', '-')} does not apply to {what}. Drop it.")
        return {name: getattr(self, name) for name in allowed}


def _class(kind: str) -> Any:
    module, name = KINDS[kind][0].split(".")
    return getattr(import_module(f"bayesseq.taggers.{module}"), name)


def tagger_to_fit(choice: TaggerChoice, options: TaggerOptions) -> Any:
    """A new tagger by name, a saved one to go on from, or the given one."""
    if not isinstance(choice, str | os.PathLike):
        options.only((), "a tagger that is already made")
        require_methods(choice, "fit", "predict")
        return choice
    kind = as_path("the tagger", choice).strip().lower().replace("_", "-")
    if kind in KINDS and isinstance(choice, str):
        return _class(kind)(**options.only(KINDS[kind][1].split(), f"the {kind} tagger"))
    if not os.path.isdir(choice):
        raise UsageError(f"there is no tagger or folder {quote(os.fspath(choice))}. Choose from {', '.join(KINDS)}.")
    if (Path(choice) / "config.json").exists():
        raise UsageError(
            f"{choice} is a Hugging Face model. To train on it, use --tagger transformer --encoder {choice}."
        )
    return _load_saved(choice, options)


def load_tagger(folder: str | os.PathLike[str], *, device: str = "auto", tags: Iterable[str] | str = ()) -> Any:
    """A saved tagger, the tagger of a saved model, or a Hugging Face token-classification model by name or folder.

    `tags` say in order what the labels of a Hugging Face model mean, if it calls them LABEL_0, LABEL_1 and so on.
    """
    name = as_path("the tagger", folder)
    is_hub_name = name.count("/") == 1 and not name.startswith((".", "/")) and not os.path.exists(name.split("/")[0])
    if (Path(name) / "config.json").exists() or is_hub_name:
        from bayesseq.taggers.pretrained import PretrainedTagger

        return PretrainedTagger(name, device=device, tags=as_names("tags", tags))
    return _load_saved(folder, TaggerOptions(device=device))


def tagger_to_use(choice: Any, device: str, tags: Iterable[str] | str = ()) -> Any:
    """A fitted tagger: loaded, given, or that of a given model or consensus."""
    tagger = load_tagger(choice, device=device, tags=tags) if isinstance(choice, str | os.PathLike) else choice
    tagger = getattr(tagger, "tagger", None) or tagger
    require_methods(tagger, "predict")
    known = list(getattr(tagger, "tags", None) or ())
    if not known or known != tag_names(types_of(known)):
        raise ProgramError('the tagger needs `tags`, as given to its fit: ["O", "B-PER", "I-PER", ...]. Was it fitted?')
    if _has_layers(choice):
        logger.warning(
            "This model has a tagger for each layer of overlapping spans, and only the first is used. It marks %s. "
            "The others are in the saved model's folders layer-2, layer-3 and so on; name each as a tagger.",
            quote_some(types_of(known)),
        )
    return tagger


def _has_layers(choice: Any) -> bool:
    if isinstance(choice, str | os.PathLike):
        return manifest_in(choice).keys() >= {"layers", "blend"}
    return hasattr(model := getattr(choice, "model", choice), "tagging") and bool(model.layers)


def _load_saved(folder: str | os.PathLike[str], options: TaggerOptions) -> Any:
    path = Path(folder)
    if saved_kind(path) == "model":
        path = path / TAGGER_FOLDER
        if saved_kind(path) != "tagger":
            raise InputError(
                "this model was saved without a built-in tagger. Run `bayesseq train` on its consensus to get one.",
                os.fspath(folder),
            )
    kind = manifest_in(path).get("tagger")
    if not isinstance(kind, str) or kind not in KINDS:
        with store.opened(path):
            raise ValueError(f"there is no tagger {quote(kind)}")
    changeable = [name for name in KINDS[kind][1].split() if name in ("epochs", "seed", "device")]
    return _class(kind).load(path, **options.only(changeable, "a saved tagger"))
