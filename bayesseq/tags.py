"""Reading, writing and numbering tags, for use in programs. The code is in `core/tags.py`."""

from bayesseq.core.tags import (
    BARE_LABEL,
    check_type_count,
    clean_label,
    legal_steps,
    parse_tag,
    read_tags,
    tag_names,
    types_of,
    write_tags,
)

__all__ = [
    "BARE_LABEL",
    "check_type_count",
    "clean_label",
    "legal_steps",
    "parse_tag",
    "read_tags",
    "tag_names",
    "types_of",
    "write_tags",
]
