"""One invented labelling job, written out by hand in the manner of each tool."""

import csv
import io
import json
from html import unescape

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


def amazon(n, who):
    entities = [{"startOffset": a, "endOffset": b, "label": label} for a, b, label, _ in spans(n, who, True)]
    return {"crowd-entity-annotation": {"entities": entities}}


def worker_in_request(n, who):
    return {"workerId": who, "annotationData": {"content": json.dumps(amazon(n, who))}}


def pairs(who):
    return [(text, {"entities": [span[:3] for span in spans(n, who)]}) for n, text in enumerate(TEXTS)]


def edges(n, who):
    return [{"start": a, "end": b, "label": label} for a, b, label, _ in spans(n, who)]


def inline(n, who, form):
    text = TEXTS[n]
    for a, b, label, covered in reversed(list(spans(n, who))):
        text = text[:a] + form.format(label=label, covered=covered) + text[b:]
    return text


def by_line(n, who):
    found = {label: [s[3] for s in spans(n, who) if s[2] == label] for label in ("PER", "LOC", "ORG")}
    return "\n".join(f"- **{label}**: {', '.join(strings) or 'None'}" for label, strings in found.items())


def replies(reply):
    return {"replies.jsonl": jsonl({"text": text, "model": who, "response": reply(n, who)} for n, text, who in EACH)}


def completion(name, model, content, finish="stop"):
    choices = [{"message": {"content": content}, "finish_reason": finish}]
    return {"custom_id": name, "response": {"status_code": 200, "body": {"model": model, "choices": choices}}}


def passages(n, who):
    """Those of a BioC document whose title is the first word."""
    title, body = TEXTS[n].split(" ", 1)
    marks = [
        {"id": "1", "infons": {"type": label}, "text": covered, "locations": [{"offset": a, "length": b - a}]}
        for a, b, label, covered in spans(n, who)
    ]
    return [{"offset": 0, "text": title}, {"offset": len(title) + 1, "text": body, "annotations": marks}]


def bioc_xml(who):
    documents = "".join(
        f"<document><id>{n}</id><passage><offset>0</offset><text>{text}</text>\n"
        + "".join(
            f'<annotation id="{a}"><infon key="type">{label}</infon><location offset="{a}" length="{b - a}"/>'
            f"<text>{covered}</text></annotation>\n"
            for a, b, label, covered in spans(n, who)
        )
        + "</passage></document>\n"
        for n, text in enumerate(TEXTS)
    )
    return f'<?xml version="1.0"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n<collection>\n{documents}</collection>\n'


def xmi(text, marks, layer="Mention"):
    """`marks` are (start, end, attributes)."""
    body = "".join(
        f'<custom:{layer} xmi:id="{k}" sofa="1" begin="{a}" end="{b}" {more}/>\n'
        for k, (a, b, more) in enumerate(marks, 2)
    )
    body += f'<dk:Sentence xmi:id="{len(marks) + 2}" sofa="1" begin="0" end="{units(unescape(text), True)}"/>\n'
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
        'xmlns:dk="http:///de/tudarmstadt/ukp/dkpro/core/api/segmentation/type.ecore" '
        'xmlns:cas="http:///uima/cas.ecore" xmlns:custom="http:///webanno/custom.ecore" xmi:version="2.0">\n'
        f'<cas:NULL xmi:id="0"/>\n{body}<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" sofaString="{text}"/>\n'
        f'<cas:View sofa="1" members="{" ".join(str(k + 2) for k in range(len(marks) + 1))}"/>\n</xmi:XMI>\n'
    )


def conllu(who):
    return "".join(
        f"# sent_id = {n}\n# text = {text}\n"
        + "".join(
            f"{k}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{'_' if tag == 'O' else f'Gloss=x|NE={tag}'}\n"
            for k, (word, tag) in enumerate(zip(text.split(), tags(n, who), strict=True), 1)
        )
        + "\n"
        for n, text in enumerate(TEXTS)
    )


def for_each(suffix, content):
    return {who + suffix: content(who) for who in ANSWERS}


def lines(suffix, line):
    return for_each(suffix, lambda who: jsonl(line(n, text, who) for n, text in enumerate(TEXTS)))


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
    "llm with offsets": lines(".jsonl", lambda n, text, who: {"text": text, "entities": edges(n, who)}),
    "llm with tags": replies(lambda n, who: inline(n, who, "<{label}>{covered}</{label}>")),
    "llm with links": replies(lambda n, who: inline(n, who, "[{covered}]({label})")),
    "llm with lines": replies(by_line),
    "mturk": {
        "Batch_7.csv": table(
            ["HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.url", "Input.body", "Answer.taskAnswers"],
            [
                (f"H{n}", f"{w}{n}", w, "Approved", "see the next column", t, json.dumps([amazon(n, w)]))
                for n, t, w in EACH
            ],
        )
    },
    "sagemaker": {
        "request.json": json.dumps(
            [
                {"datasetObjectId": str(n), "dataObject": {"content": text}}
                | {"annotations": [worker_in_request(n, who) for who in ANSWERS]}
                for n, text in enumerate(TEXTS)
            ]
        )
    },
    "sagemaker manifests": lines(
        ".manifest", lambda n, text, who: {"source": text, "job": {"annotations": amazon(n, who)}, "job-metadata": {}}
    ),
    "argilla 1": {
        "records.jsonl": jsonl(
            {"text": text, "tokens": text.split(), "annotation": edges(n, "kim"), "annotation_agent": "kim"}
            | {"prediction": edges(n, "lee"), "prediction_agent": "lee", "status": "Validated"}
            for n, text in enumerate(TEXTS)
        )
    },
    "argilla 2": {
        "records.json": json.dumps(
            [
                {"id": n, "fields": {"title": "A note on the weather in March", "body": text}, "suggestions": {}}
                | {"responses": {"names": [{"value": edges(n, who), "user_id": who} for who in ANSWERS]}}
                for n, text in enumerate(TEXTS)
            ]
        )
    },
    "dataturks": lines(
        ".json",
        lambda n, text, who: (
            {"content": text, "extras": None}
            | {
                "annotation": [
                    {"label": [label], "points": [{"start": a, "end": b - 1, "text": covered}]}
                    for a, b, label, covered in spans(n, who, True)
                ]
                or None
            }
        ),
    ),
    "spacy-pairs": for_each(".json", lambda w: json.dumps(pairs(w), indent=1)),
    "spacy-pairs in Python": for_each(".py", lambda w: f"DATA = {pairs(w)}\n"),
    "gliner": lines(
        ".jsonl",
        lambda n, text, who: {"tokenized_text": text.split(), "ner": [[a, b - 1, c] for a, b, c in ANSWERS[who][n]]},
    ),
    "conllu": for_each(".conllu", conllu),
    "pubtator": for_each(
        ".txt",
        lambda who: "".join(
            "{0}|t|{1}\n{0}|a|{2}\n".format(n, *text.split(" ", 1))
            + "".join(f"{n}\t{a}\t{b}\t{covered}\t{label}\n" for a, b, label, covered in spans(n, who))
            + "\n"
            for n, text in enumerate(TEXTS)
        ),
    ),
    "bioc": for_each(".xml", bioc_xml),
    "bioc json": for_each(
        ".json",
        lambda who: json.dumps({"documents": [{"id": n, "passages": passages(n, who)} for n in range(len(TEXTS))]}),
    ),
    "xmi": {
        f"annotation/d{n}.txt/{who}.xmi": xmi(text, [(a, b, f'kind="{c}"') for a, b, c, _ in spans(n, who, True)])
        for n, text, who in EACH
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
