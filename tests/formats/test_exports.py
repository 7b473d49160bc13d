import contextlib
import copy
import csv
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

import pytest

from bayesseq import BayesseqError, InputError, aggregate, convert, inspect
from tests.formats.exports import ANSWERS, EXPECTED, EXPORTS, answers, save


def expected(name):
    if name == "webanno":  # the three sentences are one document
        return [{who: [span for record in EXPECTED for span in record[who]] for who in ANSWERS}]
    return EXPECTED


def is_table(name):
    return name.endswith((".csv", "job.tsv"))


def retabled(name, text, change=lambda rows: rows, **dialect):
    if not is_table(name):
        return text
    separator, stream = "," if name.endswith(".csv") else "\t", io.StringIO()
    rows = list(csv.reader(io.StringIO(text), delimiter=separator))
    csv.writer(stream, **{"delimiter": separator, **dialect}).writerows(change(rows))
    return stream.getvalue()


def is_text(name):
    return re.fullmatch(r"\w+/d\d\.txt|meta\.json", name)


WAYS = {
    "clean": lambda name, text: text,
    "byte-order mark": lambda name, text: text.encode("utf-8-sig"),
    "utf-16": lambda name, text: text.encode("utf-16"),
    "crlf": lambda name, text: text.replace("\n", "\r\n"),
    "cr": lambda name, text: text.replace("\n", "\r"),
    "gzip": lambda name, text: gzip.compress(text.encode()),
    "no final newline": lambda name, text: text.rstrip("\n"),
    "blank lines": lambda name, text: text if is_text(name) else f"\n\n{text}\n \n",
    "title": lambda name, text: text if is_text(name) else f"Labels of March\n\n{text}",
    "semicolons": lambda name, text: retabled(name, text, delimiter=";"),
    "tabs": lambda name, text: retabled(name, text, delimiter="\t"),
    "all quoted": lambda name, text: retabled(name, text, quoting=csv.QUOTE_ALL),
    "empty rows": lambda name, text: retabled(name, text, lambda rows: [r for x in rows for r in (x, [""] * len(x))]),
    "header case": lambda name, text: retabled(name, text, lambda r: [[f" {h.title()}" for h in r[0]], *r[1:]]),
    "index column": lambda name, text: retabled(name, text, lambda r: [[k or "", *x] for k, x in enumerate(r)]),
    "key case": lambda name, text: (
        text if is_table(name) or is_text(name) else re.sub(r'"\w+":', lambda key: key[0].upper(), text)
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_in_every_way_of_saving_gives_the_same_answers(name, way, tmp_path):
    folder = save(tmp_path / "job", {file: WAYS[way](file, text) for file, text in EXPORTS[name].items()})
    assert answers(convert(folder, to="jsonl")) == expected(name)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_archive_and_the_files_by_name_give_what_the_folder_does(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "job.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file, text in (EXPORTS[name] | {"__MACOSX/._x": "\0", "README.md": "Our labels."}).items():
            archive.writestr(f"inner/{file}", text)
    named = [save(tmp_path, EXPORTS[name]) / file for file in EXPORTS[name] if file != "meta.json"]
    assert answers(convert(tmp_path / "job.zip", to="jsonl")) == answers(convert(named, to="jsonl")) == expected(name)
    assert list(inspect(named).formats) == [name.split()[0]]


def test_a_workbook_is_a_table(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for row in [["March"], [], *csv.reader(io.StringIO(EXPORTS["table of spans"]["job.csv"]))]:
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(tmp_path / "job.xlsx")
    assert answers(convert(tmp_path / "job.xlsx", to="jsonl")) == EXPECTED


def test_an_archive_stays_inside_itself(tmp_path):
    secret = save(tmp_path, {"outside.txt": "Ana"}) / "outside.txt"
    link = zipfile.ZipInfo("kim/d.txt")
    link.external_attr = 0o120777 << 16
    for members, cause in (
        ({"../escaped.jsonl": '{"text": "a", "label": []}'}, "points outside"),
        ({link: str(secret), "kim/d.ann": ""}, "points outside"),
        ({"outside.ann": "T1\tPER 0 3\tAna"}, "is not beside it"),
        ({"big.jsonl": " " * 2**26}, "expands more than"),
    ):
        with zipfile.ZipFile(tmp_path / "job.zip", "w", zipfile.ZIP_BZIP2) as archive:
            for member, text in members.items():
                archive.writestr(member, text)
        with pytest.raises(InputError, match=cause):
            aggregate(tmp_path / "job.zip")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.zip", "outside.txt"]
    assert not (tmp_path.parent / "escaped.jsonl").exists()


ODD = [
    None,
    True,
    -1,
    0,
    3,
    2**70,
    1.5,
    "",
    " ",
    "O",
    "B-X",
    "²",
    "\ud83d",
    [],
    [[]],
    [None],
    [1, 2],
    {},
    {"a": 1},
    [{}],
]
PIECES = ['"', "\n", "\n\n", "\t", ",", " ", "[", "{", "}", "\\", "|", ";", "#", "-1", "9" * 30, "\0", "?", "²", "\r"]
PIECES += ["<", ">", "</", "&", "(", ")", ":", "=", "'", "]", "_"]


def damaged(text, chance):
    """Text with a few edits; JSON often stays JSON, with a value of another kind."""
    with contextlib.suppress(ValueError):
        whole = text.lstrip().startswith("[") or "\n" not in text
        values = [json.loads(text)] if whole else [json.loads(line) for line in text.splitlines()]
        if chance.random() < 0.7:
            parent = chance.choice(values)
            while True:
                key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
                if not (isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.8):
                    break
                parent = parent[key]
            parent[key] = copy.deepcopy(chance.choice(ODD))
            return "\n".join(map(json.dumps, values))
    for _ in range(chance.randint(1, 3)):
        place = chance.randint(0, len(text))
        text = text[:place] + chance.choice([*PIECES, ""]) + text[place + chance.choice([0, 1, 5, 10**4]) :]
    return text


def fuzz(name, folder, seeds):
    outcomes = set()
    for seed in seeds:
        chance, files = random.Random(seed), dict(EXPORTS[name])
        file = chance.choice(sorted(files))
        files[file] = damaged(files[file], chance)
        try:
            inspect(save(folder, files))
            convert(folder, to=chance.choice(["label-studio", "doccano", "prodigy", "huggingface", "counts"]))
            outcomes.add("result")
        except BayesseqError:
            outcomes.add("error")
    return outcomes


@pytest.mark.parametrize("name", EXPORTS)
def test_damage_gives_a_result_or_a_clear_error(name, tmp_path):
    assert fuzz(name, tmp_path, range(60)) == {"result", "error"}


REAL = {
    "doccano/crime-news/annotator.jsonl doccano/crime-news/expert.jsonl": (30, 2),
    "brat/four-annotators": (3, 4),
    "conll-folders/workers": (60, 45),
    "conll-multi/ner-mturk-answers.txt": (100, 29),
    "conll-multi/chinese-user-column.txt": (300, 1),
    "label-studio/hindi-pos-annotator1.csv label-studio/hindi-pos-annotator2.csv": (20, 2),
    "label-studio/medical.json": (10, 1),
    "doccano/v1.0-user-field.jsonl": (2, 2),
    "llm-strings": (177, 4),
    "prodigy/news-headlines.jsonl": (373, 1),
    "prodigy/relations.jsonl": (40, 1),
    "hf-datasets/tiny_fabner": (10, 1),
    "spacy-docbin/wikiann-tl.spacy": (820, 1),
    "webanno-tsv3/curiam": (2, 2),
    "webanno-tsv3/curiam/annotator-a": (2, 1),
    "label-studio/hindi-pos-annotator1.csv": (20, 1),
    "wrench/wikigold": (80, 16),
}


@pytest.mark.parametrize("names", REAL)
def test_real_exports_aggregate_as_typed(names, real_data):
    paths = [real_data.parent / "formats" / name for name in names.split()]
    if not paths[0].exists():
        pytest.skip("the real exports are not beside the real data")
    consensus = aggregate(paths)
    assert (consensus.summary.records, consensus.summary.sources) == REAL[names]
    if REAL[names][1] == 1:
        given = [
            [span for spans in r.get("annotations", {}).values() for span in spans] for r in convert(paths, to="jsonl")
        ]
        assert [[[s["start"], s["end"], s["label"]] for s in record["spans"]] for record in consensus] == given


if __name__ == "__main__":  # python -m tests.formats.test_exports FIRST_SEED LAST_SEED
    for export in EXPORTS:
        slowest = 0
        for each in range(int(sys.argv[1]), int(sys.argv[2])):
            with tempfile.TemporaryDirectory() as scratch:
                began = time.process_time()
                try:
                    fuzz(export, Path(scratch), [each])
                except Exception as fault:
                    fault.add_note(f"{export}, seed {each}")
                    traceback.print_exception(fault, limit=-2)
                slowest = max(slowest, time.process_time() - began)
        print(f"{export}: the slowest took {slowest:.2f} s")
