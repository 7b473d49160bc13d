"""One bad span or document is counted, and a file in no known format is described."""

import json

import pytest

from bayesseq import InputError, aggregate
from tests.formats.exports import answers, jsonl, save

TEXTS = ["Ana left Oslo", "Ana left Rome", "Ana left Bern"]
WRITERS = {
    "doccano": lambda text, spans: {"text": text, "label": spans},
    "prodigy": lambda text, spans: {"text": text, "answer": "accept", "spans": [edges(s) for s in spans]},
    "label-studio": lambda text, spans: {
        "data": {"text": text},
        "annotations": [
            {"result": [{"value": {"start": a, "end": b, "labels": [c] if c else []}} for a, b, c in spans]}
        ],
    },
    "llm": lambda text, spans: {"text": text, "entities": [edges(span) for span in spans]},
    "argilla": lambda text, spans: {"text": text, "annotation": [edges(s) for s in spans], "annotation_agent": None},
    "spacy-pairs": lambda text, spans: [text, {"entities": spans}],
    "sagemaker": lambda text, spans: {"source": text, "j": {"entities": [edges(s) for s in spans]}, "j-metadata": {}},
}
ANA = [0, 3, "PER"]


def edges(span):
    return dict(zip(("start", "end", "label"), span, strict=True))


@pytest.mark.parametrize("bad", [[40, 44, "X"], [13, 9, "X"], [-4, 3, "X"], [9, 13, None]], ids=str)
@pytest.mark.parametrize("tool", WRITERS)
def test_a_bad_span_is_counted_and_an_answer_of_bad_spans_is_no_vote(tool, bad, read):
    lines = map(WRITERS[tool], TEXTS, [[ANA, [9, 13, "LOC"]], [ANA, bad], [bad]])
    found = answers(read({"k.jsonl": jsonl(lines)}))
    assert found == [{"k": [("Ana", "PER"), ("Oslo", "LOC")]}, {"k": [("Ana", "PER")]}, {}]
    assert "line 2" in read.said


@pytest.mark.parametrize("tool", [tool for tool in WRITERS if tool != "spacy-pairs"])
def test_a_document_without_text_is_counted(tool, read):
    lines = map(WRITERS[tool], [None, TEXTS[0], ""], [[], [ANA], []])
    assert answers(read({"k.jsonl": jsonl(lines)}))[0] == {"k": [("Ana", "PER")]}
    assert "1 x document without a text" in read.said


def test_a_span_just_past_the_end_is_cut_back_and_a_file_of_bad_spans_is_refused(read):
    line = WRITERS["doccano"]
    assert answers(read({"k.jsonl": jsonl([line(TEXTS[0], [ANA, [9, 14, "LOC"]])])}))[0]["k"][1] == ("Oslo", "LOC")
    with pytest.raises(InputError, match="3 of the 3 spans"):
        read({"k.jsonl": jsonl(line(text, [[9, 24, "LOC"]]) for text in TEXTS)})
    read({"k.jsonl": jsonl(line(text, [[0, 2, "PER"]]) for text in TEXTS)})
    assert "end exclusive" in read.said


def test_a_brat_document_whose_text_changed_is_no_vote(read):
    files = {f"d{n}.txt": text for n, text in enumerate(["Ana left", "Ana ran", "Tom left"])}
    files |= {f"d{n}.ann": "T1\tPER 0 3\tAna\n" for n in range(3)}
    assert answers(read(files, "k")) == [{"k": [("Ana", "PER")]}] * 2 + [{}]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.xml", "<TEI><body><persName>Ana</persName></body></TEI>", r'XML with the elements "TEI", "body".*bioc'),
        ("a.txt", "Remark;Who\nAna and I left;kim\nBo and I ran;lee\n", r'2 columns.*"Remark".*--column text='),
        ("a.csv", "Remark,PER\nAna and I left,1\nTom and I ran,1\n", r'2 columns.*"Remark".*--column text='),
        ("a.pdf", b"%PDF-1.7\0\0\xff\xfe", "a PDF"),
        ("a.json", json.dumps({"examples": [{"text": "Ana left Oslo", "label": []}]}), r'under "examples"'),
        (
            "a.jsonl",
            jsonl([{"_input_hash": 1, "answer": "accept", "spans": [], "body": "Hi"}]),
            "nearest format is prodigy",
        ),
    ],
)
def test_a_file_in_no_known_format_is_described(name, content, said, read):
    with pytest.raises(InputError, match=said):
        read({name: content})


def test_labels_under_an_unknown_key_are_not_passed_over_in_silence(read, tmp_path):
    files = {"a.jsonl": jsonl([{"text": "Ana left", "marks": [{"begin": 0, "stop": 3, "tag": "PER"}]}])}
    read(files)
    assert 'the field "marks" may hold labels' in read.said
    with pytest.raises(InputError, match=r'--layer "marks"'):
        aggregate(save(tmp_path, files) / "a.jsonl")
