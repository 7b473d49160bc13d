import contextlib
import gzip
import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesseq
from bayesseq import InputError, aggregate
from bayesseq.core.records import Counts
from bayesseq.formats import text as text_module
from bayesseq.formats.reading import read_records
from bayesseq.support import limits
from bayesseq.support.notes import Notes
from tests.helpers import COUNTS, CROWD, dump, load, spans_of

RECORDS = load(CROWD)[:40]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CLEAN = "\n".join(LINES) + "\n"
SAVED = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    **{
        name: text.encode()
        for name, text in {
            "crlf": CLEAN.replace("\n", "\r\n"),
            "cr": CLEAN.replace("\n", "\r"),
            "no final newline": CLEAN.rstrip(),
            "blank lines": "\n \t\n" + CLEAN.replace("\n", "\n\n") + "\x1a",
            "title": "Crowd labels, March\n// exported\n" + CLEAN,
            "bracketed title": "[draft] crowd labels\n" + CLEAN,
            "fence": f"```json\n{CLEAN}```\n",
            "two marked files": "\ufeff" + CLEAN.replace("\n", "\n\ufeff", 1),
            "array": json.dumps(RECORDS),
            "indented array": json.dumps(RECORDS, indent=2),
            "indented records": "\n".join(json.dumps(record, indent=1, sort_keys=True) for record in RECORDS),
            "trailing commas": CLEAN.replace("]}}\n", "],}},\n"),
            "key case": CLEAN.replace('"tokens"', '"Tokens"')
            .replace('"id"', '"ID"')
            .replace('"annotations"', '"ANNOTATIONS "'),
            "tag case": CLEAN.replace('"B-', '"b-').replace('"O"', '" o"'),
            "decomposed": unicodedata.normalize("NFD", CLEAN),
        }.items()
    },
}


def read(*records):
    return read_records(list(records), Notes())


@pytest.mark.parametrize("chunk", [2**20, 64])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_result(way, chunk, tmp_path, monkeypatch):
    assert not CLEAN.isascii()
    monkeypatch.setattr(text_module, "_CHUNK", chunk)
    (tmp_path / "crowd").write_bytes(SAVED[way])
    found, expected = (json.dumps(list(aggregate(x)), ensure_ascii=False) for x in (tmp_path / "crowd", RECORDS))
    assert unicodedata.normalize("NFC", found) == expected


def test_a_guess_is_announced_however_late_it_is_needed_and_a_named_encoding_wins(tmp_path, monkeypatch):
    monkeypatch.setattr(text_module, "_CHUNK", 64)
    path = tmp_path / "crowd"
    path.write_bytes(('{"text": "Ana"}\n' * 50 + '{"text": "Łukasz", "annotations": {"k": []}}').encode("cp1250"))
    guessed, named = aggregate(path), aggregate(path, encoding="cp1250")
    (warning,) = guessed.summary.warnings
    assert (guessed[-1]["text"], "Windows-1252" in warning.what, warning.first[-7:]) == ("£ukasz", True, "line 51")
    assert (named[-1]["text"], named.summary.warnings) == ("Łukasz", [])
    path.write_bytes('{"text": "é", "annotations": {"k": []}}'.encode())
    assert aggregate(path, encoding="latin-1")[0]["text"] == "Ã©"


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_says_more_than_the_flag(marked, tmp_path):
    (tmp_path / "crowd").write_bytes('{"text": "Иван", "annotations": {"k": []}}'.encode(marked))
    assert aggregate(tmp_path / "crowd", encoding="cp1251")[0]["text"] == "Иван"


def test_another_alphabets_encoding_must_be_named(tmp_path):
    path = tmp_path / "crowd"
    path.write_bytes('\n{"text": "Иван пришёл", "annotations": {"k": [[0, 4, "PER"]]}}'.encode("cp1251"))
    with pytest.raises(InputError, match=r"line 2.*--encoding"):
        aggregate(path)
    assert aggregate(path, encoding="cp1251")[0]["spans"][0]["text"] == "Иван"


@pytest.mark.parametrize(
    "tags",
    [
        "B-X I-X I-X B-X O B-Y",
        "I-X I-X I-X B-X O I-Y",
        "B-X I-X E-X S-X O S-Y",
        "B-X I-X L-X U-X O U-Y",
        "B_X M_X E_X I_X O E_Y",
    ],
)
def test_every_tag_scheme(tags):
    (record,) = read({"tokens": list("abcdef"), "tags": tags.split()})
    assert record.labels.spans == [(0, 3, "X"), (3, 4, "X"), (5, 6, "Y")]


def test_bare_tags_span_objects_and_arrays():
    annotations = {
        "bare": np.array(["B", "I", "O"]),
        "object": [{"Start": "0", "end": 2.0, "label": " SPAN", "score": 1}],
        "tuple": ((np.int64(0), 2, "SPAN"),),
    }
    (record,) = read({"tokens": ("a", "b", "c"), "text": float("nan"), "annotations": annotations})
    assert [labels.spans for labels in record.annotations.values()] == [[(0, 2, "SPAN")]] * 3


def test_spans_win_over_tags():
    assert read({"tokens": ["a"], "tags": ["B-X"], "spans": []})[0].labels.spans == []


def test_counts():
    record = {
        "tokens": list("abc"),
        "counts": {"A": 1.0, "B": None},
        "outside_runs": 2,
        "annotations": {"k": {"counts": {}}},
    }
    (found,) = read(record)
    assert (found.counts, found.source_counts) == (Counts({"A": 1, "B": None}, 2), {"k": Counts({})})
    assert all(record.counts for record in read_records(COUNTS, Notes()))


def test_files_are_joined_by_id_across_units(tmp_path):
    one = dump(tmp_path / "one", [{"id": 7, "tokens": ["Ana", "left", "Oslo"], "annotations": {"a": [[2, 3, "LOC"]]}}])
    other = [
        {"id": "x", "text": "Hi", "annotations": {}},
        {"id": "7", "text": "Ana left Oslo", "annotations": {"b": [[9, 13, "LOC"]]}},
    ]
    consensus = aggregate([one, dump(tmp_path / "other", other)])
    assert [(record["id"], spans_of(record)) for record in consensus] == [(7, [(9, 13, "LOC")]), ("x", [])]
    assert consensus.summary.sources == 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_line_that_is_cut_inside_a_string_is_named_without_the_next(tmp_path, end):
    good = '{"text": "Oslo", "annotations": {"k": []}}'
    (path := tmp_path / "crowd.jsonl").write_bytes(end.join([good, '{"text": "Ana le', good]).encode())
    with pytest.raises(InputError, match="line 2 ends inside a string") as caught:
        aggregate(path)
    assert "Oslo" not in str(caught.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"tokens": ["a"], "annotations": {"k": ["O", "O"]}}', "2 tags for 1 tokens"),
        ('{"tokens": ["a"], "annotations": {"k": ["PER"]}}', "is not a tag"),
        ('{"tokens": ["a"], "annotations": {"k": [1]}}', "is not a tag"),
        ('{"tokens": ["a"], "annotations": {"k": [0, 1, "X"]}}', "looks like one span"),
        ('{"tokens": ["a"], "annotations": {"k": [[0, 2, "X"]]}}', "does not lie within"),
        ('{"tokens": ["a"], "annotations": {"k": [[0, 0, "X"]]}}', "does not lie within"),
        ('{"tokens": ["a"], "annotations": {"k": [[0.5, 1, "X"]]}}', "is not a span"),
        ('{"tokens": ["a"], "annotations": {"k": [[false, true, "X"]]}}', "is not a span"),
        ('{"tokens": ["a"], "annotations": {"k": [], "k": []}}', "occurs twice"),
        ('{"tokens": ["a"], "annotations": {"k": {"counts": {"X": -1}}}}', "0 or more"),
        ('{"tokens": ["a"], "annotations": {"k": {"counts": {"X": 20}}}}', "count of 20 and only 1 tokens"),
        ('{"tokens": ["a"], "annotations": [["O"]]}', "must map each source"),
        ('{"text": "ab", "spans": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}', "says it covers"),
        ('{"text": "ab", "tokens": ["c"]}', "not in the text"),
        ('{"tokens": "a b"}', "must be a list"),
        ('{"tokens": [1]}', "not a string"),
        ('{"id": [1], "tokens": []}', "neither text nor"),
        ('{"annotations": {}}', 'neither "tokens" nor "text"'),
        ('{"id": "first", "tokens": ["b"]}', "has other text"),
        ('{"id": "first", "tokens": ["a"], "annotations": {"k": ["B-X"]}}', "differ from those"),
        ('{"tokens": ["a"', "ends in the middle"),
        ("{'tokens': []}", "straight double quotes"),
        ('"tokens": ["a"]}', "is not a record"),
        ('{"tokens": [], "x": ' + "[" * 100 + "]" * 100 + "}", "nested more than 100"),
        ('{"x": ' + "[" * 100_000, "nested more than 100"),
        ('{"x": ' + "1" * 5000 + "}", "thousands of digits"),
        (json.dumps({"tokens": ["a"] * 501, "tags": [f"B-{n}" for n in range(501)]}), "more than 500 span types"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_names_the_file_the_line_and_the_cause(line, cause, tmp_path):
    path = tmp_path / "bad.jsonl"
    path.write_text('{"id": "first", "tokens": ["a"], "annotations": {"k": []}}\r\n\r\n' + line + "\n", newline="")
    with pytest.raises(InputError, match=rf"bad\.jsonl, line 3: .*{cause}"):
        read_records(path, Notes())


def test_input_at_the_limits_is_read(tmp_path):
    path = tmp_path / "deep"
    path.write_text('{"text": "' + "[" * 200 + '", "x": ' + "[" * 99 + "]" * 99 + "}")
    assert len(read_records(path, Notes())) == 1


@pytest.mark.parametrize("ending", ['"}', ""])
def test_a_record_past_the_size_limit_is_refused(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 2**20)
    (tmp_path / "large").write_text('{"text": "' + "a" * 2**22 + ending)
    with pytest.raises(InputError, match="larger than 1 MiB"):
        read_records(tmp_path / "large", Notes())
    (tmp_path / "many").write_text(json.dumps([{"text": "a" * 2**18}] * 16))
    assert len(read_records(tmp_path / "many", Notes())) == 16


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no records"),
        (b'[{"tokens": []},', "cut short"),
        (gzip.compress(CLEAN.encode())[:-30], "damaged"),
        (gzip.compress(b" " * 2**25), "expands more than 1,000 times"),
        ('{"text": "é"}\n'.encode() + b'{"text": "\xe9"}', "not UTF-8"),
    ],
    ids=range(5),
)
def test_broken_files(content, cause, tmp_path):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_records(tmp_path / "broken", Notes())


KEYS = st.sampled_from(
    ["id", "doc", "text", "tokens", "annotations", "tags", "spans", "counts", "start", "end", "label"]
)
ATOMS = (
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.sampled_from(["O", "B-X", "I", "a b", "", "²"])
)
VALUES = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@given(st.dictionaries(KEYS, VALUES, max_size=2), VALUES)
def test_any_record_gives_a_result_or_a_clear_error(fields, answer):
    with contextlib.suppress(InputError):
        assert len(aggregate({"text": "a b", "annotations": {"k": answer, "l": []}} | fields)) == 1


@given(st.lists(st.tuples(st.integers(0, 600), st.binary(max_size=3), st.integers(0, 3)), max_size=3))
def test_any_damage_to_a_file_gives_a_result_or_a_clear_error(tmp_path_factory, edits):
    content = bytearray("\n".join(LINES[:2]).encode())
    for position, added, removed in edits:
        content[position : position + removed] = added
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert 1 <= len(aggregate(path)) <= 2


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_long_text_in_another_script_needs_no_mark(encoding, tmp_path):
    (path := tmp_path / "crowd").write_bytes(f'{{"text": "{"北京很大" * 99}"}}\n'.encode(encoding) * 20)
    for named in (None, encoding, encoding[:6]):
        assert {record.text for record in read_records(path, Notes(), encoding=named)} == {"北京很大" * 99}


def test_windows_1252_whose_first_accent_ends_a_line_of_a_long_file(tmp_path, monkeypatch):
    (path := tmp_path / "crowd").write_bytes('Au café\n{"text": "São"}\n'.encode("cp1252"))
    monkeypatch.setattr(text_module, "_CHUNK", 4)
    assert read_records(path, Notes())[0].text == "São"


def test_utf_8_is_never_read_as_windows_1252(tmp_path, monkeypatch):
    (path := tmp_path / "crowd").write_bytes('{"text": "București"}\n'.encode() + '{"text": "café"}'.encode("cp1252"))
    with pytest.raises(InputError, match="line 2: the bytes here are not UTF-8"):
        read_records(path, Notes())
    with pytest.raises(InputError, match=r"line 1.*covers every file"):
        read_records(path, Notes(), encoding="ascii")
    path.write_bytes('{"text": "café"}'.encode())
    monkeypatch.setattr(text_module, "_CHUNK", 4)
    monkeypatch.setattr(text_module, "_HEAD", 10)  # so that the first chunk ends inside the letter
    assert read_records(path, Notes())[0].text == "café"


def test_a_line_break_in_a_workbooks_cell_is_one(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["text", "LOC"], ["To_x000D_\nOslo", 1]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert bayesseq.convert(tmp_path / "t.xlsx", to="jsonl")[0]["text"] == "To\r\nOslo"
