"""Brute force: every path written out. It shares no code with the library."""

import functools
import itertools
import math

import numpy as np


def log_weights(scores, steps):
    """{path: its log weight}."""
    paths = itertools.product(range(len(steps)), repeat=len(scores))
    return {
        path: sum(steps[a][b] + scores[i][b] for i, (a, b) in enumerate(itertools.pairwise((0, *path))))
        for path in paths
    }


def posterior(scores, steps):
    """log Z, and {path: its probability}."""
    weights = log_weights(scores, steps)
    peak = max(weights.values())
    log_z = peak + math.log(sum(math.exp(weight - peak) for weight in weights.values()))
    return log_z, {path: math.exp(weight - log_z) for path, weight in weights.items()}


def marginals(paths, length, n_tags):
    result = np.zeros((length, n_tags))
    for path, probability in paths.items():
        result[range(length), list(path)] += probability
    return result


def step_counts(paths, n_tags):
    result = np.zeros((n_tags, n_tags))
    for path, probability in paths.items():
        for step in itertools.pairwise((0, *path)):
            result[step] += probability
    return result


def has_span(path, start, end, kind):
    begin, inside = 2 * kind + 1, 2 * kind + 2
    return path[start:end] == (begin, *[inside] * (end - start - 1)) and path[end : end + 1] != (inside,)


def is_legal(previous, tag):
    return tag == 0 or tag % 2 == 1 or previous in (tag - 1, tag)


def counts_of(path, n_types):
    """The spans of each type in a valid path, and then its runs of O."""
    return [path.count(2 * kind + 1) for kind in range(n_types)] + [
        [tag for tag, _ in itertools.groupby(path)].count(0)
    ]


def report_chance(reported, true, under, over):
    """The true count, less a geometric number of misses, plus a geometric number of additions, and not below zero."""
    return _report_chance(int(reported), true, float(under), float(over))


@functools.cache
def _report_chance(reported, true, under, over):
    pairs = itertools.product(range(70), repeat=2)
    return sum((1 - under) * under**a * (1 - over) * over**b for a, b in pairs if max(0, true - a + b) == reported)
