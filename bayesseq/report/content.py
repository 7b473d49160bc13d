"""What the report holds, as the JSON that its script reads."""

import hashlib
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from bayesseq.core.arrays import OPEN
from bayesseq.core.records import Record
from bayesseq.formats.copies import with_text
from bayesseq.formats.offsets import UTF_16, Ruler
from bayesseq.quality.answers import answers_in
from bayesseq.quality.assessment import Assessment
from bayesseq.support import limits, progress
from bayesseq.support.version import __version__

_MOST_PAIRS, _MOST_DOCUMENTS, _MOST_SOURCES = 3000, 50, 2000
_OPTION_FROM = 0.1


def content(assessment: Assessment) -> dict[str, Any]:
    summary, agreement = assessment.result.summary, assessment.agreement
    ratings = assessment.ratings.to_dict()["sources"]
    busiest = {each["source"] for each in sorted(ratings, key=lambda each: -each["records"])[:_MOST_SOURCES]}
    documents = sorted(
        (each for each in agreement.documents if each.alpha is not None), key=lambda each: each.alpha or 0
    )
    sources = {name: number for number, name in enumerate(assessment.page.corpus.schema.sources)}
    shown = _shown(assessment)
    return {
        "version": __version__,
        "key": _fingerprint(assessment),
        "inputs": [name.replace("\\", "/").rstrip("/").rpartition("/")[2] for name in assessment.result.input_files],
        "summary": {key: value for key, value in asdict(summary).items() if key not in ("repairs", "warnings", "elbo")},
        "facts": assessment.result.notes.facts,
        "repairs": list(map(str, summary.repairs)),
        "warnings": list(map(str, summary.warnings)),
        "elbo": [[x for x in model.history.elbo if math.isfinite(x)] for model, _ in assessment.result.layers],
        "layers": [layer.corpus.schema.types for layer in assessment.page.layers],
        "sources": list(sources),
        "ratings": [each for each in ratings if each["source"] in busiest],
        "rated": len(ratings),
        "agreement": {
            **{key: getattr(agreement, key) for key in ("f1", "boundary_f1", "alpha", "alpha_on_types", "kappa")},
            "pairs": [asdict(each) for each in agreement.pairs[:_MOST_PAIRS]],
            "documents": [vars(each) for each in documents[:_MOST_DOCUMENTS]],
        },
        "records": [
            _record(assessment, index, sources) for index in progress.track(shown, "Writing the report", len(shown))
        ],
    }


def _shown(assessment: Assessment) -> list[int]:
    """The most doubtful records, up to the limits. One that is too long for what is left is passed over."""
    shown, room = [], limits.REPORT_TOKENS
    for index in assessment.queue.order:
        if (length := int(assessment.page.corpus.lengths[index])) <= min(room, limits.REPORT_RECORD_TOKENS):
            shown.append(index)
            room -= length
            if len(shown) == limits.REPORT_RECORDS:
                break
    return shown


def _fingerprint(assessment: Assessment) -> str:
    """Decisions are kept under this, so that a new report on the same texts finds them."""
    digest = hashlib.sha256()
    for record in assessment.page.corpus.records[: assessment.page.size]:
        digest.update(f"{record.key}\0{record.text or ' '.join(record.words())}\0".encode(errors="replace"))
    return digest.hexdigest()[:20]


def _record(assessment: Assessment, index: int, sources: dict[str, int]) -> dict[str, Any]:
    """Spans count tokens. `edges` has, for each token, the UTF-16 units before it and in it."""
    corpus = assessment.page.corpus
    record = corpus.records[index]
    placed = record if record.text is not None else with_text(Record(record.id, record.where, tokens=record.words()))
    edges, marks = np.column_stack(placed.offsets()).ravel(), Ruler(placed.text or "", UTF_16).marks
    spans, probabilities, _ = assessment.page.spans_in(index)
    chosen = set(spans)
    options = (each for layer in assessment.queue.options(index) for each in layer.items())
    gold = corpus.gold[corpus.offsets[index] : corpus.offsets[index + 1]] != OPEN
    return {
        "id": str(record.id) if abs(record.id if isinstance(record.id, int) else 0) > 2**53 else record.id,
        "text": placed.text,
        "hasText": record.text is not None,
        "edges": np.diff(edges if marks is None else marks[edges], prepend=0).tolist(),
        "errors": round(float(assessment.queue.expected_errors[index]), 3),
        "gold": "all" if gold.all() and len(gold) else "some" if gold.any() else None,
        "spans": [[*span, round(p, 3)] for span, p in zip(spans, probabilities, strict=True)],
        "options": [[*span, round(p, 3)] for span, p in options if p >= _OPTION_FROM and span not in chosen],
        "answers": [[sources[k], own.spans, own.gaps] for k, own in answers_in(record).items()],
        "counts": [[sources[name], counts.by_type] for name, counts in record.source_counts.items()],
    }
