"""`auto`: a vote on spans, the sources' tables and the words, on one chain. docs/auto.md explains it.

Some rounds settle the vote's weights, the words' scores and the tables' priors. None of those changes in the fit that
follows, so that is coordinate ascent on one bound.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.core.tokens import composed
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.choosing import TAGGER_SEATS, Chooser
from bayesseq.inference.auto.constants import CONSTANTS, Constants
from bayesseq.inference.auto.legacy import LEGACY, is_legacy
from bayesseq.inference.auto.lexicon import Lexicon
from bayesseq.inference.auto.narrowing import Narrowing, is_narrowed
from bayesseq.inference.auto.panel import Panel
from bayesseq.inference.auto.rates import Tallies
from bayesseq.inference.auto.start import warmed_up
from bayesseq.inference.auto.teaching import has_lessons
from bayesseq.inference.auto.trust import Trust, kind_names
from bayesseq.inference.auto.vote import MarkCheck, Vote
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.base import Factor, Learned, Setup
from bayesseq.inference.factors.count_sources import CountSources
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.sources import Sources
from bayesseq.inference.priors import Priors
from bayesseq.inference.recipe import BSC_SEQ, Recipe
from bayesseq.inference.settings import Settings
from bayesseq.inference.sweep import Sweep
from bayesseq.inference.tagging import Blend
from bayesseq.inference.transitions import Markov
from bayesseq.inference.vb import gold_leads
from bayesseq.support import progress
from bayesseq.support.options import as_dict, choose

if TYPE_CHECKING:
    from bayesseq.inference.auto.teaching.spelling import Spelling

DECLARABLE = ("judge", "rule", "noise")


@dataclass(frozen=True)
class AutoRecipe(Recipe):
    constants: Constants = CONSTANTS

    uses_words = True

    def format_version(self, learned: Learned) -> int:
        return 7 if is_narrowed(learned) else 6 if has_lessons(learned) else 4

    def settings(self, *, kinds: Mapping[str, str] | None = None, **options: Any) -> Settings:
        plain = super().settings(**options)
        if plain.annotator == "spam":  # a likelihood with a hidden switch of its own cannot be tempered in one step
            return BSC_SEQ.settings(kinds=kinds, **options)
        given = as_dict("kinds", kinds, '{"kim": "judge"}').items()
        declared = ((composed(name.strip()), choose("kind of source", kind, DECLARABLE)) for name, kind in given)
        return replace(plain, kinds=tuple(sorted(declared)))

    def behind(self, learned: Learned) -> Recipe:
        return LEGACY if is_legacy(learned) else self

    def check(self, learned: Learned, schema: Schema) -> None:
        if has_lessons(learned):
            from bayesseq.inference.auto.teaching.lessons import Lessons

            Lessons.read(learned, len(schema.types))

    def evidence(self, setup: Setup) -> list[Factor]:
        trust = Trust.read(setup.learned, setup.data)
        lexicon = Lexicon.read(setup.learned, setup.data.vocabulary, setup.data.schema.n_tags)
        narrowing = Narrowing.read(setup.learned, trust.meanings)
        return [Sources(setup, trust.table_power), Vote(trust), lexicon, *narrowing, *super().evidence(setup)]

    def first_guess(
        self, data: Dataset, settings: Settings, advance: progress.Advance = lambda steps: None
    ) -> Assembly:
        setup = Setup(data, settings, {}, data.n_words)
        assembly = warmed_up(setup, self.constants, self.warm_up, advance)
        assembly.evidence += super().evidence(setup)
        return assembly

    def started(self, data: Dataset, settings: Settings, advance: progress.Advance) -> Assembly:
        assembly = self.first_guess(data, settings, advance)
        assembly.collect()
        return assembly

    def agreement(self, data: Dataset) -> str:
        return "judges"

    def decoder(
        self, model: Any, data: Dataset, steps: Floats, evidence: Sequence[Factor], temperature: float
    ) -> Decoder:
        trust = Trust.read(model.learned_for(len(data.schema.sources)), data)
        chooser = Chooser(data, steps, evidence, temperature, trust, blend=model.tagging and model.tagging.blend)
        if not has_lessons(model.learned):
            return chooser
        from bayesseq.inference.auto.teaching.lessons import Lessons
        from bayesseq.inference.auto.teaching.taught import Taught

        return Taught(chooser, Lessons.read(model.learned, len(data.schema.types)), _spelling(model, data))

    def learns_from_mistakes(self, data: Dataset) -> bool:
        """Where the gold has to show what the sources' labels mean, a blind fit would have little to correct."""
        return bool(data.census.gold_tokens) and not gold_leads(data)

    def taught(self, model: Any, data: Dataset) -> Learned:
        from bayesseq.inference.auto.teaching.taught import learn

        chooser = self.decoder(model, data, *model.weigh(data))
        assert isinstance(chooser, Chooser)
        return {**model.learned, **learn(chooser, _spelling(model, data)).arrays()}

    def revised(self, model: Any, data: Dataset) -> Learned:
        """A tagger finds spans that every reader missed, so fewer of them may now count as careful.

        It also brings the chain more votes in the poll: two if it is fully trusted, and hardly any below half.
        """
        panel, (steps, evidence, _) = Panel(data, dict(model.settings.kinds), self.constants), model.weigh(data)
        tallies = Tallies(*data.sweep(Sweep(steps, evidence, [MarkCheck(panel.meanings)]))[-1])
        own, earned = Trust.read(model.learned, data), model.tagger_trust
        own = replace(
            own, careful=own.careful & panel.trust(tallies).careful, seats=own.seats + TAGGER_SEATS * earned**3
        )
        return {**model.learned, **own.arrays()}

    def kinds(self, learned: Learned, data: Dataset) -> dict[str, str]:
        trust = Trust.read(learned, data)
        return kind_names(data.schema.sources, trust.kind, trust.original)

    def witnesses(self, learned: Learned, data: Dataset) -> np.ndarray:
        return Trust.read(learned, data).is_witness

    def voices(self, learned: Learned, data: Dataset) -> dict[str, float]:
        return dict(zip(data.schema.sources, Trust.read(learned, data).weight.tolist(), strict=True))


def _spelling(model: Any, data: Dataset) -> "Spelling":
    from bayesseq.inference.auto.teaching.spelling import Spelling

    return Spelling.of(data.vocabulary, np.exp(model.learned["lexicon.frequency"]) * model.sizes.tokens)


AUTO = AutoRecipe(
    "auto",
    Markov,
    (CountSources, Gold),
    "seq",
    Priors(errors=0.5, accuracy=0.5, words=0.5),
    2,
    warm_up=5,
    with_tagger=Blend(crowd=0.08, tagger=0.6),  # the poll and the unanimous spans keep a tagger from overruling much
)
