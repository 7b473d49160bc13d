import json
import os
import subprocess
import sys
import time

import pytest

from bayesseq import OutputError, aggregate
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.output import new_folder
from tests.helpers import CROWD, dump, load


def test_an_interrupted_write_leaves_the_old_file_whole(tmp_path):
    def records():
        yield {"id": 2}
        raise KeyboardInterrupt

    path = dump(tmp_path / "out.jsonl", [{"id": 1}])
    with pytest.raises(KeyboardInterrupt):
        write_jsonl(records(), path)
    assert load(path) == [{"id": 1}]
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_save_leaves_the_old_folder_whole(tmp_path):
    def save(content, interrupt):
        with new_folder(tmp_path / "model", {"format": "bayesseq-model"}) as draft:
            (draft / "file").write_text(content)
            if interrupt:
                raise KeyboardInterrupt

    save("old", interrupt=False)
    with pytest.raises(KeyboardInterrupt):
        save("new", interrupt=True)
    assert (tmp_path / "model" / "file").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_overwritten(link, tmp_path):
    path = target = dump(tmp_path / "crowd.jsonl", load(CROWD)[:3])
    if link:
        link(path, target := tmp_path / "alias")
    with pytest.raises(OutputError, match="overwrite the input"):
        aggregate(path).write(target)
    assert load(path) == load(CROWD)[:3]


def test_odd_values_are_written_as_valid_json_on_one_line(tmp_path):
    write_jsonl([{"a": "\ud800\u2028é", "b": [float("nan")], "c": 10**30}], tmp_path / "out")
    assert len((tmp_path / "out").read_text(encoding="utf-8").splitlines()) == 1
    assert load(tmp_path / "out") == [{"a": "\ud800\u2028é", "b": [None], "c": 10**30}]


@pytest.mark.parametrize(
    ("arguments", "stream", "mode"),
    [(["aggregate", "-", "-o", "x"], "stdin", "rb"), (["convert", "x", "--to", "jsonl"], "stdout", "ab")],
)
def test_nor_is_one_that_the_shell_redirects(arguments, stream, mode, tmp_path):
    path = dump(tmp_path / "x", load(CROWD)[:3])
    with open(path, mode) as file:
        command = [sys.executable, "-m", "bayesseq", *arguments]
        done = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **{stream: file})
    assert (done.returncode, "overwrite the input" in done.stderr) == (1, True)
    assert load(path) == load(CROWD)[:3]


@pytest.mark.parametrize("with_digests", [True, False])
def test_an_export_is_replaced_only_if_nobody_edited_it(with_digests, tmp_path):
    consensus, folder = aggregate(load(CROWD)[:3]), tmp_path / "brat"
    for _ in range(2):
        consensus.write(folder, to="brat")
        if not with_digests:
            manifest = json.loads((folder / "manifest.json").read_text())
            (folder / "manifest.json").write_text(json.dumps({key: manifest[key] for key in ("format", "files")}))
    file = min(folder.glob("*.ann"))
    file.write_text(edited := file.read_text().replace("T1", "T9"))
    os.utime(file, (time.time() + (-60 if with_digests else 60),) * 2)
    with pytest.raises(OutputError, match=f"{file.name} was changed"):
        consensus.write(folder, to="brat")
    assert file.read_text() == edited
