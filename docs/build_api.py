"""Build api.md from the docstrings. Run `python docs/build_api.py` after changing one; a test compares the two."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

import bayesseq
import bayesseq.ppl
from bayesseq.formats.choices import ReadOptions
from bayesseq.support.notes import Note

PAGE = Path(__file__).with_name("api.md")
_OPENING = """# API reference

Each command is a function here, and most of its flags are keywords. What `aggregate` would write to files,
such as the report or the ratings, you get from its result, a `Consensus`.
[Commands](commands.md#python) shows them in use, and the [glossary](glossary.md) explains the words.
`Note` and `ReadOptions` describe values, and cannot be imported from `bayesseq`.
`python docs/build_api.py` builds this page from the docstrings.
"""
_INTERNAL = {
    "Consensus": "decoder input_files corpus inputs labelling nested referee outgoing",
    "Model": "of recipe agreement tagging tagger_trust taught assemble weigh decoder learned_for",
    "RuleTable": "score",
    "PriorTables": "auto anchors",
    "Notes": "given tell repair warn add add_new_kinds",
}
"""Members that the package's own parts use."""


def _signature(function: Any) -> str:
    parts, keywords_began = [], False
    for each in function.parameters:
        stars = {"var_positional": "*", "var_keyword": "**"}.get(each.kind.name, "")
        if each.kind.name == "keyword_only" and not keywords_began:
            parts.append("*")
            keywords_began = True
        if each.name not in ("self", "cls"):
            parts.append(stars + each.name + (f"={each.default}" if each.default and not stars else ""))
    return f"{function.name}({', '.join(parts)})"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _docstring(found: Any) -> Iterator[str]:
    for section in found.docstring.parse("google", warnings=False) if found.docstring else ():
        if section.kind.name == "parameters":
            rows = (f"| `{each.name}` | {_cell(each.description)} |" for each in section.value)
            yield "\n".join(["| Argument | Is |", "|---|---|", *rows])
        elif section.kind.name == "returns":
            yield "Returns: " + " ".join(each.description for each in section.value)
        elif section.kind.name == "admonition":
            yield textwrap.indent(section.value.description, "    ")
        else:
            yield section.value


def _entry(value: Any, package: Any) -> Iterator[str]:
    found = package[f"{value.__module__}.{value.__name__}".removeprefix("bayesseq.")]
    yield f"### {found.name}"
    if found.is_function:
        yield textwrap.fill(_signature(found), 110, initial_indent="    ", subsequent_indent="        ")
    yield from _docstring(found)
    members = found.all_members if found.is_class else {}
    shown = {
        f"`{_signature(member) if member.is_function else name}`": member.docstring
        for name, member in members.items()
        if not name.startswith("_") and name not in _INTERNAL.get(found.name, "").split()
    }
    if rows := [f"| {name} | {_cell(docstring.value)} |" for name, docstring in shown.items() if docstring]:
        yield "\n".join(["| Member | Is |", "|---|---|", *rows])
    if others := [name for name, docstring in shown.items() if not docstring]:
        yield f"It {'also has' if rows else 'has'} {', '.join(others)}."


def build() -> str:
    package = griffe.load("bayesseq", search_paths=[PAGE.parent.parent])
    public = [getattr(bayesseq, name) for name in sorted(bayesseq.__all__)]
    groups = {
        "Functions": [each for each in public if inspect.isfunction(each)],
        "Results and other classes": [*(each for each in public if inspect.isclass(each)), Note, ReadOptions],
        "bayesseq.ppl": [getattr(bayesseq.ppl, name) for name in bayesseq.ppl.__all__],
    }
    blocks = [_OPENING.strip()]
    for title, values in groups.items():
        blocks += [f"## {title}", *(block for value in values for block in _entry(value, package))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
