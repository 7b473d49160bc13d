"""The saved form of a fitted model. docs/formats.md describes it."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesseq.core.schema import Schema
from bayesseq.core.tags import check_type_count
from bayesseq.dataset.blocks import lay_out
from bayesseq.dataset.corpus import build_corpus
from bayesseq.inference.agreement import RULES
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.profiles import KINDS
from bayesseq.inference.factors.words import VIEWS, view_classes
from bayesseq.inference.model import Model, Sizes
from bayesseq.inference.settings import make_settings
from bayesseq.inference.tagged_model import Blend, TaggedModel
from bayesseq.inference.vb import History
from bayesseq.support.folders import open_folder, require, save_folder
from bayesseq.support.notes import Notes
from bayesseq.support.output import saved_kind
from bayesseq.taggers.choosing import TAGGER_FOLDER, load_tagger
from bayesseq.taggers.protocol import require_methods

FORMAT_VERSION = 3
"""2 adds `layers`, and 3 `sparse`. A model is saved in the lowest version that holds it."""
_SPARSE_PARTS = ("data", "indices", "indptr")


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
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
    if isinstance(model, TaggedModel):
        require_methods(model.tagger, "save")
        content["blend"] = asdict(model.blend)
    if model.layers:
        content["layers"] = 1 + len(model.layers)

    def add_folders(draft: Path) -> None:
        if isinstance(model, TaggedModel):
            (draft / TAGGER_FOLDER).mkdir()
            model.tagger.save(draft / TAGGER_FOLDER)
        for number, layer in enumerate(model.layers, 2):
            save_model(layer, draft / f"layer-{number}")

    arrays = {**model.learned, "uses": schema.uses}
    if sparse := {name: table.shape for name, table in arrays.items() if not isinstance(table, np.ndarray)}:
        content["sparse"] = sparse
        for name in sparse:
            table = arrays.pop(name)
            arrays |= {f"{name}.{part}": getattr(table, part) for part in _SPARSE_PARTS}
    save_folder(folder, "model", 3 if sparse else 2 if model.layers else 1, content, arrays, add_folders)


def load_model(folder: str | os.PathLike[str], device: str) -> Model:
    with open_folder(folder, "model", FORMAT_VERSION) as (manifest, arrays):
        for key in ("types", "other_labels", "outside_labels", "sources", "vocabulary"):
            names = manifest[key]
            require(all(isinstance(name, str) for name in names) and len(set(names)) == len(names), f"bad {key}")
        types, sources, outside = (tuple(manifest[key]) for key in ("types", "sources", "outside_labels"))
        schema = Schema(types, (*types, *manifest["other_labels"]), sources, arrays.pop("uses"), outside)
        for name, shape in manifest.get("sparse", {}).items():
            from scipy.sparse import csr_array

            table = csr_array(tuple(arrays.pop(f"{name}.{part}") for part in _SPARSE_PARTS), shape=tuple(shape))
            table.check_format(full_check=True)
            arrays[name] = table
        given = manifest["settings"]
        if given["annotator"] is None:
            given = {"model": given["model"], "engine": given["engine"]}
        history = History(**manifest["history"])
        model = Model(
            make_settings(**given),
            schema,
            manifest["vocabulary"],
            arrays,
            history,
            manifest["agreement"],
            Sizes(**manifest["sizes"]),
        )
        _check(model)
        if "blend" in manifest:
            blend, n_tags = Blend(**manifest["blend"]), schema.n_tags
            require(arrays["tagger.counts"].shape == (n_tags ** (1 + blend.sequential), n_tags), "bad tagger table")
            model = TaggedModel(**vars(model), blend=blend)
        later = range(2, manifest.get("layers", 1) + 1)
    if later:
        model = replace(model, layers=tuple(load_model(Path(folder) / f"layer-{number}", device) for number in later))
    if isinstance(model, TaggedModel) and saved_kind(Path(folder) / TAGGER_FOLDER) == "tagger":
        return model.with_tagger(load_tagger(folder, device=device))
    return model


def _check(model: Model) -> None:
    """The kernels trust their arrays, so every shape and index is checked against the names."""
    schema = model.schema
    check_type_count(set(schema.labels))
    require(len(model.sizes.answers) == len(schema.sources), "bad sizes")
    require(model.agreement in RULES, "bad agreement")
    require(schema.uses.shape == (len(schema.sources), len(schema.labels)), "the names do not fit the arrays")
    rates = model.learned.get("count_rates", np.full((len(schema.sources), 2, 2), 0.5))
    require(rates.shape == (len(schema.sources), 2, 2) and ((rates > 0) & (rates < 1)).all(), "bad count rates")
    for name in VIEWS if model.settings.model == "auto" else ():
        shape = (view_classes(name, model.vocabulary, len(model.vocabulary))[1], schema.n_tags)
        require(f"{name}.counts" not in model.learned or model.learned[f"{name}.counts"].shape == shape, f"bad {name}")
    layout = lay_out(build_corpus([], Notes(), schema=schema))
    for name, blank in Assembly(layout, model.settings).learned().items():
        if name.removesuffix(".counts") in VIEWS:
            continue
        array = model.learned[name]
        if name == "profile.original":
            array = array + 1
            require(
                (array <= len(schema.sources)).all() and (model.learned["profile.kind"] < len(KINDS)).all(),
                "bad profile",
            )
        rows = model.learned.get(name.replace(".counts", ".rows"), blank)
        length = len(model.vocabulary) if name == "words.counts" else rows.shape[0]
        require(array.shape == (length, *blank.shape[1:]) and array.dtype == blank.dtype, f"bad shape of {name}")
        array = array if isinstance(array, np.ndarray) else array.data
        require(np.isfinite(array).all() and (name.startswith("auto.") or (array >= 0).all()), f"bad value in {name}")
        if name.endswith(".rows"):
            bounds = [len(schema.sources), schema.n_source_tags, max(2, schema.n_source_tags)]
            require((array < bounds).all(), f"bad index in {name}")
