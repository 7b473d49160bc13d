"""The built-in taggers. It imports none, so that `--help` stays quick."""

KINDS = {
    "transformer": ("transformer.TransformerTagger", "epochs seed device encoder fine_tune"),
    "crf": ("crf.CrfTagger", "epochs seed"),
    "bilstm-crf": ("bilstm.BilstmCrfTagger", "epochs seed device vectors"),
}
"""By name: the class, in this package, and the options that it takes."""
