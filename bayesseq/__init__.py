"""Span labels you can trust, from crowds, rules, language models and counts.

`__init__.pyi` lists the public names. Each is imported when it is first used, so importing the package costs nothing.
"""

import lazy_loader

from bayesseq.support.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
