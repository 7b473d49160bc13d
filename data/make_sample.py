"""Write the sample: invented sentences as raw text, their gold, their counts, and labels from simulated workers.

Run `python data/make_sample.py`. The people and organisations are made up; the places are real.
"""

from __future__ import annotations

import json
import random
import re
from itertools import groupby
from pathlib import Path

FIRST = """Ana Omar Mei Lars Priya Tomas Zoë Kofi Ingrid Mateo Hana Yusuf Clara Ravi Elena Jonas Amara Felix
Noor Pablo Greta Kenji Lucia Tariq Maja André Sofia Idris Nina Oscar Leila Henrik Rosa Dmitri Irene Samuel"""
LAST = """Halvorn Okabe Marden Quiroga Lindqvam Tessier Brandvik Adeyo Castellane Novotin Rahmani Whitlow
Sørbeck Ferrante Kowalin Dunmore Achterberg Villanor Petrosk Ashgrove Moravec Tanabe Oyelaran Kessler"""
PLACES = """Oslo, Lisbon, Nairobi, Kyoto, Quito, Zürich, Cairo, Dublin, Lima, Hanoi, Tallinn, Accra, Perth,
Porto, Bergen, Vienna, Mumbai, Toronto, Naples, Krakow, Chile, Kenya, Norway, Peru, Iceland, Vietnam, Ghana,
Morocco, Finland, Canada, New Delhi, Cape Town, São Paulo, Buenos Aires, Costa Rica, New Zealand, Sri Lanka"""
BRANDS = """Veltrix Northquay Ombra Kestrelline Tindra Halcyard Brimwell Solvane Arkwell Lumora Fenwright
Corvana Drayfield Quillon Marlstone Zephra Oakmere Peldon"""
TRADES = "Bank Labs Foods Energy Institute Airlines Motors Press Shipping University Foundation Group"
PATTERNS = """\
PER flew to LOC on DAY .
PER has joined ORG as its new ROLE .
ORG opened a THING in LOC last TIME .
On DAY , PER met PER in LOC .
" We need more time , " said PER , a ROLE at ORG .
Heavy rain closed the roads between LOC and LOC .
ORG agreed to buy ORG for NUMBER million euros .
The THING was designed by PER and paid for by ORG .
PER grew up in LOC and now lives in LOC .
Shares in ORG fell by NUMBER percent on DAY .
Nobody expected the THING to be ready this TIME .
A ROLE from LOC thanked PER for the advice .
Last TIME , ORG sent NUMBER people to LOC .
According to PER , the new THING is too small .
Prices rose again in LOC , the report said .
PER left ORG after NUMBER years .
The meeting on DAY ended without a decision .
Students from LOC visited the THING with PER .
It was PER who first wrote to ORG .
Workers at ORG will vote on the offer next TIME .
LOC is hosting the festival this TIME .
The prize went to PER and PER .
Trains to LOC were delayed for NUMBER minutes .
Why did ORG close its THING in LOC ?
PER says that the ROLE was right .
Most of the money came from ORG ."""
# Counts show where a span ends only at a record's edge or beside another span, so the counts sample adds these.
HEADLINES = """\
PER joins ORG
PER arrives in LOC
ORG names PER
ORG opens in LOC
LOC welcomes PER
LOC signs with ORG
Interview with PER
New THING for ORG
Floods in LOC
PER LOC
ORG LOC
PER ORG
PER
ORG
LOC
The ROLE said that the THING was paid for last TIME .
Why did the ROLE leave after NUMBER years ?
On DAY , NUMBER people flew home , according to the report ."""
FILLERS = {
    "DAY": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "ROLE": "director lawyer engineer teacher chemist manager designer nurse",
    "THING": "library factory bridge clinic museum warehouse school office",
    "TIME": "week month year spring winter",
    "NUMBER": "three five nine twelve 20 35 48",
}
TYPES = ("LOC", "ORG", "PER")
# For each simulated worker, the chance to miss a span, mistype it, cut it short, and invent one.
WORKERS = {
    "careful-1": (0.04, 0.02, 0.03, 0.02),
    "careful-2": (0.08, 0.04, 0.05, 0.03),
    "hasty-1": (0.45, 0.08, 0.10, 0.03),
    "hasty-2": (0.55, 0.05, 0.15, 0.02),
    "cutter": (0.10, 0.05, 0.80, 0.05),
    "muddled": (0.15, 0.40, 0.10, 0.15),
    "spammer": (0.90, 0.66, 0.50, 0.85),
}

Span = tuple[int, int, str]


def name(kind: str, chance: random.Random) -> list[str]:
    def pick(words: str) -> str:
        return chance.choice(words.split())

    if kind == "LOC":
        return chance.choice(PLACES.split(",")).split()
    if kind == "PER":
        return [pick(FIRST), pick(LAST)][: chance.choice([1, 2, 2])]
    return [pick(BRANDS), pick(TRADES)][: chance.choice([1, 2, 2, 2])]


def sentence(chance: random.Random, patterns: str = PATTERNS) -> tuple[list[str], list[Span]]:
    tokens: list[str] = []
    spans = []
    for slot in chance.choice(patterns.splitlines()).split():
        if slot in TYPES:
            words = name(slot, chance)
            spans.append((len(tokens), len(tokens) + len(words), slot))
            tokens += words
        else:
            tokens.append(chance.choice(FILLERS.get(slot, slot).split()))
    return tokens, spans


def tags_of(spans: list[Span], length: int) -> list[str]:
    tags = ["O"] * length
    for start, end, label in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def answer(worker: str, gold: list[Span], length: int, chance: random.Random) -> list[str]:
    miss, mistype, cut, invent = WORKERS[worker]
    spans = [
        (
            start,
            start + 1 if chance.random() < cut else end,
            chance.choice([other for other in TYPES if other != label]) if chance.random() < mistype else label,
        )
        for start, end, label in gold
        if chance.random() >= miss
    ]
    tags = tags_of(spans, length)
    position = chance.randrange(length)
    if chance.random() < invent and tags[position] == "O":
        tags[position] = f"B-{chance.choice(TYPES)}"
    return tags


def counts_of(tags: list[str]) -> dict[str, object]:
    labels = [tag[2:] for tag in tags if tag[0] == "B"]
    counts = {label: labels.count(label) for label in sorted(set(labels))}
    return {"counts": counts, "outside_runs": sum(tag == "O" for tag, _ in groupby(tags))}


def as_text(tokens: list[str]) -> str:
    return re.sub(r" ([.,?])", r"\1", re.sub(r'" (.*) "', r'"\1"', " ".join(tokens)))


def main() -> None:
    chance = random.Random(0)
    files: dict[str, list[dict[str, object]]] = {"crowd": [], "gold": [], "counts": []}
    texts = []
    for number in range(300):
        tokens, spans = sentence(chance)
        texts.append(as_text(tokens) + "\n")
        tags = tags_of(spans, len(tokens))
        record = {"id": f"s{number + 1}", "doc": f"d{number // 5 + 1}", "tokens": tokens}
        workers = sorted(chance.sample(sorted(WORKERS), 4))
        files["gold"].append(record | {"tags": tags})
        answers = {worker: answer(worker, spans, len(tokens), chance) for worker in workers}
        files["crowd"].append(record | {"annotations": answers})
        files["counts"].append(record | counts_of(tags))
    for number in range(300, 1200):
        tokens, spans = sentence(chance, PATTERNS if number % 3 == 0 else HEADLINES)
        files["counts"].append({"id": f"s{number + 1}", "tokens": tokens} | counts_of(tags_of(spans, len(tokens))))
    (Path(__file__).parent / "texts.txt").write_text("".join(texts), encoding="utf-8")
    for stem, records in files.items():
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        (Path(__file__).parent / f"{stem}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()
