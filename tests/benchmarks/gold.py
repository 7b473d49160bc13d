"""What a little gold teaches, how well an audit measures, and how well `check` ranks.

python -m tests.benchmarks.gold teaching | audit [DRAWS] | check [TAGGER...] | train TAGGER CORPUS...

`check` compares with cleanlab, which must be installed for it.
"""

import random
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import bayesseq
from bayesseq.metrics import bootstrap, f1
from tests.benchmarks import board
from tests.benchmarks.common import data, header, row, strict_f1
from tests.helpers import load

scoreboard = board.scoreboard


def scored(cases, consensus, relaxed):
    """F1 and calibration error, as on the scoreboard."""
    output, gaps, pairs = {str(record["id"]): record["spans"] for record in consensus}, np.zeros(10), []
    for case in cases:
        pairs.append((case.spans(spans := output[str(case.record["id"])]), case.gold))
        for span in spans:
            gaps[min(9, int(10 * span["probability"]))] += span["probability"] - (case.span(span) in case.gold)
    return scoreboard.f1(pairs, relaxed), abs(gaps).sum() / max(1, sum(len(found) for found, _ in pairs))


def spoiled(case, share, types, chance):
    """Its gold, with that share of the spans dropped, given another type, or begun a token early."""
    spans = []
    for start, end, label in sorted(case.gold):
        fault = chance.randrange(3) if chance.random() < share else None
        start -= fault == 2 and start > (spans[-1][1] if spans else 0)
        label = chance.choice([each for each in types if each != label] or types) if fault == 1 else label
        spans += [(start, end, label)] * (fault != 0)
    spans = [(case.edges[0][a], case.edges[1][b - 1], label) for a, b, label in spans] if case.edges else spans
    return {key: case.record[key] for key in ("id", "text", "tokens") if key in case.record} | {"spans": spans}


def teaching():
    """The scoreboard's draws, with less gold and with wrong gold."""
    settings, rows = {"20 spans": (20, 0), "100 spans, a tenth of them wrong": (100, 0.1)}, defaultdict(list)
    for family, name, cases in board.corpora(dev=False):
        known, records = [case for case in cases if case.gold is not None], [case.record for case in cases]
        if sum(len(case.gold) for case in known) < 300:
            continue
        plain, types = list(bayesseq.aggregate(records)), sorted({span[2] for case in known for span in case.gold})
        for setting, (n_spans, share) in settings.items():
            for seed in range(2):
                rest, gold = (chance := random.Random(seed)).sample(known, len(known)), []
                while sum(len(case.gold) for case in gold) < n_spans:
                    gold.append(rest.pop())
                taught = bayesseq.aggregate(records, gold=[spoiled(case, share, types, chance) for case in gold])
                (before, _), (after, error) = (scored(rest, each, name == "pico-crowd") for each in (plain, taught))
                rows[setting].append(board.Score(family, name, before, after, error))
    header("gold", "mean gain", "calibration error", "worst")
    for setting, scores in rows.items():
        gains = board.mean(scores), min(each.gain for each in scores)
        row(setting, f"{gains[0]:+.1f}", f"{board.mean(scores, 'error'):.2f}", f"{gains[1]:+.1f}")


def audits(draws, name):
    """Of a corpus's records with gold, 100 are audited, or a third if that is fewer."""
    _, _, crowd, gold = next(scoreboard.open_corpora([name]))
    by_id, rows = {str(record["id"]): record for record in gold}, []
    known = [scoreboard.Case(record, by_id[str(record["id"])]) for record in crowd if str(record["id"]) in by_id]
    if sum(len(case.gold) for case in known) < 300:
        return []
    records, size, generator = (
        [c.record for c in known],
        min(100, len(known) // 3),
        np.random.default_rng(list(name.encode())),
    )
    plain = [case.spans(record["spans"]) for case, record in zip(known, bayesseq.aggregate(records), strict=True)]
    tallies = np.array(
        [[len(p), len(p & c.gold), len(c.gold), len(p & c.gold)] for p, c in zip(plain, known, strict=True)]
    )
    for seed in range(draws):
        drawn, rest = np.split(generator.permutation(len(known)), [size])
        consensus = bayesseq.aggregate(records, audit=[known[k].gold_record for k in drawn], threads=1)
        true, (low, high) = scored([known[k] for k in rest], consensus, False)[0] / 100, consensus.quality.interval
        ends = bootstrap.interval(tallies[drawn], lambda sums: f1.rates(sums)[2], 1000, seed)
        holds = ends[0] <= f1.rates(tallies[rest].sum(axis=0))[2] <= ends[1]
        rows.append([low <= true <= high, high - low, holds, ends[1] - ends[0], consensus.quality.f1 - true])
    return rows


def audit(draws=24):
    names, rows = " ".join(scoreboard.FAMILIES.values()).split(), []
    header("", "interval holds F1", "its width", "bootstrap holds F1", "its width", "mean error")
    with ProcessPoolExecutor(2) as pool:
        for name, own in zip(names, pool.map(partial(audits, int(draws)), names), strict=True):
            if own:
                row(f"`{name}`", *100 * np.mean(own, axis=0))
                rows += own
    row(f"all {len(rows)} draws", *100 * np.mean(rows, axis=0))


def check(*kinds):
    from cleanlab.token_classification.rank import get_label_quality_scores
    from sklearn.metrics import average_precision_score, roc_auc_score

    cases = next(cases for _, name, cases in board.corpora(dev=False) if name == "noisebench")
    is_wrong = {case.record["id"]: case.spans(case.record["annotations"]["expert"]) != case.gold for case in cases}
    header("", "wrong records in the first tenth, %", "average precision", "area under the ROC curve")
    for kind in kinds or ("transformer", "crf"):
        found = bayesseq.check(data("noisebench", "crowd"), gold_source="expert", tagger=kind, probabilities=True)
        tags, wrong = list(found[0]["probabilities"][0]), np.array([is_wrong[record["id"]] for record in found])
        given = bayesseq.aggregate([r | {"annotations": {"expert": r["spans"]}} for r in found], model="mv").tags
        probabilities = [np.array([list(each.values()) for each in record["probabilities"]]) for record in found]
        theirs = -get_label_quality_scores([list(map(tags.index, own)) for own in given], probabilities)[0]
        for name, doubt in (("`check`", -np.arange(len(found))), ("cleanlab", theirs)):
            first = wrong[np.argsort(-doubt, kind="stable")[: len(found) // 10]].sum() / wrong.sum()
            row(
                f"{name}, `{kind}`",
                *100 * np.array([first, average_precision_score(wrong, doubt), roc_auc_score(wrong, doubt)]),
            )


def train(kind, *names):
    """The dev records give the consensus, and 100 of them the gold. One without splits is halved by document."""
    header(kind, "weak alone", "gold alone", "`train --gold`")
    for name in names:
        if data(name, "gold-dev").exists():
            known, test = load(data(name, "gold-dev")), load(data(name, "gold-test"))
        else:
            records = load(data(name, "gold-all"))
            documents = sorted({str(record.get("doc", record["id"])) for record in records})
            held_out = set(random.Random(7).sample(documents, len(documents) // 2))
            known, test = ([r for r in records if (str(r.get("doc", r["id"])) in held_out) == side] for side in (0, 1))
        ids, gold = {record["id"] for record in known}, random.Random(7).sample(known, 100)
        weak = list(bayesseq.aggregate([record for record in load(data(name, "crowd")) if record["id"] in ids]))
        taggers = (
            bayesseq.train(labels, gold=own, tagger=kind) for labels, own in ((weak, None), (gold, None), (weak, gold))
        )
        row(f"`{name}`", *(strict_f1(bayesseq.predict(test, tagger), test) for tagger in taggers))


if __name__ == "__main__":
    {each.__name__: each for each in (teaching, audit, check, train)}[sys.argv[1]](*sys.argv[2:])
