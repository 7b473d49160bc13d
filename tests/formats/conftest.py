import pytest

from bayesseq import Notes, convert
from tests.formats.exports import save


@pytest.fixture
def read(tmp_path):
    """Saves the files and converts them, by name or as one `folder`. `read.said` then has all the notes."""

    def read(files, folder=None, **options):
        read.notes, place = Notes(), save(tmp_path / (folder or ""), files)
        inputs = place if folder else [place / name for name in files]
        records = convert(inputs, to="jsonl", notes=read.notes, **options)
        read.said = "\n".join([*map(str, read.notes), *read.notes.facts])
        return records

    return read
