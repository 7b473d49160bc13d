"""Lines that are scanned, and written a column at a time, give just what the parser and the plain writer give."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bayesseq import InputError, aggregate
from bayesseq.dataset import drafting
from bayesseq.formats.native_writer import as_object
from bayesseq.support.json_lines import json_line
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, GOLD, dump, load

WORDS = ["Ana", "left", "Oslo", ".", "é", "e\u0301", '"', "\\", "東京", "a b", "", "\u2028", "\ud800", "👩‍🔬", "O"]
TAGS = ["O"] * 6 + ["B-X", "I-X"] * 3 + ["I-Y", "E-X", "S-Y", "b_X ", "o", "B", None, "?"]
SPAN = st.tuples(st.integers(0, 9), st.integers(1, 4), st.sampled_from(["X", "X", "Y", " X", "é", ""]))


@st.composite
def records(draw):
    words = draw(st.lists(st.sampled_from(WORDS[:4] * 4 + WORDS), max_size=6))
    record = {"tokens": words} if draw(st.booleans()) else {"text": draw(st.sampled_from([" ", "  ", ""])).join(words)}
    size, answers = len(record.get("text", words)), {}
    for source in draw(st.lists(st.sampled_from(["kim", "lee", "é", " kim", 'a"b']), max_size=3, unique=True)):
        spans = [[a, min(a + n, size), label] for a, n, label in draw(st.lists(SPAN, max_size=3)) if a < size]
        tags = draw(st.lists(st.sampled_from(TAGS), min_size=len(words), max_size=len(words)))
        answers[source] = tags if "tokens" in record and draw(st.booleans()) else spans
    more = [{}, {}, {"doc": "d"}, {"meta": {"tokens": [1.5, None]}}, {"Tags": []}, {"reviewed": True}, {"id": 10**20}]
    more.append({"title": draw(st.sampled_from(WORDS))})
    return draw(st.sampled_from(more)) | record | {"annotations": answers}


def outcome(path, **options):
    try:
        found = aggregate(path, model="mv", **options)
    except InputError as error:
        return str(error)
    found.write(path.with_name("out"))
    assert path.with_name("out").read_bytes() == b"".join(map(json_line, found))
    arrays = {name: repr(value) for name, value in found.corpus.arrays().items()}
    given = [(each.where, as_object(each) | {"tokens": each.words()}) for each in found.inputs]
    return list(found), list(found.notes), found.notes.facts, found.corpus.vocabulary, arrays, repr(given)


def both(path, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drafting, "scan", lambda runs, gold, spellings: [])
        parsed = outcome(path, **options)
    return outcome(path, **options), parsed


@settings(max_examples=300)
@given(st.lists(records(), min_size=1, max_size=4), st.booleans(), st.sampled_from([(",", ":"), (" , ", " : ")]))
@example([{"text": "Ana left", "annotations": {"kim": [[3, 8, "X"]], "lee": [[0, 4, "X"]]}}] * 2, True, (",", ":"))
@example([{"tokens": ["a", "b"], "annotations": {"kim": ["I-X", "I-Y"]}}] * 3, True, (",", ":"))
def test_scanning_gives_what_parsing_does(tmp_path_factory, given, ascii_only, separators):
    path = tmp_path_factory.mktemp("lines") / "in.jsonl"
    first = {"id": "first", "tokens": ["Ana"], "annotations": {"kim": ["B-X"]}}
    lines = [json.dumps(each, ensure_ascii=ascii_only, separators=separators) for each in [first, *given, {"text": ""}]]
    path.write_bytes("\n".join(lines).encode(errors="backslashreplace"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayesseq.formats.of_objects.SAMPLE", 1)  # the lines after the sample stay as they were written
        scanned, parsed = both(path)
    assert scanned == parsed


@pytest.mark.parametrize(
    "answers",
    [
        '{"k": [[0.0, 1, "X"]]}',
        '{"k": [[0, 1e0, "X"]]}',
        '{"k": [[-1, 1, "X"]]}',
        '{"k": [[0, 99999999999, "X"]]}',
        '{"k": [[0, 1, "X", 0.5]]}',
        '{"k": [[0, 1, 7]]}',
        '{"k": [[0, 1]]}',
        '{"k": [[]]}',
        '{"k": [[0, 1, "X"], "O"]}',
        '{"k": ["O", [0, 1, "X"]]}',
        '{"k": null}',
        '{"k": [], "k": []}',
        '{"k": []}, "annotations": {"j": []}',
        '{"k": []}, "\\u0074okens": ["c"]',
        '{"k": []}, "meta": {"a": 1, "a": 2}',
        '{"k": []}, "meta": ' + "[" * 120 + "]" * 120,
        '{"k": []}, "text": "a b"',
        "[]",
    ],
)
def test_an_odd_line_is_left_to_the_parser(answers, monkeypatch, tmp_path):
    monkeypatch.setattr("bayesseq.formats.of_objects.SAMPLE", 1)
    plain = '{"tokens": ["a", "b"], "annotations": {"k": [[0, 1, "X"]]}}\n'
    (tmp_path / "in.jsonl").write_text(plain + f'{{"tokens": ["a", "b"], "annotations": {answers}}}\n' + plain)
    scanned, parsed = both(tmp_path / "in.jsonl")
    assert scanned == parsed


def test_usual_files_are_scanned_with_gold_and_layers_too(monkeypatch, tmp_path):
    counts, scan = [], drafting.scan
    monkeypatch.setattr(drafting, "scan", lambda *given: counts.append(found := scan(*given)) or found)
    flat = [{"id": f"flat{k}", "text": "Bank of Oslo", "annotations": {"x": [[8, 12, "LOC"]]}} for k in range(300)]
    for lines, options in ((load(CROWD), {"gold": load(GOLD)[:20]}), ([*nested_crowd()[0], *flat], {})):
        scanned, parsed = both(dump(tmp_path / "in.jsonl", lines), **options)
        assert scanned == parsed
        assert sum(len(each.numbers) for each in counts[-1]) > 250


@pytest.mark.parametrize("more", [{}, {"reviewed": False}, {"reviewed": True}, {"reviewed": "mine", "doc": 1}])
def test_a_text_that_gold_decided_is_written_as_the_plain_writer_does(more, tmp_path):
    lines = [more | {"id": k, "text": f"Ana {k}", "annotations": {"kim": [[0, 3, "PER"]]}} for k in range(2)]
    scanned, parsed = both(dump(tmp_path / "in.jsonl", lines), gold=[{"id": 0, "text": "Ana 0", "spans": []}])
    assert scanned == parsed
    assert scanned[0][0]["reviewed"]


def test_the_first_fault_of_a_file_is_the_one_that_is_named(tmp_path):
    lines = [{"id": k, "tokens": ["Ana"], "annotations": {"kim": ["O"] * (1 + (k == 4))}} for k in range(1200)]
    path = dump(tmp_path / "in.jsonl", lines)
    path.write_text(path.read_text() + '{"id": ')
    assert "line 5:" in outcome(path)


def test_a_note_on_joined_files_names_the_first_place(tmp_path):
    lines = [{"id": k, "tokens": [f"w{k}"]} for k in range(5)]
    one = dump(tmp_path / "one.jsonl", [each | {"annotations": {"kim": ["B-X"]}} for each in lines])
    two = dump(tmp_path / "two.jsonl", [each | {"annotations": {"lee": ["I-X"]}} for each in reversed(lines)])
    assert [note.first for note in aggregate([one, two], model="mv").notes.repairs] == [f"{two}, line 1"]


def test_a_field_that_ends_in_half_an_emoji_is_copied(tmp_path):
    given = [{"title": title, "tokens": ["Ana"], "annotations": {"kim": ["B-X"]}} for title in ("whole", "cut \ud83d")]
    (path := tmp_path / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in given))
    outcome(path)
    assert [each["title"] for each in load(tmp_path / "out")] == ["whole", "cut \ud83d"]
