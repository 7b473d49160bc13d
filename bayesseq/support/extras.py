"""Optional libraries, and what to say when one is missing."""

from importlib import import_module
from typing import Any

from bayesseq.support.errors import BayesseqError


def optional(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, which bayesseq's extra named `extra` installs."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise BayesseqError(
            f'{purpose} needs {package}. Run pip install {package}, or pip install ".[{extra}]" in a clone of bayesseq.'
        ) from None
