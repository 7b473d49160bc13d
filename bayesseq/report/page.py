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
from bayesseq.quality.audit import Quality
from bayesseq.report.content import Suspects, content
from bayesseq.support.output import check_file, new_file

_SCRIPTS = """dom text votes gold storage decisions steps files view card panel mentions queue review input
sources overview start"""


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def write_report(
    assessment: Assessment,
    path: str | os.PathLike[str],
    *,
    audit: Quality | None = None,
    suspects: Suspects | None = None,
) -> None:
    """With `suspects`, it is the page of labels that were only checked, and says nothing about sources or a fit."""
    check_file(path, assessment.result.input_files)
    held = content(assessment, suspects) | {"audit": audit and audit.to_dict()}
    data = json.dumps(held, separators=(",", ":")).encode()
    data = b'{"report":"%s",%s' % (hashlib.sha256(data).hexdigest()[:20].encode(), data[1:])  # what a place is kept for
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS.split())])
    page = Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=base64.b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode(),
    )
    with new_file(path, assessment.result.input_files) as stream:
        stream.write(page.encode())
