"""Going on from weak labels to a few trusted ones.

Mixed in, the few are drowned; learned afterwards, they make a tagger forget. So it learns them afterwards, and then
goes part of the way back: as far as does best on trusted records that were held out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, offsets_of
from bayesseq.core.labelling import spans_of
from bayesseq.kernels.chain import forward_backward, span_probabilities
from bayesseq.taggers.cross_fitting import FOLDS, copy_of
from bayesseq.taggers.protocol import ChainTagger, Sentences

_SHARES = np.linspace(0, 1, 6)
_ENOUGH_SPANS = 300
"""Once this many have been held out, no further fold is trained."""


def learn_trusted(
    tagger: Any, sentences: Sentences, targets: Sequence[Floats], tags: Sequence[str], seed: int
) -> float | None:
    """Train `tagger` further, and give the share of that training which it keeps.

    That needs `between(earlier, share)`, which gives a tagger part of the way from `earlier`. One without keeps all.
    """
    if not hasattr(tagger, "between"):
        tagger.fit(sentences, targets, tags)
        return None
    earlier, tallies = copy_of(tagger), np.zeros((len(_SHARES), 3))
    fold = np.random.default_rng(seed).permutation(len(sentences)) % FOLDS
    for number in range(FOLDS):
        (rest, rest_targets), held_out = (_part(sentences, targets, each) for each in (fold != number, fold == number))
        later = copy_of(earlier).fit(rest, rest_targets, tags)
        tallies += [_expected(later.between(earlier, share), *held_out) for share in _SHARES]
        if tallies[0, 2] >= _ENOUGH_SPANS:
            break
    share = float(_SHARES[np.argmax((tallies[:, 0] + 1) / (tallies[:, 1] + tallies[:, 2] + 2))])
    vars(tagger).update(
        vars(copy_of(earlier).fit(sentences, targets, tags).between(earlier, share) if share else earlier)
    )
    return share


def _part(sentences: Sentences, targets: Sequence[Floats], is_kept: np.ndarray) -> tuple[Sentences, list[Floats]]:
    kept = np.flatnonzero(is_kept).tolist()
    return [sentences[k] for k in kept], [targets[k] for k in kept]


def _expected(tagger: ChainTagger, sentences: Sentences, targets: Sequence[Floats]) -> tuple[float, float, int]:
    """The right spans and all the spans that its probabilities give, and the true ones. Open tokens are left out."""
    wanted = np.concatenate(targets)
    posterior = forward_backward(*tagger.chain(sentences), offsets_of(list(map(len, sentences))), spans=True)
    true = spans_of(wanted.argmax(axis=1))
    return span_probabilities(posterior, *true).sum(), posterior.marginals[wanted.any(axis=1), 1::2].sum(), len(true[0])
