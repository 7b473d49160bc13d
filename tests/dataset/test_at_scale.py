"""What is made of a consensus is the same whether its input lies in memory or in shards."""

import json
import random

import numpy as np
import pytest

from bayesseq import aggregate, convert, evaluate, vcs
from bayesseq.dataset import budget, dataset, stores
from bayesseq.formats import shelf
from bayesseq.quality import comparing, pairwise
from tests.dataset.cases import CASES, LITTLE, assert_close, assert_same, assessed, said
from tests.helpers import CROWD, GOLD, dump, load


def in_scattered_documents(folder):
    return [record | {"doc": f"d{k % 40}"} if k % 3 else record for k, record in enumerate(load(CROWD))], {}


def with_a_copy(folder):
    """The copy has the same mistakes as its original, in every shard."""
    records = load(CROWD)
    for answers in (record["annotations"] for record in records):
        answers |= {"echo": answers["cutter"]} if "cutter" in answers else {}
    return records, {}


_NAMES = ("auto", "mv", "repairs", "files", "gold", "gaps", "tag sets", "counts", "layers", "many types")
ASSESSED = {name: CASES[name] for name in _NAMES} | {"documents": in_scattered_documents, "copy": with_a_copy}


@pytest.mark.parametrize("case", ASSESSED)
def test_shards_are_rated_and_reviewed_as_memory_is(case, tmp_path):
    inputs, options = ASSESSED[case](tmp_path)
    expected = assessed(aggregate(inputs, **options), tmp_path)
    with aggregate(inputs, memory=LITTLE, **options) as stored:
        assert len(stored.decoder.data.shards) > 1
        assert_close(assessed(stored, tmp_path), expected)
    assert case != "copy" or any(each["copies"] for each in expected["ratings"]["sources"])


def test_other_processes_rate_and_review_alike(monkeypatch, tmp_path):
    monkeypatch.setattr(stores, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(budget, "most_processes", lambda memory: 2)
    with aggregate(CROWD, memory=LITTLE, threads=2) as stored:
        found = stored.ratings.to_dict(), list(stored.review)
    assert_close(list(found), [(whole := aggregate(CROWD)).ratings.to_dict(), list(whole.review)])


def test_tallies_in_parts_change_nothing(monkeypatch, tmp_path):
    inputs, options = CASES["tag sets"](tmp_path)[0], {"types": "PER,LOC,ORG", "gold": load(GOLD)[::7]}
    expected = aggregate(inputs, **options).records(probabilities=True)
    monkeypatch.setattr(dataset, "_PART", 300)
    assert_same(aggregate(inputs, **options).records(probabilities=True), expected)


def test_intervals_from_groups_of_records_are_near_those_from_records(monkeypatch):
    records = [record | {"doc": None} for record in load(CROWD)]
    exact = aggregate(records).agreement
    monkeypatch.setattr(comparing, "_GROUPS", 100)
    monkeypatch.setattr(pairwise, "_MOST_ROWS", 50 * len(exact.pairs))
    grouped = aggregate(records).agreement
    for found, expected in zip([grouped, *grouped.pairs[:3]], [exact, *exact.pairs[:3]], strict=True):
        assert (found.f1, found.kappa) == pytest.approx((expected.f1, expected.kappa))
        assert found.f1_high - found.f1_low != expected.f1_high - expected.f1_low
        assert found.f1_high - found.f1_low == pytest.approx(expected.f1_high - expected.f1_low, rel=0.25)


def exports(folder):
    """A file for each source in an order of its own, with a source that did nothing and one called gold."""
    records, paths = load(CROWD), []
    for name in sorted({name for record in records for name in record["annotations"]}):
        own = [r | {"annotations": {name: r["annotations"][name]}} for r in records if name in r["annotations"]]
        tasks = [
            {"id": task["id"], "data": task["data"], "annotations": [{"completed_by": 1, "result": answer["result"]}]}
            for task in convert(own, to="label-studio")
            for answer in task["predictions"]
        ]
        tasks[0]["annotations"] += [{"completed_by": who, "result": []} for who in ("gold",)]
        tasks[1]["annotations"] += [{"completed_by": "idle", "was_cancelled": True, "result": []}]
        paths.append(folder / f"{name}.json")
        paths[-1].write_text(json.dumps(random.Random(name).sample(tasks, len(tasks))))
    return paths


@pytest.mark.parametrize("to", ["label-studio", "doccano", "conll"])
def test_an_export_waits_on_disk_and_gives_what_memory_does(to, monkeypatch, tmp_path):
    paths = exports(tmp_path)
    if to != "label-studio":
        paths = [tmp_path / "export"]
        convert(CROWD, to=to, output=paths[0])
    whole, shelves, make = aggregate(paths, gold=load(GOLD)[:20]), [], shelf.Shelf.extend
    monkeypatch.setattr(shelf.Shelf, "extend", lambda self, records: (shelves.append(self), make(self, records)))
    with aggregate(paths, gold=load(GOLD)[:20], memory=LITTLE) as stored:
        assert_same(stored.records(probabilities=True), whole.records(probabilities=True))
        assert said(stored) == said(whole)
    assert max(map(len, shelves)) >= 300


def test_an_answer_that_was_not_understood_is_no_vote_on_disk_either(tmp_path):
    lines = [{"id": k, "text": f"Ana left Oslo {k}", "label": [[0, 3, "PER"]]} for k in range(40)]
    astray = [lines[0] | {"label": [[90, 95, "PER"]]}, *lines[1:]]
    paths = [dump(tmp_path / "kim.jsonl", lines), dump(tmp_path / "lee.jsonl", astray)]
    whole = aggregate(paths, model="mv")
    with aggregate(paths, model="mv", memory=LITTLE) as stored:
        assert_same(stored.records(probabilities=True), whole.records(probabilities=True))
        assert said(stored) == said(whole)
    assert whole.tags[0][0] == "B-PER"


def test_an_export_can_come_in_a_stream(run, tmp_path):
    export = dump(tmp_path / "export", convert(CROWD, to="prodigy"))
    piped = run("aggregate", "-", "-o", "-", "--memory", LITTLE, stdin=export.read_bytes())
    assert [json.loads(line)["tags"] for line in piped.stdout.splitlines()] == aggregate(export).tags


class Remembering:
    """Tags each word as it was last taught, and notes how much text it is given at a time."""

    sizes = []  # noqa: RUF012

    def fit(self, sentences, targets, tags):
        self.sizes.append(sum(map(len, sentences)))
        self.tags = tags
        self.known = {w: row for s, t in zip(sentences, targets, strict=True) for w, row in zip(s, t, strict=True)}

    def predict(self, sentences):
        self.sizes.append(sum(map(len, sentences)))
        rows = [np.array([self.known.get(word, np.eye(len(self.tags))[0]) for word in own]) + 0.01 for own in sentences]
        return [own / own.sum(axis=1, keepdims=True) for own in rows]


@pytest.mark.parametrize("options", [{}, {"vcs": "paper"}, {"gold": load(GOLD)[:30]}])
def test_a_tagger_learns_from_a_sample_and_reads_a_shard_at_a_time(options, monkeypatch):
    monkeypatch.setattr(vcs, "SAMPLE_TOKENS", 1500)
    unread = [{"id": f"unread-{r['id']}", "tokens": r["tokens"]} for r in load(GOLD)]
    Remembering.sizes.clear()
    with aggregate(load(CROWD) + unread, tagger=Remembering(), memory=LITTLE, **options) as stored:
        found = list(stored)
        assert len(stored.review) == len(found)
        assert stored.ratings
        largest = max(page.corpus.n_tokens for page in stored._result.pages())
        assert max(Remembering.sizes) <= max(1.3 * 1500, largest) < stored.summary.tokens / 2
    assert evaluate(found[:300], GOLD, resamples=0).f1 >= evaluate(aggregate(CROWD), GOLD, resamples=0).f1 - 0.02
    guessed = [record | {"id": record["id"].removeprefix("unread-")} for record in found[-300:]]
    assert options.get("vcs") or evaluate(guessed, GOLD, resamples=0).f1 > 0.5


def test_a_shard_that_a_tagger_reads_stays_open_while_another_thread_reads_the_next():
    with aggregate(CROWD, memory=LITTLE) as stored:
        data = stored.decoder.data
        corpus = (part := data.alone(0, data.vocabulary)).whole().corpus
        data.layout(1)
        assert part.whole().corpus is corpus


def test_a_saved_model_with_a_tagger_labels_shards_as_it_does_memory(tmp_path):
    records = [*load(CROWD), {"id": "unread", "text": "Ana left Oslo"}]
    aggregate(records, tagger="crf").model.save(tmp_path / "model")
    with aggregate(records, load=tmp_path / "model", memory=LITTLE) as stored:
        expected = aggregate(records, load=tmp_path / "model").records(probabilities=True)
        assert_same(stored.records(probabilities=True), expected)
