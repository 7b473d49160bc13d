"""A click command from a function, whose annotated parameters are its arguments and flags.

Typer does the same, but takes a tenth of a second to start.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin

import click


class Option:
    """Without `names` it is called after its parameter. `settings` are those of `click.Option`."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings

    def parameter(self, name: str, kind: type, repeats: bool, default: Any) -> click.Parameter:
        names = [name, *(self.names or [f"--{name.replace('_', '-')}"])]
        own = {"required": True} if default is inspect.Parameter.empty else {"default": default, "show_default": True}
        own |= {"is_flag": True} if kind is bool else {"type": kind, "multiple": repeats}
        return click.Option(names, **own | self.settings)


class Argument(Option):
    def parameter(self, name: str, kind: type, repeats: bool, default: Any) -> click.Parameter:
        own = {"required": True} if default is inspect.Parameter.empty else {"required": False, "default": default}
        made = click.Argument([name], type=kind, nargs=-1 if repeats else 1, metavar=self.settings["metavar"], **own)
        vars(made)["about"] = self.settings["help"] + (f"  [default: {default}]" if isinstance(default, str) else "")
        return made


def parameters_of(function: Callable[..., Any]) -> Iterator[click.Parameter]:
    for name, each in inspect.signature(function, eval_str=True).parameters.items():
        if get_origin(each.annotation) is Annotated:
            kind, declared = get_args(each.annotation)
            kind = next(own for own in get_args(kind) if own is not NoneType) if isinstance(kind, UnionType) else kind
            yield declared.parameter(name, (get_args(kind) or [kind])[0], get_origin(kind) is list, each.default)


def as_keyword(value: Any) -> Any:
    """click gives a repeatable flag as a tuple. The library takes a list, or `None` if it was not given."""
    return list(value) or None if isinstance(value, tuple) else value


class Command(click.Command):
    """The function gets the context first, if it has a parameter of that name. It does not get the `more` flags."""

    def __init__(self, name: str, function: Callable[..., Any], more: Sequence[click.Parameter] = ()) -> None:
        super().__init__(name, params=[*parameters_of(function), *more], help=inspect.getdoc(function))
        self._function = function

    def invoke(self, context: click.Context) -> None:
        context.params = {name: as_keyword(value) for name, value in context.params.items()}
        self._function(*[context] * ("context" in inspect.signature(self._function).parameters), **context.params)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        if rows := [(own.metavar or "", vars(own)["about"]) for own in self.params if isinstance(own, click.Argument)]:
            with formatter.section("Arguments"):
                formatter.write_dl(rows)
        super().format_options(context, formatter)
