"""The saved form of a fitted model. docs/formats.md describes it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from bayesseq.core.schema import Schema
from bayesseq.core.tags import check_type_count
from bayesseq.inference.agreement import RULES
from bayesseq.inference.factors.base import saved
from bayesseq.inference.registry import RECIPES, make_settings
from bayesseq.inference.settings import Settings
from bayesseq.inference.snapshot import Snapshot
from bayesseq.inference.tagging import Blend, Tagging
from bayesseq.inference.vb import History
from bayesseq.support.errors import quote
from bayesseq.support.folders import open_folder, require, save_folder
from bayesseq.support.output import saved_kind
from bayesseq.taggers.choosing import TAGGER_FOLDER, load_tagger
from bayesseq.taggers.protocol import require_methods

FORMAT_VERSION = 7
"""2 adds `layers`, 3 `sparse`, 4 the `trust` of `auto`, 5 `program` and a tagger that only stands in, 6 `lessons`, and
7 `narrowing`.

A model takes the lowest that holds it.
"""
_SPARSE_PARTS = ("data", "indices", "indptr")


def save(model: Any, folder: str | os.PathLike[str]) -> None:
    schema = model.schema
    content: dict[str, Any] = {
        "settings": asdict(model.settings),
        "history": asdict(model.history),
        "sizes": asdict(model.sizes),
        "agreement": model.agreement,
        "types": schema.types,
        "other_labels": schema.labels[len(schema.types) :],
        "outside_labels": schema.outside,
        "sources": schema.sources,
        "vocabulary": list(model.vocabulary),
    }
    if model.tagging:
        require_methods(model.tagger, "save")
        content["blend"] = asdict(model.tagging.blend)
    if model.layers:
        content["layers"] = 1 + len(model.layers)

    def add_folders(draft: Path) -> None:
        if model.tagging:
            (draft / TAGGER_FOLDER).mkdir()
            model.tagger.save(draft / TAGGER_FOLDER)
        for number, layer in enumerate(model.layers, 2):
            save(layer, draft / f"layer-{number}")

    arrays = {**model.learned, "uses": schema.uses}
    if model.snapshot:
        content["program"] = model.snapshot.content()
        arrays |= model.snapshot.arrays()
    if sparse := {name: table.shape for name, table in arrays.items() if not isinstance(table, np.ndarray)}:
        content["sparse"] = sparse
        for name in sparse:
            table = arrays.pop(name)
            arrays |= {f"{name}.{part}": getattr(table, part) for part in _SPARSE_PARTS}
    is_newest = model.snapshot or (model.tagging and not model.heeds_tagger)
    version = max(
        model.recipe.format_version(model.learned), 5 if is_newest else 3 if sparse else 2 if model.layers else 1
    )
    save_folder(folder, "model", version, content, arrays, add_folders)


@contextmanager
def opened(folder: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Iterator[Path]]]:
    """A saved model's fields, and its later layers' folders. What fails inside the block shows that it is damaged."""
    with open_folder(folder, "model", FORMAT_VERSION) as (manifest, arrays):
        for key in ("types", "other_labels", "outside_labels", "sources", "vocabulary"):
            names = manifest[key]
            require(all(isinstance(name, str) for name in names) and len(set(names)) == len(names), f"bad {key}")
        types, sources, outside = (tuple(manifest[key]) for key in ("types", "sources", "outside_labels"))
        schema = Schema(types, (*types, *manifest["other_labels"]), sources, arrays.pop("uses"), outside)
        for name, shape in manifest.get("sparse", {}).items():
            table = scipy.sparse.csr_array(
                tuple(arrays.pop(f"{name}.{part}") for part in _SPARSE_PARTS), shape=tuple(shape)
            )
            table.check_format(full_check=True)
            arrays[name] = table
        given, n_tags = manifest["settings"], schema.n_tags
        check_type_count(set(schema.labels))
        require(schema.uses.shape == (len(sources), len(schema.labels)), "the names do not fit the arrays")
        require(len(manifest["sizes"]["answers"]) == len(sources), "bad sizes")
        require(manifest["agreement"] in RULES, "bad agreement")
        parts = {key: manifest[key] for key in ("vocabulary", "agreement", "sizes")}
        parts |= {
            "settings": _settings(given, is_program="program" in manifest),
            "history": History(**manifest["history"]),
        }
        if "blend" in manifest:
            parts["tagging"] = Tagging(blend := Blend(**manifest["blend"]))
            if not blend.stands_in:
                saved(arrays, "tagger.counts", n_tags ** (1 + blend.sequential), n_tags)
        if "program" in manifest:
            parts["snapshot"], arrays = Snapshot.read(manifest["program"], arrays), {}
        require(arrays or "program" in manifest, "it has no tables")
        later = (Path(folder) / f"layer-{number}" for number in range(2, manifest.get("layers", 1) + 1))
        yield parts | {"schema": schema, "learned": arrays}, later


def _settings(given: dict[str, Any], *, is_program: bool) -> Settings:
    if is_program:
        return replace(make_settings(**given | {"model": "bsc-seq"}), model=str(given["model"]), annotator=None)
    require(given["model"] in RECIPES, f"its model {quote(given['model'])} is unknown, or was not imported")
    return make_settings(**given) if given["annotator"] else make_settings(given["model"], engine=given["engine"])


def saved_tagger(folder: str | os.PathLike[str], device: str) -> Any:
    """A saved model's, unless it is of the user's own kind."""
    return load_tagger(folder, device=device) if saved_kind(Path(folder) / TAGGER_FOLDER) == "tagger" else None
