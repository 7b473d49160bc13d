"""The rounds in which `auto` learns whom to trust. They end with the weights and the priors of the fit proper."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import any_legal
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.constants import Constants
from bayesseq.inference.auto.kinds import described
from bayesseq.inference.auto.lexicon import Lexicon, WordCount, classes_in, recurrence
from bayesseq.inference.auto.narrowing import Narrowing
from bayesseq.inference.auto.panel import Panel
from bayesseq.inference.auto.rates import Tallies
from bayesseq.inference.auto.unanimity import discounted, upheld_by_gold
from bayesseq.inference.auto.vote import MarkCheck, Vote
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import Factor, Setup
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.source_tables import distinct, scaled
from bayesseq.inference.factors.sources import Sources
from bayesseq.inference.sweep import Sweep
from bayesseq.inference.transitions import Markov
from bayesseq.inference.vb import doubt_in, gold_leads
from bayesseq.support import progress

_NEGLIGIBLE = 0.01


def pooled(rows: np.ndarray, counts: Any, weight: Floats, strength: float) -> Any:
    """[row, true tag]: at most `strength` answers in each context, shared out as all the sources' answers are.

    A source has rows only for answers that it gave, so it is not expected to give any other. A sparse table stays
    sparse: but for "O after O", it leaves out what is a negligible part of its row.
    """
    kinds, kind = distinct(rows[:, 1:])
    together = sum_by(kind, scaled(counts, weight[rows[:, 0], None]), len(kinds))
    totals = sum_by(kinds[:, 0], together, kinds[:, 0].max(initial=0) + 1)[kinds[:, 0]]
    shares = together * strength / (strength + totals)
    if isinstance(counts, np.ndarray):
        return shares[kind]
    least = _NEGLIGIBLE * shares.sum(axis=1, keepdims=True) * kinds.any(axis=1, keepdims=True)
    return scipy.sparse.csr_array(shares * (shares >= least))[kind]


def warmed_up(setup: Setup, c: Constants, rounds: int, advance: progress.Advance) -> Assembly:
    """Each round takes the tags that the last one implies, and sizes up the sources and the words against them."""
    data, priors, n_tags = setup.data, setup.settings.priors, setup.data.schema.n_tags
    panel, classes = Panel(data, dict(setup.settings.kinds), c), classes_in(data.vocabulary, setup.n_words)
    sources, chain, steps, doubt = Sources(setup), Markov(n_tags, priors), any_legal(n_tags), doubt_in(data)
    upheld = upheld_by_gold(data, trust := panel.trust())
    evidence: list[Factor] = [Vote(discounted(trust, upheld)), Gold(), *Narrowing.counted(setup, panel.meanings)]
    learners = [sources, MarkCheck(panel.meanings), WordCount(setup.n_words, n_tags)]
    for turn in range(rounds):
        _, step_counts, answers, tallies, words = data.sweep(Sweep(steps, evidence, learners, 1 if turn else doubt))
        chain.update(step_counts)
        size = step_counts[:, 1::2].sum() / max(1, n_tags // 2)  # spans of each type
        lexicon = Lexicon.counted(classes, words, priors.words, c.words, c.against * size / (size + c.data))
        steps, trust = chain.legal_steps(), discounted(panel.trust(Tallies(*tallies)), upheld)
        if gold_leads(data):
            trust = replace(trust, power=0.0)
        _refit(sources, answers, trust.table_power, trust.weight, c.data)
        narrowing = Narrowing.counted(setup, panel.meanings, words)
        evidence = [sources, Vote(trust), lexicon, Gold(), *narrowing]
        advance(1)
    judged, gold = max(1, data.census.judges[1:].sum()), data.census.gold_tokens
    by_gold = gold / max(judged - gold, gold / 10, 1) * size / (size + c.spans)  # the tables then know who is right
    learned = size / c.seats * recurrence(classes, words) ** 0.5 + by_gold
    seats = trust.weight @ panel.overlaps.tokens / judged * learned
    trust = described(replace(trust, seats=seats), panel, Tallies(*tallies))
    return Assembly(setup, chain, [sources, Vote(trust), lexicon, *narrowing])


def _refit(sources: Sources, answers: Any, powers: Floats, weight: Floats, strength: float) -> None:
    """Fit the sources' tables to their `answers`, each with the pool of all as its prior."""
    sources.powers = powers
    for table in sources.tables().values():
        table.anchor = None
    sources.count(answers)
    for table in sources.tables().values():
        own = table.counts
        table.hold(pooled(table.rows, own, weight / np.maximum(powers, 1e-300), strength))
        table.set_counts(own)
    sources.refresh()
