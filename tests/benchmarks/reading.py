"""Time and memory of reading a Label Studio export of invented tasks, at two sizes.

python -m tests.benchmarks.reading
"""

import json
import random
import tempfile
from pathlib import Path

from tests.benchmarks.common import command
from tests.helpers import CROWD, load

_STAMP = "2025-05-08T08:50:00.383838Z"


def task(number, record, chance):
    words, text = record["tokens"], f"{' '.join(record['tokens'])} {number}"
    annotations = []
    for user in chance.sample(range(1, 30), 3):
        result = []
        for place in sorted(chance.sample(range(len(words)), min(3, len(words)))):
            start = len(" ".join(words[:place])) + bool(place)
            value = {"start": start, "end": start + len(words[place]), "text": words[place], "labels": ["PER"]}
            result.append({"value": value, "id": "RICdA9yuXt", "from_name": "ner", "to_name": "text", "type": "labels"})
        details = {"was_cancelled": False, "ground_truth": False, "created_at": _STAMP, "updated_at": _STAMP}
        annotations.append({"id": number, "completed_by": user, "result": result, **details})
    return {"id": number, "annotations": annotations, "drafts": [], "predictions": [], "data": {"text": text}}


def main():
    records, chance = load(CROWD), random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (10, 100):
            path, tasks, size = Path(folder) / "export.json", [], 0
            while size < megabytes * 10**6:
                tasks.append(json.dumps(task(len(tasks), chance.choice(records), chance), separators=(",", ":")))
                size += len(tasks[-1])
            path.write_text(f"[{','.join(tasks)}]")
            for arguments in (["inspect"], ["aggregate", "-q", "-o", Path(folder) / "out"]):
                seconds, memory = command(*arguments, path)
                print(f"{megabytes} MB, {len(tasks):,} tasks, {arguments[0]}: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
