"""A transformer as a function from words to one vector a word, however long the text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bayesseq.core.arrays import Ints, expand, longest_first, offsets_of
from bayesseq.core.tokens import composed
from bayesseq.support.devices import send, torch_threads
from bayesseq.taggers import hub

Sentence = Sequence[str]

_LONGEST_WINDOW = 512
_MOST_PIECES_A_WORD = 32
_BATCH_PIECES = {"cpu": 2048, "cuda": 16384, "mps": 8192}


@dataclass(frozen=True, eq=False)
class Window:
    """Word pieces that fit the model. It speaks for the words from `first` to `stop` of sentence `sentence`."""

    sentence: int
    first: int
    stop: int
    pieces: list[int]
    edges: Ints
    """[word + 1]: where each of those words starts among the pieces."""


def plan_windows(sizes: Ints, room: int) -> Iterator[tuple[int, int, int, int]]:
    """For words of these sizes: the words that each window reads, and the words that it speaks for.

    Windows overlap so that a word has an eighth of a window on either side, unless the text ends there.
    """
    edges, margin, done = offsets_of(sizes), room // 8, 0
    while done < len(sizes):
        start = int(np.searchsorted(edges, min(edges[done] - margin, edges[-1] - room)))
        start = max(start, int(np.searchsorted(edges, edges[done + 1] - room)))
        end = int(np.searchsorted(edges, edges[start] + room, side="right")) - 1
        stop = end if end == len(sizes) else int(np.searchsorted(edges, edges[end] - margin, side="right")) - 1
        stop = max(stop, done + 1)
        yield start, end, done, stop
        done = stop


class Encoder(torch.nn.Module):
    """A Hugging Face model with its tokenizer."""

    def __init__(self, tokenizer: Any, model: Any, *, spaced: bool = True) -> None:
        super().__init__()
        self.tokenizer, self.model = tokenizer, model
        marked, bare = (tokenizer("a", add_special_tokens=special)["input_ids"] for special in (True, False))
        # Some tokenizers, such as ModernBERT's, read a word as the rest of another unless a space comes before it.
        self.lead = " " if spaced and tokenizer("a a", add_special_tokens=False)["input_ids"] != 2 * bare else ""
        before = next(index for index in range(len(marked)) if marked[index : index + len(bare)] == bare)
        self.before, self.after = marked[:before], marked[before + len(bare) :]
        # RoBERTa's positions start at 2.
        positions = (getattr(model.config, "max_position_embeddings", None) or _LONGEST_WINDOW + 2) - 2
        self.room = min(_LONGEST_WINDOW, positions, tokenizer.model_max_length) - len(self.before) - len(self.after)
        self._pieces: dict[str, list[int]] = {}

    def windows(self, sentences: Sequence[Sentence]) -> list[Window]:
        new = [word for word in dict.fromkeys(chain.from_iterable(sentences)) if word not in self._pieces]
        if new:
            spelled = [[self.lead + composed(word).encode(errors="replace").decode()] for word in new]
            options = {"is_split_into_words": True, "add_special_tokens": False, "split_special_tokens": True}
            # A word that gives no piece, such as a zero-width space, keeps its place as the unknown piece.
            unknown, most = [self.tokenizer.unk_token_id or 0], min(_MOST_PIECES_A_WORD, self.room)
            found = self.tokenizer(spelled, verbose=False, **options)["input_ids"]
            self._pieces.update((word, ids[:most] or unknown) for word, ids in zip(new, found, strict=True))
        windows = []
        for number, sentence in enumerate(sentences):
            pieces = [self._pieces[word] for word in sentence]
            sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
            for start, end, first, stop in plan_windows(sizes, self.room):
                ids = [*self.before, *chain.from_iterable(pieces[start:end]), *self.after]
                edges = len(self.before) + offsets_of(sizes[start:stop])[first - start :]
                windows.append(Window(number, first, stop, ids, edges))
        return windows

    def recased(self, sentence: Sentence) -> list[str]:
        """Each word with only its first letter a capital, if that takes fewer pieces: "Leeds", but "IBM"."""
        return [min(word, word.title(), key=self._n_pieces) for word in sentence]

    def _n_pieces(self, word: str) -> int:
        return len(self.windows([[word]])[0].pieces)

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        """Windows of like length together, longest first, so that little is padding."""
        budget = _BATCH_PIECES[self.model.device.type]
        return ([windows[k] for k in batch] for batch in longest_first([len(each.pieces) for each in windows], budget))

    def arrays(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """A batch's ids and mask; the places in it of the pieces spoken for; and where each word starts among those."""
        longest = max(len(window.pieces) for window in windows)
        ids = np.full((len(windows), longest), self.tokenizer.pad_token_id or 0, dtype=np.int64)
        for row, window in zip(ids, windows, strict=True):
            row[: len(window.pieces)] = window.pieces
        mask = np.arange(longest) < np.array([[len(window.pieces)] for window in windows])
        starts = np.concatenate([row * longest + window.edges[:-1] for row, window in enumerate(windows)])
        sizes = np.concatenate([np.diff(window.edges) for window in windows])
        return [ids, mask.astype(np.int64), expand(starts, starts + sizes), offsets_of(sizes)[:-1]]

    def forward(self, windows: Sequence[Window], read: Callable[[Any], Tensor], *, first_piece: bool = False) -> Tensor:
        """[word, width] for the windows' words in turn: the mean over a word's pieces, or its first piece.

        `read` takes [window, piece, width] from the model's output.
        """
        ids, mask, pieces, words = send(self.model.device, *self.arrays(windows))
        states = read(self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True)).flatten(0, 1).float()
        if first_piece:
            return states[pieces[words]]
        return torch.nn.functional.embedding_bag(pieces, states, words, mode="mean")

    def each_sentence(
        self, sentences: Sequence[Sentence], read: Callable[[Any], Tensor], *, first_piece: bool = False
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each sentence that has words, by number, with its [word, width], as soon as it is complete."""
        waiting: dict[int, np.ndarray] = {}
        missing = [len(sentence) for sentence in sentences]
        for batch in self.batches(self.windows(sentences)):
            with torch.inference_mode(), torch_threads():
                vectors = self(batch, read, first_piece=first_piece).cpu().numpy()
            for window, part in zip(
                batch, np.split(vectors, np.cumsum([w.stop - w.first for w in batch])), strict=False
            ):
                number = window.sentence
                if number not in waiting:
                    waiting[number] = np.empty((len(sentences[number]), part.shape[1]), dtype=np.float32)
                waiting[number][window.first : window.stop] = part
                missing[number] -= len(part)
                if not missing[number]:
                    yield number, waiting.pop(number)


@dataclass
class Origin:
    """Where an encoder comes from: a folder, or a name on the hub and a commit, which is looked up once."""

    name: str
    commit: str | None = None
    spaced: bool = True
    """Whether words get the leading space that their tokenizer needs. Taggers of format 1 learned without it."""
    recases: bool = True
    """Whether frozen features read a text in capitals as `Encoder.recased` spells it. Not so in format 1 either."""

    def revision(self) -> str | None:
        self.commit = self.commit or hub.latest_revision(self.name)
        return self.commit

    def identity(self) -> str:
        """A string that changes when the encoder's answers may. It is found without loading the model."""
        return (self.revision() or hub.stamp_of(self.name)) + ("" if self.spaced else " unspaced")

    def load(self, *, classifier: bool = False) -> Encoder:
        return Encoder(*hub.load(self.name, self.revision(), classifier=classifier), spaced=self.spaced)
