"""The built-in taggers. It imports none, so that `--help` stays quick."""

import os

KINDS = {
    "transformer": ("transformer.TransformerTagger", "epochs seed device encoder fine_tune"),
    "crf": ("crf.CrfTagger", "epochs seed"),
    "bilstm-crf": ("bilstm.BilstmCrfTagger", "epochs seed device vectors"),
}
"""By name: the class, in this package, and the options that it takes."""


def folders_among(tagger: object) -> list[str]:
    """The value of --tagger as an input that must not be overwritten, if it is a path and no built-in name."""
    return [os.fspath(tagger)] if isinstance(tagger, str | os.PathLike) and tagger not in KINDS else []
