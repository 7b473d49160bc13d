"""The kinds of source, by the key that names each. It imports none, so that a run loads only those that it uses."""

_HERE = "bayesseq.labellers."
KINDS = {
    "words": _HERE + "words:WordList",
    "regex": _HERE + "pattern:Pattern",
    "function": _HERE + "function:Function",
    "tagger": _HERE + "tagger:Tagger",
    "endpoint": _HERE + "endpoint:Endpoint",
}
"""Each is a `Labeller` whose `KEYS` say what its table may hold. They run in this order, the cheap ones first, so that
a faulty rule stops a run before a language model is paid."""
