"""Loading a function from a user's Python file, which is named as FILE.py:NAME."""

import os
import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from bayesseq.support.errors import InputError, ProgramError, UsageError, quote, quote_some

_MODULE = "bayesseq_user_"


def has_run() -> bool:
    """Whether this process has loaded such a file."""
    return any(name.startswith(_MODULE) for name in list(sys.modules))


def file_in(reference: object) -> str | None:
    """The Python file that `reference` names, with or without a function in it."""
    paths = (reference, reference.rpartition(":")[0]) if isinstance(reference, str) else ()
    return next((path for path in paths if path.endswith(".py")), None)


def function_at(reference: str) -> Callable[..., Any]:
    """Run the file, which may import its neighbours, and take the function from it."""
    path = file_in(reference) or reference
    if not os.path.isfile(path):
        raise InputError("there is no such file. Check the name and the folder.", path)
    spec: Any = spec_from_file_location(f"{_MODULE}{len(sys.modules)}", whole := os.path.abspath(path))
    module = sys.modules[spec.name] = module_from_spec(spec)
    if (folder := os.path.dirname(whole)) not in sys.path:
        sys.path.append(folder)  # this stays, for an import inside the function
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # the file is the user's, and may raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == whole]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ProgramError(f"{where}: running the file raised {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    name = reference[len(path) + 1 :]
    if not callable(function := getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == spec.name]
        problem = f"has no function {quote(name)}" if name else "is named without a function"
        raise UsageError(f"{path} {problem}. Write {path}:NAME{f', with one of {quote_some(own)}' if own else ''}.")
    return function
