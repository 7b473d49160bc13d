"""Run the language-model source against a real server that you have started, twice, on the sample.

python -m tests.labellers.live_endpoint http://127.0.0.1:8080/v1 MODEL [RECORDS]

It checks that the replies give spans, and that the second run asks nothing and gives the same.
"""

import os
import sys
import tempfile

import bayesseq
from tests.helpers import GOLD, ROOT, load

TYPES = {"PER": "people's names", "LOC": "cities and countries", "ORG": "companies and institutions"}
EXAMPLES = [
    {"text": "Rain fell on Madrid, said Eva Roth.", "entities": [["Madrid", "LOC"], ["Eva Roth", "PER"]]},
    {
        "text": "Bo Lind joined Acme Steel in Rome.",
        "entities": [["Bo Lind", "PER"], ["Acme Steel", "ORG"], ["Rome", "LOC"]],
    },
]


def main(address, model, count="30"):
    texts = (ROOT / "data" / "texts.txt").read_text(encoding="utf-8").splitlines()[: int(count)]
    table = {"endpoint": address, "model": model, "types": TYPES, "examples": EXAMPLES, "options": {"max_tokens": 150}}
    with tempfile.TemporaryDirectory() as os.environ["BAYESSEQ_CACHE"], bayesseq.show_progress():
        first, second = (bayesseq.label(texts, {"llm": table}, gold=load(GOLD)[: len(texts)]) for _ in range(2))
    asked, facts = first.requests["llm"], first.table["llm"]
    print(*first.notes.facts, *first.notes, sep="\n")
    print(f"{asked.new} requests, {asked.abstained} abstentions, {asked.failed} failures, {facts.spans} spans")
    assert facts.precision, "no span is right"
    print(f"precision {facts.precision:.2f}, recall {facts.recall:.2f}")
    assert (second.requests["llm"].new, list(second)) == (0, list(first))


if __name__ == "__main__":
    main(*sys.argv[1:])
