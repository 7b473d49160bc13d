"""Importing takes half of a short command's time. This spares some parts that nothing needs."""

import os
import sys
from importlib import import_module, util


def defer_numpy_tools() -> None:
    """scipy takes every name from numpy, even its Fortran wrapper and its test helpers. These now load on first use."""
    import numpy as np

    for name in ("numpy.f2py", "numpy.testing"):
        if name not in sys.modules and (spec := util.find_spec(name)) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name.partition(".")[2], module)


def import_numba() -> None:
    """It loads YAML to read a file of settings, even where there is none. No other thread may be importing."""
    if "yaml" not in sys.modules and not os.path.exists(".numba_config.yaml"):
        sys.modules["yaml"] = None  # type: ignore[assignment]
        try:
            import_module("numba")
        finally:
            del sys.modules["yaml"]
