"""Columns are told apart by what they hold."""

import numpy as np
import pytest

from bayesseq import InputError, evaluate
from tests.formats.exports import answers, jsonl, save, table

SENTENCES = [
    [("Ana", "B-PER"), ("Ré", "I-PER"), ("left", "O"), ("Oslo", "B-LOC"), ("in", "O"), ("1999", "O")],
    [("Bo", "B-PER"), ("saw", "O"), ("Lake", "B-LOC"), ("Tarn", "I-LOC"), (".", "O")],
]
SPANS = [[("Ana Ré", "PER"), ("Oslo", "LOC")], [("Bo", "PER"), ("Lake Tarn", "LOC")]]
ALONE = [{"k": spans} for spans in SPANS]


def rows(cells):
    return [[cells(s, k, word, tag) for k, (word, tag) in enumerate(own, 1)] for s, own in enumerate(SENTENCES, 1)]


def conll(cells, gap="\n", separator="\t"):
    return "".join("".join(separator.join(map(str, row)) + "\n" for row in own) + gap for own in rows(cells))


def csv(header, cells):
    return table(header.split(), [row for own in rows(cells) for row in own])


@pytest.mark.parametrize(
    "content",
    [
        conll(lambda s, k, word, tag: (500 + 6 * s + k, word, tag)),
        conll(lambda s, k, word, tag: (f"{s}-{k}", word, tag)),
        conll(lambda s, k, word, tag: (f"{s}-{k}", word, tag), gap=""),
        conll(lambda s, k, word, tag: (k, word, tag), gap=""),
        conll(lambda s, k, word, tag: (f"s{s}", word, tag), gap=""),
        conll(lambda s, k, word, tag: ("news/a", s, k, word, "NN", tag)),
        conll(lambda s, k, word, tag: (word, "0" if tag == "O" else tag)),
        conll(lambda s, k, word, tag: (tag, word)),
        conll(lambda s, k, word, tag: (word, tag, "1.0")),
        conll(lambda s, k, word, tag: (word, tag, "Q7" if s == 1 else "_")),
        "#\tsome/page\t[2010]\t\n" + conll(lambda s, k, word, tag: (k, word, tag, "B-LOC" if word == "Tarn" else "O")),
        table(["tokens", "ner_tags"], [[str(np.array(each)) for each in zip(*own, strict=True)] for own in SENTENCES]),
        conll(lambda s, k, word, tag: (word, "-".join(reversed(tag.split("-"))))),
        conll(lambda s, k, word, tag: (k, word, tag, *["-", "kim"] * (word == "Oslo"))),
        table(["text", "labels"], [map(" ".join, zip(*own, strict=True)) for own in SENTENCES]),
        table(
            ["text", "entity", "label"],
            [(" ".join(dict(own)), *span) for own, spans in zip(SENTENCES, SPANS, strict=True) for span in spans],
        ),
        csv("sentence_id word pos tag", lambda s, k, word, tag: (s, word, "NN", tag)),
        csv("sentence_id word POS tag", lambda s, k, word, tag: (s, word, k, tag)),
        csv("sentence_id word tag k", lambda s, k, word, tag: (s, word, "NN" if tag == "O" else "NNP", tag)),
        csv("sentence_id word label", lambda s, k, word, tag: (s, word, tag[2:] or "OTHER")),
        "```csv\n" + csv("sentence_id word label", lambda s, k, word, tag: (s, word, tag)) + "```\n",
        "| id | word | tag |\n|---|:---|---|\n" + conll(lambda s, k, word, tag: ("", s, word, tag, ""), "", " | "),
    ],
    ids=range(22),
)
def test_each_layout_gives_the_same_spans(content, read):
    assert answers(read({"k.txt": content})) == ALONE


def test_a_label_with_spaces_in_columns_that_spaces_part(read):
    content = conll(lambda s, k, word, tag: (word, "-X- _", tag.replace("PER", "Given name")), separator=" ")
    assert answers(read({"k.conll": content}))[0]["k"] == [("Ana Ré", "Given name"), ("Oslo", "LOC")]


def test_a_label_on_most_tokens_is_pointed_out(read):
    read({"k.csv": csv("id word label", lambda s, k, word, tag: (s, word, "PER" if word == "Ana" else "PLAIN"))})
    assert 'most tokens are "PLAIN"' in read.said


def layers(s, k, word, tag):
    return s, word, tag, tag + ".fine" * ("PER" in tag), "B-LOC" if word == "Tarn" else "O"


@pytest.mark.parametrize(
    ("name", "content", "listed"),
    [
        ("k.conll", conll(lambda *cells: layers(*cells)[1:]), "2,3"),
        ("k.csv", csv("id word coarse fine nested", layers), "coarse,fine"),
        (
            "k.jsonl",
            jsonl(
                dict(zip(["n", "tokens", "coarse", "fine", "nested"], map(list, zip(*own, strict=True)), strict=True))
                for own in rows(layers)
            ),
            "coarse,fine",
        ),
    ],
    ids=["conll", "table", "huggingface"],
)
def test_the_layers_of_one_annotation_vote_only_if_asked(name, content, listed, read):
    assert answers(read({name: content})) == ALONE
    assert "--layer" in read.said
    assert len(answers(read({name: content}, layer=listed))[0]) == 2


@pytest.mark.parametrize(
    "other",
    [
        lambda word, tag: tag.replace("LOC", "ORG"),
        lambda word, tag: "B-VERB" if word == "saw" else tag.replace("-", "-X"),
    ],
)
def test_columns_that_agree_somewhere_or_mark_other_places_are_sources(other, read):
    assert len(answers(read({"k.conll": conll(lambda s, k, word, tag: (word, tag, other(word, tag)))}))[0]) == 2


def test_gold_beside_a_prediction(tmp_path):
    content = conll(lambda s, k, word, tag: (word, "NN", tag, tag.replace("LOC", "PER")), separator=" ")
    path = save(tmp_path, {"run.txt": content}) / "run.txt"
    with pytest.raises(InputError, match="--gold-source"):
        evaluate(path, path)
    for more in ({}, {"drop_sources": ["column-3"]}, {"layer": "4"}):
        scores = evaluate(path, path, gold_source="column-3", **more)
        assert (scores.f1, scores.notes) == (0.5, [])
        assert not more or "against itself" in str(evaluate(path, path, **more).notes[0])


def test_a_workbook_is_read_from_the_sheet_that_has_a_table(read, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Mark each name on the next sheet."])
    for title in ("Kim", "Lee"):
        sheet = book.create_sheet(title)
        for row in [("id", "word", "tag"), *(row for own in rows(lambda s, k, *cells: (s, *cells)) for row in own)]:
            sheet.append(row)
    book.save(tmp_path / "book")
    assert answers(read({"k.xlsx": (tmp_path / "book").read_bytes()})) == ALONE
    assert '"Kim" was read' in str(read.notes.warnings)


def test_a_datasets_cache_is_no_source_and_its_rows_may_be_another_tools(read, tmp_path):
    datasets = pytest.importorskip("datasets")
    given = {"tokenized_text": [["Ana", "left"]], "ner": [[["0", "0", "PER"]]]}
    datasets.Dataset.from_dict(given).save_to_disk(str(tmp_path / "k"))
    datasets.load_from_disk(str(tmp_path / "k")).map(lambda row: {"size": 2})
    assert list((tmp_path / "k").glob("cache-*.arrow"))
    assert answers(read({}, "k")) == [{"k": [("Ana", "PER")]}]


def test_a_type_that_looks_like_a_tag_is_pointed_out(read):
    read(
        {"k.conll": conll(lambda s, k, word, tag: (word, tag.replace("B-PER", "B-O").replace("B-LOC", "B-LOC|B-ORG")))}
    )
    assert '"LOC|B-ORG", "O" look like tags' in read.said
