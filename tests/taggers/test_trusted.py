import pytest

from bayesseq import Notes, evaluate, load_tagger, predict, train
from bayesseq.taggers.cross_fitting import copy_of
from tests.helpers import CROWD, GOLD, dump, load


def weak_and_gold():
    """The weak labels lack every ORG."""
    records = load(GOLD)
    weak = [r | {"tags": ["O" if tag.endswith("ORG") else tag for tag in r["tags"]]} for r in records[:220]]
    return weak, records[:30], records[220:]


def test_weak_and_gold_together_beat_either_and_their_mixture():
    weak, gold, test = weak_and_gold()

    def score(labels, **options):
        return evaluate(predict(test, train(labels, tagger="crf", **options)), test).f1

    together = score(weak, gold=gold)
    assert together > max(score(weak), score(gold), score(gold + weak[30:]))
    assert together == score(weak[30:] + [record | {"reviewed": True} for record in gold])


def test_a_consensus_brings_its_reviewed_records_along(run, tmp_path):
    run("aggregate", CROWD, "--gold", dump(tmp_path / "few.jsonl", load(GOLD)[:20]), "--probabilities")
    assert "20 trusted records" in run("train", "consensus.jsonl", "--tagger", "crf", "--epochs", 1).stderr
    run("predict", "consensus.jsonl", "--tagger", "tagger")
    assert not any("reviewed" in record for record in load(tmp_path / "predictions.jsonl"))


def test_gold_source_still_names_whose_answers_are_the_labels(run, tmp_path):
    flags = "--gold-source", "hasty-1", "--gold", dump(tmp_path / "few.jsonl", load(GOLD)[:20]), "--tagger", "crf"
    assert "20 trusted records" in run("train", CROWD, *flags, "--epochs", 1).stderr


@pytest.mark.parametrize("kind", ["crf", "bilstm-crf", "frozen", "tuned"])
def test_the_way_between_two_taggers_starts_at_one_and_ends_at_the_other(kind, tiny_encoder, tmp_path):
    weak, gold, test = weak_and_gold()
    options = {"tagger": kind} if "crf" in kind else {"encoder": tiny_encoder, "fine_tune": kind == "tuned"}
    earlier = train(gold[:10] + weak[30:50], epochs=2, **options)
    later, sentences = train(gold, tagger=copy_of(earlier)), [record["tokens"] for record in test[:5]]
    for share, expected in enumerate((earlier, later)):
        assert later.between(earlier, share).chain(sentences)[0] == pytest.approx(
            expected.chain(sentences)[0], abs=1e-4
        )
    both = train(weak[:40], gold=gold[:9], epochs=2, output=tmp_path / "both", **options)
    assert load_tagger(tmp_path / "both").chain(sentences)[0] == pytest.approx(both.chain(sentences)[0], abs=1e-4)


def test_a_tagger_of_your_own_learns_the_gold_last_and_nothing_is_said_of_held_out_records():
    class Own:
        def __init__(self):
            self.sizes = []

        def fit(self, sentences, targets, tags):
            self.sizes.append(len(sentences))
            return self

        def predict(self, sentences):
            raise AssertionError("nothing is held out")

    weak, gold, _ = weak_and_gold()
    assert train(weak, gold=gold, tagger=Own(), notes=(notes := Notes())).sizes == [190, 30]
    assert notes.facts[-1:] == ["30 trusted records were learned after 190 weak ones"]


def test_gold_that_leaves_tokens_open_does_not_take_their_weak_labels_away():
    weak, notes = load(GOLD)[:60], Notes()
    partial = [record | {"tags": [*[None] * (len(record["tags"]) - 1), record["tags"][-1]]} for record in weak[:40]]
    train(weak, gold=partial + weak[40:45], tagger="crf", epochs=1, notes=notes)
    assert any(fact.startswith("45 trusted records were learned after 55 weak ones") for fact in notes.facts)
