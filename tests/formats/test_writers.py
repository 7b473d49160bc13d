import json
import random

import pytest

from bayesseq import Notes, aggregate, convert, evaluate
from tests.formats.exports import EXPORTS, answers, save, tasks
from tests.helpers import spans_of

WORDS = ["Ana", "e\u0301cole", "👩‍👩‍👧", "🙂", "東京", "مرحبا", "हिन्दी", "#", "?", '"', ",", "O", "a\\b", "𝒜b", "<b>"]
SPACES = [" ", " ", " ", "  ", "\n", "\r\n", "\t", "\u00a0"]
TARGETS = {
    "jsonl": "out",
    "label-studio": "out",
    "doccano": "out",
    "prodigy": "out",
    "brat": "out",
    "xmi": "out",
    "conll": "out",
    "spacy": "out",
    "huggingface": "out",
    "huggingface in json": "out.jsonl",
    "huggingface in parquet": "out.parquet",
}


def invented(seed, sources, nested):
    chance, records = random.Random(seed), []
    for number in range(5):
        text, edges = chance.choice(["", " "]), []
        for word in [f"w{number}", *chance.choices(WORDS, k=chance.randint(3, 9))]:
            edges.append((len(text), len(text) + len(word)))
            text += word + chance.choice(SPACES)
        annotations = {}
        for source in sources:
            cuts = sorted(chance.sample(range(len(edges) + 1), 4))
            ranges = [(cuts[0], cuts[1]), (cuts[2], cuts[3]), *[(cuts[0], cuts[3])] * nested] * (number != 3)
            annotations[source] = sorted(
                [edges[a][0], edges[b - 1][1], chance.choice(["PER", "場所"])] for a, b in ranges
            )
        records.append({"id": f"r{number}", "text": text, "page": number, "annotations": annotations})
    return records


def squeezed(found):
    return [[[("".join(text.split()), label) for text, label in spans] for spans in each.values()] for each in found]


@pytest.mark.parametrize("sources", [["kim"], ["kim", "lee"]], ids=len)
@pytest.mark.parametrize("target", TARGETS)
def test_each_writer_round_trips(target, sources, tmp_path):
    to = target.split()[0]
    if to in ("spacy", "huggingface"):
        pytest.importorskip("datasets" if to == "huggingface" else to)
    for seed in range(8):
        records, path = invented(seed, sources, to not in ("conll", "huggingface")), tmp_path / TARGETS[target]
        if len(sources) == 1:
            aggregate(records).write(path, to=to)
        else:
            convert(records, to=to, output=path)
        back = convert(path, to="jsonl")
        if (to, len(sources)) == ("jsonl", 1):
            back = [record | {"annotations": {"kim": spans_of(record)}} for record in back]
        assert squeezed(answers(back)) == squeezed(answers(records))
        assert len(sources) == 1 or all(list(record["annotations"]) == sources for record in back)
        if to != "conll":
            assert [(r["id"], r["text"]) for r in back] == [(r["id"], r["text"]) for r in records]
        if to != "jsonl":
            assert evaluate(path, records, gold_source="kim", drop_sources=["lee"]).f1 == 1
        if to not in ("conll", "brat", "xmi"):
            assert [record["page"] for record in back] == list(range(5))


def test_label_studio_gets_back_its_own_names_and_its_sdk_accepts_them(run, tmp_path):
    save(tmp_path, EXPORTS["label-studio"])
    run("aggregate", "export.json", "--to", "label-studio")
    written = json.loads((tmp_path / "consensus.json").read_bytes())
    assert [(task["id"], task["data"]) for task in written] == [(task["id"], task["data"]) for task in tasks()]
    run("aggregate", "export.json")
    assert json.loads(run("convert", "consensus.jsonl", "--to", "label-studio").stdout) == written

    interface = pytest.importorskip("label_studio_sdk.label_interface")
    labels = "".join(f'<Label value="{name}"/>' for name in ("PER", "LOC", "ORG"))
    project = interface.LabelInterface(
        f'<View><Labels name="ner" toName="t">{labels}</Labels><Text name="t" value="$body"/></View>'
    )
    first = written[0]["predictions"][0]
    assert all(
        project.validate_prediction(task["predictions"][0]) for task in written if task["predictions"][0]["result"]
    )
    assert not project.validate_prediction(first | {"result": [first["result"][0] | {"from_name": "label"}]})


def test_the_units_are_each_tools_own():
    record = {"text": "🙂 New Oslo", "spans": [[2, 10, "LOC"]]}
    assert convert(record, to="doccano")[0]["label"] == [[3, 11, "LOC"]]
    (span,) = convert(record, to="prodigy")[0]["spans"]
    assert [span[key] for key in ("start", "end", "token_start", "token_end")] == [2, 10, 1, 2]


def test_spacy_and_datasets_accept_what_is_written(tmp_path):
    spacy, datasets = pytest.importorskip("spacy"), pytest.importorskip("datasets")
    consensus = aggregate(invented(0, ["kim"], nested=True))
    consensus.write(tmp_path / "d.spacy", to="spacy")
    docs = spacy.tokens.DocBin().from_disk(tmp_path / "d.spacy").get_docs(spacy.blank("xx").vocab)
    for doc, record in zip(docs, consensus, strict=True):
        assert [span.text for span in doc.spans["sc"]] == [span["text"] for span in record["spans"]]
        assert (doc.text, len(doc.ents)) == (record["text"], min(1, len(record["spans"])))

    names = ["B-Z", "I-X", "O", "B-X"]
    features = {
        "words": datasets.Sequence(datasets.Value("string")),
        "ner": datasets.Sequence(datasets.ClassLabel(names=names)),
    }
    given = {"words": [["a", "b", "c"]], "ner": [[3, 1, 2]]}
    datasets.Dataset.from_dict(given, datasets.Features(features)).save_to_disk(str(tmp_path / "in"))
    aggregate(tmp_path / "in").write(tmp_path / "out", to="huggingface")
    loaded = datasets.load_from_disk(str(tmp_path / "out"))
    assert (loaded[0]["ner"], loaded.features["ner"].feature.names) == ([3, 1, 2], names)


def test_convert_says_what_the_target_cannot_hold(tmp_path):
    answer = {"a": [[0, 2, "A B"], [1, 2, "C"]], "b": ["O", None], "c": {"counts": {"C": 1}}}
    record = {"id": "../../x", "tokens": ["a", "b"], "page": 1, "annotations": answer}
    for to, losses in {
        "conll": ["counts", "overlapping", "ids"],
        "brat": ["unjudged", "spaces", "other fields", "an id"],
    }.items():
        notes = Notes()
        convert(record, to=to, output=tmp_path / "deep" / to, notes=notes)
        assert all(any(f"cannot hold {loss}" in note.what for note in notes) for loss in losses)
    assert [path.name for path in tmp_path.iterdir()] == ["deep"]
    assert len(list((tmp_path / "deep" / "brat").glob("*/*.ann"))) == 2


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "jsonl"])
def test_a_record_that_nobody_judged_does_not_come_back_as_empty(target, tmp_path):
    records = [{"id": "a", "text": "Ana left", "annotations": {"k": [[0, 3, "X"]]}}, {"id": "b", "text": "Ana Ana"}]
    aggregate(records).write(tmp_path / TARGETS[target], to=target.split()[0])
    assert [len(each) for each in answers(convert(tmp_path / TARGETS[target], to="jsonl"))] == [1, 0]
