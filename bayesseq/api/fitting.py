"""How a model is to be fitted: a user's choices, checked before any data is read."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.model import Model, fit
from bayesseq.inference.priors import Priors
from bayesseq.inference.registry import RECIPES, make_settings
from bayesseq.inference.settings import Settings
from bayesseq.inference.snapshot import needs_program
from bayesseq.inference.vb import History
from bayesseq.support.devices import DEVICES, pick_device
from bayesseq.support.errors import ProgramError, UsageError, quote, quote_some
from bayesseq.support.options import choose, whole_number
from bayesseq.support.user_code import file_in, function_at
from bayesseq.vcs import Vcs

if TYPE_CHECKING:
    from bayesseq.inference.tuning import Tuning


@dataclass(frozen=True)
class Plan:
    settings: Settings
    """With a user's `program`, those of BSC-seq, which lends it its priors."""
    program: Callable[..., Any] | None
    name: str
    start: str | Model
    batch_size: int | None
    device: str
    seed: int
    default: Settings | None = None
    """With a user's `program`, those of `auto`, whose priors it may ask for."""
    annotator: str | None = None
    """The annotator model that a user's `program` is given, if any."""
    loop: Vcs | None = None

    @property
    def vb_settings(self) -> Settings:
        """The same model for the VB engine."""
        own = self.settings
        if own.engine == "vb":
            return own
        return replace(RECIPES[own.model].settings(), annotator=own.annotator, priors=own.priors, kinds=own.kinds)

    def tuned(self, data: Dataset, fixed: Priors | Mapping[str, float], metric: str) -> tuple[Self, "Tuning"]:
        """With the priors, but for the `fixed` ones, that do best on the development labels of `data`."""
        from bayesseq.inference.tuning import tune_priors

        given = asdict(fixed) if isinstance(fixed, Priors) else fixed
        tuning = tune_priors(data.blind() if self._teaches(data) else data, self.vb_settings, given, metric)
        return replace(self, settings=replace(self.settings, priors=tuning.best[0])), tuning

    def fit(self, data: Dataset) -> Model:
        teach = self._teaches(data)
        model = self._without_tagger(data.blind() if teach else data)
        if self.loop:
            return self.loop.fit(model, data, teach=teach)
        return model.taught(data) if teach else model

    def _teaches(self, data: Dataset) -> bool:
        """Whether the gold is kept out of the fit, and corrects it afterwards."""
        is_as_published = self.loop and self.loop.method == "paper"
        return not (self.program or is_as_published) and RECIPES[self.settings.model].learns_from_mistakes(data)

    def _without_tagger(self, data: Dataset) -> Model:
        sources = data.schema.sources
        if unknown := [name for name, _ in self.settings.kinds if name not in sources]:
            raise UsageError(f"--kind names {quote_some(unknown)}, but the sources are {quote_some(sources)}.")
        return fit(data, self.settings) if self.settings.engine == "vb" else self._by_pyro(data)

    def with_code(self, loaded: Model) -> Model:
        """A `loaded` model with its program again, if it is a user's own."""
        if not self.program:
            if loaded.snapshot and not hasattr(loaded, "program"):
                raise needs_program(loaded.settings.model)
            return loaded
        if not loaded.snapshot:
            raise UsageError("--load uses a named model as it was fitted, so --model cannot apply. Drop one.")
        from bayesseq.ppl.own import OwnProgram

        return OwnProgram.joining(loaded, bind(self.program, loaded.snapshot.annotator), self.name, self.device)

    def _by_pyro(self, data: Dataset) -> Model:
        from bayesseq.ppl import engine

        def first_guess(settings: Settings) -> Model:
            return Model.of(RECIPES[settings.model].first_guess(data.labelled(), settings), History())

        start = fit(data, self.vb_settings) if self.start == "vb" else self.start
        return engine.fit(
            bind(self.program, self.annotator) if self.program else program_of(self.settings),
            replace(self.settings, model=self.name, annotator=None) if self.program else self.settings,
            data,
            first_guess(self.settings),
            start=start if isinstance(start, Model) else None,
            default=partial(first_guess, self.default) if self.default else None,
            annotator=self.annotator,
            batch_size=self.batch_size,
            device=self.device,
            seed=self.seed,
        )


def make_plan(
    model: str | Callable[..., Any], start: str | Model, batch_size: int | None, device: str, seed: int, **chosen: Any
) -> Plan:
    """The `chosen` keywords are those of `Recipe.settings`."""
    model = function_at(str(model)) if file_in(model) else model
    name, program = ("bsc-seq", model) if callable(model) else (model, None)
    settings = make_settings(name, **chosen | {"engine": chosen["engine"] or ("pyro" if program else "vb")})
    start = start if isinstance(start, Model) else choose("start", start, ["vote", "vb"])
    if settings.engine == "vb" and (program or start != "vote" or batch_size is not None):
        raise UsageError("a program, --start and --batch-size are for the Pyro engine. Add --engine pyro.")
    device = choose("device", device, DEVICES)
    if device not in ("auto", "cpu"):
        pick_device(device)
    default, given = None, None
    if program:
        annotator = None if settings.annotator == "spam" else settings.annotator
        default = make_settings("auto", annotator=annotator, priors=chosen.get("priors"))
        name = getattr(program, "__name__", "program")
        given = chosen["annotator"] and settings.annotator
    batch_size = None if batch_size is None else whole_number("--batch-size", batch_size)
    return Plan(settings, program, name, start, batch_size, device, whole_number("--seed", seed, 0), default, given)


def bind(program: Callable[..., Any], annotator: str | None) -> Callable[..., Any]:
    """Check a user's program against the interface, and give it the annotator model that was asked for."""
    from bayesseq import models

    options = {} if annotator is None else {"annotator": models.annotators.BY_NAME[annotator]}
    try:
        inspect.signature(program).bind("batch", priors="priors", **options)
    except TypeError as error:
        wanted = "(batch, priors, annotator)" if options else "(batch, priors)"
        raise ProgramError(f"the model must be a function of {wanted}: {error}.") from None
    return partial(program, **options)


def program_of(settings: Settings) -> Callable[..., Any]:
    from bayesseq import models

    try:
        return models.program(settings.model, settings.annotator)
    except KeyError:
        raise UsageError(f"the model {quote(settings.model)} has no Pyro program. Use --engine vb.") from None
