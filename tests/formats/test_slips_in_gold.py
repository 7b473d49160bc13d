import pytest

from bayesseq import Notes, aggregate, convert, evaluate, train
from tests.helpers import CROWD, GOLD, dump, load


def warnings_of(**options):
    return " ".join(map(str, aggregate(CROWD, **options).summary.warnings))


@pytest.fixture(scope="module")
def queue():
    return list(aggregate(CROWD).review)


def test_a_type_that_only_the_gold_has_is_pointed_out(tmp_path):
    gold, notes = [r | {"tags": [tag.replace("PER", "HUMAN") for tag in r["tags"]]} for r in load(GOLD)[:20]], Notes()
    train(GOLD, gold=gold, tagger="crf", epochs=0.1, notes=notes)
    for said in (warnings_of(gold=gold), str(notes.warnings), str(evaluate(GOLD, gold).notes)):
        assert '--rename-label "HUMAN=THAT"' in said
    assert not warnings_of(gold=dump(tmp_path / "gold.jsonl", gold), rename_labels={"HUMAN": "PER"})


def test_records_that_nobody_reviewed_are_pointed_out(queue):
    assert "nothing was corrected in the gold" in warnings_of(gold=queue[:20])
    assert "a whole queue" in warnings_of(gold=[queue[0] | {"spans": []}, *queue[1:]])
    sample = list(aggregate(CROWD, model="mv").sample(40))  # no run of auto would give these labels again
    assert "nothing was corrected in the audited" in warnings_of(audit=sample)


def test_editing_the_spans_is_quiet_and_editing_the_tags_is_not(queue):
    truth = {record["id"]: record["spans"] for record in convert(GOLD, to="jsonl")}
    assert not warnings_of(gold=[record | {"spans": truth[record["id"]]} for record in queue[:40]])
    assert "so edit that" in warnings_of(gold=[queue[0] | {"tags": [*queue[0]["tags"][:-1], "B-LOC"]}])


def test_ends_that_are_inclusive_are_pointed_out():
    records = [{"id": k, "text": f"Anna met {k}", "annotations": {"kim": [[0, 4, "PER"]]}} for k in range(30)]
    for end, expected in ((3, 1), (4, 0)):
        gold = [{"id": r["id"], "text": r["text"], "spans": [[0, end, "PER"]]} for r in records[:15]]
        assert sum("exclusive" in note.what for note in aggregate(records, gold=gold).summary.warnings) == expected


def test_scoring_on_what_gold_decided_is_pointed_out():
    assert "20 of the scored records" in str(evaluate(aggregate(CROWD, gold=load(GOLD)[:20]), GOLD).notes)
