"""`bayesseq evaluate`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import click

import bayesseq
from bayesseq.cli.flags import Seed, Text, flag
from bayesseq.cli.running import call, running
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, show_summary, written_to
from bayesseq.support.output import check_file

if TYPE_CHECKING:
    from bayesseq.api.evaluate import Scores

_NONE, _MOST_COLUMNS, _MOST_ROWS = "no span", 10, 30
_TITLES = {"strict-f1": "Strict F1", "relaxed-f1": "Relaxed F1", "seqeval": "Strict F1"}


def command(
    context: click.Context,
    predictions: Annotated[
        str, Argument(metavar="[FILE]", help="The labels to score; - is standard input.")
    ] = "consensus.jsonl",
    gold: Annotated[str, flag("FILE", "The right labels. Its records are scored.")] = "gold.jsonl",
    metric: Annotated[str, flag("NAME", "strict-f1, relaxed-f1, cross-entropy or seqeval.")] = "strict-f1",
    errors: Annotated[Text, flag("FILE", "Write each wrong or missed span, as .csv or .json.")] = None,
    confusions: Annotated[bool, Option("--confusions", help="Show which types are taken for which.")] = False,
    sources: Annotated[bool, Option("--sources", help="Score each source in FILE, on what it judged.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with rates as fractions.")] = False,
    resamples: Annotated[int, flag("N", "Of the bootstrap interval; 0 gives none.")] = 1000,
    seed: Seed = 0,
) -> None:
    """Score labels against gold ones."""
    with running():
        if errors is not None:
            check_file(errors, [predictions, gold])
        scores = call(bayesseq.evaluate, context, predictions, gold, errors=errors is not None)
        show_summary(note_rows(scores.notes))
        if errors is not None and scores.errors is not None:
            scores.errors.write(errors)
            show_summary([("Wrote", f"{counted(len(scores.errors), 'error')} to {written_to(errors)}")])
        if errors == "-":
            return
        if as_json:
            click.echo(json.dumps(scores.to_dict(), indent=2))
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
        what, parts = ("source", scores.sources) if scores.sources else ("type", scores.types)
        rows = [
            [name, *(f"{100 * x:.1f}" for x in (r.precision, r.recall, r.f1)), f"{r.gold:,}", f"{r.predicted:,}"]
            for name, r in (*parts.items(), (f"all {what}s", scores))
        ]
        lines = table_lines([what, "precision", "recall", "F1", "gold", "predicted"], rows)
    if scores.report is not None:
        lines = [harmless(line) for line in scores.report.rstrip().split("\n")]
    if scores.confusions:
        lines += ["", "Spans by type, whatever their edges:", *table_lines(*_matrix(scores.confusions))]
    headline = f"{title} {scale * figure:.{digits}f} on {counted(scores.records, 'record')}"
    if scores.interval:
        low, high = (f"{scale * end:.{digits}f}" for end in scores.interval)
        headline += f" (95% interval {low} to {high}, resampling {scores.resampled})"
    click.echo("\n".join([*lines, "", headline]))


def _matrix(confusions: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """A row for each gold type and a column for each predicted one; or, if that would be too wide, the commonest."""
    counts = {(each["gold"], each["predicted"]): f"{each['spans']:,}" for each in confusions}
    names = [*sorted({name for both in counts for name in both} - {None}), None]
    if len(names) > _MOST_COLUMNS:
        rows = [[gold or _NONE, given or _NONE, count] for (gold, given), count in counts.items() if gold != given]
        return ["gold", "predicted", "spans"], rows[:_MOST_ROWS]
    rows = [[gold or _NONE, *(counts.get((gold, given), "-") for given in names)] for gold in names]
    return ["gold \\ predicted", *(name or _NONE for name in names)], rows
