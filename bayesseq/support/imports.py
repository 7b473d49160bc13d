"""Importing takes half of a short command's time. This spares a part that nothing needs."""

import sys
from importlib import util


def defer_numpy_tools() -> None:
    """scipy takes every name from numpy, even its Fortran wrapper and its test helpers. These now load on first use."""
    import numpy as np

    for name in ("numpy.f2py", "numpy.testing"):
        if name not in sys.modules and (spec := util.find_spec(name)) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name.partition(".")[2], module)
