import json
import re

import numpy as np
import pytest

from bayesseq import InputError, aggregate, convert, evaluate
from bayesseq.quality.audit import _to_halve, estimate_quality
from bayesseq.quality.held_out import Tallies
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, GOLD, dump, load
from tests.inference.auto.crowds import crowd, gold_of


def corrected(records):
    truth = {record["id"]: record["spans"] for record in convert(GOLD, to="jsonl")}
    return [record | {"spans": truth[record["id"]], "tags": None} for record in records]


def test_a_round_from_the_sample_to_the_estimate(run, tmp_path):
    dump(tmp_path / "gold.jsonl", load(GOLD)[:50])
    run("aggregate", CROWD, "--gold", "gold.jsonl", "--sample", "sample.jsonl", "--sample-size", 40)
    sample = load(tmp_path / "sample.jsonl")
    assert len({record["id"] for record in sample} - {record["id"] for record in load(GOLD)[:50]}) == 40
    assert "nothing was corrected" in run("aggregate", CROWD, "--gold", "gold.jsonl", "--audit", "sample.jsonl").stderr
    dump(tmp_path / "audit.jsonl", corrected(sample))
    shown = run("aggregate", CROWD, "--gold", "gold.jsonl", "--audit", "audit.jsonl", "--quality", "q.json").stderr
    assert "takes your word" in shown
    assert "nothing was corrected" not in shown
    quality, output = json.loads((tmp_path / "q.json").read_bytes()), load(tmp_path / "consensus.jsonl")
    rest = [record for record in output if not record.get("reviewed")]
    assert (quality["audited"], quality["unreviewed"], len(rest)) == (40, 210, 210)
    assert quality["interval"][0] <= evaluate(rest, corrected(rest)).f1 <= quality["interval"][1]
    assert quality["f1"] == pytest.approx(2 / (1 / quality["precision"] + 1 / quality["recall"]))
    assert list(quality["types"]) == ["LOC", "ORG", "PER"]
    assert evaluate(output, "audit.jsonl").f1 == 1
    assert aggregate(CROWD, gold=GOLD).quality is None


def test_a_sample_depends_on_its_seed_alone_and_is_no_larger_than_what_is_left():
    consensus = aggregate(CROWD, gold=load(GOLD)[:290])
    assert sorted(consensus.sample(50).order) == list(range(290, 300))
    assert consensus.sample(5, seed=1).order == consensus.sample(5, seed=1).order != consensus.sample(5).order
    assert len(consensus.sample(5).to_frame()) == 5


@pytest.mark.parametrize("tool", ["jsonl", "prodigy", "doccano"])
def test_a_queue_is_refused_and_a_sample_is_taken_from_a_tool(tool, run, tmp_path):
    run("aggregate", CROWD, "--review", "queue.jsonl", "--sample", "sample.jsonl", "--review-to", tool)
    for name in ("queue.jsonl", "sample.jsonl"):
        answer = {"answer": "accept"} if tool == "prodigy" else {}
        dump(tmp_path / name, [record | answer for record in load(tmp_path / name)])
    assert "review queue" in run("aggregate", CROWD, "--audit", "queue.jsonl", status=1).stderr
    assert "100 audited records" in run("aggregate", CROWD, "--audit", "sample.jsonl").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"audit": [{"id": "new", "tokens": ["a"], "spans": []}]}, "not in the input"),
        ({"audit": [load(GOLD)[0] | {"tags": [None, *load(GOLD)[0]["tags"][1:]]}]}, "partly decided"),
        ({"audit": load(GOLD)[:5], "gold": load(GOLD)[:9]}, "in --gold too"),
        ({"audit": GOLD}, "nothing left to estimate"),
    ],
)
def test_what_cannot_be_an_audit_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        aggregate(CROWD, **options)


@pytest.mark.parametrize("flags", [("--quality", "q.json"), ("--sample-size", 5), ("--review-only", "disagreements")])
def test_a_flag_without_the_one_that_it_needs_is_refused(flags, run):
    assert "Add that" in run("aggregate", CROWD, *flags, status=2).stderr


@pytest.mark.parametrize("options", [{}, {"model": "mv"}, {"model": "bsc-seq"}, {"tagger": "crf", "rounds": 1}])
def test_the_audited_records_are_not_scored_by_what_they_taught(options):
    """Every other record has a span that nobody found. No name recurs, so the gold cannot help elsewhere."""

    def answer(chance, number, tokens, truth):
        seen = list(truth)
        tokens += [f"rare{number}", "."]
        truth += [(len(tokens) - 2, len(tokens) - 1, "PER")] * (number % 2)
        return {"kim": seen, "lee": seen}

    records, truth = crowd(200, answer, names=10**6)
    consensus = aggregate(records, audit=gold_of(records[:60], truth), **options)
    true = evaluate(consensus, gold_of(records[60:], truth), resamples=0)
    assert consensus.quality.recall == pytest.approx(true.recall, abs=0.05)
    assert consensus.quality.interval[0] <= true.f1 <= consensus.quality.interval[1] < 0.97


def test_a_loaded_model_and_layers_can_be_audited():
    records, gold = nested_crowd(120)
    consensus = aggregate(records, audit=gold[:40], load=aggregate(records).model)
    assert len(consensus.layers) > 1
    assert set(consensus.quality.types) == set(consensus.types)
    assert consensus.quality.gold == sum(len(record["spans"]) for record in gold[:40])
    assert consensus.quality.f1 == pytest.approx(evaluate(consensus, gold[40:]).f1, abs=0.02)


@pytest.mark.parametrize("told", [0, 1])
def test_the_interval_holds_the_truth_and_good_probabilities_narrow_it(told):
    generator, held, widths, plain = np.random.default_rng(0), [], [], []
    for _ in range(1000):
        given, skill = generator.poisson(2, 600), generator.beta(1.2, 0.4, 600)
        right = generator.binomial(given, skill)
        found = np.column_stack([right, given, right + generator.poisson(1 - skill)])[:, None] * 1.0
        guess = skill if told else generator.uniform(size=600)
        expected = np.column_stack([guess * given, given, guess * given + 1 - guess])[:, None]
        sure = found[:, :, [1, 1, 1]]
        quality = estimate_quality([Tallies(found[:100], expected, given + 9, False)], ["X"], ())
        blind = estimate_quality([Tallies(found[:100], sure, given + 9, False)], ["X"], ())
        hits, *both = found[100:, 0].sum(axis=0)
        held.append(quality.interval[0] <= 2 * hits / sum(both) <= quality.interval[1])
        widths.append(np.ptp(quality.interval))
        plain.append(np.ptp(blind.interval))
    assert 0.92 <= np.mean(held) <= 0.99
    assert np.mean(widths) < (0.8 if told else 1.02) * np.mean(plain)


def skewed(generator, size):
    """Long records are worse than short ones, the probabilities do not know it, and the second type is rare."""
    given = np.column_stack([generator.geometric(0.2, size) - 1, generator.poisson(0.03, size)])
    right = generator.binomial(given, 0.95 - 0.5 * (given > 12))
    found = np.stack([right, given, right + generator.poisson(0.1 * given + 0.01)], axis=2) * 1.0
    return found, given[:, :, None] * np.array([0.9, 1, 1]), 5 * given[:, 0] + generator.poisson(9, size)


@pytest.mark.parametrize("size", [100, 2000])
def test_each_type_is_estimated_without_bias_where_the_probabilities_mislead(size):
    generator, held, errors = np.random.default_rng(1), [], []
    for _ in range(300):
        found, expected, tokens = skewed(generator, 6000)
        quality = estimate_quality([Tallies(found[:size], expected, tokens, False)], ["common", "rare"], ())
        hits, *both = found[size:].sum(axis=0).T
        true = dict(zip(quality.types, 2 * hits / sum(both), strict=True))
        held.append([own.interval[0] <= true[name] <= own.interval[1] for name, own in quality.types.items()])
        errors.append(quality.types["common"].f1 - true["common"])
    assert (np.mean(held, axis=0) >= 0.9).all()
    assert abs(np.mean(errors)) < 0.15 / size**0.5


@pytest.mark.parametrize("is_right", [0, 1])
def test_an_audit_that_is_all_right_or_all_wrong_gives_that_figure_with_room_for_doubt(is_right):
    found, expected, tokens = skewed(np.random.default_rng(2), 500)
    found = found[:60, :, [1, 1, 1]] * [is_right, 1, 1]
    quality = estimate_quality([Tallies(found, expected, tokens, False)], ["common", "rare"], ())
    assert [quality.precision, quality.recall, quality.f1] == pytest.approx([is_right] * 3, abs=1e-6)
    assert 0.005 < np.ptp(quality.interval) < 0.06


def test_the_further_records_quarter_the_variance():
    more = _to_halve(100, 10_000)
    variance = [1 / (100 + k) + 1 / (10_000 - k) for k in (0, more - 1, more)]
    assert variance[2] <= variance[0] / 4 < variance[1]
    assert _to_halve(100, 200) is None


def warnings_of(*inputs, **options):
    return "\n".join(map(str, aggregate(*inputs, **options).summary.warnings))


def test_slips_in_an_audit_are_pointed_out(tmp_path):
    first = aggregate(CROWD)
    drawn, truth = list(first.sample(90)), {record["id"]: record for record in load(GOLD)}
    fair = [truth[record["id"]] for record in drawn[:60]]
    assert not warnings_of(CROWD, audit=fair)
    files = [dump(tmp_path / name, own) for name, own in (("a.jsonl", fair), ("b.jsonl", drawn[60:]))]
    assert re.search(r"nothing was corrected.*b\.jsonl", warnings_of(CROWD, audit=files))
    changed = [truth[record["id"]] for record in first if record["tags"] != truth[record["id"]]["tags"]]
    assert "put them back" in warnings_of(CROWD, audit=changed)
    assert "gold taught the loaded model" in warnings_of(CROWD, audit=fair, load=aggregate(CROWD, gold=fair).model)
    assert not warnings_of(CROWD, audit=fair, load=first.model)
    huge = {"id": "huge", "tokens": ["so"] * 3000, "annotations": {"careful-1": []}}
    assert "a sample cannot speak for it" in warnings_of([*load(CROWD), huge], audit=fair)


def test_inclusive_ends_in_an_audit_are_pointed_out():
    texts = [{"id": k, "text": f"Ana left {k}", "annotations": {"kim": [[0, 3, "PER"]]}} for k in range(60)]
    audit = [{"id": k, "text": f"Ana left {k}", "spans": [[0, 2, "PER"]]} for k in range(30)]
    assert "must be exclusive" in warnings_of(texts, audit=audit)


def test_null_tags_leave_tokens_open_beside_spans_and_deleted_tags_are_pointed_out():
    record = next(each for each in aggregate(CROWD).sample(50) if len(each["spans"]) > 1)
    (start, end), size = (record["spans"][0][key] for key in ("start", "end")), len(record["tags"])
    opened, deleted = (
        [tag if start <= k < end else old for k, old in enumerate(record["tags"])] for tag in (None, "O")
    )
    assert aggregate(CROWD, gold=[record | {"tags": opened}]).summary.gold_tokens == size - (end - start)
    with pytest.raises(InputError, match="partly decided"):
        aggregate(CROWD, audit=[record | {"tags": opened}])
    assert '"spans" counts' in warnings_of(CROWD, gold=[record | {"tags": deleted}])
    assert '"spans" counts' not in warnings_of(CROWD, gold=[record | {"spans": record["spans"][1:]}])


def test_a_rare_type_is_not_called_flawless_after_an_error_and_one_that_the_rest_lacks_has_no_score():
    generator = np.random.default_rng(3)
    for _ in range(200):
        found, expected, tokens = skewed(generator, 500)
        found[:, 1, 0] *= generator.integers(2, size=500)
        expected[:, 1, 0] *= generator.uniform(0.5, 1, 500)
        rare = estimate_quality([Tallies(found[:100], expected, tokens, False)], "ab", ()).types["b"]
        right, given, _ = found[:100, 1].sum(axis=0)
        assert not 0 < right < given or 0 < rare.precision < 1
    expected[499:] = 0
    assert estimate_quality([Tallies(found[:499], expected, tokens, False)], "ab", ()).types["b"].f1 is None
