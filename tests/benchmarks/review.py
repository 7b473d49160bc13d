"""The ratings against the truth, the queue against random order, and the cost of the report.

python -m tests.benchmarks.review ratings | queue | curve | report | keys | picture

`curve` draws docs/review-curve.svg, and `picture` takes docs/report.png.
"""

import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import bayesseq
from tests.benchmarks.common import NER, PICO, command, data, header, row, timed
from tests.helpers import CROWD, ROOT, load, spans_of
from tests.inference.auto import crowds
from tests.report.browser import chromium, press, show
from tests.report.documents import long_document

RULES = ["rules-conll", "rules-bc5cdr", "rules-wikigold"]


def truth_of(gold):
    return {record["id"]: set(spans_of(record)) for record in bayesseq.convert(gold, to="jsonl")}


def ratings():
    header(
        "",
        "sources",
        "Spearman",
        "mean error of F1",
        "interval holds F1",
        "precision",
        "recall",
        "F1 by type",
        "mean width",
    )
    world = bayesseq.simulate(records=2000, sources=40, labels_per_record=4)
    pair, true = crowds.crowd(
        400, lambda rng, n, tokens, truth: {k: crowds.person(rng, truth, 0.99, 0.005) for k in "ab"}
    )
    cases = {NER.name: (NER.crowd, NER.gold("all")), "the same with 300 gold records": (NER.crowd, NER.gold("all"))}
    cases |= {"simulated": (world.crowd, world.gold), "two simulated, F1 99": (pair, crowds.gold_of(pair, true))}
    for name, (crowd, gold) in (cases | {k: (data(k, "crowd"), data(k, "gold-test")) for k in RULES}).items():
        truth, tallies = truth_of(gold), defaultdict(lambda: np.zeros(3))
        records = [record for record in bayesseq.convert(crowd, to="jsonl") if record["id"] in truth]
        for record in records:
            for source, spans in record["annotations"].items():
                given, right = set(map(tuple, spans)), truth[record["id"]]
                for column, counted in enumerate((given & right, given, right)):
                    for *_, label in counted:
                        tallies[source, label][column] += 1
                        tallies[source, None][column] += 1
        rated = bayesseq.aggregate(records, gold=load(gold)[::20] if "gold" in name else None).ratings
        held, pairs, widths = defaultdict(list), [], []
        for (source, label), (hits, given, right) in tallies.items():
            rates, f1 = rated[source].types[label] if label else rated[source], 2 * hits / (given + right)
            truths = {"by type": f1} if label else {"f1": f1, "precision": hits / max(1, given), "recall": hits / right}
            for key, value in truths.items():
                estimate = getattr(rates, key, rates.f1)
                if given:
                    held[key].append(estimate.low <= value <= estimate.high)
            if not label:
                pairs.append((rates.f1.value, f1))
                widths.append(rates.f1.high - rates.f1.low)
        shares = [f"{np.mean(held[key]):.0%}" for key in ("f1", "precision", "recall", "by type")]
        bias = f"{100 * np.mean([a - b for a, b in pairs]):+.1f}"
        row(name, len(pairs), f"{spearmanr(pairs).statistic:.2f}", bias, *shares, 100 * np.mean(widths))


def queue():
    header("errors in the first tenth, %", "the queue", "by disagreement", "a perfect ranking")
    for name, split in [(NER.name, "all"), (NER.name, "test"), *((name, "test") for name in RULES)]:
        truth, consensus = truth_of(data(name, f"gold-{split}")), bayesseq.aggregate(data(name, "crowd"))
        records = [record for record in consensus.review if record["id"] in truth]
        errors = np.array([len(set(spans_of(record)) ^ truth[record["id"]]) for record in records])
        answers = [[set(map(tuple, spans)) for spans in record["annotations"].values()] for record in records]
        disputed = [len(set.union(*each) - set.intersection(*each)) for each in answers]
        shuffled = np.random.default_rng(0).permutation(len(records))
        orders = [np.arange(len(records)), sorted(shuffled, key=lambda k: -disputed[k]), np.argsort(-errors)]
        row(
            f"`{name}`, `gold-{split}`",
            *(100 * errors[order][: len(errors) // 10].sum() / errors.sum() for order in orders),
        )


def curve(step=300, rounds=6):
    """The gold stands in for a reviewer. After each step the model is refitted, and the queue made afresh."""
    crowd, gold = (bayesseq.convert(path, to="jsonl") for path in (NER.crowd, NER.gold("all")))
    by_id, lines = {record["id"]: record for record in gold}, {}
    shuffled = np.random.default_rng(0).permutation(list(by_id)).tolist()
    header("strict F1 on all, after reviewing", *range(0, step * rounds + 1, step))
    for name in ("the queue", "random order"):
        reviewed, scores, pasted, first = {}, [], [], []
        for _ in range(rounds + 1):
            consensus = bayesseq.aggregate(crowd, gold=list(reviewed.values()) or None)
            first = first or list(consensus)
            scores.append(NER.f1(consensus, "all"))
            pasted.append(NER.f1([reviewed.get(record["id"], record) for record in first], "all"))
            order = [crowd[k]["id"] for k in consensus.review.order] if name == "the queue" else shuffled
            reviewed |= {key: by_id[key] for key in [key for key in order if key not in reviewed][:step]}
        lines[name] = scores
        row(name, *scores)
        row("the same records, pasted in without a refit", *pasted)
    draw(lines, step)


def draw(lines, step):
    size = len(next(iter(lines.values())))
    x, y = (lambda k: 50 + 400 * k / (size - 1)), (lambda f1: 230 - 10.5 * (f1 - 78))
    parts = [
        f'<path d="M50 {y(v)}H450" stroke="#ddd"/><text x="42" y="{y(v) + 4}" text-anchor="end">{v}</text>'
        for v in range(80, 99, 5)
    ]
    parts += [f'<text x="{x(k):.0f}" y="246" text-anchor="middle">{k * step:,}</text>' for k in range(size)]
    for (name, scores), style in zip(
        lines.items(), ('stroke="#1f5fbf"', 'stroke="#666" stroke-dasharray="5 4"'), strict=True
    ):
        points = " ".join(f"{x(k):.0f},{y(f1):.1f}" for k, f1 in enumerate(scores))
        parts.append(f'<polyline points="{points}" fill="none" stroke-width="2" {style}/>')
        parts.append(f'<text x="458" y="{y(scores[-1]) + 4:.0f}">{name}</text>')
    parts.append(
        '<text x="250" y="266" text-anchor="middle">records reviewed and fed back, of 5,985</text>'
        '<text x="14" y="18">Strict F1</text>'
    )
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="550" height="276" font-family="sans-serif" font-size="12">'
    )
    (ROOT / "docs" / "review-curve.svg").write_text(
        "\n".join([opening, '<rect width="550" height="276" fill="#fff"/>', *parts, "</svg>\n"])
    )


def report():
    header("`pico-crowd`", "MB", "added to the command, s", "opens in, s")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path, line = Path(folder) / "report.html", ["aggregate", PICO.crowd, "-q", "-o", Path(folder) / "out"]
        added = np.median([command(*line, "--report", path)[0] - command(*line)[0] for _ in range(3)])
        opens = np.median([timed(lambda: show(browser.new_page(), path).screenshot())[0] for _ in range(3)])
        row("`--report`", path.stat().st_size / 1e6, added, opens)


_TIMER = """() => addEventListener("keydown", ({ timeStamp }) => {
  const painted = new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  window.answered = painted.then(() => performance.now() - timeStamp);
}, true)"""
_WORK = {
    "settling disagreements": "dadrdq" * 100,
    "moving by records, and confirming": "jc" * 100 + "k" * 30,
    "moving by spans and edges": "n.,[]o" * 20,
    "undo and redo": "u" * 40 + "y" * 40,
    "typing a search": ["/", *"patients with", *["Backspace"] * 13, "Escape"],
    "opening all mentions": ["d", "m", "Escape", "ArrowRight", "m", "Escape"] * 20,
}


def keys():
    """From each key's press to the end of the frame that shows its result."""
    header("milliseconds", "keys", "median", "99th percentile", "slowest", "keys over 100")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        work = [(PICO.crowd, f"`pico-crowd`: {name}", pressed) for name, pressed in _WORK.items()]
        work.append(([long_document(every=2)], "a document of 5,000 tokens: settling", "dadrdq" * 40))
        for records, steps in groupby(work, lambda step: step[0]):
            bayesseq.aggregate(records).write_report(path := Path(folder) / "report.html")
            page = show(browser.new_page(viewport={"width": 1280, "height": 800}), path)
            page.evaluate(_TIMER)
            page.wait_for_timeout(2000)
            for _, name, pressed in steps:
                times = [page.keyboard.press(key) or page.evaluate("answered") for key in pressed]
                row(
                    name,
                    len(times),
                    *(f"{each:.0f}" for each in np.percentile(times, [50, 99, 100])),
                    sum(t > 100 for t in times),
                )


def picture():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        bayesseq.aggregate(CROWD).write_report(path := Path(folder) / "report.html")
        page = show(browser.new_page(viewport={"width": 1100, "height": 2000}), path)
        page.evaluate("for (const id of ['summary', 'agreement', 'fit']) document.getElementById(id).hidden = true")
        press(page, "drdad")
        last = page.locator(".record.current").bounding_box()
        page.set_viewport_size({"width": 1100, "height": round(last["y"] + last["height"]) + 70})
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=ROOT / "docs" / "report.png")


if __name__ == "__main__":
    {each.__name__: each for each in (ratings, queue, curve, report, keys, picture)}[sys.argv[1]]()
