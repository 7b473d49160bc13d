"""What language models and taggers give."""

import json

import pytest

from bayesseq import InputError, Notes
from bayesseq.formats.choices import Choices
from bayesseq.formats.reading import load
from tests.formats.exports import completion, jsonl, save

TEXT = "Rose petals fell as Rose Ré left Oslo, twice"
ROSE, OSLO = [20, 27, "PER"], [33, 37, "LOC"]


def spans_of(read, reply, key="entities", text=TEXT, **options):
    lines = [{"text": text, key: reply}, {"text": "Bo", key: [["Bo", "PER"]]}]
    return read({"m.jsonl": jsonl(lines)}, **options)[0].get("annotations", {}).get("m")


def piece(tag, word, start, end):
    return {"entity": tag, "score": 1.0, "index": 1, "word": word, "start": start, "end": end}


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([{"entity_group": "PER", "word": "rose", "start": 20, "end": 24}], [[20, 24, "PER"]]),
        ([{"entity_group": "PER", "word": "rose re", "start": 20, "end": 27}], [ROSE]),
        ([{"entity_group": "PER", "word": "[UNK]", "start": 25, "end": 27}], [[25, 27, "PER"]]),
        ([{"entity_group": "LOC", "word": "##lo", "start": 35, "end": 37}], [[35, 37, "LOC"]]),
        ([{"Text": "Rose", "Type": "PER", "BeginOffset": 20, "EndOffset": 24}], [[20, 24, "PER"]]),
        ([{"text": "Rose", "category": "PER", "offset": 20, "length": 4}], [[20, 24, "PER"]]),
        ([{"entity_type": "PER", "start": 20, "end": 27}], [ROSE]),
        (
            [
                {
                    "extraction_class": "PER",
                    "extraction_text": "Ms Ré",
                    "char_interval": {"start_pos": 20, "end_pos": 27},
                }
            ],
            [ROSE],
        ),
        ([{"extraction_class": "LOC", "extraction_text": "Oslo", "char_interval": None}], [OSLO]),
        (
            [
                piece("B-PER", "Ro", 20, 22),
                piece("B-PER", "##se", 22, 24),
                piece("I-PER", "Ré", 25, 27),
                piece("O", "left", 28, 32),
                piece("I-LOC", "Oslo", 33, 37),
            ],
            [ROSE, OSLO],
        ),
        ([{"text": "Oslo", "label": "LOC", "start": 33, "end": 38}], [OSLO]),
        ([{"text": "Oslo", "label": "LOC", "start": 3, "end": 7}], [OSLO]),
        ([{"text": "Oslo", "label": "LOC", "start": 28, "end": 37}], [OSLO]),
        (
            [piece("B-PER", "Rose", None, None), piece("I-PER", "R", None, None), piece("I-PER", "##é", None, None)],
            [ROSE],
        ),
        ([["Rose", "O"], ["Rose", "B-PER"], ["Ré", "I-PER"], ["Oslo", "B-LOC"]], [ROSE, OSLO]),
        ({"PER": ["Rose Ré"], "OTHER_ENTITY": [], "reasoning": "A name."}, [ROSE]),
        ({"labels": [], "entities": [{"text": "Oslo", "label": "LOC"}]}, [OSLO]),
        ({"error": None, "result": None}, None),
        ({"entities": None}, None),
        ({"PER": [], "LOC": "Oslo", "ORG": []}, [OSLO]),
        ({"text": TEXT, "category": "news", "LOC": ["Oslo"]}, [OSLO]),
        ([["Oslo", "U-Bahn"], ["Rose Ré", "B-cell"]], [[20, 27, "B-cell"], [33, 37, "U-Bahn"]]),
        ([{"text": "Rome", "label": "LOC", "start": 33, "end": 37}], None),
    ],
    ids=range(23),
)
def test_offsets_win_where_they_hold_the_string_or_a_program_gave_them(items, expected, read):
    assert spans_of(read, items) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Sure:\n```xml\nRose petals fell as <PER>Rose</PER> Ré left Oslo, twice\n```", [[20, 24, "PER"]]),
        ("Rose petals fell  as <PER>Rose</PER> Re left <LOC>Oslo</LOC> twice.", [[20, 24, "PER"], OSLO]),
        (
            "<answer>Rose petals fell as <ne type='PER'><X>Rose</X> Ré</ne> left Oslo, twice</answer>",
            [[20, 24, "X"], ROSE],
        ),
        ("<think>Is <PER>Rose</PER> one? [1]</think>Rose petals fell as [Rose Ré](PER) left Oslo, twice", [ROSE]),
        ("<LOC>Oslo</LOC>, <PER>Rose Ré</PER>", [ROSE, OSLO]),
        (TEXT, []),
        ("Rose petals fell as <PER>Rose Ré</PER> le", None),
        ("Rose petals fell as <PER>Rose Ré left Oslo, twice", None),
        (f"Text: {TEXT}\nPER: Rose Ré; Oslo.\nORG: none", [ROSE, [33, 37, "PER"]]),
        ("Here they are:\n**PER:**\n- Rose Ré\n\n**LOC:**\n1. Oslo", [ROSE, OSLO]),
        ('PER: ["Rose Ré"]\nLOC: []', [ROSE]),
        ("Rose Ré: PER\nOslo: LOC", [ROSE, OSLO]),
        ("PER: None\nLOC: N/A", []),
        ("Sorry: that is not something I can do.", None),
        ("I found nothing that I could label.", None),
        ("", None),
        ('{"text": "Rose Ré", "label": "PER"}\n{"text": "Oslo", "label": "LOC"}', [ROSE, OSLO]),
        ('First [["Oslo", "PER"]], but rather [["Oslo", "LOC"]]', [OSLO]),
        ("[{'text': 'Rose Ré', 'label': 'PER'}, ('Oslo', 'LOC'),]", [ROSE, OSLO]),
        ('<json>[["Oslo", "LOC"]]</json><why>A city</why>', [OSLO]),
        ('[["Oslo", "LOC"]] [["Rose", "P', None),
        ("Rose Ré - PER\n- Oslo (LOC)\nMISC: None", [ROSE, OSLO]),
        ("| Entity | Type |\n|---|---|\n| Oslo | LOC |\nOthers: none", [OSLO]),
        ("### PER\n- Rose Ré\n### LOC:\n- Oslo\nNote: Oslo", [ROSE, OSLO]),
        ("Entity: Rose Ré\nType: PER\n\nEntity: Oslo\nType: LOC", [ROSE, OSLO]),
        ("All the names that I found: Rose Ré\nORG: None", None),
        ("I cannot help with this.\nReason: N/A", None),
        ("No named entities found.", []),
        ('{"entities": null}', None),
        ('[["Oslo", "LOC"], ["Rose Ré", "PER"]] and [["Oslo", "ORG"]]', None),
        (f"Original text: {TEXT}\nLOC: Oslo", [OSLO]),
        ("<body>Rose petals fell as Rose Ré left <LOC>Oslo</LOC>, twice</body>", [OSLO]),
        ("Place:\n- Oslo (a city)", [[33, 37, "Place"]]),
    ],
    ids=range(33),
)
def test_a_reply_in_prose_is_placed_or_is_no_vote(reply, expected, read):
    assert spans_of(read, reply, "response") == expected


def test_marks_that_the_text_itself_has_are_part_of_it(read):
    text = "See <b>Ana</b> at [home](there)"
    assert spans_of(read, "See <b><PER>Ana</PER></b> at [home](there)", "response", text) == [[7, 10, "PER"]]


def test_each_span_may_name_its_annotator_and_flags_map_other_keys(read):
    marks = [{"from": 20, "to": 27, "kind": "PER", "by": "kim"}, {"from": 33, "to": 37, "kind": "LOC", "by": "lee"}]
    files = {"a.jsonl": jsonl([{"body": TEXT, "marks": marks}])}
    with pytest.raises(InputError, match=r'keys "body", "marks".*--layer "marks" --column text="body".*"from", "to"'):
        read(files)
    columns = {"text": "body", "start": "from", "end": "to", "label": "kind", "source": "by"}
    assert read(files, layer="marks", columns=columns)[0]["annotations"] == {"kim": [ROSE], "lee": [OSLO]}


def test_a_batch_is_joined_to_its_texts_and_a_failed_request_is_no_vote(read):
    oslo = json.dumps({"entities": [{"text": "Oslo", "label": "LOC"}]})
    called, responded = completion("d", "m", None, "tool_calls"), completion("e", "m", None)
    called["response"]["body"]["choices"][0]["message"]["tool_calls"] = [{"function": {"arguments": oslo}}]
    output = [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": "LOC: Oslo"}]}]
    responded["response"]["body"] = {"model": "m", "status": "completed", "output": output}
    lines = [{"custom_id": "c", "response": None, "error": {"code": "batch_expired"}}, responded, called]
    lines += [completion("b", "m", oslo, "length"), completion("a", "m", oslo), completion("f", "m", "[]")]
    files = {"out.jsonl": jsonl(lines), "texts.jsonl": jsonl({"id": k, "text": f"Oslo {k}"} for k in "abcdef")}
    files["in.jsonl"] = jsonl([{"custom_id": "a", "url": "/v1/responses", "body": {"input": "Tag: Oslo a"}}])
    found = {record["id"]: record.get("annotations", {}).get("m") for record in read(files, "batch")}
    assert found == {name: [[0, 4, "LOC"]] for name in "ade"} | {"b": None, "c": None, "f": []}
    assert '2 x "m": refused' in read.said
    with pytest.raises(InputError, match="requests"):
        read(files)


def test_a_comma_may_belong_to_a_string(read):
    found = spans_of(read, "ORG: Acme, Inc., Bo\nSUM: 1,000", "response", "Acme, Inc., Bo paid 1,000")
    assert found == [[0, 10, "ORG"], [12, 14, "ORG"], [20, 25, "SUM"]]


def test_texts_may_keep_the_batchs_own_name_for_their_ids(read):
    files = {"t.jsonl": jsonl({"custom_id": k, "text": f"Oslo {k}"} for k in "21")}
    files["out.jsonl"] = jsonl(
        [completion("1", "m", "LOC: Oslo"), completion("2", "m", "[]"), completion("9", "m", "[]")]
    )
    assert [(r["text"], r["annotations"]["m"]) for r in read(files)] == [("Oslo 2", []), ("Oslo 1", [[0, 4, "LOC"]])]
    assert "1 x document without a text" in read.said


@pytest.mark.parametrize(
    "field",
    [
        {"answer": "City: Oslo"},
        {"output": "Ana left <b>Oslo</b>"},
        {"extractions": []},
        {"ents": [{"start": 40, "end": 44, "type": "X"}]},
    ],
    ids=str,
)
def test_a_field_of_ones_own_records_is_no_reply(field, read, tmp_path):
    record = {"id": 1, "text": "Ana left Oslo", **field}
    gold = record | {"spans": [{"start": 0, "end": 3, "label": "PER"}]}
    assert read({"a.jsonl": jsonl([gold])}) == [gold]
    path = save(tmp_path, {"a.jsonl": jsonl([record])}) / "a.jsonl"
    assert load(path, Notes(), Choices(), "text").records[0].fields == field
