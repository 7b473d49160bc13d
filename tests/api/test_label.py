"""What `label` reads and writes, and the table for writing rules."""

import json
import random
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import bayesseq
from bayesseq import InputError, OutputError, label
from bayesseq.quality import rule_table
from tests.helpers import CROWD, GOLD, ROOT, dump, load

CITIES = {"cities": {"words": ["Oslo", "Lima"], "type": "LOC"}}
SAMPLE = ROOT / "data" / "texts.txt", ROOT / "data" / "sources" / "sources.toml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode())
    return list(files)


def texts(result):
    return {record["id"]: record["text"] for record in result}


def test_each_file_of_a_folder_is_a_record():
    files = {"a.txt": "\ufeffTo\r\nOslo\r\n", "a.md": 'Lima\n{"x": 1}', "in/b.txt": "Oslo, 1\nLima, 2", "c.txt": " "}
    written({f"texts/{name}": content for name, content in (files | {".hidden": "x", "d.png": "\0\1\2\0"}).items()})
    result = label("texts", CITIES)
    assert texts(result) == {"a": files["a.md"], "texts/a.txt": "To\nOslo\n", "in/b": files["in/b.txt"]}
    assert result[1]["annotations"] == {"cities": [[3, 7, "LOC"]]}
    assert sum(note.count for note in result.notes) == 2


def test_each_says_what_a_record_is():
    written({"texts/a.txt": "One\r\ntwo\n \n\nthree\n"})
    assert texts(label("texts/a.txt", CITIES)) == {"1": "One", "2": "two", "5": "three"}
    assert texts(label("texts/a.txt", CITIES, each="file")) == {"a": "One\ntwo\n \n\nthree\n"}
    assert texts(label("texts", CITIES, each="paragraph")) == {"a:1": "One\ntwo", "a:5": "three"}
    assert [record["doc"] for record in label("texts", CITIES, each="line")] == ["a"] * 3


def test_the_lines_of_several_files_have_distinct_ids():
    assert list(texts(label(written({"a.txt": "Oslo", "b.txt": "Lima"}), CITIES))) == ["1", "b.txt:1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "Reviews\nID;Body;user;likes\nr1;To Oslo;kim;500\nr2;;lee;2\n"),
        ("t.jsonl", '{"id": "r1", "Body": "To Oslo", "user": "kim", "likes": "500"}'),
    ],
)
def test_a_column_of_a_table(name, content):
    (record,) = label(written({name: content}), CITIES, columns={"text": "Body"})
    fields = {"id": "r1", "text": "To Oslo", "user": "kim", "likes": "500"}
    assert record == fields | {
        "scopes": {"cities": ["LOC"]},
        "kinds": {"cities": "rule"},
        "annotations": {"cities": [[3, 7, "LOC"]]},
    }


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("t.csv", "text,tokens\nTo Oslo,3", {"input_tokens": "3"}),
        ("t.csv", "text,start,end,type\nTo Oslo,2020-01-02,,trip", {"start": "2020-01-02", "type": "trip"}),
        ("t.csv", "text,start,end,label\nTo Oslo,2019,2021,x", {"start": "2019", "end": "2021", "label": "x"}),
        ("t.jsonl", '{"Text": "To Oslo", "tags": ["e-commerce"]}', {"input_tags": ["e-commerce"]}),
        ("t.csv", "text,token,label\nTo Oslo,x7,positive", {"token": "x7", "label": "positive"}),
        ("t.jsonl", '{"text": "To Oslo", "tags": ["vip"], "tokens": 3}', {"input_tags": ["vip"], "input_tokens": 3}),
    ],
)
def test_other_fields_are_the_users_own_whatever_their_names(name, content, fields):
    (record,) = label(written({name: content}), CITIES)
    assert record["annotations"] == {"cities": [[3, 7, "LOC"]]}
    assert {key: record[key] for key in record.keys() - {"id", "text", "annotations", "scopes", "kinds"}} == fields


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("t.csv", "id;body\n1;To Oslo", {}),
        ("t.txt", "id,body\n1,To Oslo", {"text": "bdy"}),
        ("t.jsonl", '{"id": 1, "body": "To Oslo"}', {}),
        ("t.jsonl", '{"text": "Hi", "body": "To Oslo"}', {"text": "bdy"}),
    ],
)
def test_a_column_that_is_not_found_is_an_error_that_lists_those_there_are(name, content, columns):
    with pytest.raises(InputError, match=r'", "body"'):
        label(written({name: content}), CITIES, columns=columns)
    assert label(name, CITIES, columns={"text": "body"})[0]["text"] == "To Oslo"


def test_a_stray_quote_swallows_no_rows_and_a_repeated_id_loses_none():
    result = label(written({"t.tsv": 'id\ttext\n1\t"Oslo, he said\n2\tLima\n2\tShe said "hi" there\n'}), CITIES)
    assert texts(result) == {"1": '"Oslo, he said', "2": "Lima", "2#2": 'She said "hi" there'}


def test_a_table_of_spans_with_a_bad_row_is_not_taken_for_plain_texts():
    written({"t.csv": "id,text,annotator,start,end,label\n1,Ana left,kim,0,3,PER\n2,Rain,kim,,,"})
    assert [record["annotations"]["kim"] for record in label("t.csv", CITIES)] == [[[0, 3, "PER"]], []]
    result = label(written({"t.csv": Path("t.csv").read_text().replace(",,,", ",NA,NA,NA")}), CITIES)
    assert [record["annotations"].get("kim") for record in result] == [[[0, 3, "PER"]], None]


def test_a_quoted_table_with_one_odd_quote_stays_quoted():
    result = label(written({"t.tsv": '"id"\t"text"\n1\t"Oslo"\n2\t"a \\"b\\" c"\n'}), CITIES)
    assert result[0]["text"] == "Oslo"


def test_the_field_of_just_that_name_is_the_text():
    assert label([{"Text": "To Oslo", "text": "summary"}], CITIES, columns={"text": "Text"})[0]["text"] == "To Oslo"


def test_a_person_who_is_merged_with_a_rule_is_no_rule():
    assert not label([{"text": "Oslo", "annotations": {"kim": []}}], CITIES, rename_sources={"cities": "kim"})[0][
        "kinds"
    ]


def test_markdown_with_json_in_it_is_text():
    assert len(label(written({"t.md": '# Oslo\n```\n{"port": 80}\n```\nLima'}), CITIES)) == 5


def test_texts_in_python_keep_their_places():
    frame = pytest.importorskip("pandas").DataFrame({"body": ["Oslo", None, "In Lima"]})
    for given in (
        frame["body"],
        frame["body"].to_numpy(),
        iter(["Oslo", "", "In Lima"]),
        frame["body"].astype("string"),
        ["Oslo", float("nan"), "In Lima"],
    ):
        assert list(texts(label(given, CITIES)).values()) == ["Oslo", "", "In Lima"]
    result = label(frame, CITIES, columns={"text": "body"})
    assert [len(record["spans"]) for record in bayesseq.aggregate(result)] == [1, 0, 1]


def test_a_file_named_like_a_line_has_an_id_of_its_own():
    written({"t.txt": "Oslo", "texts/1.txt": "Lima"})
    assert list(texts(label(["t.txt", "texts"], CITIES))) == ["1", "texts/1.txt"]


def test_an_earlier_consensus_does_not_vote_again():
    bayesseq.aggregate(label(["To Oslo"], {"old": CITIES["cities"]})).write("back.json", to="label-studio")
    assert list(label("back.json", CITIES)[0]["annotations"]) == ["cities"]


def test_renaming_and_dropping_cover_the_new_sources():
    result = label(THREE, RULES, rename_labels={"LOC": "GPE"}, rename_sources={"cities": "c"}, drop_sources=["idle"])
    assert (list(result.table), result[0]["annotations"]["c"]) == (["c", "capitals", "names"], [[9, 13, "GPE"]])
    assert (result[0]["scopes"]["c"], result[0]["kinds"]["c"], list(result.notes)) == (["GPE"], "rule", [])


def test_two_names_for_one_type_get_a_warning():
    result = label(["Ana left"], {name: {"words": ["Ana"], "type": name} for name in ("PER", "PERSON")})
    assert '"PER" and "PERSON" count as two' in result.notes.warnings[0].what


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_short_list_beside_two_rules_that_agree_keeps_its_spans(memory):
    lines = [f"We flew to {city}." for city in ("Oslo", "Lima")] * 150 + ["We like Nuuk.", "We like Thule."]
    sources = CITIES | {"more": {"words": ["Nuuk", "Thule"], "type": "LOC"}}
    result = label(lines, sources | {"to": {"regex": r"to (\w+)", "group": 1, "type": "LOC"}})
    assert bayesseq.aggregate(result, memory=memory).summary.spans == {"LOC": 302}
    assert bayesseq.aggregate(result, kinds={"to": "judge"}).summary.kinds["to"] == "judge"


def test_what_a_record_had_is_kept():
    kim = [{"start": 0, "end": 3, "label": "PER", "probability": 0.5}]
    given = {
        "id": 7,
        "text": "Ana left Oslo",
        "tokens": ["Ana", "left", "Oslo"],
        "topic": "x",
        "spans": [{"start": 0, "end": 3, "label": "PER"}],
    }
    given |= {"kinds": "my own"}
    answers, scopes = {"kim": kim, "sam": {"counts": {"LOC": 1}}}, {"kim": ["PER"]}
    (record,) = label([given | {"annotations": answers, "scopes": scopes}], CITIES)
    assert record == given | {
        "annotations": answers | {"cities": [[9, 13, "LOC"]]},
        "scopes": scopes | {"cities": ["LOC"]},
    }
    assert label([given | {"scopes": "mine"}], CITIES)[0]["scopes"] == "mine"


def test_another_tools_annotations_are_kept():
    written({"kim/d.txt": "Ana left Oslo", "kim/d.ann": "T1\tPER 0 3\tAna\n"})
    assert label("kim", CITIES)[0]["annotations"] == {"kim": [[0, 3, "PER"]], "cities": [[9, 13, "LOC"]]}


def test_a_source_that_is_run_again_replaces_its_answers():
    again = label(label(["Oslo or Lima"], CITIES), {"cities": {"words": ["Lima"], "type": "GPE"}})
    assert (again[0]["annotations"], again[0]["scopes"]) == ({"cities": [[8, 12, "GPE"]]}, {"cities": ["GPE"]})
    assert "replaced" in again.notes.warnings[0].what


def test_several_files_of_records_are_joined():
    files = [dump(name, [{"id": 1, "text": "Oslo", "annotations": {name: []}}, {"text": name}]) for name in ("a", "b")]
    result = label(files, CITIES)
    assert [list(record["annotations"]) for record in result] == [["a", "b", "cities"], ["cities"], ["cities"]]
    assert len(bayesseq.aggregate(result)) == 3


def test_the_scopes_of_two_runs_are_joined():
    label(["Ana left Oslo"], CITIES, output="a.jsonl")
    label(["Ana left Oslo"], {"names": {"words": ["Ana"], "type": "PER"}}, output="b.jsonl")
    (record,) = bayesseq.aggregate(["a.jsonl", "b.jsonl"])
    assert record["scopes"] == {"cities": ["LOC"], "names": ["PER"]}
    assert record["tags"] == ["B-PER", "O", "B-LOC"]


def test_records_are_labelled_as_they_are_read():
    numbers, ahead = count(), []

    def rule(text):
        ahead.append(next(numbers))
        raise ValueError

    with pytest.raises(bayesseq.ProgramError):
        label(({"text": "Oslo"} for _ in numbers), {"rule": rule}, output="out.jsonl")
    assert ahead[0] < 10_000


@pytest.mark.parametrize(("name", "line"), [("t.txt", "Zürich"), ("t.jsonl", '{"text": "Zürich"}')])
def test_a_file_is_labelled_before_its_end_is_read(name, line):
    Path(name).write_bytes(f"{line}\n".encode() * 300_000 + b"\xff")
    with pytest.raises(bayesseq.ProgramError):
        label(name, {"rule": lambda text: 1 / 0}, output="out.jsonl")


def test_output_holds_what_the_list_would():
    kept, streamed = label(*SAMPLE), label(*SAMPLE, output="out.jsonl")
    assert load("out.jsonl") == kept
    assert (len(streamed), streamed.n_records, streamed.table) == (0, 300, kept.table)
    with pytest.raises(bayesseq.UsageError, match="not kept"):
        streamed.write("out.jsonl")


@pytest.mark.parametrize("name", ["t.txt", "s.toml", "list.txt", "rules.py"])
def test_no_input_is_overwritten(name):
    table = '[a]\nwords = "list.txt"\ntype = "X"\n[b]\nfunction = "rules.py:f"'
    written({"t.txt": "Oslo", "s.toml": table, "list.txt": "Oslo", "rules.py": "f = lambda text: []"})
    with pytest.raises(OutputError, match="overwrite"):
        label("t.txt", "s.toml", output=name)


@pytest.mark.parametrize("inputs", [[], "empty.txt", "empty"])
def test_no_text_is_an_error(inputs):
    written({"empty.txt": "\n", "empty/a.txt": ""})
    with pytest.raises(InputError, match=r"no records"):
        label(inputs, CITIES)


RULES = CITIES | {
    "capitals": {"regex": r"[A-Z]\w+( [A-Z]\w+)*", "type": "LOC"},
    "names": {"words": ["Ana"], "type": "PER"},
    "idle": {"words": ["Quito"], "type": "LOC"},
}
THREE = ["Ana left Oslo", "near Oslo Fjord, in Bergen", "it rained"]
TRUTH = [
    {"text": THREE[0], "spans": [[0, 3, "PER"], [9, 13, "LOC"]]},
    {"text": THREE[1], "spans": [[5, 15, "LOC"], [20, 26, "LOC"]]},
]


def test_the_table():
    result = label(THREE, RULES, gold=TRUTH)
    keys = ["spans", "coverage", "overlap", "conflicts", "precision", "recall"]
    assert {row["source"]: [row[key] for key in keys] for row in result.table.rows()} == {
        "cities": [2, 2 / 3, 1, 1 / 2, 1 / 2, 1 / 3],
        "capitals": [4, 2 / 3, 3 / 4, 2 / 4, 3 / 4, 1],
        "names": [1, 1 / 3, 1, 1, 1, 1],
        "idle": [0, 0, None, None, None, 0],
    }
    cities = result.table["cities"]
    assert cities.commonest == [("Oslo", 2)]
    assert [(row["predicted"], row["gold"]) for row in cities.mistakes] == [
        (("Oslo", "LOC"), ("Oslo Fjord", "LOC")),
        (None, ("Bergen", "LOC")),
    ]
    assert [note.what.split(";")[0] for note in result.notes.warnings] == ['"idle" never fired']
    assert bayesseq.inspect(result, gold=TRUTH).table == result.table
    assert list(result) == list(label(THREE, RULES))


def test_gold_need_not_be_among_the_texts():
    result = label(written({"t.txt": "to Lima"}), RULES, gold=[{"id": "1"} | TRUTH[0], TRUTH[1]])
    assert (len(result), result.table["cities"].spans, result.table["cities"].recall) == (1, 1, 1 / 3)
    assert "not in the input" in str(bayesseq.inspect(result, gold=TRUTH).warnings)


def test_precision_and_recall_are_those_of_evaluate():
    table, scores = bayesseq.inspect(CROWD, gold=GOLD).table, bayesseq.evaluate(CROWD, GOLD, sources=True, resamples=0)
    assert {k: (v.precision, v.recall) for k, v in table.items()} == {
        k: (v.precision, v.recall) for k, v in scores.sources.items()
    }


def test_overlap_and_conflicts_are_those_of_comparing_every_pair():
    chance = random.Random(0)

    def answer():
        return sorted({(a := chance.randrange(8), a + chance.randint(1, 3), chance.choice("AB")) for _ in range(2)})

    given = [{name: answer() for name in chance.sample("klmn", chance.randint(1, 4))} for _ in range(200)]
    table = bayesseq.inspect([{"tokens": ["w"] * 11, "annotations": own} for own in given]).table
    for name, facts in table.items():
        met = [
            [other != span for k in own if k != name for other in own[k] if other[0] < span[1] and span[0] < other[1]]
            for own in given
            for span in own.get(name, ())
        ]
        assert (facts.overlap, facts.conflicts) == (sum(map(bool, met)) / len(met), sum(map(any, met)) / len(met))


def test_the_commonest_strings_outlast_the_forgetting_of_rare_ones(monkeypatch):
    monkeypatch.setattr(rule_table, "_MOST_STRINGS", 10)
    result = label([f"7 {number}" for number in range(10, 5010)], {"n": {"regex": r"\d+", "type": "N"}})
    assert result.table["n"].commonest[0] == ("7", 5000)


def test_the_commands_print_the_table_and_keep_text_as_text(run):
    written({"t.txt": "Oslo \x1b[2J", "s.toml": "[all]\nregex = '\\S+'\ntype = 'X'\n[idle]\nregex = 'zz'\ntype = 'X'"})
    dump("gold.jsonl", [{"text": "Oslo \x1b[2J", "spans": [[0, 4, "X"]]}])
    labelled = run("label", "t.txt", "--sources", "s.toml", "--gold", "gold.jsonl").stderr
    inspected = run("inspect", "sources.jsonl", "--gold", "gold.jsonl").stdout
    assert labelled.endswith(inspected[inspected.index("source  spans") :])
    assert "all 2 100% 0% 0% 50% 100%" in " ".join(labelled.split())
    assert all(part in labelled for part in ("never fires", "where the gold has nothing"))
    assert "\x1b" not in labelled
    assert json.loads(run("inspect", "sources.jsonl", "--json").stdout)["table"]["all"]["spans"] == 2


def test_lists_patterns_and_functions_load_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bayesseq", "label", SAMPLE[0], "--sources", SAMPLE[1]]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "ahocorasick_rs" in imported
    assert not imported & {"torch", "transformers", "pyro", "numba", "spacy", "openai"}
