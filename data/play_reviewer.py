"""Stand in for the reviewer of the tutorial: print the first records of a file, with the sample's gold as their labels.

python data/play_reviewer.py queue.jsonl 20 > reviewed.jsonl
"""

import json
import sys
from itertools import islice
from pathlib import Path


def main(path: str, count: str | None = None) -> None:
    lines = (Path(__file__).parent / "gold.jsonl").read_text(encoding="utf-8").splitlines()
    gold = [json.loads(line) for line in lines]
    with open(path, encoding="utf-8") as stream:
        for record in map(json.loads, islice(stream, int(count) if count else None)):
            own = gold[int(record["id"]) - 1]  # an id is a line's number in texts.txt
            print(
                json.dumps({"id": record["id"], "text": record["text"], "tokens": own["tokens"], "tags": own["tags"]})
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
