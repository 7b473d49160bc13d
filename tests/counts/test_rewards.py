import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

from bayesseq.counts.reinforcement import PAPER, exploration
from bayesseq.counts.rewards import Scheme, count_targets, count_vector, label_reward, similarity, targets

NAMES = ["O", "B-A", "I-A", "B-B", "I-B"]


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
    assert count_vector(chosen, 4) == [3, 2, 2, 0, 8]
    expected = [0 if tag == 3 and name.endswith("p") else reward for tag in chosen]
    assert count_targets(name, [[3, 0, 2, 2, 7]], [chosen]) == pytest.approx(expected, abs=5e-5)


def test_the_papers_recipe_and_schedule():
    assert PAPER == (400, 250, 8, 1e-5, True)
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
