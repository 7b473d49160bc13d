"""The public names, signatures and flags, as plain values.

`python -m tests.surface > tests/fixtures/released.json` records them at a release.
"""

import dataclasses
import inspect
import json
import pkgutil
from importlib import import_module

import bayesseq
from bayesseq import models, ppl
from bayesseq.cli.main import app


def _parameters(function):
    def default(value):
        return "required" if value is inspect.Parameter.empty else getattr(value, "__name__", None) or repr(value)

    return [[p.name, p.kind.name, default(p.default)] for p in inspect.signature(function).parameters.values()]


def _own(value):
    return getattr(value, "__module__", "").startswith("bayesseq")


def _described(name, value):
    if inspect.isfunction(value):
        yield name, _parameters(value)
    elif inspect.isclass(value):
        yield name, _parameters(value) if inspect.isfunction(value.__init__) else None
        members = {key for base in value.__mro__ if _own(base) for key in vars(base)}
        members |= {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
        for key in sorted(key for key in members if not key.startswith("_")):
            member = getattr(value, key, None)
            yield f"{name}.{key}", _parameters(member) if inspect.isroutine(member) and _own(member) else None


def names():
    """For each public name, its parameters if it has any."""
    offered = {
        f"{module.__name__}.{name}": getattr(module, name) for module in (bayesseq, ppl) for name in module.__all__
    }
    inner = [f"bayesseq.models.{each.name}" for each in pkgutil.iter_modules(models.__path__)]
    for module in map(import_module, ["bayesseq.models", *inner, "bayesseq.tags"]):
        for name, value in vars(module).items():
            home = getattr(value, "__module__", "").replace(".core.tags", ".tags")
            is_offered = name in getattr(module, "__all__", ()) or home == module.__name__
            if is_offered and not name.startswith("_"):
                offered[f"{module.__name__}.{name}"] = value
    return {key: found for name, value in offered.items() for key, found in _described(name, value)}


def flags():
    """For each flag or argument of each command: whether it takes a value, repeats or is needed, and its default."""
    return {
        f"{name} {flag}": [
            not getattr(p, "is_flag", False),
            p.multiple or p.nargs != 1,
            p.required,
            p.to_info_dict()["default"],
        ]
        for name, command in app.commands.items()
        for p in command.params
        for flag in (*p.opts, *p.secondary_opts)
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in (names() | flags()).items()]
    print("{\n" + ",\n".join(lines) + "\n}")
