"""Word vectors in the text format of GloVe and fastText, or from a spaCy pipeline."""

import os
from collections.abc import Collection
from importlib.util import find_spec
from itertools import islice

import numpy as np

from bayesseq.formats.text import lines_of, read_text
from bayesseq.support.errors import InputError, optional
from bayesseq.support.notes import Notes

_REMEDY = "Use GloVe's .txt or fastText's .vec format."
COMMONEST = 100_000
"""These files list words from the commonest down. This many are kept for text that is met later."""


def is_pipeline(name: str) -> bool:
    """Whether `name` is a spaCy pipeline's folder, or may be an installed one."""
    if os.path.exists(name):
        return os.path.isfile(os.path.join(name, "meta.json"))
    return name.isidentifier() and find_spec(name) is not None


def read_vectors(name: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of the `wanted` words and of the first `COMMONEST`."""
    return _from_spacy(name, wanted) if is_pipeline(name) else _from_text(name, wanted)


def _from_spacy(name: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    spacy = optional("spacy", "spacy", "--vectors with a pipeline")
    try:
        vocab = spacy.load(name, config={"nlp": {"pipeline": []}}).vocab
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"spaCy cannot load it ({' '.join(str(error).split())[:200]}).", name) from None
    if not vocab.vectors.size:
        raise InputError("this pipeline has no word vectors. Use one such as en_core_web_md.", name)
    rows = vocab.vectors.key2row  # a word that was pruned shares a common word's row, and was added after it
    words = [*(vocab.strings[key] for key in islice(rows, COMMONEST) if key in vocab.strings), *sorted(wanted)]
    return {word: np.asarray(vocab.get_vector(word)) for word in words if vocab.has_vector(word)}


def _from_text(path: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for number, line in enumerate(lines_of(read_text(path, Notes()), path), 1):
        word = line.split(None, 1)[0] if line.strip() else ""
        if not word or (len(vectors) >= COMMONEST and word not in wanted):
            continue
        fields = line.replace("\t", " ").rstrip().split(" ")
        fields = [field for index, field in enumerate(fields) if field or not index]
        if not width and len(fields) == 2 and all(map(str.isdecimal, fields)):
            continue  # fastText's header: the number of words, and their width
        width = width or len(fields) - 1
        try:
            vector = np.array(fields[-width:], dtype=np.float32)
        except ValueError:
            vector = np.full(1, np.nan, dtype=np.float32)
        if not 0 < width < len(fields) or not np.isfinite(vector).all():
            raise InputError(
                f"this is not a word followed by {width or 'some'} numbers. {_REMEDY}", f"{path}, line {number}"
            )
        vectors.setdefault(" ".join(fields[:-width]), vector)  # a few of GloVe's words hold spaces
    if not vectors:
        raise InputError(f"it holds no vectors. {_REMEDY}", path)
    return vectors
