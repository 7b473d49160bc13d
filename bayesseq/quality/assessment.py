"""All that is said about a result's sources and doubts. Each part is worked out when it is first asked for."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.auto.vote import trust_in
from bayesseq.inference.decode import Decoder
from bayesseq.inference.model import Model, fit
from bayesseq.inference.recipe import VOTE
from bayesseq.inference.result import Result
from bayesseq.quality.agreement import Agreement
from bayesseq.quality.comparing import Compared
from bayesseq.quality.documents import Documents
from bayesseq.quality.ratings import Ratings, rate_sources
from bayesseq.support import progress

if TYPE_CHECKING:
    from bayesseq.quality.queue import Queue
    from bayesseq.quality.reasons import Reasons


class Assessment:
    def __init__(self, result: Result) -> None:
        self.result = result

    @cached_property
    def _fits(self) -> list[tuple[Model, Decoder]]:
        """For each layer, the fit of `auto` on which ratings and doubts rest, whichever model made the consensus."""
        fits = []
        for model, decoder in self.result.layers:
            if model.recipe is not AUTO or model.settings.engine != "vb":
                with progress.listening(None), decoder.data.store.working():
                    data = decoder.data
                    model = fit(data.blind() if AUTO.learns_from_mistakes(data) else data, AUTO.settings())
                    decoder = model.decoder(data)
            fits.append((model, decoder))
        return fits

    @cached_property
    def referees(self) -> list[Assembly]:
        return [model.assemble(decoder.data) for model, decoder in self._fits]

    @cached_property
    def _documents(self) -> Documents:
        return Documents.of(self.result)

    @cached_property
    def compared(self) -> Compared:
        return Compared(self.result, self._documents)

    @cached_property
    def agreement_in_detail(self) -> Agreement:
        from bayesseq.quality.pairwise import in_detail

        pairs = in_detail(self.compared.agreement.pairs, self.result, self._documents)
        return replace(self.compared.agreement, pairs=pairs, documents=self.compared.documents())

    @cached_property
    def ratings(self) -> Ratings:
        return rate_sources(self.result, self.referees, [own for _, own in self._fits], self.compared.agreement)

    @cached_property
    def queue(self) -> Queue:
        from bayesseq.quality.queue import Queue

        layers = zip(self.result.layers, self.referees, strict=True)
        return Queue(self.result, self.referees, [_reasons(*layer, referee) for layer, referee in layers])


def _reasons(model: Model, decoder: Decoder, referee: Assembly) -> Reasons:
    from bayesseq.quality.reasons import Reasons

    trust = trust_in(referee)
    if model.recipe is VOTE:
        return Reasons(decoder.data.schema, trust.meanings, None, "")
    causes = {"The gold": decoder.before_gold(), "The tagger": model.heeds_tagger, "What the model learned": True}
    first, *others = (cause for cause, applies in causes.items() if applies)
    return Reasons(decoder.data.schema, trust.meanings, trust, " or ".join([first, *map(str.lower, others)]))
