"""Reading, writing and numbering tags, for use in programs. The code is in `core/tags.py`."""

from bayesseq.core.tags import *  # noqa: F403
