"""One invented labelling job, written out by hand in the manner of each tool."""

import csv
import io
import json

TEXTS = ["🙂 Ana Ré left Oslo .", "It rained , again .", "Tarek met Ana in Lyon ."]
ANSWERS = {
    "kim": [[(1, 3, "PER"), (4, 5, "LOC")], [], [(0, 1, "PER"), (2, 3, "PER"), (4, 5, "LOC")]],
    "lee": [[(1, 2, "PER"), (4, 5, "LOC")], [], [(0, 1, "PER"), (4, 5, "ORG")]],
}
EXPECTED = [
    {who: [(" ".join(text.split()[a:b]), label) for a, b, label in spans[n]] for who, spans in ANSWERS.items()}
    for n, text in enumerate(TEXTS)
]


def units(text, utf16):
    return len(text.encode("utf-16-le")) // 2 if utf16 else len(text)


def spans(n, who, utf16=False):
    words = TEXTS[n].split()
    for a, b, label in ANSWERS[who][n]:
        covered, end = " ".join(words[a:b]), units(" ".join(words[:b]), utf16)
        yield end - units(covered, utf16), end, label, covered


def tags(n, who):
    result = ["O"] * len(TEXTS[n].split())
    for a, b, label in ANSWERS[who][n]:
        result[a:b] = [f"B-{label}"] + [f"I-{label}"] * (b - a - 1)
    return result


def jsonl(objects):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects)


def table(header, rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows([header, *rows])
    return stream.getvalue()


def regions(n, who, utf16=False):
    return [{"start": a, "end": b, "text": covered, "labels": [label]} for a, b, label, covered in spans(n, who, utf16)]


def annotation(n, who, utf16=False, **more):
    result = [{"type": "labels", "from_name": "ner", "to_name": "t", "value": v} for v in regions(n, who, utf16)]
    return {"completed_by": {"id": 1, "email": who}, "was_cancelled": False, "result": result, **more}


def tasks(utf16=False):
    return [
        {"id": n + 7, "data": {"body": text, "page": n}, "annotations": [annotation(n, who, utf16) for who in ANSWERS]}
        for n, text in enumerate(TEXTS)
    ]


def webanno(who):
    lines, start = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=custom.Mention|note|value", ""], 0
    for n, text in enumerate(TEXTS):
        lines += ["", f"#Text={text}"]
        for k, word in enumerate(text.split()):
            found = [(label, f"[{10 * n + a}]" * (b - a > 1)) for a, b, label in ANSWERS[who][n] if a <= k < b]
            cells = [f"*{found[0][1]}", "".join(found[0])] if found else ["_", "_"]
            lines.append("\t".join([f"{n + 1}-{k + 1}", f"{start}-{start + units(word, True)}", word, *cells, ""]))
            start += units(word, True) + 1
    return "\n".join(lines) + "\n"


def conll(columns):
    return "".join(
        "".join(" ".join(row) + "\n" for row in zip(text.split(), *columns(n), strict=True)) + "\n"
        for n, text in enumerate(TEXTS)
    )


def prodigy_tokens(text):
    ends = [len(" ".join(text.split()[: k + 1])) for k in range(len(text.split()))]
    return [{"text": w, "start": end - len(w), "end": end} for w, end in zip(text.split(), ends, strict=True)]


EACH = [(n, text, who) for n, text in enumerate(TEXTS) for who in ANSWERS]
MIN = ["id", "text", "annotator", "annotation_id", "ner"]
EXPORTS = {
    "label-studio": {"export.json": json.dumps(tasks(), indent=1)},
    "label-studio in utf-16": {"export.json": json.dumps(tasks(utf16=True))},
    "label-studio min": {
        "export.json": json.dumps(
            [{k: v for k, v in zip(MIN, (n, t, w, 5, regions(n, w)), strict=True) if v != []} for n, t, w in EACH]
        )
    },
    "label-studio csv": {
        "export.csv": table(MIN, [(n, t, w, 5, json.dumps(regions(n, w)) if regions(n, w) else "") for n, t, w in EACH])
    },
    "doccano": {
        f"{who}.jsonl": jsonl(
            {"id": n, "text": text, "label": [span[:3] for span in spans(n, who, True)]} for n, text in enumerate(TEXTS)
        )
        for who in ANSWERS
    },
    "prodigy": {
        "db.jsonl": jsonl(
            {"text": text, "_input_hash": -n, "_annotator_id": who, "answer": "accept", "tokens": prodigy_tokens(text)}
            | ({"spans": [{"start": a, "end": b, "label": c} for a, b, c, _ in spans(n, who)]} if n != 1 else {})
            for n, text, who in EACH
        )
    },
    "brat": {f"{who}/d{n}.txt": text + "\n" for n, text, who in EACH}
    | {
        f"{who}/d{n}.ann": "".join(f"T{k}\t{c} {a} {b}\t{d}\n" for k, (a, b, c, d) in enumerate(spans(n, who), 1))
        for n, _, who in EACH
    },
    "webanno": {f"annotation/job.txt/{who}.tsv": webanno(who) for who in ANSWERS},
    "conll files": {f"{who}.conll": conll(lambda n, who=who: [tags(n, who)]) for who in ANSWERS},
    "conll columns": {"job.txt": "token kim lee\n" + conll(lambda n: [tags(n, who) for who in ANSWERS])},
    "conll by person": {"job.txt": "".join(conll(lambda n, w=w: [tags(n, w), [w] * len(tags(n, w))]) for w in ANSWERS)},
    "table of tokens": {
        "job.tsv": table(
            ["doc", "position", "token", "worker", "label"],
            [(n, k, w, who, tags(n, who)[k]) for n, t, who in EACH for k, w in reversed(list(enumerate(t.split())))],
            "\t",
        )
    },
    "table of spans": {
        "job.csv": table(
            ["id", "text", "annotator", "start", "end", "label"],
            [(n, t, w, *span[:3]) for n, t, w in EACH for span in list(spans(n, w)) or [("", "", "")]],
        )
    },
    "huggingface": {
        f"{who}.jsonl": jsonl({"tokens": text.split(), "ner_tags": tags(n, who)} for n, text in enumerate(TEXTS))
        for who in ANSWERS
    },
    "wrench": {
        "meta.json": json.dumps({"lf": ["kim", "unused", "lee"], "lf_rec": ["kim", "lee"]}),
        "train.json": json.dumps(
            {
                n: {
                    "data": {"text": text.split()},
                    "label": tags(n, "kim"),
                    "weak_labels": [[a, "B-X", b] for a, b in zip(tags(n, "kim"), tags(n, "lee"), strict=True)],
                }
                for n, text in enumerate(TEXTS)
            }
        ),
    },
    "llm": {
        "replies.jsonl": jsonl(
            {"text": text, "model": who, "entities": [{"text": s[3].lower(), "label": s[2]} for s in spans(n, who)]}
            for n, text, who in EACH
        )
    },
}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def covered(record, spans):
    return [(" ".join(record["tokens"][a:b]) if "text" not in record else record["text"][a:b], c) for a, b, c in spans]


def answers(records):
    """What `convert` to jsonl gave, as each source's covered strings."""
    return [{who: covered(record, given) for who, given in record.get("annotations", {}).items()} for record in records]
