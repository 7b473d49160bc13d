"""`auto`: BSC-seq on profiled sources, held in place by a weighted vote.

Each source's likelihood is raised to a power, the vote stays in as evidence, and the counts expected under the vote
join the priors. None of those changes during the fit, so it is still coordinate ascent on one bound.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesseq.core.schema import Schema
from bayesseq.core.tags import any_legal
from bayesseq.core.tokens import composed
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference import vb
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.parts import Auto, WeightedVote, vote_in
from bayesseq.inference.auto.profiles import KINDS, Profiles
from bayesseq.inference.auto.views import WordView
from bayesseq.inference.factors.base import Factor, Learned, Setup
from bayesseq.inference.factors.count_sources import CountSources
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.source_tables import scaled
from bayesseq.inference.factors.sources import Sources
from bayesseq.inference.factors.words import Words
from bayesseq.inference.priors import Priors
from bayesseq.inference.recipe import BSC_SEQ, Recipe
from bayesseq.inference.settings import Settings
from bayesseq.inference.sweep import Sweep
from bayesseq.inference.tagging import Blend
from bayesseq.inference.transitions import Independent, Markov
from bayesseq.support import progress
from bayesseq.support.options import as_dict, choose

DECLARABLE = ("judge", "rule", "noise")


class AutoRecipe(Recipe):
    uses_words = True

    def settings(self, *, kinds: Mapping[str, str] | None = None, **options: Any) -> Settings:
        plain = super().settings(**options)
        if plain.annotator == "spam":  # a likelihood with a hidden switch of its own cannot be tempered in one step
            return BSC_SEQ.settings(kinds=kinds, **options)
        given = as_dict("kinds", kinds, '{"kim": "judge"}').items()
        declared = ((composed(name.strip()), choose("kind of source", kind, DECLARABLE)) for name, kind in given)
        return replace(plain, kinds=tuple(sorted(declared)))

    def evidence(self, setup: Setup) -> list[Factor]:
        auto = Auto.stored(setup.learned, setup.data.schema) if setup.learned else Auto.of(setup.data, setup.settings)
        if auto is None:
            raise KeyError("profile.kind")
        return [
            Sources(setup, auto.source_powers),
            WeightedVote(setup.data, auto, kept=True),
            Words(setup, setup.n_words, auto.word_power),
            *(WordView(name, setup, power) for name, power in auto.view_powers.items()),
            *super().evidence(setup),
        ]

    def first_guess(self, data: Dataset, settings: Settings, doubt: float = 1.0) -> Assembly:
        """The tables fitted to the weighted vote, with a share of those counts held in the priors.

        Among judges, some iterations of IBCC first allow for each one's bias.
        """
        assembly = self.assemble(data, settings)
        vote, steps = vote_in(assembly), any_legal(data.schema.n_tags)
        auto = vote.auto
        evidence: list[Factor] = [WeightedVote(data, auto, kept=False), Gold()]
        if auto.warm_up:
            sources = Sources(Setup(data, replace(settings, annotator="cm"), {}, 0), auto.source_powers)
            proportions = Independent(len(steps), settings.priors)
            for _ in range(auto.warm_up):
                _, step_counts, totals = data.sweep(Sweep(steps, evidence, [sources], doubt))
                proportions.update(step_counts)
                sources.update(totals)
                evidence, steps = [sources, vote, Gold()], proportions.legal_steps()
        assembly.collect_under(steps, evidence, doubt)
        assembly.update()
        for table in assembly.tables().values():
            table.hold(scaled(table.counts, auto.anchor_share(table.rows[:, 0] if hasattr(table, "rows") else None)))
        return assembly

    def started(self, data: Dataset, settings: Settings, advance: progress.Advance) -> Assembly:
        assembly = self.first_guess(data, settings, vb.doubt_in(data))
        assembly.collect()
        return assembly

    def kinds(self, learned: Learned, schema: Schema) -> dict[str, str]:
        profiles, names = Profiles.from_arrays(learned, schema), schema.sources
        return {
            name: KINDS[kind] + (f" of {names[original]}" if original >= 0 else "")
            for name, kind, original in zip(names, profiles.kind, profiles.original, strict=True)
        }


AUTO = AutoRecipe(
    "auto",
    Markov,
    (CountSources, Gold),
    "seq",
    Priors(errors=15, begin=3),
    10,
    idle_dissent=False,
    with_encoder=Blend(crowd=0.12, tagger=0.6),  # it knows names that the sources do not
)
