"""The priors of `inference.priors` as dense tensors, and the way between those and the kernels' tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.inference import priors as prior_of
from bayesseq.inference.auto.legacy import Saved, is_legacy
from bayesseq.inference.auto.lexicon import Lexicon, view_classes
from bayesseq.inference.priors import Priors
from bayesseq.ppl.weights import Trust, View, Weights
from bayesseq.support.errors import InputError, ProgramError

MOST_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class PriorTables:
    """Concentrations for `Table`, with the outcome on the last axis. "Label" is a source's tag."""

    values: Priors
    schema: Schema
    n_words: int
    meanings: Floats
    device: torch.device
    auto: "Callable[[], PriorTables] | None" = None
    """Works out `default`, where these are the priors of a user's program."""
    anchors: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For `auto`: arrays as a model learns them, whose "NAME.anchor" counts join the priors."""
    vocabulary: Sequence[str] = ()

    @property
    def n_tags(self) -> int:
        return self.schema.n_tags

    @property
    def n_sources(self) -> int:
        return len(self.schema.sources)

    def tensor(self, values: object) -> Tensor:
        """`values` in the precision, and on the device, that programs use."""
        return torch.tensor(np.asarray(values), dtype=torch.float64, device=self.device)

    def anchor(self, name: str, like: Tensor) -> Tensor:
        """What `auto` adds to the prior of the site `name`."""
        known = f"{name}.anchor" in self.anchors
        return to_dense(name, self.anchors, like, "anchor") if known else torch.zeros_like(like)

    def _anchored(self, name: str, prior: Tensor) -> Tensor:
        return prior + self.anchor(name, prior) if self.anchors else prior

    @cached_property
    def default(self) -> "PriorTables":
        """The priors of `auto` on this data, which also have `weights` and `lexicon`."""
        if self.auto is not None:
            return self.auto()
        if "trust.weight" not in self.anchors:
            raise ProgramError("priors.default is worked out from labelled records, and there are none here.")
        return self

    @cached_property
    def weights(self) -> Weights:
        """The powers and the votes that `auto` gives to each source."""
        return Weights.of(self.default.anchors, self.schema, self.tensor)

    @cached_property
    def lexicon(self) -> Tensor:
        """[tag, word]: what `auto` takes P(word | tag) to be."""
        self._check_size("words", self.n_tags * self.n_words)
        return self.tensor(Lexicon.read(self.default.anchors, self.vocabulary, self.n_tags).table.T).exp()

    @cached_property
    def views(self) -> dict[str, View]:
        """This and `trust` serve `models.legacy`, the program of an `auto` that was saved in format 1, 2 or 3."""
        views = {}
        for name, power in Saved(self.anchors, self.schema).view_powers.items() if is_legacy(self.anchors) else ():
            classes, size = view_classes(name, self.vocabulary[: self.n_words], self.n_words)
            prior = self._anchored(name, self.tensor(np.full((self.n_tags, size), self.values.words)))
            views[name] = View(prior, torch.tensor(classes, device=self.device).long(), power)
        return views

    @cached_property
    def trust(self) -> Trust:
        return Trust.of((self if is_legacy(self.anchors) else self.default).anchors, self.schema, self.tensor)

    def _check_size(self, name: str, entries: int) -> None:
        if entries > MOST_ENTRIES:
            raise InputError(
                f"Pyro's {name} table would hold {entries:,} numbers, and the limit is {MOST_ENTRIES:,}. "
                "Use --engine vb, a smaller annotator model, or fewer types."
            )

    @cached_property
    def transitions(self) -> Tensor:
        """[previous tag, tag]"""
        return self._anchored("transitions", self.tensor(prior_of.transition_prior(self.values, self.n_tags)))

    @cached_property
    def proportions(self) -> Tensor:
        """[tag]"""
        return self.tensor(np.full(self.n_tags, self.values.transitions))

    @cached_property
    def words(self) -> Tensor:
        """[tag, word]"""
        self._check_size("words", self.n_tags * self.n_words)
        return self._anchored("words", self.tensor(np.full((self.n_tags, max(1, self.n_words)), self.values.words)))

    @cached_property
    def _confusions(self) -> list[Floats]:
        self._check_size("confusion", self.n_sources * self.n_tags * self.schema.n_source_tags)
        return [prior_of.confusion_prior(self.values, self.schema, uses) for uses in self.schema.uses]

    @cached_property
    def confusion(self) -> Tensor:
        """[source, tag, label]"""
        return self._anchored("confusion", self.tensor([confusion.T for confusion in self._confusions]))

    @cached_property
    def sequence(self) -> Tensor:
        """[source, previous label, tag, label]"""
        size = self.schema.n_source_tags
        self._check_size("sequence", self.n_sources * self.n_tags * size**2)
        previous, label = np.divmod(np.arange(size**2), size)
        tables = [prior_of.sequence_prior(confusion, previous, label) for confusion in self._confusions]
        dense = self.tensor(tables).reshape(-1, size, size, self.n_tags).transpose(-1, -2).contiguous()
        return self._anchored("sequence", dense)

    @cached_property
    def tag_accuracy(self) -> Tensor:
        """[source, tag, right or wrong]"""
        return self._anchored("accuracy", self._beta)

    @property
    def accuracy(self) -> Tensor:
        """[source, 1, right or wrong]"""
        return self._anchored("accuracy", self._beta[:, :1])

    @cached_property
    def _beta(self) -> Tensor:
        return self.tensor(prior_of.accuracy_prior(self.values, self.n_tags).T).repeat(self.n_sources, 1, 1)

    @cached_property
    def habit(self) -> Tensor:
        """[source, 1, label]: what a spamming source draws from."""
        return self._anchored("habit", self.tensor(np.full((self.n_sources, 1, self.n_tags), prior_of.SPAM_PRIOR)))

    @cached_property
    def same(self) -> Tensor:
        """[tag, label]: 1 where the label is the tag. No prior, but every accuracy model needs it."""
        return self.tensor(np.eye(self.n_tags))

    @cached_property
    def own_tag_set(self) -> Tensor:
        """[source]: whether its labels are other than the target's."""
        return torch.tensor(self.schema.foreign, device=self.device)

    @cached_property
    def vote(self) -> Tensor:
        """[source, tag, label]: the fixed table under which the vote is a posterior."""
        size = self.schema.n_source_tags
        self._check_size("vote", self.n_sources * self.n_tags * size)
        source, label = np.divmod(np.arange(self.n_sources * size), size)
        scores = prior_of.vote_scores(prior_of.vote_shares(source, label, self.meanings))
        return self.tensor(np.exp(scores)).reshape(-1, size, self.n_tags).transpose(-1, -2)

    @cached_property
    def no_vote(self) -> Tensor:
        """[tag]: the log weight of one vote for O."""
        return self.tensor(prior_of.vote_scores(np.eye(1, self.n_tags))[0])


def _axes(site: Tensor | np.ndarray) -> tuple[int, ...]:
    """A source table's shape as (source, context, column, outcome)."""
    return (site.shape[0], site.shape[1] if site.ndim == 4 else 1, *site.shape[-2:])


def to_dense(name: str, learned: Mapping[str, np.ndarray], like: Tensor, part: str = "counts") -> Tensor:
    """The counts of a kernel's table, in the shape of the Pyro site `name`."""
    if f"{name}.rows" not in learned:
        counts = learned["transitions.counts" if name == "proportions" else f"{name}.{part}"].T
        return like.new_tensor(counts).reshape(like.shape)
    dense = np.zeros(_axes(like))
    source, context, outcome = learned[f"{name}.rows"].T
    counts = learned[f"{name}.{part}"]
    dense[source, context, :, outcome] = counts if isinstance(counts, np.ndarray) else counts.toarray()
    return like.new_tensor(dense).reshape(like.shape)


def to_sparse(name: str, counts: Floats) -> dict[str, np.ndarray]:
    """The counts of the Pyro site `name` as the kernels store them."""
    if counts.ndim <= 2:  # a table that all sources share
        return {f"{'transitions' if name == 'proportions' else name}.counts": np.atleast_2d(counts).T.copy()}
    dense = counts.reshape(_axes(counts))
    rows = np.argwhere(dense.any(axis=2))
    return {f"{name}.rows": rows, f"{name}.counts": dense[rows[:, 0], rows[:, 1], :, rows[:, 2]]}
