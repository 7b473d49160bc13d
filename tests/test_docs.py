import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bayesseq
from bayesseq.labellers.registry import KINDS
from bayesseq.labellers.sources_file import settings_in
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)), {})
    assert capsys.readouterr().out


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    pytest.importorskip("spacy")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert {"label", "aggregate", "train", "export"} <= {command.split()[1] for command, _ in steps}
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in steps:
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert set(shown.splitlines()) <= set((done.stdout + done.stderr).splitlines()), done.stderr
    (excerpt,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert all(table in (ROOT / "data/sources/sources.toml").read_text() for table in excerpt.split("\n\n"))


def test_the_readmes_first_commands_run(run):
    shutil.copytree(ROOT / "data", "data")
    commands = re.search(r"```sh\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1]
    for line in commands.splitlines():
        run(*line.partition("#")[0].split()[1:])
    assert bayesseq.predict(["Ana Okabe flew to Oslo."], "tagger")[0]["tags"][:2] == ["B-PER", "I-PER"]


@pytest.mark.parametrize("name", ["label.md", "label-llm.md"])
def test_the_sources_files_that_are_shown_are_valid(name):
    (shown,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL)
    assert settings_in(tomllib.loads(shown), bayesseq.Notes())


def test_every_key_of_a_source_is_described():
    pages = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("label*.md"))
    assert [key for kind in KINDS.values() for key in resolve_name(kind).KEYS if f"| `{key}` |" not in pages] == []


def test_the_api_reference_is_what_the_docstrings_give():
    builder = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    built = builder["build"]()
    assert builder["PAGE"].read_text(encoding="utf-8") == built, "run python docs/build_api.py"
    assert all(f"### {name}\n" in built for name in bayesseq.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    for name in re.findall(r"`([\w/]+/(?:\w+\.py)?)`", page.read_text(encoding="utf-8")):
        is_source = name.endswith(".py") or page.name == "contributing.md"
        assert not is_source or (ROOT / name).exists() or (ROOT / "bayesseq" / name).exists(), name


def test_the_map_has_every_part_of_the_package():
    page = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    parts = {path.parent.name for path in (ROOT / "bayesseq").rglob("*/__init__.py")} - {"bayesseq"}
    assert [part for part in parts if f"{part}/`" not in page] == []
