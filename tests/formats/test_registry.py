import subprocess
import sys

import pytest

from bayesseq import aggregate
from bayesseq.formats.format import format_of
from bayesseq.formats.registry import FORMATS, OWN, writable
from tests.helpers import CROWD, ROOT, load


def test_a_format_is_added_from_one_file(tmp_path):
    def run(*arguments):
        program = (
            f"import sys; sys.path.append({str(ROOT)!r}); import tests.formats.pipes_format, bayesseq.cli.main as m"
        )
        command = [sys.executable, "-c", f"{program}; m.main()", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    run("convert", CROWD, "--to", "pipes", "-o", "crowd.txt")
    assert "pipes (1 file)" in run("aggregate", "crowd.txt")
    assert [record["tags"] for record in load(tmp_path / "consensus.jsonl")] == aggregate(CROWD).tags
    run("aggregate", "crowd.txt", "--from", "pipes", "--to", "pipes")
    assert (tmp_path / "consensus.pipes").read_text(encoding="utf-8").count("|bayesseq|") == 300
    assert run("convert", "--help").count("pipes") == 2
    assert "pipes" in run("inspect", "crowd.txt", "--from", "tubes")


@pytest.mark.parametrize("name", [name for name in FORMATS if name != OWN])
def test_the_registry_the_formats_and_the_manual_agree(name):
    found = format_of(name)
    assert (name in writable()) == bool(found.to_objects or found.to_bytes or found.to_folder)
    (row,) = (line for line in (ROOT / "docs" / "tools.md").read_text("utf-8").split("\n") if f"| `{name}` |" in line)
    assert ("| yes |" in row, "extra" in row) == (name in writable(), FORMATS[name].extra is not None)


@pytest.mark.parametrize("command", ["aggregate", "convert"])
@pytest.mark.parametrize("name", ["CSV", "inception", "pubtator"])
def test_a_format_that_is_only_read_is_refused_by_the_name_that_was_typed(run, command, name):
    assert f'"{name}" can be read, but not written' in run(command, CROWD, "--to", name, status=2).output
