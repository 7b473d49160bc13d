"""XML that anyone may have written: no entity is expanded, and nothing outside the file is read."""

import io
import re
from xml.etree.ElementTree import Element, ParseError

from bayesseq.formats.batch import Batch
from bayesseq.support import limits
from bayesseq.support.errors import InputError, optional

_BEFORE_THE_ROOT = re.compile(r"[^<]*(?:<\?xml[^>]*>)?")
_CONTROL = re.compile(r"&#(?:0*(?:[1-8]|1[124-9]|2\d|3[01])|x0*(?:[1-8bcef]|1[\da-f]));", re.IGNORECASE)
"""XML 1.1 allows these characters, and the parsers know only 1.0."""


def checked_xml(text: str, batch: Batch, extra: str) -> tuple[str, Element]:
    """The document without its declaration, fit to be given to a format's library; and its root."""
    defused, name = optional("defusedxml.ElementTree", extra, "reading XML"), batch.file.name
    before = match[0] if (match := _BEFORE_THE_ROOT.match(text)) else ""
    batch.notes.repair("title or comment line skipped", name, bool(before.partition("<")[0].strip()))
    text, depth = "\n" * before.count("\n") + _CONTROL.sub("&#32;", text[len(before) :]).rstrip("\x1a\0"), 0
    try:
        for event, element in defused.iterparse(io.StringIO(text), ("start", "end")):
            root, depth = element, depth + (1 if event == "start" else -1)
            if depth > limits.JSON_DEPTH:
                raise InputError(f"the XML is nested more than {limits.JSON_DEPTH} deep, which is the limit.", name)
    except ParseError as error:
        raise InputError(f"it is not valid XML ({error}). Export it again.", name) from None
    except (defused.EntitiesForbidden, defused.ExternalReferenceForbidden):
        raise InputError("it declares XML entities, which are never expanded. Export it without them.", name) from None
    return text, root
