"""`bayesseq export`."""

from typing import Annotated

import bayesseq
from bayesseq.cli.flags import Quiet, Text, flag
from bayesseq.cli.running import running
from bayesseq.cli.signatures import Argument
from bayesseq.cli.summary import show_summary


def command(
    tagger: Annotated[str, Argument(metavar="TAGGER", help="A saved tagger or model, or a Hugging Face tagger.")],
    as_: Annotated[str, flag("NAME", "transformers, for a fine-tuned transformer; or spacy, for any tagger.", "--as")],
    output: Annotated[str, flag("DIR", "Where to write it.", "--output", "-o")] = "exported",
    tagger_tags: Annotated[Text, flag("LIST", "What a Hugging Face model's LABEL_0, LABEL_1... mean.")] = None,
    quiet: Quiet = False,
) -> None:
    """Write a tagger as a Hugging Face model or a spaCy pipeline."""
    with running(quiet):
        bayesseq.export(tagger, output, as_=as_, tagger_tags=tagger_tags)
    opening = f"spacy.load({output!r})"
    if as_.strip().lower() == "transformers":
        opening = f"transformers.pipeline('token-classification', {output!r}); its README.md has the best options"
    show_summary([("Wrote", output), ("Use", opening)], quiet)
