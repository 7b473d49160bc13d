"""The report: one page with its style, script and data inside it.

The data is compressed JSON in base64, and the script builds the page from text nodes. So nothing that a user wrote
is ever parsed as markup, and the page's own policy forbids every request and every other script.
"""

import base64
import gzip
import hashlib
import json
import os
from importlib.resources import files
from string import Template

from bayesseq.quality.assessment import Assessment
from bayesseq.report.content import content
from bayesseq.support.output import check_file, new_file

_SCRIPTS = ("dom.js", "overview.js", "decisions.js", "card.js", "queue.js")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def write_report(assessment: Assessment, path: str | os.PathLike[str], *, checked: bool = False) -> None:
    """The page of labels that were only `checked` says nothing about sources or a fit."""
    check_file(path, assessment.result.input_files)
    data = json.dumps(content(assessment) | {"checked": checked}, separators=(",", ":")).encode()
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    page = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=base64.b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode(),
    )
    with new_file(path, assessment.result.input_files) as stream:
        stream.write(page.encode())
