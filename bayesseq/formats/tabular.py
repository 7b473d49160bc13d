"""Results that are tables: as CSV or JSON, as a data frame, and in a notebook."""

import csv
import io
import json
import os
from collections.abc import Sequence
from typing import Any

from bayesseq.formats.notebook import table_html
from bayesseq.support.errors import optional
from bayesseq.support.options import as_path
from bayesseq.support.output import new_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def as_frame(rows: Sequence[dict[str, Any]], columns: Sequence[str] | None = None) -> Any:
    return optional("pandas", "frames", "making a data frame").DataFrame(rows, columns=columns)


def as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and (
        cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)
    )
    return f"'{cell}" if is_formula else cell


class Tabular:
    input_files: Sequence[str] = ()

    def rows(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain JSON values."""
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The rows as a pandas data frame."""
        return as_frame(self.rows())

    def write(self, path: str | os.PathLike[str]) -> None:
        """JSON if the name ends in .json, tab-separated for .tsv, and otherwise CSV."""
        suffix, text = os.path.splitext(as_path("the output", path))[1].lower(), io.StringIO()
        if suffix == ".json":
            text.write(json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n")
        else:
            rows = self.rows()
            # Quoting all text keeps a name with a semicolon whole where a spreadsheet splits at those.
            writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows([list(rows[0]) if rows else [], *(map(as_text, row.values()) for row in rows)])
        with new_file(path, self.input_files) as stream:
            stream.write(text.getvalue().encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        return table_html(self.rows())
