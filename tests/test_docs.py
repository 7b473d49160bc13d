import re
import runpy
import shutil

import pytest

import bayesseq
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
