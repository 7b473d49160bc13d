"""What `aggregate` says about its input, its fit and its spans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from bayesseq.cli.summary import counted, span_counts

if TYPE_CHECKING:
    from bayesseq.api.consensus import Consensus
    from bayesseq.inference.result import Summary

_KINDS = {
    "judge": "judges, whose O counts",
    "rule": "rules, whose O is mostly silence",
    "copy": "copies, which share their original's voice",
    "noise": "random, with almost no voice",
    "out": "left out",
    "alike": "much like others, so with part of a voice",
}
_SHARED_ERRORS = "probabilities rest on agreement, so they are too high where the sources make the same mistakes"


def fit_rows(consensus: Consensus) -> Iterator[tuple[str, str]]:
    summary = consensus.summary
    sources = f"{counted(summary.sources, 'source')} ({summary.answers_per_record:.1f} a record)"
    yield "Read", f"{counted(summary.records, 'record')}, {counted(summary.tokens, 'token')}, {sources}"
    if summary.unlabelled_records:
        yield "Read", f"{counted(summary.unlabelled_records, 'record')} that no source labelled"
    if summary.gold_tokens:
        records = counted(summary.gold_records, "record")
        yield "Gold", f"{counted(summary.gold_tokens, 'token')} held fixed; {records} of the input with gold"
    if summary.added_by_gold is not None:
        changes = f"added {counted(summary.added_by_gold, 'span')} and removed {summary.removed_by_gold:,}"
        yield "Gold", f"what it taught {changes} where nobody reviewed"
    if tuning := consensus.tuning:
        priors, score = tuning.best
        gain = f"{tuning.metric} {100 * tuning.trials[0][1]:.1f} -> {100 * score:.1f}"
        yield "Tuned", f"{gain} on {counted(tuning.records, 'record')}, the best of {len(tuning.trials)} fits"
        yield "Tuned", "--prior " + ",".join(f"{name}={value:g}" for name, value in asdict(priors).items())
    name = summary.model + (f" with {summary.annotator} annotators" if summary.annotator else "")
    name += " and a tagger" if consensus.model.tagging else ""
    yield "Model", name + (", loaded and not refitted" if summary.loaded else f", fitted by {summary.engine}")
    if (model := consensus.model).tagging and not any(each.heeds_tagger for each in (model, *model.layers)):
        yield "Model", "the tagger was too weak to correct the sources, so it labels only what none of them judged"
    elif model.tagger_trust:
        yield "Model", f"the tagger's trust is {model.tagger_trust:.2f} of 1"
    if not summary.loaded:
        yield "Fit", f"{counted(summary.iterations, 'iteration')}, ELBO {summary.elbo:,.2f}, stopped: {summary.stopped}"
    if consensus.model.agreement in ("judges", "several") and summary.annotator and not summary.voices:
        yield "Fit", "few spans to learn from, so whatever a record's sources agree on is kept"
    yield from (("Sources", line) for line in _sources(summary))
    yield "Spans", span_counts(summary.spans)
    if summary.unmarked:
        yield "Spans", f"{summary.unmarked:,} of them given by no source"
    if not consensus.quality:
        yield (
            "Caution",
            f"{_SHARED_ERRORS}; only {'--audit can measure' if summary.gold_tokens else 'gold can show'} that",
        )


def _sources(summary: Summary) -> Iterator[str]:
    groups: dict[str, list[str]] = {kind: [] for kind in _KINDS}
    for name, own in summary.kinds.items():
        kind, _, original = own.partition(" of ")
        is_heard = kind in ("judge", "rule")
        voice = summary.voices.get(name, is_heard)  # a model of format 3 or lower left out all the others
        groups[kind if voice else "out"].append(f"{name} = {original}" if original else name)
        if is_heard and voice < 0.75 and f"copy of {name}" not in summary.kinds.values():
            groups["alike"].append(name)
    for kind, names in groups.items():
        if names:
            more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
            yield f"{_KINDS[kind]} ({len(names):,}): {', '.join(names[:8])}{more}"
