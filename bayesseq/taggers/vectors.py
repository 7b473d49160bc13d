"""Word vectors in the text format of GloVe and fastText."""

from collections.abc import Collection

import numpy as np

from bayesseq.formats.text import lines_of, read_text
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_REMEDY = "Use GloVe's .txt or fastText's .vec format."
COMMONEST = 100_000
"""These files list words from the commonest down. This many are kept for text that is met later."""


def read_vectors(path: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of the `wanted` words and of the file's first `COMMONEST`."""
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
