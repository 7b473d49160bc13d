"""All that is said about a result's sources and doubts. Each part is worked out when it is first asked for."""

from functools import cached_property

from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.model import fit
from bayesseq.inference.result import Result
from bayesseq.quality.agreement import Agreement, measure_agreement
from bayesseq.quality.doubts import find_doubts
from bayesseq.quality.queue import Queue
from bayesseq.quality.ratings import Ratings, rate_sources
from bayesseq.support import progress


class Assessment:
    def __init__(self, result: Result) -> None:
        self.result, self.page = result, result.whole("rating and reviewing")

    @cached_property
    def referees(self) -> list[Assembly]:
        """For each layer, the fit of `auto` on which ratings and doubts rest, whichever model made the consensus."""
        referees = []
        for model, decoder in self.result.layers:
            if model.recipe is not AUTO or model.settings.engine != "vb":
                with progress.listening(None):
                    model = fit(decoder.data, AUTO.settings())
            referees.append(model.assemble(decoder.data))
        return referees

    @cached_property
    def agreement(self) -> Agreement:
        return measure_agreement([layer.corpus for layer in self.page.layers], self.page.size, self.result.input_files)

    @cached_property
    def ratings(self) -> Ratings:
        return rate_sources(self.page.layers, self.referees, self.agreement, self.result.input_files)

    @cached_property
    def queue(self) -> Queue:
        layers = zip(self.page.layers, self.referees, self.result.layers, strict=True)
        return Queue(self.page, [find_doubts(a, b, has_tagger=model.heeds_tagger) for a, b, (model, _) in layers])
