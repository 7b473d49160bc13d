"""How one hidden tag follows another."""

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import only_legal
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.priors import Priors, transition_prior


class Uniform:
    """Independent tokens, with every tag equally likely."""

    table: Dirichlets | None = None

    def __init__(self, n_tags: int, priors: Priors) -> None:
        self.n_tags = n_tags

    def steps(self) -> Floats:
        """[previous tag, tag]: E[log P(tag | previous tag)]."""
        return np.full((self.n_tags, self.n_tags), -np.log(self.n_tags))

    def update(self, step_counts: Floats) -> None:
        """Refit to the expected step counts, [previous tag, tag]."""

    def legal_steps(self) -> Floats:
        """`steps`, held to valid IOB2. Every model is decoded with these."""
        return only_legal(self.steps())


class Independent(Uniform):
    """Independent tokens, with learned tag proportions."""

    table: Dirichlets

    def __init__(self, n_tags: int, priors: Priors) -> None:
        super().__init__(n_tags, priors)
        self.table = Dirichlets(np.full((n_tags, 1), priors.transitions))

    def steps(self) -> Floats:
        return np.tile(self.table.expected_log.T, (self.n_tags, 1))

    def update(self, step_counts: Floats) -> None:
        self.table.set_counts(step_counts.sum(axis=0)[:, None])


class Markov(Uniform):
    """A Markov chain that starts from O. Its table is [tag, previous tag]."""

    table: Dirichlets

    def __init__(self, n_tags: int, priors: Priors) -> None:
        super().__init__(n_tags, priors)
        self.table = Dirichlets(transition_prior(priors, n_tags).T.copy())

    def steps(self) -> Floats:
        return np.ascontiguousarray(self.table.expected_log.T)

    def update(self, step_counts: Floats) -> None:
        self.table.set_counts(step_counts.T.copy())
