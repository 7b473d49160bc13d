"""From how each source fares to what its word is worth."""

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints
from bayesseq.dataset import tag_sets
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto import rates, voices
from bayesseq.inference.auto.constants import Constants
from bayesseq.inference.auto.overlaps import measure
from bayesseq.inference.auto.rates import CAREFUL, Tallies
from bayesseq.inference.auto.trust import JUDGE, KINDS, NOISE, RULE, Trust, declared_scopes

_VETO = 30
"""The votes of a veto, which is meant to overrule several sources and the words."""
_FLAWLESS = 0.02
"""Sources with about this share of mistakes, or fewer, may be alike just because they are right."""


class Panel:
    """The sources of one fit, with all that can be said of them before it."""

    def __init__(self, data: Dataset, kinds: dict[str, str], c: Constants) -> None:
        schema, given, n_types = data.schema, data.census.spans, len(data.schema.types)
        self.c, self.meanings, self.foreign = c, tag_sets.meanings(data), schema.foreign
        kinds = {**schema.kinds, **kinds}
        self.stated: Ints = np.array(
            [KINDS.index(kinds[k]) if k in kinds else OPEN for k in schema.sources], dtype=np.int64
        )
        self.declared, self.heard = declared_scopes(data), self.stated != NOISE
        self.overlaps = overlaps = measure(data, self.meanings)
        self.spans = given[:, :n_types] + np.einsum("sl,slt->st", given[:, n_types:], self.meanings)
        self.rank, same = voices.seniority(overlaps, self.stated == OPEN), voices.twins(overlaps)
        self.twins = same * (self.heard * voices.telling(overlaps, same, self.spans.sum(axis=1)))[overlaps.other]
        is_other = (1 - self.twins) / (1 + overlaps.sum(self.twins))[overlaps.other]
        shown = voices.purpose(overlaps, self.heard, is_other)
        self.purpose = self.heard * np.where(self.stated == OPEN, shown, 1)
        self.likeness = voices.likeness(overlaps, c.likeness) * (1 - same)
        self.is_list = np.select([self.stated == JUDGE, self.stated == RULE], [0, 1], overlaps.steady**c.steady)
        self.suspicion = voices.suspicion(overlaps, self.twins, is_other * self.purpose[overlaps.other])
        weight = self._weights(self.suspicion)[0]
        self.peers = rates.against_the_others(overlaps, weight, 1 - self.twins, self.spans)
        checked = rates.checked(overlaps, self.peers, weight, 1 - self.twins)
        self.listed = 2 - checked * (2 - self._by_precision(self.peers, weight))

    def _weights(self, erring: Floats) -> tuple[Floats, Floats]:
        """[source] twice: its voice in the vote, and in the tables.

        Doubles are one source as far as they are `erring`, since careful people agree too. They share one vote, and
        the senior one's table speaks for all. A source that is only like another counts half as its double.
        """
        overlaps, may_share = self.overlaps, self.stated != JUDGE
        same = self.twins * (erring * may_share)[overlaps.one]
        share = 1 / (1 + overlaps.sum(same))
        kin = may_share * overlaps.sum(self.likeness * (share * self.purpose)[overlaps.other])
        is_junior = self.rank[overlaps.one] > self.rank[overlaps.other]
        own_table = np.exp(overlaps.sum(is_junior * np.log(np.maximum(1 - same, 1e-6))).clip(-20))
        voice = self.purpose / (1 + kin / 2)
        return voice * share, voice * own_table

    def _by_precision(self, tallies: Tallies, weight: Floats) -> Floats:
        """[source, type]: the votes for a span. They rise with precision, from 0 through 1 for the average to 2."""
        precision = rates.shrunk(tallies.right, tallies.marks, weight, self.c.spans)
        lead = rates.relative(precision, tallies, weight) ** self.c.precision
        return 2 * lead / (lead + 1)

    def _marks(self, fared: Tallies | None, weight: Floats) -> Floats:
        """[source, type]. A declared judge gets halfway to the most.

        A fit cannot rate a word list, since the words only repeat it. So a list is rated by the other sources, as far
        as they cover the same ground. Where they do not, it gets the most.
        """
        mark = self._by_precision(fared, weight) if fared else np.ones(self.spans.shape)
        mark += self.is_list[:, None] * (self.listed - mark)
        return mark + (self.stated == JUDGE)[:, None] * (2 - mark) / 2

    def _silences(self, recall: Floats) -> Floats:
        """[source, type]: the votes of an O. They are the source's recall, unless it chose where to say O.

        One that mostly abstains means its few O's as it does a mark. If they are all that it says, and it abstains
        much more than the sources that mark spans, it is a veto.
        """
        overlaps, own = self.overlaps, self.spans.sum(axis=1)
        choosy, asked = 1 - overlaps.tokens / np.maximum(overlaps.answered, 1), self.declared >= 0
        silence = recall + choosy[:, None] * asked * (1 - recall)
        is_veto = (own == 0) * (2 * (choosy - own @ choosy / max(1, own.sum()))).clip(0, 1) ** 4
        return silence + is_veto[:, None] * asked * (_VETO - silence)

    def trust(self, fared: Tallies | None = None) -> Trust:
        """The weights after a round in which the sources `fared` so, or else those of the first vote."""
        c, tallies = self.c, fared or self.peers
        own = self.spans.sum(axis=1)
        erring = -np.expm1(-fared.errors / (1 + _FLAWLESS * own)) if fared else self.suspicion
        weight, table_weight = self._weights(erring)
        scope = rates.in_scope(tallies, weight, self.declared)
        expected = np.select([self.stated == JUDGE, self.stated == RULE], [1.0, 0.0], np.nan)
        recall = scope * rates.shrunk(tallies.found, scope * tallies.chances, weight, c.spans, expected)
        mark, silence = self._marks(fared, weight), self._silences(recall) * (1 if fared else c.first_silence)
        is_idle = (own == 0) & (silence < 0.01).all(axis=1)  # it missed too many spans to have looked for any
        judges, by_type = (self.heard & ~is_idle)[:, None] & (self.declared >= 0), weight @ self.spans + 1
        with_peers = np.where(
            self.peers.chances > 0, (scope > 0.5) * (self.peers.found + 1) / (self.peers.chances + 1), 1
        )
        return Trust(
            weight=weight,
            table_power=c.tables * table_weight * (own + 1e-6) / (own + c.spans),
            mark=weight[:, None] * mark,
            silence=weight[:, None] * silence,
            judges=judges,
            careful=judges & ~self.foreign[:, None] & (np.maximum(recall, with_peers) >= CAREFUL),
            kind=np.zeros(len(weight), dtype=np.int64),
            original=np.full(len(weight), OPEN),
            meanings=self.meanings,
            firm=np.ones(len(by_type), dtype=np.bool_),
            unseen=c.prior * by_type / by_type.sum(),
            doubt=float(c.prior),
            edge=float(c.edge),
            power=float(c.vote),
            cut=float(c.cut),
            temperature=float(c.temperature),
            seats=0.0,
        )
