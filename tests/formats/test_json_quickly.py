"""An array that is parsed in runs gives what it gives an object at a time."""

import json

import pytest

from bayesseq import InputError, Notes
from bayesseq.formats import json_quickly, json_stream

ODD = ["{", "}, {", "]]]", '"', "\\", '\\"', "a: b", "é", "\ud800", 10**30, float("inf"), [{}, {"a": [{}]}]]


def objects_of(text):
    try:
        return list(json_stream.read_objects(iter([text[:700], text[700:]]), "in", Notes()))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("layout", [{}, {"indent": 1}, {"separators": (",\r", ":")}])
@pytest.mark.parametrize(
    "last",
    [
        *(json.dumps({"odd": each}) for each in ODD),
        '{"a": {"b": 1, "b": 2}}',
        '{"a": "\\u003a", "b": 1, "b": 2}',
        '{"a": "]]]]\\\\", "b": ' + "[" * 101 + "]" * 101 + "}",
        '{"a": "\\"' + "[" * 101 + '"}',
        '{"a": 1,}',
        '{"a": 1',
    ],
)
def test_runs_change_nothing(layout, last, monkeypatch):
    tasks = json.dumps([{"id": k, "parts": [{"a": k}, {"b": "x" * k}]} for k in range(40)], **layout)[1:-1]
    text, runs, quick = f"[{tasks}, {last}, {tasks}]", [], json_stream.quick_objects
    monkeypatch.setattr(json_quickly, "RUN", 200)
    monkeypatch.setattr(json_stream, "quick_objects", lambda *given: runs.append(found := quick(*given)) or found)
    found = objects_of(text)
    assert any(runs)
    monkeypatch.setattr(json_stream, "quick_objects", lambda *given: None)
    monkeypatch.setattr(json_stream, "quick_object", lambda line: None)
    assert found == objects_of(text)


def test_depth_counts_no_bracket_in_a_string():
    for each in ODD:
        assert json_quickly.depth_of(json.dumps([[str(each)], {"\\": [[str(each)]]}]).encode()) == 4
