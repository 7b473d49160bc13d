"""The saved form that the built-in taggers share. docs/formats.md describes it."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesseq.core.tags import tag_names, types_of
from bayesseq.support.folders import open_folder, require, save_folder

FORMAT_VERSION = 2
"""The newest. A tagger is saved in the oldest that holds it, which is its `format_version`."""


def save(
    tagger: Any,
    folder: str | os.PathLike[str],
    content: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    add_files: Callable[[Path], None] | None = None,
) -> None:
    tagger.require_fitted()
    manifest = {"tagger": tagger.kind, "tags": list(tagger.tags), **content}
    save_folder(folder, "tagger", tagger.format_version, manifest, arrays, add_files)


@contextmanager
def opened(
    folder: str | os.PathLike[str], kind: str | None = None
) -> Iterator[tuple[list[str], dict[str, Any], dict[str, np.ndarray]]]:
    """A saved tagger's tags, manifest and arrays."""
    with open_folder(folder, "tagger", FORMAT_VERSION) as (manifest, arrays):
        require(kind in (None, manifest["tagger"]), f"it is a {manifest['tagger']} tagger")
        require(manifest["tags"] == tag_names(types_of(manifest["tags"])), "bad tags")
        require(all(np.isfinite(array).all() for array in arrays.values()), "bad values")
        yield manifest["tags"], manifest, arrays
