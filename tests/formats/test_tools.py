"""Each format's own traps."""

import json
import sys

import pytest

from bayesseq import BayesseqError, InputError, Notes, convert, evaluate, inspect
from bayesseq.formats.choices import Choices
from bayesseq.formats.reading import load
from tests.formats.exports import EXPECTED, EXPORTS, TEXTS, annotation, answers, jsonl, save, tasks


def test_label_studio_tells_no_vote_from_an_empty_one(read):
    given = [
        annotation(0, "kim", was_cancelled=True, completed_by=1),
        annotation(1, "kim", completed_by=2),
        annotation(0, "kim", ground_truth=True, completed_by=3),
        annotation(0, "kim", completed_by=4, reviews=[{"accepted": False}]),
        annotation(0, "kim", completed_by=5, updated_at="2"),
        annotation(0, "lee", completed_by=5, updated_at="1"),
    ]
    given[1]["result"] += [{"type": "relation", "from_id": "a"}, {"type": "choices", "value": {"choices": ["x"]}}]
    task = tasks()[0] | {"annotations": given, "drafts": [annotation(0, "lee")]}
    task["predictions"] = [annotation(0, "lee", model_version="m")]
    first, second = read({"a.json": json.dumps([task, {"id": 9, "data": {"body": "Hi"}}])})
    assert answers([first, second]) == [
        {"2": [], "5": [("Ana Ré", "PER"), ("Oslo", "LOC")], "m": [("Ana", "PER"), ("Oslo", "LOC")]},
        {},
    ]
    assert len(first["spans"]) == 2
    assert "2 x skipped" in read.said


def region(start, end, text):
    value = {"start": start, "end": end, "text": text, "labels": ["X"]}
    return {"data": {"text": "e\u0301 👩‍👩‍👧 a\r\nb Oslo Oslo"}, "annotations": [{"result": [{"value": value}]}]}


@pytest.mark.parametrize(
    ("start", "end", "text", "said"),
    [
        (14, 18, "Oslo", ""),
        (17, 21, "Oslo", "utf-16"),
        (13, 17, "Oslo", "CRLF as one"),
        (8, 12, "Oslo", "graphemes"),
        (13, 19, " Oslo ", "trimmed"),
        (10, 14, "Oslo", "moved to the string"),
    ],
)
def test_the_covered_string_decides_the_unit(start, end, text, said, read):
    (record,) = read({"a.json": json.dumps([region(start, end, text)])})
    assert record["annotations"] == {"a": [[14, 18, "X"]]}
    assert said in read.said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps([region(14, 18, "Rome")]), 'says it covers "Rome"'),
        (json.dumps([{"data": {"text": "https://example.org/a.txt"}}]), "holds a link"),
        ('{"text": "Ana", "label": [[0, 9, "X"]]}', "--offsets"),
        ('{"tokens": ["Ana"], "ner_tags": [1]}', "--tag-names"),
        ('{"id": 1, "entities": [["Ana", "PER"]]}', "no other input has that id"),
        ("task,worker,label\nd7:2,kim,B-LOC\n", "--column id=doc --column position=place"),
        ("id,token,worker,label,position\n1,a,kim,O,0\n1,a,kim,B-X,0\n", "line 3.*another tag"),
        ('id,text,start,end,label\n1,"Ana,0,3,X\n', "line 2.*cannot be read"),
        ("a O O\nb O O\nc O\nd O O\n", "line 3.*2 columns"),
        ("Dear all,\nthe labels follow.\n", "not recognised"),
        (EXPORTS["webanno"]["annotation/job.txt/kim.tsv"].replace("note|value", "a|b").replace("*", "x"), "--layer"),
    ],
    ids=range(11),
)
def test_a_message_names_the_cause_or_the_choice(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read({"export": content})


def test_doccano_offsets(read):
    def first(spans, **options):
        return answers(read({"k.jsonl": jsonl([{"text": "🙂🙂 Ana left Oslo", "label": spans}])}, **options))[0]["k"]

    both = [("Ana", "X"), ("Oslo", "X")]
    assert first([[5, 8, "X"], [14, 18, "X"]]) == first([[3, 6, "X"], [12, 16, "X"]]) == both
    assert "code-points" in read.said
    assert first([[3, 5, "X"]], offsets="code-points") == [("An", "X")]


def test_doccano_idle_and_half_done_members(read):
    def member(done):
        return jsonl({"id": n, "text": f"Ana {n}", "label": [[0, 3, "X"]] * (n < done)} for n in range(10))

    files = {"kim.jsonl": member(10), "lee.jsonl": member(4), "sam.jsonl": member(9), "admin.jsonl": member(0)}
    assert answers(read(files))[-1] == {"kim": [("Ana", "X")], "sam": []}
    assert 'idle, having marked nothing: "admin"' in read.said
    assert list(answers(read(files, empty="unread"))[-1]) == ["kim"]
    assert len(answers(read(files, empty="nothing"))[-1]) == 4


def test_prodigy_decisions(read):
    ana, oslo = {"start": 0, "end": 3, "label": "PER"}, {"start": 9, "end": 13, "label": "LOC"}
    lines = [
        {"_annotator_id": "a", "answer": "ignore", "spans": [ana]},
        {"_annotator_id": "b", "answer": "reject", "spans": [ana]},
        {"_annotator_id": "c", "answer": "accept", "spans": [ana], "_timestamp": 9},
        {"_annotator_id": "c", "answer": "accept", "spans": [oslo], "_timestamp": 1},
        {"_annotator_id": "d", "answer": "accept", "spans": [oslo], "_is_binary": True},
        {"_annotator_id": "d", "answer": "reject", "spans": [ana], "_is_binary": True},
        {"_annotator_id": "e", "answer": "accept", "spans": [oslo], "versions": [{"sessions": ["f"], "spans": []}]},
    ]
    (record,) = read({"db.jsonl": jsonl({"text": "Ana left Oslo", "_input_hash": 4} | line for line in lines)})
    assert record["annotations"] == {"c": [[0, 3, "PER"]], "d": ["O", None, "B-LOC"], "f": []}
    assert record["spans"] == [oslo]


def test_brat_fragments(read):
    marks = "T1\tPER 0 3;4 6\tAna Ré\nT2\tX 0 3;12 16\tAna Oslo\nR1\tIn Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes T1\tok\n"
    (record,) = read({"kim/d.ann": marks, "kim/d.txt": "Ana\r\nRé left Oslo"})
    assert answers([record]) == [{"kim": [("Ana", "X"), ("Ana\r\nRé", "PER"), ("Oslo", "X")]}]
    assert "1 x discontinuous" in read.said


def test_brat_documents_that_nobody_opened_stay_apart_though_their_texts_are_equal(read):
    files = {f"kim/d{n}.txt": f"Ana left {n}" for n in range(6)} | {
        f"kim/d{n}.ann": "T1\tPER 0 3\tAna\n" for n in range(6)
    }
    records = read(files | {"kim/e1.txt": "Thanks", "kim/e2.txt": "Thanks", "kim/annotation.conf": ""}, "kim")
    assert answers(records) == [{"kim": [("Ana", "PER")]}] * 6 + [{}] * 2
    assert "no overlap" not in read.said


def test_webanno_cells_and_projects(tmp_path):
    rows = "1-1\t0-3\ta\\_b\tX|Y[1]\n1-2\t4-8\tleft\tY[1]\n1-2.1\t5-8\teft\tZ\\|z\n1-3\t9-10\tc\tX\n1-4\t11-12\td\t*\n"
    text = "#FORMAT=WebAnno TSV 3.3\n#T_SP=custom.M|kind\n\n\n#Text=a\\_b left\n#Text=c d\n" + rows
    states = {"annotation_documents": [{"name": "d", "user": "lee", "state": "IGNORE"}]}
    names = ["annotation/d/kim", "annotation/d/lee", "annotation/d/INITIAL_CAS", "curation/d/CURATION_USER", "source/d"]
    save(tmp_path, {f"{name}.tsv": text for name in names} | {"exportedproject.json": json.dumps(states)})
    (record,) = convert(tmp_path, to="jsonl")
    assert answers([record]) == [{"kim": [("a_b", "X"), ("a_b left", "Y"), ("eft", "Z|z"), ("c", "X")]}]
    assert len(record["spans"]) == 4


@pytest.mark.parametrize(
    "content",
    [
        "-DOCSTART- -X- -X- O\n\n# NN B-NP I-PER\n? . B-VP O\nOslo NNP B-NP I-LOC\n",
        "# id = 7\n1\t#\tS-PER\n2\t?\tO\n3\tOslo\tU-LOC\n",
        "#\tPER\n?\tO\nOslo\tLOC\n\nb\tO\nc\tO\nd\tO\n",
        "Word;Tag\n#;B-PER\n?;O\nOslo;B-LOC\n;\n",
    ],
)
def test_conll_layouts(content, read):
    assert answers(read({"k.txt": content}))[0] == {"k": [("#", "PER"), ("Oslo", "LOC")]}


def test_conll_copies_are_aligned_to_the_commonest(tmp_path):
    same = "Ana B-PER\nleft O\n\nNew B-LOC\nYork I-LOC\ntoday O\n"
    files = {f"{who}/d1.txt": same for who in "bc"} | {"b/d2.txt": "Hi O\n"}
    files["a/d1.txt"] = "Ana/PER B-PER\nleft O\nNew B-LOC\n I-LOC\nYork I-LOC\nto O\nday O\n"
    notes = Notes()
    first, _ = convert(save(tmp_path / "workers", files), to="jsonl", notes=notes)
    assert first["tokens"] == ["Ana", "left", "New", "York", "today"]
    assert first["annotations"]["a"] == [None, "O", "B-LOC", "I-LOC", "O"]
    assert [note.count for note in notes] == [1, 1, 1]
    scores = evaluate(
        tmp_path / "workers" / "a" / "d1.txt",
        save(tmp_path, {"g.txt": same.replace("\n\n", "\n")}) / "g.txt",
        join="id",
    )
    assert (scores.precision, scores.recall) == (1, 0.5)


def test_a_crowd_kit_table_takes_its_tokens_from_another_file(read):
    files = {
        "t.csv": "task,worker,label\n007:10,NA,B-X\n007:0,NA,O\n",
        "r.jsonl": jsonl([{"id": "007", "tokens": list("abcdefghijk")}]),
    }
    (record,) = read(files, columns={"id": "task", "position": "task"})
    assert (record["id"], record["annotations"]) == ("007", {"NA": ["O", *[None] * 9, "B-X"]})


def test_counts_in_a_spreadsheet(read):
    first, second = read({"c.csv": "Text;PER;LOC;Outside runs;Year\nAna left Oslo;1;1,0;1;2024\nHi;0;;;2025\n"})
    assert (first["counts"], first["outside_runs"], first["Year"]) == ({"PER": 1, "LOC": 1}, 1, "2024")
    assert second["counts"] == {"PER": 0, "LOC": None}
    (record,) = read({"c.csv": "text,worker,PER\nAna,kim,1\nAna,lee,0\n"})
    assert record["annotations"] == {"kim": {"counts": {"PER": 1}}, "lee": {"counts": {"PER": 0}}}


def test_huggingface_numbers_take_the_names_given(read):
    files = {"k.jsonl": jsonl([{"tokens": ["a", "b", "c"], "pos_tags": [5, 5, 5], "ner_tags": [0, 1, -100]}])}
    assert read(files, tag_names="B-X,O")[0]["annotations"] == {"k": ["B-X", "O", None]}


def test_a_models_strings(read):
    text = "New York and York \u2013 Leeds, Yorkshire, York"
    replies = {
        "pairs": [["York", "A"], ["New York", "B"], ["Rome", "A"], ["shire", "A"]],
        "map": {"A": ["york-leeds"]},
        "raw": 'Sure!\n```json\n{"entities": [{"entity": "Leeds", "type": "A"}]}\n```',
        "empty": [],
        "refusal": "I cannot help with that.",
        "cut": '[{"entity": "Leeds", "ty',
    }
    files = {
        "m.jsonl": jsonl({"id": 1, "model": model, "entities": reply} for model, reply in replies.items()),
        "t.jsonl": jsonl([{"id": 1, "text": text}]),
    }
    assert read(files)[0]["annotations"] == {
        "pairs": [[0, 8, "B"], [13, 17, "A"], [38, 42, "A"]],
        "map": [[13, 25, "A"]],
        "raw": [[20, 25, "A"]],
        "empty": [],
    }
    assert '1 x "pairs": string that is not in the text' in read.said
    assert '1 x "pairs": string that is only part of a word' in read.said
    assert len(read(files, strings="in-order")[0]["annotations"]["pairs"]) == 2


def test_span_groups(tmp_path):
    spacy = pytest.importorskip("spacy")
    doc = spacy.blank("xx")(TEXTS[2])
    for name, token in {"rule": 0, "hmm": 2, "helper": 2}.items():
        doc.spans[name] = [spacy.tokens.Span(doc, token, token + 1, "PER")]
    doc.spans["silent"], doc.ents = [], [spacy.tokens.Span(doc, 4, 5, "LOC")]
    doc.spans["hmm"].attrs["aggregated"] = doc.spans["helper"].attrs["avoid_in_aggregation"] = True
    spacy.tokens.DocBin(docs=[doc]).to_disk(tmp_path / "d")
    assert answers(convert(tmp_path / "d", to="jsonl")) == [{"rule": [("Tarek", "PER")]}]
    assert answers(convert(tmp_path / "d", to="jsonl", layer="ents")) == [{"d": [("Lyon", "LOC")]}]


def test_a_missing_library_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BayesseqError, match="pip install pyarrow"):
        inspect(save(tmp_path, {"d.arrow": b"ARROW1\0\0"}))


def test_a_records_own_fields_do_not_make_it_another_tools(read):
    record = {"id": 1, "text": "Ana", "label": [[0, 1, "X"]], "entities": [["Ana", "Y"]], "annotations": {"k": []}}
    assert read({"r.jsonl": jsonl([record])}) == [record]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"entities": [], "response": "I cannot help with that."}, None),
        ({"entities": [], "error": "429"}, None),
        ({"entities": "No [ ] here, sorry."}, None),
        ({"entities": "```json\n[]\n```"}, []),
        ({"entities": {"PER": ["Ana"], "ORG": None}}, [[0, 3, "PER"]]),
        ({"entities": {"Ana": "PER"}}, [[0, 3, "PER"]]),
        ({"entities": 'See [1] and [this]: [["Ana", "PER"]]'}, [[0, 3, "PER"]]),
    ],
)
def test_a_failed_reply_is_no_vote_and_a_usable_one_is_read(reply, expected, read):
    lines = [{"text": "Ana left"} | reply, {"text": "Bo", "entities": [["Bo", "PER"]]}]
    assert read({"m.jsonl": jsonl(lines)})[0].get("annotations", {}).get("m") == expected


@pytest.mark.parametrize(
    "content",
    [
        "token\tgold\tkim\nAna\tB-X\tO\nleft\tO\tB-Y\n",
        jsonl([{"tokens": ["Ana", "left"], "gold_tags": ["B-X", "O"], "kim": ["O", "B-Y"]}]),
        jsonl([{"text": "Ana left", "model": "kim", "gold": [["Ana", "X"]], "entities": [["left", "Y"]]}]),
    ],
)
def test_what_a_file_calls_gold_is_no_source(content, read, tmp_path):
    assert answers(read({"f": content})) == [{"kim": [("left", "Y")]}]
    assert evaluate(tmp_path / "f", tmp_path / "f").f1 == 0


def test_people_in_rows_stay_apart(read):
    rows = [{"tokens": ["a"], "ner_tags": [tag], "annotator": who} for who, tag in (("kim", "O"), ("lee", "B-X"))]
    assert answers(read({"d.jsonl": jsonl(rows)})) == [{"kim": [], "lee": [("a", "X")]}]
    read({"t.csv": "id, text, by, start, end, label\n1, Ana, kim, 0, 3, X\n1, Ana, lee, 0, 3, Y\n"})
    assert "--column source=" in read.said
    assert "trimmed" not in read.said


@pytest.mark.parametrize(
    "content", ["Yesterday I met Ana\n", "Plan B\nVitamin E\nThe I-95\n", "Hello, text, world\nAna left\n"]
)
def test_prose_for_predict_is_not_taken_for_columns(content, tmp_path):
    records = load(save(tmp_path, {"t.txt": content}) / "t.txt", Notes(), Choices(), "text").records
    assert [record.text for record in records] == content.splitlines()


def test_records_under_a_title_that_looks_like_a_header(read):
    assert read({"r.txt": 'Text, source, label\n{"text": "Ana", "annotations": {"k": []}}\n'})[0]["annotations"] == {
        "k": []
    }


def minimal(region, **more):
    return json.dumps(
        [{"id": 1, "body": "Ana left Lake Tarn", "annotation_id": 3, "annotator": "kim", "kind": [region]} | more]
    )


def test_label_studio_keeps_the_offsets_of_a_selection_that_it_widened(read):
    found = read({"a.json": minimal({"start": 9, "end": 18, "text": "ke Ta", "labels": ["LOC"]})})
    assert answers(found) == [{"kim": [("Lake Tarn", "LOC")]}]


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ({"start": "/p[1]", "hypertextlabels": ["X"]}, "HTML"),
        ({"start": 0, "end": 3, "newlabels": ["X"]}, "not a span"),
    ],
)
def test_label_studio_regions_that_are_not_understood_are_not_found_nothing(region, cause, read):
    with pytest.raises(InputError, match=cause):
        read({"a.json": minimal(region)})


def test_label_studio_gets_a_taxonomy_back_and_a_guessed_to_name_is_told(tmp_path):
    value = {"start": 0, "end": 3, "text": "Ana", "taxonomy": [["Name", "PER"]]}
    path = save(tmp_path, {"a.json": minimal(value)}) / "a.json"
    for columns, name in (({}, "text"), ({"to_name": "t"}, "t")):
        (task,) = convert(path, to="label-studio", notes=(notes := Notes()), columns=columns)
        region = {"id": "0-0", "type": "taxonomy", "from_name": "kind", "to_name": name, "value": value}
        assert task["predictions"][0]["result"] == [region]
        assert any("to_name" in str(note) for note in notes) == (not columns)


def exported_by_doccano(numbers, spans, **more):
    return jsonl({"id": n, "text": f"Ana {n}", "label": spans, "Comments": [], **more} for n in numbers)


def test_doccano_members_keep_their_names_beside_our_metadata(read):
    files = {f"{who}.jsonl": exported_by_doccano([1], [[0, 3, who]], bayesseq_source="rules") for who in ("kim", "lee")}
    assert answers(read(files)) == [{"kim": [("Ana", "kim")], "lee": [("Ana", "lee")]}]


def test_doccano_approved_documents_without_spans_are_gold(tmp_path):
    files = {"kim.jsonl": exported_by_doccano([0, 1], [[0, 3, "X"]]), "lee.jsonl": exported_by_doccano([2, 3], [])}
    given = [{"id": n, "text": f"Ana {n}", "spans": [[0, 3, "X"]]} for n in range(4)]
    scores = evaluate(given, save(tmp_path, files | {"admin.jsonl": "\n"}))
    assert (scores.records, scores.precision) == (4, 0.5)


def test_dataturks_states_and_an_exclusive_end(read):
    def line(n, end, **about):
        annotation = [{"label": "PER", "points": [{"start": 0, "end": end, "text": "Ana"}]}]
        return {"content": f"Ana's {n}", "annotation": annotation, "metadata": {"last_updated_by": "kim", **about}}

    lines = [line(0, 2, status="done"), line(1, 3), line(2, 2, status="skipped"), line(3, 2, evaluation="INCORRECT")]
    assert answers(read({"a.json": jsonl(lines)})) == [{"kim": [("Ana", "PER")]}] * 2 + [{}, {}]


def test_ner_annotator_leaves_null_for_a_skipped_text(read):
    content = {"classes": ["PER"], "annotations": [None, ["Ana left", {"entities": [[0, 3, "PER"]]}]]}
    assert answers(read({"k.json": json.dumps(content)})) == [{"k": [("Ana", "PER")]}]


def test_python_source_is_not_run(read):
    with pytest.raises(InputError, match="no plain Python list"):
        read({"k.py": 'DATA = [("Ana", {"entities": print("ran")})]'})


def test_conllu_contractions_empty_nodes_and_a_file_without_names(read):
    rows = [("1-2", "al", "_"), ("1", "a", "_"), ("2", "el", "B-LOC|X=1"), ("2.1", "va", "_"), ("3", "Río", "I-LOC")]
    content = "# newdoc id = d\n# text = al Río\n" + "".join(
        f"{k}\t{word}" + "\t_" * 7 + f"\t{misc}\n" for k, word, misc in rows
    )
    (record,) = read({"k.conllu": content})
    assert (record["tokens"], record["doc"], answers([record])) == (
        ["a", "el", "Río"],
        "d",
        [{"k": [("el Río", "LOC")]}],
    )
    with pytest.raises(InputError, match="no attribute in MISC holds tags"):
        read({"k.conllu": content.replace("B-LOC|", "").replace("I-LOC", "_")})


def test_bioc_annotators_sentences_and_offsets_in_bytes(read):
    def mark(offset, length, text, who):
        return {
            "infons": {"type": "X", "annotator": who},
            "text": text,
            "locations": [{"offset": offset, "length": length}],
        }

    sentence = {"offset": 7, "text": "é é Oslo", "annotations": [mark(13, 4, "Oslo", "lee,sam")]}
    passages = [
        {"offset": 0, "text": "Ré Ré", "annotations": [mark(0, 3, "Ré", "kim")]},
        {"offset": 7, "sentences": [sentence]},
    ]
    found = read({"a.json": json.dumps({"PubTator3": [{"id": "1", "passages": passages}]})})
    assert answers(found) == [{"kim": [("Ré", "X")], "lee": [("Oslo", "X")], "sam": [("Oslo", "X")]}]


def test_pubtator_relations_and_texts_alone(read):
    texts = "7|t|Ana\n7|a|left Oslo\n"
    found = read({"k.txt": texts + "7\t9\t13\tOslo\tLOC\tQ1\tOslo\n7\tCID\tQ1\tQ2\n", "bare.txt": texts})
    assert answers(found) == [{"k": [("Oslo", "LOC")]}]
    assert "1 x relation" in read.said


@pytest.mark.parametrize(
    "record",
    [
        {"tokenized_text": ["Ana", "Ré", "left", "Oslo"], "ner": [[0, 2, "PER"], [3, 4, "LOC"]]},
        {"tokens": ["Ana", "Ré", "left", "Oslo"], "ner": [[0, 1, "PER"], [3, 3, "LOC"]], "annotator": "k"},
        {"text": "Ana Ré left Oslo", "tokens": ["Ana", "Ré", "left", "Oslo"], "ner": [[0, 2, "PER"], [3, 4, "LOC"]]},
        {
            "tokens": ["Ana", "Ré", "left", "Oslo", "."],
            "entities": [{"type": "PER", "start": 0, "end": 2}, {"type": "LOC", "start": 3, "end": 4}],
        },
    ],
    ids=range(4),
)
def test_spans_of_tokens_show_whether_their_end_is_included(record, read):
    assert answers(read({"k.jsonl": jsonl([record])})) == [{"k": [("Ana Ré", "PER"), ("Oslo", "LOC")]}]
    assert "a span's end is read as" in read.said


def test_every_list_in_python_source_is_read(read):
    pair = '("Ana {}", {{"entities": [(0, 3, "PER")]}})'
    assert len(read({"k.py": f"import spacy\nA = [{pair.format(1)}]\nA += [{pair.format(2)}]\nTYPES = ['PER']"})) == 2


def test_a_label_studio_control_may_have_any_name_and_a_wrong_layer_loses_nothing(read):
    files = {"a.csv": EXPORTS["label-studio csv"]["export.csv"].replace("ner", "context", 1)}
    assert answers(read(files, layer="nope")) == EXPECTED
    assert "--layer names no control" in read.said


def test_conllu_attributes_that_a_space_parts(read):
    files = {name: text.replace("Gloss=x|", "Gloss=x ") for name, text in EXPORTS["conllu"].items()}
    assert answers(read(files)) == EXPECTED


def test_bioc_from_inception_has_the_layer_as_its_type(read):
    layer = '<infon key="type">webanno.custom.Name</infon><infon key="value">'
    assert (
        answers(read({k: text.replace('<infon key="type">', layer) for k, text in EXPORTS["bioc"].items()})) == EXPECTED
    )


@pytest.mark.parametrize("places", [[(0, 3), (9, 13)], [(9, 13), (0, 3)], [(0, 3), (0, 3)], [(0, 8), (0, 3)]])
def test_label_studio_regions_come_sorted_and_distinct(tmp_path, places):
    """The first answer makes the kind of region known, so the second is read the quick way."""
    text = "Ana left Oslo"
    values = [{"start": a, "end": b, "text": text[a:b], "labels": ["X"]} for a, b in places]
    result = [{"value": value, "from_name": "ner", "to_name": "text"} for value in values]
    task = {"id": 1, "data": {"text": text}, "annotations": [{"completed_by": k, "result": result} for k in (1, 2)]}
    (path := tmp_path / "export.json").write_text(json.dumps([task]))
    (record,) = load(path, Notes(), Choices()).records
    assert [list(own.spans) for own in record.annotations.values()] == [sorted({(*own, "X") for own in places})] * 2
