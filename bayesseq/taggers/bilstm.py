"""The BiLSTM-CRF of Lample et al. (2016), with a character LSTM."""

import os
from collections import Counter
from collections.abc import Sequence, Sized
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import offsets_of
from bayesseq.core.tokens import composed
from bayesseq.support.devices import send
from bayesseq.support.errors import InputError
from bayesseq.taggers import store
from bayesseq.taggers.network import Body, Schedule
from bayesseq.taggers.neural import NeuralTagger
from bayesseq.taggers.protocol import Sentences
from bayesseq.taggers.vectors import is_pipeline, read_vectors

_WORD_WIDTH, _CHARACTER_WIDTH, _STATE = 100, 25, 100
_ENDS_OF_WORD = 12
"""A longer word is read as this many characters from each end."""


class _BothWays(nn.Module):
    """An LSTM in each direction over ragged rows. Reversing rows by hand is far faster on a CPU than packing."""

    def __init__(self, width: int, state: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, state, batch_first=True) for _ in range(2))

    def forward(self, flat: Tensor, plan: Sequence[Tensor]) -> Tensor:
        """From [item, width], rows end to end, to [item or row, 2 * state]. `plan` is what `_plan` gives."""
        halves = [
            lstm(nn.functional.embedding(read, flat))[0].flatten(0, 1).index_select(0, take)
            for lstm, read, take in zip((self.forwards, self.backwards), plan[:2], plan[2:], strict=True)
        ]
        return torch.cat(halves, dim=-1)


def _plan(rows: Sequence[Sized], *, ends_only: bool = False) -> list[np.ndarray]:
    """The items that each direction reads, [row, step], and the states to take: each item's, or each row's last."""
    lengths = np.array([len(row) for row in rows])
    first, steps, last = offsets_of(lengths)[:-1, None], np.arange(lengths.max()), lengths[:, None] - 1
    row, position = np.nonzero(steps <= last)
    reads = [first + np.minimum(steps, last), first + np.maximum(last - steps, 0)]
    takes = [position, last[row, 0] - position]
    if ends_only:
        row, takes = np.arange(len(lengths)), [last[:, 0]] * 2
    return [*reads, *(row * len(steps) + take for take in takes)]


class BilstmBody(Body):
    """Row 0 of each table is the unknown word or character. Given vectors stay fixed, beside the learned ones."""

    width = _STATE
    schedule = Schedule(12, 512, 200, 9000, rate=6e-3, weight_decay=0.01)
    vectors: Tensor

    def __init__(self, words: Sequence[str], characters: Sequence[str], known: Sequence[str], width: int) -> None:
        super().__init__()
        self.words, self.characters, self.known = (
            {name: row for row, name in enumerate(names, 1)} for names in (words, characters, known)
        )
        self.register_buffer("vectors", torch.zeros(len(known) + 1, width))
        self.word_table = nn.Embedding(len(words) + 1, _WORD_WIDTH)
        nn.init.normal_(self.word_table.weight, std=0.1)
        self.character_table = nn.Embedding(len(characters) + 1, _CHARACTER_WIDTH)
        self.spelling = _BothWays(_CHARACTER_WIDTH, _CHARACTER_WIDTH)
        self.context = _BothWays(_WORD_WIDTH + 2 * _CHARACTER_WIDTH + width, _STATE)
        self.hidden = nn.Linear(2 * _STATE, self.width)

    def forward(self, items: Sentences) -> Tensor:
        distinct: dict[str, int] = {}
        slots = [distinct.setdefault(word, len(distinct)) for word in chain.from_iterable(items)]
        words = [composed(word) or " " for word in distinct]
        spelled = [w if len(w) <= 2 * _ENDS_OF_WORD else w[:_ENDS_OF_WORD] + w[-_ENDS_OF_WORD:] for w in words]
        token, characters, rows, known, *plans = send(
            self.vectors.device,
            np.array(slots),
            np.array([self.characters.get(c, 0) for c in chain.from_iterable(spelled)]),
            np.array([self.words.get(word.lower(), 0) for word in words]),
            np.array([self.known.get(word) or self.known.get(word.lower(), 0) for word in words]),
            *_plan(spelled, ends_only=True),
            *_plan(items),
        )
        spelling = self.spelling(self.character_table(characters), plans[:4])
        if self.training:
            rows = rows * (torch.rand(len(rows), device=rows.device) > 0.1)
        vectors = torch.cat([self.word_table(rows), spelling, self.vectors[known]], dim=-1).index_select(0, token)
        return self.hidden(self.context(nn.functional.dropout(vectors, 0.4, self.training), plans[4:])).tanh()


class BilstmCrfTagger(NeuralTagger):
    """`vectors` is a GloVe or fastText text file, or a spaCy pipeline. What the tagger needs is saved with it."""

    kind = "bilstm-crf"

    def __init__(self, vectors: str | os.PathLike[str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.vectors = None if vectors is None else os.fspath(vectors)
        if self.vectors and not (os.path.isfile(self.vectors) or is_pipeline(self.vectors)):
            raise InputError(
                "there is no such file of vectors or installed spaCy pipeline. Check the name.", self.vectors
            )

    def new_body(self, sentences: Sentences) -> Body:
        spelled = Counter(map(composed, chain.from_iterable(sentences)))
        lower: Counter[str] = Counter()
        for word, count in spelled.items():
            lower[word.lower()] += count
        vectors = read_vectors(self.vectors, {*spelled, *lower}) if self.vectors else {}
        table = np.stack(list(vectors.values())) if vectors else np.zeros((0, 0), dtype=np.float32)
        # Words seen once stay unknown, which teaches the network what to do with new ones.
        words = [word for word, count in lower.items() if count > 1]
        body = BilstmBody(words, sorted(set("".join(spelled))), list(vectors), table.shape[1])
        if vectors:
            body.vectors[1:] = torch.from_numpy(0.5 * table / max(1e-6, float(table.std())))
        return body

    def save(self, folder: str | os.PathLike[str]) -> None:
        body = self.network.body if self.network else None
        self._save(folder, {name: list(getattr(body, name, ())) for name in ("words", "characters", "known")})

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **options: Any) -> Self:
        tagger = cls(**options)
        with store.opened(folder, cls.kind) as (tagger.tags, manifest, arrays):
            names = (manifest[name] for name in ("words", "characters", "known"))
            tagger._restore(BilstmBody(*names, arrays["body.vectors"].shape[1]), arrays)  # type: ignore[call-arg]
        return tagger
