"""Saved folders: a JSON manifest with a `format_version`, and arrays in safetensors. Nothing in them is run."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from bayesseq.support.errors import BayesseqError, InputError
from bayesseq.support.options import as_path
from bayesseq.support.output import MANIFEST, new_folder, saved_kind
from bayesseq.support.version import __version__

ARRAYS = "arrays.safetensors"


def save_folder(
    folder: str | os.PathLike[str],
    kind: str,
    version: int,
    content: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    add_files: Callable[[Path], None] | None = None,
) -> None:
    """Write a saved `kind` ("model", say) in one step. `add_files` may put more in the new folder."""
    data = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    manifest = {
        "format": f"bayesseq-{kind}",
        "format_version": version,
        "written_by": f"bayesseq {__version__}",
        "arrays_sha256": hashlib.sha256(data).hexdigest(),
        **content,
    }
    with new_folder(folder, manifest) as draft:
        (draft / ARRAYS).write_bytes(data)
        if add_files:
            add_files(draft)


@contextmanager
def open_folder(
    folder: str | os.PathLike[str], kind: str, newest: int
) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The manifest and the arrays of a saved `kind`. A failure to make sense of them becomes a clear error."""
    path = Path(name := as_path(f"the saved {kind}", folder))
    if not (path / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if path.is_dir() else "there is no such folder"
        raise InputError(f"{cause}. Name a folder in which bayesseq saved a {kind}.", name)
    if (found := saved_kind(path)) not in (kind, None):
        raise InputError(f"this is a saved {found}. Name a folder in which bayesseq saved a {kind}.", name)
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format_version"] > newest:
            raise InputError(
                f"it has format version {manifest['format_version']}, and this bayesseq reads up to "
                f"{newest}. Upgrade bayesseq.",
                name,
            )
        data = (path / ARRAYS).read_bytes()
        require(hashlib.sha256(data).hexdigest() == manifest["arrays_sha256"], f"{ARRAYS} has changed")
        yield manifest, safetensors.numpy.load(data)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
        if isinstance(error, BayesseqError) and getattr(error, "where", None):
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"the saved {kind} is damaged ({cause}). Restore it, or save it again.", name) from None


def require(condition: object, problem: str) -> None:
    """For use inside `open_folder`."""
    if not condition:
        raise ValueError(problem)
