"""Time and memory of reading a Label Studio export of invented tasks, at two sizes.

python -m tests.benchmarks.reading
"""

import json
import random
import tempfile
from pathlib import Path

from tests.benchmarks.common import command, header, row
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


def write_export(path, megabytes):
    records, chance, tasks, size = load(CROWD), random.Random(0), [], 0
    while size < megabytes * 10**6:
        tasks.append(json.dumps(task(len(tasks), chance.choice(records), chance), separators=(",", ":")))
        size += len(tasks[-1])
    path.write_text(f"[{','.join(tasks)}]")


def main():
    header("MB of Label Studio JSON", "command", "s", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (10, 100):
            write_export(path := Path(folder) / "export.json", megabytes)
            for arguments in (["inspect"], ["aggregate"], ["aggregate", "--memory", "500MB"]):
                output = ["-q", "-o", Path(folder) / "out"] * (arguments != ["inspect"])
                seconds, memory = command(*arguments, path, *output)
                row(megabytes, f"`{' '.join(arguments)}`", seconds, f"{memory:.0f}")


if __name__ == "__main__":
    main()
