"""Some records of a corpus as tensors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyro
import torch
from torch import Tensor

from bayesseq.core.arrays import OPEN, Ints, offsets_of, spell
from bayesseq.dataset.corpus import Corpus
from bayesseq.support.errors import ProgramError


@dataclass(frozen=True, eq=False)
class Batch:
    """Tokens lie end to end. Each record has a row of slots, one for each source that answered it.

    Whatever is absent is tag 0 or source 0 under a mask, so that it is always a valid index.
    """

    size: int
    """The number of records in the whole corpus."""
    n_tags: int
    record: Tensor
    """[row]: the record's number in the corpus."""
    offsets: Ints
    """[row + 1]"""
    source: Tensor
    """[row, slot]"""
    judged: Tensor
    """[token, slot]"""
    word: Tensor | None = None
    """[token]. This and the next two are `None` when they are to be drawn."""
    label: Tensor | None = None
    """[token, slot]"""
    gold: Tensor | None = None
    """[token]: the tag, or -1."""
    score: Tensor | None = None
    """[token, slot]: how sure the source is of its label. `None` if all are sure."""

    @classmethod
    def of(cls, corpus: Corpus, records: Ints, device: torch.device, *, skipping: Ints | None = None) -> Self:
        """These records of `corpus`, in ascending order. Those in `skipping` keep their row and lose their tokens."""
        read = np.ones(len(records), dtype=np.bool_) if skipping is None else ~np.isin(records, skipping)
        part = corpus.select(records[read])
        lengths = np.zeros(len(records), dtype=np.int64)
        lengths[read] = part.lengths
        answers = np.diff(part.pair_offsets)
        slot = np.arange(len(part.pair_source)) - part.pair_offsets[part.pair_record]
        source = np.zeros((len(records), answers.max(initial=1)), dtype=np.int64)
        source[np.flatnonzero(read)[part.pair_record], slot] = part.pair_source
        judged = np.repeat(np.arange(source.shape[1]) < answers[:, None], part.lengths, axis=0)
        gaps, spans = part.gaps, part.spans
        judged[gaps.tokens(slot[gaps.pair])] = False
        label = np.zeros(judged.shape, dtype=np.int64)
        token, tag = spell(spans.start, spans.end, spans.label)
        marked = token, np.repeat(slot[spans.pair], spans.end - spans.start)
        label[marked], score = tag, None
        if (spans.score < 1).any():
            sure = np.ones(judged.shape)
            sure[marked] = np.repeat(spans.score, spans.end - spans.start)
            score = torch.as_tensor(sure, device=device)

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array if array.dtype == np.bool_ else array.astype(np.int64), device=device)

        gold = tensor(part.gold) if (part.gold != OPEN).any() else None
        tensors = map(tensor, (source, judged, part.words, label))
        return cls(corpus.n_records, corpus.schema.n_tags, tensor(records), offsets_of(lengths), *tensors, gold, score)  # type: ignore[call-arg]

    def blank(self) -> Self:
        """The same records, sources and gaps with nothing observed. A program run on it draws new data."""
        return replace(self, word=None, label=None, gold=None, score=None)

    @cached_property
    def records(self) -> Any:
        """The plate over records, on axis -2. Sample each record's own latent variables inside it."""
        with pyro.poutine.block():  # it is entered more than once in a run, so it must leave no site of its own
            return pyro.plate("records", self.size, subsample=self.record, dim=-2, device=str(self.record.device))

    @cached_property
    def lengths(self) -> Tensor:
        return torch.as_tensor(np.diff(self.offsets), device=self.record.device)

    @cached_property
    def row(self) -> Tensor:
        """[token]"""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def position(self) -> Tensor:
        """[token]: its place in its record."""
        return torch.arange(len(self.row), device=self.row.device) - (self.lengths.cumsum(0) - self.lengths)[self.row]

    def padded(self, flat: Tensor) -> Tensor:
        """[token, ...] as [row, position, ...], padded with zeros."""
        result = flat.new_zeros((len(self.record), int(np.diff(self.offsets).max(initial=0)), *flat.shape[1:]))
        result[self.row, self.position] = flat
        return result


def drawn(trace: Any, site: str, batch: Batch) -> Ints | None:
    """[token, slot] (one slot unless it is the sources'): the values of the sites `site`_0, `site`_1 and so on."""
    names = [f"{site}_{position}" for position in range(int(np.diff(batch.offsets).max(initial=0)))]
    if not names or names[0] not in trace.nodes:
        return None
    values = torch.stack([trace.nodes[name]["value"] for name in names], dim=1)
    return values[batch.row, batch.position].cpu().numpy().astype(np.int64)


def drawn_labels(trace: Any, batch: Batch) -> Ints:
    """[token, slot]: the sources' labels, O where they did not judge."""
    labels = drawn(trace, "label", batch)
    if labels is None:
        raise ProgramError('the model drew no labels. Name the sources\' site f"label_{token}".')
    return labels * batch.judged.cpu().numpy()
