import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

from bayesseq.core.arrays import offsets_of
from bayesseq.counts import rewards
from bayesseq.counts.q_learning import PaperLearner, exploration
from bayesseq.counts.rewards import COUNT_REWARDS, LABEL_REWARDS, Scheme

NAMES = ["O", "B-A", "I-A", "B-B", "I-B"]


def similarity(one, other):
    return rewards.similarity(np.dot(one, other), np.dot(one, one), np.dot(other, other))


def targets(reward, scheme, reports, gold, chosen):
    """For one episode, given as a list of records."""
    offsets, tags = offsets_of([len(each) for each in chosen]), np.concatenate(chosen)[None]
    return rewards.targets(reward, scheme, np.array(reports), offsets, np.concatenate(gold), tags)[0]


def count_targets(reward, reports, chosen):
    return targets(reward, Scheme(None), reports, [[]], chosen)


def label_reward(reward, gold, chosen):
    return targets(reward, Scheme(None), [[0] * 3], gold, chosen)[0]


def test_the_papers_worked_examples():
    assert similarity([2, 1, 2, 0], [2, 1, 2, 0]) == pytest.approx(1)
    assert similarity([2, 1, 2, 0, 6], [2, 1, 2, 0, 6]) == pytest.approx(1)
    assert similarity([3, 0, 2, 2], [3, 2, 2, 0]) == pytest.approx(0.7647, abs=5e-5)
    assert similarity([3, 0, 2, 2, 7], [3, 2, 2, 0, 8]) == pytest.approx(0.8954, abs=5e-5)
    assert (similarity([0, 0], [0, 0]), similarity([0, 0], [0, 1]), similarity([1, 0], [3, 0])) == (1, 0, 0.5)


@pytest.mark.parametrize(
    ("name", "reward"), [("counts", 0.7647), ("counts_o", 0.8954), ("counts_p", 0.7647), ("counts_op", 0.8954)]
)
def test_example_e_as_targets(name, reward):
    # PER, LOC, ORG, MISC: two places are predicted, and the sentence has none.
    chosen = [0, 3, 0, 5, 0, 1, 0, 3, 0, 1, 2, 0, 5, 0, 1, 2, 0]
    assert rewards.count_vectors(np.array([chosen]), np.array([0, 17]), 4).tolist() == [[[3, 2, 2, 0, 8]]]
    expected = [0 if tag == 3 and name.endswith("p") else reward for tag in chosen]
    assert count_targets(name, [[3, 0, 2, 2, 7]], [chosen]) == pytest.approx(expected, abs=5e-5)


def test_the_papers_recipe_and_schedule():
    paper = PaperLearner
    assert (paper.default_rounds, paper.default_updates, paper.batch_records, paper.rate) == (400, 250, 8, 1e-5)
    assert [exploration(number) for number in (1, 2, 8, 9)] == [1, 0.5, 1 / 128, 0.005]


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("by-action", [1, 0, 0, 1, 1, 0, 1, 0]),
        ("by-region", [1, 0, 1 / 2, 1 / 2, 2 / 3, 2 / 3, 2 / 3, 0]),
        ("by-entity", [1, 1 / 3, 1 / 3, 1 / 3, 2 / 3, 2 / 3, 2 / 3, 0]),
        ("1-grouped", [4 / 7] * 7 + [0]),
        ("2-grouped", [1 / 2] * 8),
        ("3-grouped", [1 / 2] * 8),
    ],
)
def test_each_scheme_shares_its_reward(scheme, expected):
    gold, chosen = [[1, 0, 3, 4, 0, 0, 0], [1]], [[1, 1, 0, 4, 0, 1, 0], [0]]
    assert targets("accuracy", Scheme.named(scheme), [[0] * 3] * 2, gold, chosen).tolist() == pytest.approx(expected)


def test_label_rewards():
    gold, chosen = [[1, 2, 0]], [[1, 0, 0]]
    assert [label_reward(name, gold, chosen) for name in ("exact_match", "f1")] == [0, 0]
    assert label_reward("cosine", gold, chosen) == similarity([2, 3, 1], [2, 1, 1])
    assert (label_reward("f1", [[2]], [[1]]), label_reward("f1", [[0]], [[0]])) == (1, 1)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_f1_reward_is_seqevals(pairs):
    gold, chosen = zip(*[(1, 3), *pairs], strict=True)
    assert label_reward("f1", [gold], [chosen]) == pytest.approx(
        f1_score(*([[NAMES[t] for t in tags]] for tags in (gold, chosen)))
    )


def test_what_was_not_counted_is_left_out():
    assert count_targets("counts_op", [[1, -1, 1]], [[1, 3, 0]]) == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("scheme", ["by-action", "by-region", "by-entity", "1-grouped", "2-grouped"])
@pytest.mark.parametrize("reward", [*LABEL_REWARDS, *COUNT_REWARDS])
def test_what_is_earned_does_not_depend_on_other_episodes_or_groups(reward, scheme):
    generator, scheme, offsets = np.random.default_rng(0), Scheme.named(scheme), np.array([0, 3, 8, 9, 14])
    gold, chosen = np.array([1, 2, 0, 3, 4, 1, 0, 1, 1, 0, 0, 3, 0, 3]), generator.integers(5, size=(20, 14))
    reports = rewards.count_vectors(gold[None], offsets, 2)[0]
    together = rewards.targets(reward, scheme, reports, offsets, gold, chosen)
    for episode, earned in zip(chosen, together, strict=True):
        records, truth = np.split(episode, offsets[1:-1]), np.split(gold, offsets[1:-1])
        halves = [targets(reward, scheme, reports[k : k + 2], truth[k : k + 2], records[k : k + 2]) for k in (0, 2)]
        np.testing.assert_allclose(earned, np.concatenate(halves))
