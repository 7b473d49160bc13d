"""The summary that a command prints when it is done."""

from collections.abc import Iterable, Iterator

import click

from bayesseq.support.notes import Note


def show_summary(rows: Iterable[tuple[str, str]], quiet: bool = False) -> None:
    """Print a summary on standard error."""
    for line in summary_lines(row for row in rows if not quiet or row[0] == "Warning"):
        click.echo(line, err=True)


def summary_lines(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A heading is shown once for a run of rows."""
    from bayesseq.support.terminal import harmless

    last = None
    for heading, text in rows:
        yield f"{'' if heading == last else heading:<10}{harmless(text)}"
        last = heading


def note_rows(notes: Iterable[Note]) -> list[tuple[str, str]]:
    ordered = sorted(notes, key=lambda note: note.warning)
    facts = [("Input", fact) for fact in getattr(notes, "facts", ())]
    return facts + [("Warning" if note.warning else "Repaired", str(note)) for note in ordered]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span_counts(by_type: dict[str, int]) -> str:
    """The total, and the types from the commonest down."""
    ordered = sorted(by_type.items(), key=lambda item: -item[1])
    return f"{sum(by_type.values()):,}" + "".join(
        f"{', ' if index else ': '}{name} {count:,}" for index, (name, count) in enumerate(ordered)
    )


def written_to(path: str) -> str:
    return "standard output" if path == "-" else path


def describe(tagger: object) -> str:
    kind, encoder = getattr(tagger, "kind", type(tagger).__name__), getattr(tagger, "encoder", None)
    if not isinstance(encoder, str):
        return kind
    return f"{kind} on {encoder}, {'fine-tuned' if getattr(tagger, 'fine_tune', False) else 'frozen'}"
