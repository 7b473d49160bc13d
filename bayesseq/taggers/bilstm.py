"""The BiLSTM-CRF of Lample et al. (2016), with a character LSTM."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import offsets_of
from bayesseq.core.tokens import composed
from bayesseq.support.errors import InputError
from bayesseq.taggers import store
from bayesseq.taggers.neural import Body, NeuralTagger, Schedule
from bayesseq.taggers.protocol import Sentences
from bayesseq.taggers.vectors import read_vectors

_WORD_WIDTH, _CHARACTER_WIDTH, _STATE = 100, 25, 100
_ENDS_OF_WORD = 12
"""A longer word is read as this many characters from each end."""


class _BothWays(nn.Module):
    """An LSTM in each direction over ragged rows. Reversing rows by hand is far faster on a CPU than packing."""

    def __init__(self, width: int, state: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, state, batch_first=True) for _ in range(2))

    def forward(self, flat: Tensor, lengths: np.ndarray, *, ends_only: bool = False) -> Tensor:
        """From [item, width], rows end to end: [item, 2 * state], or each row's two final states."""
        first, steps = offsets_of(lengths)[:-1, None], np.arange(lengths.max())
        last = lengths[:, None] - 1
        row, position = np.nonzero(steps <= last)
        reads = [first + np.minimum(steps, last), first + np.maximum(last - steps, 0)]
        takes = [position, last[row, 0] - position]
        if ends_only:
            row, takes = np.arange(len(lengths)), [last[:, 0]] * 2
        halves = []
        for lstm, read, take in zip((self.forwards, self.backwards), reads, takes, strict=True):
            states = lstm(nn.functional.embedding(torch.as_tensor(read, device=flat.device), flat))[0]
            halves.append(
                states.flatten(0, 1).index_select(0, torch.as_tensor(row * len(steps) + take, device=flat.device))
            )
        return torch.cat(halves, dim=-1)


class BilstmBody(Body):
    """Row 0 of each table is the unknown word or character. Given vectors stay fixed, beside the learned ones."""

    width = _STATE
    schedule = Schedule(12, 512, 200, 3000, rate=6e-3, weight_decay=0.01)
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
        def tensor(numbers: list[int]) -> Tensor:
            return torch.tensor(numbers, device=self.vectors.device)

        distinct: dict[str, int] = {}
        token = tensor([distinct.setdefault(word, len(distinct)) for word in chain.from_iterable(items)])
        words = [composed(word) or " " for word in distinct]
        spelled = [w if len(w) <= 2 * _ENDS_OF_WORD else w[:_ENDS_OF_WORD] + w[-_ENDS_OF_WORD:] for w in words]
        characters = self.character_table(tensor([self.characters.get(c, 0) for c in chain.from_iterable(spelled)]))
        spelling = self.spelling(characters, np.array([len(word) for word in spelled]), ends_only=True)
        rows = tensor([self.words.get(word.lower(), 0) for word in words])
        if self.training:
            rows = rows * (torch.rand(len(rows), device=rows.device) > 0.1)
        given = self.vectors[tensor([self.known.get(word) or self.known.get(word.lower(), 0) for word in words])]
        vectors = torch.cat([self.word_table(rows), spelling, given], dim=-1).index_select(0, token)
        vectors = nn.functional.dropout(vectors, 0.4, self.training)
        return self.hidden(self.context(vectors, np.array([len(item) for item in items]))).tanh()


class BilstmCrfTagger(NeuralTagger):
    """`vectors` is a GloVe or fastText text file. What the tagger needs of it is saved with the tagger."""

    kind = "bilstm-crf"

    def __init__(self, vectors: str | os.PathLike[str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.vectors = None if vectors is None else os.fspath(vectors)
        if self.vectors and not os.path.isfile(self.vectors):
            raise InputError("there is no such file of vectors. Check the name and the folder.", self.vectors)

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
