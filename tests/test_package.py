import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import bayesseq
from tests.helpers import CROWD, ROOT

HEAVY = {"torch", "pyro", "transformers", "seqeval", "numba"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bayesseq", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}


def test_commands_import_only_what_they_use(tmp_path):
    assert not imported_by("--help") & {*HEAVY, "numpy"}
    assert imported_by("aggregate", CROWD, "-o", tmp_path / "out") & HEAVY == {"numba"}
    assert not imported_by("evaluate", tmp_path / "out", "--gold", tmp_path / "out") & HEAVY


def test_a_run_with_compiled_kernels_loads_neither_the_compiler_nor_what_it_does_not_use(tmp_path):
    program = "import sys\nfrom bayesseq.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    line = [sys.executable, "-c", program, "aggregate", CROWD, "-o", tmp_path / "out"]
    loaded = [set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()) for _ in range(2)][1]
    assert {"numba", "bayesseq.quality.ratings"} <= loaded
    assert not loaded & {"numba.np.linalg", "scipy.special", "numpy.f2py.f2py2e", "rich", "bayesseq.formats.tools.xmi"}


def test_every_public_name_is_there():
    assert [getattr(bayesseq, name).__name__ for name in bayesseq.__all__] == bayesseq.__all__


def test_kernels_run_when_no_cache_can_be_written():
    program = (
        "from bayesseq.support.compiling import kernel\n"
        "def double(x): return 2 * x\n"  # defined in no file, so numba has nowhere to cache it
        "print(kernel(double)(21))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "42\n"


@pytest.mark.parametrize(
    ("body", "said", "needs_compiler"),
    [
        ("return np.zeros(n)", "[0. 0.]", False),
        ("return np.zeros(-n)", "ValueError negative dimensions", False),
        ("np.zeros(3)[:] = np.zeros(n)", "ValueError cannot assign slice", True),
        ("return hash('abc' * n) == hash('abcabc')", "True", True),
    ],
)
def test_a_cached_kernel_acts_as_a_fresh_one_and_loads_the_compiler_only_if_it_must(
    tmp_path, body, said, needs_compiler
):
    (tmp_path / "program.py").write_text(
        "import sys, numpy as np\n"
        "from bayesseq.support.compiling import kernel\n"
        f"@kernel\ndef work(n): {body}\n"
        "try: print(work(2))\n"
        "except Exception as error: print(type(error).__name__, error)\n"
        "print(any(name in sys.modules for name in ('numba.np.arrayobj', 'numba.cpython.hashing')))\n"
    )
    runs = (subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True) for _ in range(2))
    (fresh, _), (cached, has_loaded) = map(str.splitlines, runs)
    assert fresh.startswith(said)
    assert (cached, has_loaded) == (fresh, str(needs_compiler))


def test_a_cached_kernel_is_parsed_only_for_a_new_one_that_calls_it(tmp_path):
    (tmp_path / "program.py").write_text(
        "import sys, numpy as np\n"
        "from bayesseq.support.compiling import kernel\n"
        "@kernel\ndef inner(n): return np.arange(n)\n"
        "@kernel\ndef outer(n): return inner(n).sum()\n"
        "import llvmlite.binding as llvm\n"
        "parse, parsed = llvm.parse_bitcode, []\n"
        "llvm.parse_bitcode = lambda code: parsed.append(code) or parse(code)\n"
        "print(inner(3), outer(4) if sys.argv[1:] else None, bool(parsed))\n"
        "print(len(inner.stats.cache_hits), len(outer.stats.cache_hits))\n"
    )
    line = [sys.executable, tmp_path / "program.py"]
    runs = [subprocess.check_output([*line, *more], text=True) for more in ([], ["outer"], ["outer"])]
    assert runs == ["[0 1 2] None False\n0 0\n", "[0 1 2] 6 True\n1 0\n", "[0 1 2] 6 False\n1 1\n"]


def test_the_wheel_holds_every_module(tmp_path):
    source = tmp_path / "source"
    for name in ("bayesseq", "cli", "models"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        os.path.relpath(os.path.join(folder, name), source)
        for folder, _, names in os.walk(source / "bayesseq", followlinks=True)
        for name in names
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True, capture_output=True
    )
    (wheel,) = (source / "dist").iterdir()
    assert {"bayesseq/cli/main.py", "bayesseq/models/__init__.py", "bayesseq/py.typed"} <= expected
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("bayesseq/")} == expected


def test_a_file_that_a_users_function_left_open_is_still_written(tmp_path):
    (tmp_path / "rule.py").write_text('log = open("log", "w")\ndef rule(text):\n    log.write(text)\n    return []\n')
    (tmp_path / "sources.toml").write_text('[own]\nfunction = "rule.py:rule"\n')
    (tmp_path / "texts.txt").write_text("Ana left Oslo\n")
    line = [sys.executable, "-m", "bayesseq", "label", "texts.txt", "--sources", "sources.toml", "-o", "-"]
    printed = subprocess.run(line, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert (tmp_path / "log").read_text() == "Ana left Oslo"
    assert "Ana left Oslo" in printed
