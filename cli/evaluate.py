"""`bayesseq evaluate`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.flags import Seed, flag
from bayesseq.cli.running import call, running
from bayesseq.cli.summary import counted, note_rows, show_summary

if TYPE_CHECKING:
    from bayesseq.api.evaluate import Scores

_TITLES = {"strict-f1": "Strict F1", "relaxed-f1": "Relaxed F1", "seqeval": "Strict F1"}


def command(
    context: typer.Context,
    predictions: Annotated[
        str, typer.Argument(metavar="[FILE]", help="The labels to score; - is standard input.")
    ] = "consensus.jsonl",
    gold: Annotated[str, flag("FILE", "The right labels. Its records are scored.")] = "gold.jsonl",
    metric: Annotated[str, flag("NAME", "strict-f1, relaxed-f1, cross-entropy or seqeval.")] = "strict-f1",
    as_json: Annotated[bool, Option("--json", help="Print JSON, with rates as fractions.")] = False,
    resamples: Annotated[int, flag("N", "Of the bootstrap interval; 0 gives none.")] = 1000,
    seed: Seed = 0,
) -> None:
    """Score labels against gold ones."""
    with running():
        scores = call(bayesseq.evaluate, context, predictions, gold)
        show_summary(note_rows(scores.notes))
        if as_json:
            typer.echo(json.dumps(scores.to_dict(), indent=2))
        else:
            _show(scores)


def _show(scores: Scores) -> None:
    from bayesseq.support.terminal import harmless, table_lines

    if scores.cross_entropy is not None:
        title, figure, scale, digits = "Cross-entropy", scores.cross_entropy, 1, 4
        rows = [[name, f"{value:.4f}"] for name, value in (scores.cross_entropy_by_type or {}).items()]
        lines = table_lines(["gold type", "nats a token"], rows)
    else:
        title, figure, scale, digits = _TITLES[scores.metric], scores.f1, 100, 1
        rows = [
            [name, *(f"{100 * x:.1f}" for x in (r.precision, r.recall, r.f1)), f"{r.gold:,}", f"{r.predicted:,}"]
            for name, r in (*scores.types.items(), ("all types", scores))
        ]
        lines = table_lines(["type", "precision", "recall", "F1", "gold", "predicted"], rows)
    if scores.report is not None:
        lines = [harmless(line) for line in scores.report.rstrip().split("\n")]
    headline = f"{title} {scale * figure:.{digits}f} on {counted(scores.records, 'record')}"
    if scores.interval:
        low, high = (f"{scale * end:.{digits}f}" for end in scores.interval)
        headline += f" (95% interval {low} to {high}, resampling {scores.resampled})"
    typer.echo("\n".join([*lines, "", headline]))
