"""Patterns, functions, taggers, and mistakes in the sources file."""

import json
import re
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bayesseq
from bayesseq import InputError, ProgramError
from bayesseq.labellers import pattern
from bayesseq.labellers.registry import KINDS
from tests.api.test_arguments import WRONG
from tests.helpers import GOLD, load, spans_of

TEXT = "Dr Ana left Oslo in 1999, not 19999."


def spans(source, text=TEXT):
    return bayesseq.label([{"id": "r7", "text": text}], {"s": source})[0].get("annotations", {}).get("s")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"regex": r"\b(?:19|20)\d\d\b"}, ["1999"]),
        ({"regex": r"Dr (\w+)|Oslo", "group": 1}, ["Ana"]),
        ({"regex": r"LEFT(?P<where> \w+)", "group": "where", "ignore_case": True}, ["Oslo"]),
        ({"regex": re.compile("O SLO", re.IGNORECASE | re.VERBOSE)}, ["Oslo"]),
        ({"regex": r"\d*"}, ["1999", "19999"]),
    ],
)
def test_a_pattern_marks_its_match_or_its_group(keys, expected):
    assert [TEXT[start:end] for start, end, _ in spans(keys | {"type": "X"})] == expected


def test_a_pattern_that_backtracks_without_end_is_stopped_and_named(monkeypatch):
    monkeypatch.setattr(pattern, "_SECONDS", 0.05)
    with pytest.raises(InputError, match=r'source "s": the pattern was stopped .* on record "r7"'):
        spans({"regex": r"(a|aa)+$", "type": "X"}, "a" * 80 + "!")


def test_a_span_inside_a_given_token_is_widened_to_it():
    result = bayesseq.label([{"tokens": ["in", "mid-1999"]}], {"s": {"regex": r"\d+", "type": "X"}})
    assert result[0]["annotations"] == {"s": [[1, 2, "X"]]}
    assert [note.what for note in result.notes] == ["span widened to whole words"]


def test_a_function_gives_spans_or_abstains():
    assert spans(lambda text: [(11, 16, "LOC"), (3, 6, "PER"), (3, 6, "PER")]) == [[3, 6, "PER"], [12, 16, "LOC"]]
    assert spans({"function": lambda text: iter([(3, 6)]), "type": "PER"}) == [[3, 6, "PER"]]
    assert spans(lambda text: (3, 6, "PER")) == [[3, 6, "PER"]]
    assert spans(lambda text: ()) == []
    assert spans(lambda text: None) is None


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["Ana"], "Yield each span as"),
        ([(3.0, 6, "PER")], "Yield each span as"),
        ([(3, 6)], "Yield each span as"),
        (True, "Yield each span as"),
        ([(-1, 2, "PER")], "does not lie within"),
        ([(3, 99, "PER")], "does not lie within"),
        ([(3, 6, "Per")], "Add it to its types"),
    ],
)
def test_what_is_no_span_is_reported(given, said):
    with pytest.raises(ProgramError, match=f'on record "r7", source "s" gave .*{said}'):
        spans({"function": lambda text: given, "types": ["PER"]})


def test_a_function_that_exits_is_reported():
    with pytest.raises(ProgramError, match="raised SystemExit"):
        spans(lambda text: sys.exit(0))


@pytest.mark.parametrize("source", [lambda text: [(3, 5, "X"), (12, 15, "X")], {"regex": "[A-Z]..", "type": "X"}])
def test_spans_that_cut_words_get_a_warning(source):
    assert "cut a word" in bayesseq.label(["Dr Anna of Tromsø"], {"s": source}).notes.warnings[0].what


def test_a_function_that_raises_is_reported_and_its_prints_stay_out_of_the_records(run):
    Path("rules").mkdir()
    Path("rules/own.py").write_text(
        "print('hi')\ndef rule(text):\n    print(text)\n    yield 0, text.index('!'), 'X'\n"
    )
    Path("rules/sources.toml").write_text('[loud]\nfunction = "own.py:rule"\n')
    command = ("label", "-", "--sources", "rules/sources.toml", "-o")
    assert json.loads(run(*command, "-", stdin="Oh!").stdout)["annotations"] == {"loud": [[0, 2, "X"]]}
    said = run(*command, "out.jsonl", stdin="Oh!\nOh", status=1).stderr
    assert re.search(r'line 2: on record "2", source "loud" raised ValueError at .*own.py, line 4', said)
    assert not Path("out.jsonl").exists()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taggers")
    bayesseq.train(load(GOLD), tagger="crf").save(folder / "ours")
    return folder


SENTENCE = "Ana Okabe left Ombra Bank for Oslo."


def test_our_tagger_gives_what_predict_does(saved):
    (saved / "sources.toml").write_text('[s]\ntagger = "ours"\n')
    (record,) = bayesseq.label([SENTENCE], saved / "sources.toml")
    found, (expected,) = record["annotations"]["s"], bayesseq.predict([SENTENCE], saved / "ours")
    assert spans_of({"spans": found}) == spans_of(expected) == [(0, 9, "PER"), (15, 25, "ORG"), (30, 34, "LOC")]
    assert found[0]["probability"] == pytest.approx(expected["spans"][0]["probability"], abs=1e-4)
    assert "tokens" not in record


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"rename": {"PER": "PERSON"}, "drop": ["ORG"]}, ["PERSON", "LOC"]),
        ({"rename": {"PER": "", "ORG": "LOC"}}, ["LOC", "LOC"]),
        ({"rename": {"PER": "PERSON"}, "types": ["PERSON"]}, ["PERSON"]),
    ],
)
def test_a_taggers_labels_are_renamed_or_dropped(saved, keys, expected):
    (record,) = bayesseq.label([SENTENCE], {"s": {"tagger": bayesseq.load_tagger(saved / "ours")} | keys})
    assert [span["label"] for span in record["annotations"]["s"]] == expected
    assert record["scopes"] == {"s": sorted(set(expected))}


def test_a_label_that_the_tagger_lacks_is_refused(saved):
    with pytest.raises(InputError, match=r'no label "PERSON"\. Choose from "LOC", "ORG", "PER"'):
        spans({"tagger": saved / "ours", "rename": {"PERSON": "PER"}})


def test_a_hugging_face_model(tiny_encoder, tmp_path):
    import transformers

    transformers.set_seed(0)
    transformers.AutoModelForTokenClassification.from_pretrained(tiny_encoder, num_labels=3).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path)
    tags = ["B-PER", "I-PER", "B-LOC"]
    (expected,) = bayesseq.predict([SENTENCE], tmp_path, tagger_tags=tags)
    assert spans_of({"spans": spans({"tagger": tmp_path, "tags": tags}, SENTENCE)}) == spans_of(expected) != []
    with pytest.raises(InputError, match=r'tags = \["O"'):
        spans({"tagger": tmp_path})


def test_a_spacy_pipeline(tmp_path):
    nlp = pytest.importorskip("spacy").blank("en")
    with pytest.raises(InputError, match="no component that names its entity types"):
        spans({"tagger": nlp})
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": k, "pattern": v} for k, v in {"GPE": "Oslo", "P": "Ana"}.items()]
    )
    nlp.to_disk(tmp_path)
    for given in (nlp, tmp_path):
        assert spans({"tagger": given, "rename": {"GPE": "LOC"}, "drop": ["P"]}) == [[12, 16, "LOC"]]


GOOD = "[years]\nregex = '\\d+'\ntype = \"DATE\"\n\n"
LLM = '[a]\nendpoint = "http://127.0.0.1:1/v1"\nmodel = "m"\n'


@pytest.mark.parametrize(
    ("table", "line", "said"),
    [
        ('[a]\nwords = "none.txt"\ntype = "X"', 2, "there is no such file"),
        ('[a]\nword = "x.txt"', 2, "Did you mean words?"),
        ('[a]\nwords = ["x"]\n# type is below\ntype = 5', 4, "the name of a type in quotes"),
        ('[a]\nwords = [\n"type",\n]\ntype = "X"\nignorecase = true', 6, "Did you mean ignore_case?"),
        ('[a]\nwords = ["x"]\ntype = "X"\nIgnore-Case = "yes"', 4, "true or false"),
        ('[a]\nwords = ["x"]\nignore_case = True', 3, "lower case"),
        ("[a]\nwords = ['x']\nregex = 'x'", 3, "both words and regex"),
        ('[a]\ntype = "X"', 1, "Add one of the keys words, regex"),
        ("[a]\nregex = 'x'", 1, "Add a line such as type"),
        ("[a]\ntype = 'X'\nregex = '(x'", 3, "cannot be read"),
        ("[a]\ntype = 'X'\nregex = \"\\d\"", 3, "single quotes"),
        ("[a]\ntype = 'X'\nregex = \"\\bx\"", 3, "backspace"),
        ("[a]\ntype = 'X'\nregex = '(x)'\ngroup = 2", 4, "Choose from 1"),
        ("[a]\ntype = “X”", 2, "straight quotes"),
        ("[a]\nwords = ['x',", 2, "TOML"),
        ("[years]", 1, "once"),
        ("[my cities]", 1, "in quotes"),
        ("[gpt-4.1]\nendpoint = 'x'", 1, '["gpt-4.1"]'),
        ("[[a]]\nwords = 'x'", 1, "no table of settings"),
        ('[a]\nfunction = "rules"', 2, "rules.py:after_title"),
        ('[a]\nfunction = "none.py:f"', 2, "no such file"),
        ('[a]\ntagger = "en_none_sm"', 2, "install the pipeline"),
        ('[a]\nendpoint = "localhost:8000"', 2, "http://"),
        ('[a]\nendpoint = "http://me:secret@127.0.0.1:1/v1"', 2, "without a password"),
        (LLM, 1, "lacks the key types"),
        (f"{LLM}concurrency = 0\n[a.types]\nX = 'x'", 4, "from 1 to"),
        (f"{LLM}types = ['X']\nkey_variable = 'NO_SUCH_KEY'", 5, "NO_SUCH_KEY is not set"),
        (f"{LLM}types = ['X']\n[[a.examples]]\ntext = 'a'\nentities = [['b', 'X']]", 5, "not in the example"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy_before_any_text_is_read(run, table, line, said):
    Path("sources.toml").write_text(GOOD + table, encoding="utf-8")
    message = run("label", "missing.txt", "--sources", "sources.toml", status=1).stderr
    assert message.startswith(f"Error: sources.toml, line {line + 4}: ")
    assert said in message
    assert "secret" not in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sources_file_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "s.toml").write_bytes(GOOD.replace("type", "Type").replace("\n", "\r\n").encode(encoding))
    assert bayesseq.label([TEXT], path)[0]["annotations"] == {"years": [[20, 24, "DATE"], [30, 35, "DATE"]]}


def test_a_wrong_value_of_any_key_gives_a_result_or_a_clear_error(saved):
    tables = [
        {"words": ["Oslo"], "type": "X"},
        {"regex": "Oslo", "type": "X"},
        {"function": lambda text: []},
        {"tagger": saved / "ours"},
        {"endpoint": "http://127.0.0.1:1/v1", "model": "m", "types": ["X"]},
    ]
    failures = []
    for table in tables:
        for key in resolve_name(KINDS[next(iter(table))]).KEYS:
            for value in [*WRONG, "", [], {}, -1, True, [[]], [{"text": "a", "b": 5}], [{"text": "a", "b": [[0, 9]]}]]:
                try:
                    bayesseq.label([TEXT], {"s": table | {key: value}}, dry_run="endpoint" in table)
                except bayesseq.BayesseqError:
                    pass
                except Exception as error:
                    failures.append(f"{key}={value!r}: {error!r}")
    assert failures == []
