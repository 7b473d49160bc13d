"""What the report holds, as the JSON that its script reads."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.arrays import OPEN, Ints
from bayesseq.core.records import Record, key_of
from bayesseq.dataset.sheets import texts_of
from bayesseq.formats.copies import with_text
from bayesseq.formats.offsets import UTF_16, Ruler
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result
from bayesseq.quality.answers import answers_in
from bayesseq.quality.assessment import Assessment
from bayesseq.quality.queue import Doubted
from bayesseq.quality.reasons import Reasons
from bayesseq.support import limits, progress
from bayesseq.support.version import __version__

_MOST_PAIRS, _MOST_DOCUMENTS, _MOST_SOURCES = 3000, 50, 2000
_OPTION_FROM = 0.1

Suspects = Mapping[str, Sequence[dict[str, Any]]]
"""Those of `check`, by the record's id as text."""


def content(assessment: Assessment, suspects: Suspects | None) -> dict[str, Any]:
    summary, agreement = assessment.result.summary, assessment.compared.agreement
    ratings = assessment.ratings.to_dict()["sources"]
    busiest = {each["source"] for each in sorted(ratings, key=lambda each: -each["records"])[:_MOST_SOURCES]}
    result, queue, schemas = assessment.result, assessment.queue, [own.schema for own in assessment.queue.reasons]
    sources, on = {name: number for number, name in enumerate(schemas[0].sources)}, queue.on
    key, lengths = _surveyed(result)
    shown, labels = _shown(queue.order, lengths), [label for schema in schemas for label in schema.labels]
    records = result.picked(shown, lambda page: partial(_record, on(page), sources, suspects or {}), "Laying out")
    return {
        "version": __version__,
        "key": key,
        "inputs": [name.replace("\\", "/").rstrip("/").rpartition("/")[2] for name in assessment.result.input_files],
        "summary": {key: value for key, value in asdict(summary).items() if key not in ("repairs", "warnings", "elbo")},
        "facts": assessment.result.notes.facts,
        "repairs": list(map(str, summary.repairs)),
        "warnings": list(map(str, summary.warnings)),
        "elbo": [[x for x in model.history.elbo if math.isfinite(x)] for model, _ in assessment.result.layers],
        "layers": [schema.types for schema in schemas],
        "labels": list(dict.fromkeys([*assessment.result.types, *labels])),
        "sources": list(sources),
        "votes": [_votes(each, sources) for each in assessment.queue.reasons],
        "meanings": [meaning for each in assessment.queue.reasons for meaning in _meanings(each, sources)],
        "checked": suspects is not None,
        "ratings": [each for each in ratings if each["source"] in busiest],
        "rated": len(ratings),
        "agreement": {
            **{key: getattr(agreement, key) for key in ("f1", "boundary_f1", "alpha", "alpha_on_types", "kappa")},
            "pairs": [asdict(each) for each in agreement.pairs[:_MOST_PAIRS]],
            "documents": [vars(each) for each in assessment.compared.documents(_MOST_DOCUMENTS)],
        },
        "records": [
            record | {"errors": round(float(queue.expected_errors[index]), 3)}
            for index, record in zip(shown, progress.track(records, "Writing the report", len(shown)), strict=True)
        ],
    }


def _shown(order: Ints, lengths: Ints) -> Ints:
    """The most doubtful records, up to the limits. One that is too long for what is left is passed over."""
    shown, room = [], limits.REPORT_TOKENS
    for index, length in zip(order.data, lengths[order].data, strict=True):
        if length <= min(room, limits.REPORT_RECORD_TOKENS):
            shown.append(index)
            room -= length
            if len(shown) == limits.REPORT_RECORDS:
                break
    return np.array(shown, np.int64)


def _surveyed(result: Result) -> tuple[str, Ints]:
    """A hash of the corpus, which is the key of the first format of the page's storage; and each record's length."""
    digest, lengths = hashlib.sha256(), []
    for data, own in result.map(_contents, "Reading the texts"):
        digest.update(data)
        lengths.append(own)
    return digest.hexdigest()[:20], np.concatenate(lengths)


def _contents(page: Page) -> tuple[bytes, Ints]:
    texts, offsets = texts_of(page.corpus.records), page.corpus.offsets[: page.size + 1].tolist()
    words = np.array(texts.spellings, object)[texts.spelled]
    rows = zip(pairwise(offsets), texts.ids, texts.texts, strict=False)
    joined = "".join(f"{key_of(name)}\0{text or ' '.join(words[a:b])}\0" for (a, b), name, text in rows)
    return joined.encode(errors="replace"), page.corpus.lengths[: page.size]


def _votes(reasons: Reasons, sources: dict[str, int]) -> dict[str, Any]:
    """One layer's weights, each [source, type]. A plain vote has none."""
    schema, trust, weights = reasons.schema, reasons.trust, {}
    for name, own in {"mark": trust.mark, "silence": trust.silence}.items() if trust else ():
        table = np.zeros((len(sources), len(schema.types)))
        table[[sources[source] for source in schema.sources]] = own
        weights[name] = table.round(8).tolist()
    return {"labels": schema.labels, "besides": reasons.beside_votes, **weights}


def _meanings(reasons: Reasons, sources: dict[str, int]) -> Iterator[tuple[int, str, str]]:
    """(source, label, type) for each label of another tag set that stands for a type."""
    schema = reasons.schema
    for source, label in np.argwhere(schema.uses[:, len(schema.types) :]).tolist():
        name, own = schema.sources[source], schema.labels[len(schema.types) + label]
        if kind := reasons.meaning(name, own):
            yield sources[name], own, kind


def _record(queue: Doubted, sources: dict[str, int], suspects: Suspects, index: int) -> dict[str, Any]:
    """Spans count tokens. `edges` has, for each token, the UTF-16 units before it and in it."""
    page = queue.page
    record = page.corpus.records[index]
    placed = record if record.text is not None else with_text(Record(record.id, record.where, tokens=record.words()))
    edges, marks = np.column_stack(placed.offsets()).ravel(), Ruler(placed.text or "", UTF_16).marks
    spans, probabilities, _ = page.spans_in(index)
    chosen, odd = set(spans), {span: usage for layer in queue.odd(index) for span, usage in layer.items()}
    options = (each for layer in queue.options(index) for each in layer.items() if each[0] not in chosen)
    packed = {
        "spans": [[*span, round(p, 3)] for span, p in zip(spans, probabilities, strict=True)],
        "answers": [
            [sources[name], [(*span, own.scores[span]) if span in own.scores else span for span in own.spans], own.gaps]
            for name, own in answers_in(record).items()
        ],
        "options": [[*span, round(p, 3)] for span, p in options if p >= _OPTION_FROM or span in odd],
        "odd": [[*span, *usage] for span, usage in odd.items()],
        "gold": list(_gold_ranges(page, index)),
        "counts": [[sources[name], counts.by_type] for name, counts in record.source_counts.items()],
        "suspects": [_suspect(each, record) for each in suspects.get(str(record.id), ())],
    }
    packed = {key: value for key, value in packed.items() if value}
    packed["edges"] = np.diff(edges if marks is None else marks[edges], prepend=0).tolist()
    return {
        "id": str(record.id) if abs(record.id if isinstance(record.id, int) else 0) > 2**53 else record.id,
        "text": placed.text,
        "hasText": record.text is not None,
        "isGold": page.is_reviewed[index],
        "packed": json.dumps(packed, separators=(",", ":")),
    }


def _gold_ranges(page: Page, index: int) -> Iterator[tuple[int, int, int]]:
    """(start, end, layer) for each run of tokens that the gold decided."""
    for number, layer in enumerate(page.layers):
        if (is_gold := layer.corpus.gold[slice(*layer.corpus.offsets[index : index + 2])] != OPEN).any():
            edges = np.flatnonzero(np.diff(is_gold, prepend=False, append=False)).reshape(-1, 2)
            yield from ((start, end, number) for start, end in edges.tolist())


def _suspect(suspect: dict[str, Any], record: Record) -> dict[str, Any]:
    """One of a span that seems to be missing stands where its suggestion does."""

    def on_tokens(span: dict[str, Any]) -> list[Any]:
        edges = span["start"], span["end"]
        return [*(edges if record.text is None else TokenGrid(record).cover(*edges)), span["label"]]

    suggestion = suspect["suggestion"] and on_tokens(suspect["suggestion"])
    span = on_tokens(suspect) if suspect["label"] else suggestion
    return {"span": span, "suggestion": suggestion, "doubt": round(suspect["doubt"], 3), "reason": suspect["reason"]}
