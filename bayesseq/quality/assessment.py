"""All that is said about a result's sources and doubts. Each part is worked out when it is first asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesseq.core.labelling import Labelling
from bayesseq.dataset.blocks import Layout
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.auto.vote import trust_in
from bayesseq.inference.decode import Decoder
from bayesseq.inference.model import Model, fit
from bayesseq.inference.page import Found
from bayesseq.inference.recipe import VOTE
from bayesseq.inference.result import Result
from bayesseq.quality.agreement import Agreement, measure_agreement
from bayesseq.quality.doubts import find_doubts
from bayesseq.quality.pairwise import in_detail
from bayesseq.quality.queue import Queue
from bayesseq.quality.ratings import Ratings, rate_sources
from bayesseq.quality.reasons import Reasons
from bayesseq.support import progress


class Assessment:
    def __init__(self, result: Result) -> None:
        self.result, self.page = result, result.whole("rating and reviewing")

    @cached_property
    def _fits(self) -> list[tuple[Model, Decoder]]:
        """For each layer, the fit of `auto` on which ratings and doubts rest, whichever model made the consensus."""
        fits = []
        for model, decoder in self.result.layers:
            if model.recipe is not AUTO or model.settings.engine != "vb":
                with progress.listening(None):
                    data = decoder.data
                    model = fit(data.blind() if AUTO.learns_from_mistakes(data) else data, AUTO.settings())
                    decoder = model.decoder(data)
            fits.append((model, decoder))
        return fits

    @cached_property
    def referees(self) -> list[Assembly]:
        return [model.assemble(decoder.data) for model, decoder in self._fits]

    @cached_property
    def agreement(self) -> Agreement:
        """Without the pairs' details."""
        return measure_agreement(self._corpora, self.result.input_files)

    @cached_property
    def agreement_in_detail(self) -> Agreement:
        return replace(self.agreement, pairs=in_detail(self.agreement.pairs, self._corpora))

    @cached_property
    def _corpora(self) -> list[Corpus]:
        """Each layer's, without the records that only informed the fit."""
        size, corpora = self.page.size, (layer.corpus for layer in self.page.layers)
        return [each if each.n_records == size else each.select(np.arange(size)) for each in corpora]

    @cached_property
    def ratings(self) -> Ratings:
        blind = [_blind(layer, decoder) for layer, (_, decoder) in zip(self.page.layers, self._fits, strict=True)]
        return rate_sources(self.page.layers, self.referees, blind, self.agreement, self.result)

    @cached_property
    def queue(self) -> Queue:
        doubts = [find_doubts(layer, referee) for layer, referee in zip(self.page.layers, self.referees, strict=True)]
        layers = zip(self.result.layers, self.referees, strict=True)
        return Queue(self.page, doubts, [_reasons(model, decoder, referee) for (model, decoder), referee in layers])


def _blind(layer: Found, decoder: Decoder) -> Labelling:
    """The spans that `decoder` would give without gold."""
    if decoder is layer.decoder and layer.threshold is None and not layer.corpus.census.gold_tokens:
        return layer.labelling
    layout = Layout(layer.corpus.blind(), layer.layout.cells, [block.blind() for block in layer.layout.blocks])
    return (decoder.before_gold() or decoder).decode(layout)[0]


def _reasons(model: Model, decoder: Decoder, referee: Assembly) -> Reasons:
    trust = trust_in(referee)
    if model.recipe is VOTE:
        return Reasons(decoder.data.schema, trust.meanings, None, "")
    causes = {"The gold": decoder.before_gold(), "The tagger": model.heeds_tagger, "What the model learned": True}
    first, *others = (cause for cause, applies in causes.items() if applies)
    return Reasons(decoder.data.schema, trust.meanings, trust, " or ".join([first, *map(str.lower, others)]))
