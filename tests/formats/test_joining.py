import json

import pytest

from bayesseq import InputError, aggregate, convert, evaluate, inspect, predict, train
from tests.formats.exports import EXPECTED, EXPORTS, TEXTS, annotation, answers, jsonl, save, tasks
from tests.helpers import spans_of


def paths(folder, files):
    return [save(folder, files) / name for name in files]


def test_formats_and_tokenisations_meet(tmp_path):
    files = {
        "people.json": json.dumps(
            [{"id": 2, "text": "Ana's  New-York", "ner": [{"start": 0, "end": 3, "labels": ["P"]}]}]
        ),
        "rule.conll": "other O\n\nAna's O\nNew B-L\n- I-L\nYork I-L\n",
        "model.jsonl": jsonl([{"text": "Ana 's New - York", "entities": [["york", "L"]]}]),
    }
    found = answers(convert(paths(tmp_path, files), to="jsonl"))
    assert found == [{"people": [("Ana", "P")], "rule": [("New-York", "L")], "model": [("York", "L")]}, {"rule": []}]
    assert "1 of 2 records are in more than one input" in inspect(paths(tmp_path, files)).facts[-1]


def test_equal_ids_of_other_texts_are_not_joined_and_that_is_said(tmp_path):
    files = {f"{word}.jsonl": jsonl([{"id": 1, "text": word, "label": [[0, 3, "X"]]}]) for word in ("one", "two")}
    consensus = aggregate(paths(tmp_path, files))
    assert [record["id"] for record in consensus] == [1, "1#2"]
    assert any("no overlap" in note.what for note in consensus.summary.warnings)
    with pytest.raises(InputError, match="has other text"):
        aggregate(paths(tmp_path, files), join="id")


def test_a_repeated_text_is_joined_once_for_each_copy(tmp_path):
    files = {"a.conll": "x B-A\n\nx B-B\n\ny O\n", "b.conll": "y O\n\nz O\n\nx B-A\n\nx B-B\n"}
    found = answers(convert(paths(tmp_path, files), to="jsonl"))
    assert found[:2] == [{who: [("x", label)] for who in "ab"} for label in "AB"]


@pytest.mark.parametrize(
    ("files", "sources"),
    [
        ({"a/all.jsonl": 0, "b/all.jsonl": 0}, ["a", "b"]),
        ({"w1/kim.jsonl": 0, "w2/kim.jsonl": 1, "w2/lee.jsonl": 1}, ["kim", "lee"]),
        ({"kim/1.jsonl": 0, "kim/2.jsonl": 1, "lee/1.jsonl": 0, "lee/2.jsonl": 1}, ["kim", "lee"]),
        ({"r1/a.jsonl": 0, "r1/b.jsonl": 0, "r2/a.jsonl": 0, "r2/b.jsonl": 0}, ["r1/a", "r1/b", "r2/a", "r2/b"]),
    ],
)
def test_whose_work_a_file_is(files, sources, tmp_path):
    save(tmp_path, {name: jsonl([{"text": TEXTS[n], "label": [[0, 2, "X"]]}]) for name, n in files.items()})
    assert sorted(inspect(tmp_path).sources) == sources


def test_user_one_of_two_installs_is_two_people_but_not_in_cloud_storage(tmp_path):
    def task(n):
        return tasks()[n] | {"annotations": [annotation(n, "kim", completed_by=1)]}

    assert list(inspect(paths(tmp_path, {f"{k}.json": json.dumps([task(0)]) for k in "ab"})).sources) == ["a:1", "b:1"]
    assert list(inspect(save(tmp_path / "bucket", {str(n): json.dumps(task(n)) for n in range(3)})).sources) == ["1"]


def test_renaming_merging_and_dropping(run, tmp_path):
    save(tmp_path / "job", EXPORTS["doccano"])
    flags = ["--rename-label", "ORG=LOC", "--drop-label", "PER", "--rename-source", "kim=lee", "--drop-source", "sam"]
    result = run("convert", "job", "--to", "jsonl", *flags)
    assert answers(map(json.loads, result.stdout.splitlines()))[2] == {"lee": [("Lyon", "LOC")]}
    assert 'no source "sam"' in result.stderr
    assert "OLD=NEW" in run("inspect", "job", "--rename-label", "PER", status=2).stderr
    assert '--rename-label "per=PER"' in run("inspect", "job", "--rename-label", "ORG=per").stdout


def test_inspect(run, tmp_path):
    found = json.loads(run("inspect", save(tmp_path / "job", EXPORTS["brat"]), "--json").stdout)
    assert (found["formats"], found["records"], found["overlap"]) == ({"brat": 6}, 3, [["kim", "lee", 3]])
    assert found["sources"]["kim"] == {
        "records": 3,
        "spans": 5,
        "empty": 1,
        "shared": 3,
        "labels": {"PER": 3, "LOC": 2},
    }


@pytest.mark.parametrize("name", ["doccano", "conll files", "huggingface"])
def test_gold_and_training_labels_come_through_the_same_readers(name, tmp_path):
    kim, lee = paths(tmp_path, EXPORTS[name])
    crowd = paths(tmp_path, EXPORTS["label-studio"])
    consensus = aggregate(crowd, gold=lee)
    assert [[(s["text"], s["label"]) for s in r["spans"]] for r in consensus] == [each["lee"] for each in EXPECTED]
    assert evaluate(consensus, lee).f1 == evaluate(lee, crowd, gold_source="lee").f1 == 1
    assert evaluate(lee, kim).recall == 2 / 5
    assert aggregate(crowd, model="ibcc", tune=kim).tuning.records == 3
    with pytest.raises(InputError, match="--gold-source"):
        evaluate(lee, crowd)
    assert len(predict(crowd, train(kim, tagger="crf", epochs=1))) == 3


def test_a_suggestion_that_nobody_reviewed_is_not_gold(tmp_path):
    reviewed = [task | {"annotations": [], "predictions": [annotation(n, "kim")]} for n, task in enumerate(tasks())]
    reviewed[2]["annotations"] = [annotation(2, "lee")]
    crowd, gold = paths(tmp_path, EXPORTS["prodigy"] | {"reviewed.json": json.dumps(reviewed)})
    consensus = aggregate(crowd, gold=gold)
    assert consensus.summary.gold_tokens == len(TEXTS[2].split())
    assert spans_of(consensus[2]) == [(0, 5, "PER"), (17, 21, "ORG")]


def test_an_exports_gold_is_never_a_source(tmp_path):
    assert aggregate(save(tmp_path / "job", EXPORTS["wrench"])).summary.gold_tokens == 0
    assert sorted(inspect(tmp_path / "job").sources) == ["kim", "lee"]


@pytest.mark.parametrize("layout", ["{batch}/{who}/d{n}", "{who}/{batch}/d{n}", "{batch}/{who}/d"])
def test_the_people_are_found_at_any_level_of_folders(layout, tmp_path):
    for n, text in enumerate(TEXTS):
        for who in ("kim", "lee"):
            stem = layout.format(batch=f"batch{n}", who=who, n=n)
            save(tmp_path, {f"{stem}.txt": text, f"{stem}.ann": f"T1\tX 0 2\t{text[:2]}"})
    found = inspect(tmp_path)
    assert (list(found.sources), found.answers) == (["kim", "lee"], {2: 3})


def test_files_of_one_name_in_two_formats_are_two_sources(tmp_path):
    files = {"data.conll": "Ana B-X\n", "data.jsonl": jsonl([{"text": "Ana", "label": [[0, 3, "X"]]}])}
    assert inspect(paths(tmp_path, files)).answers == {2: 1}


def test_gold_inside_the_input_folder_is_no_source(tmp_path):
    folder = save(tmp_path / "job", EXPORTS["doccano"])
    assert aggregate(folder, gold=folder / "lee.jsonl").summary.sources == 1


def test_an_earlier_consensus_does_not_vote_again(tmp_path):
    crowd = paths(tmp_path, EXPORTS["label-studio"])
    aggregate(crowd).write(tmp_path / "old.json", to="label-studio")
    assert aggregate([*crowd, tmp_path / "old.json"]).summary.sources == 2


def test_an_answer_without_text_needs_an_id_that_one_text_has(tmp_path):
    files = {f"{word}.jsonl": jsonl([{"id": 1, "text": word, "label": [[0, 3, "X"]]}]) for word in ("one", "two")}
    with pytest.raises(InputError, match="and another at"):
        inspect(paths(tmp_path, files | {"m.jsonl": jsonl([{"id": 1, "entities": [["two", "X"]]}])}))
