"""MTurk, SageMaker Ground Truth and Argilla."""

import json

import pytest

from bayesseq import InputError
from tests.formats.exports import EXPECTED, TEXTS, amazon, answers, edges, jsonl, table, worker_in_request

HEADER = ["HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.text", "Answer.taskAnswers"]
KIM, LEE = EXPECTED[0].values()


def row(hit, assignment, worker, who, status="Approved"):
    return hit, assignment, worker, status, TEXTS[0], json.dumps([amazon(0, who) if who else {"comment": "broken"}])


def test_no_assignment_of_one_worker_is_lost_and_none_counts_twice(read):
    first = [row("H1", "A1", "W", "kim"), row("H2", "A2", "W", "lee"), row("H1", "A3", "X", "kim", "Rejected")]
    second = [first[1], row("H9", "A4", "W", "kim"), row("H9", "A5", "Y", None)]
    found = read({"a.csv": table(HEADER, first), "b.csv": table(HEADER, second)})
    assert answers(found) == [{"W": KIM, "W#2": LEE, "W#3": KIM}]
    assert "1 x rejected" in read.said
    assert "1 x answer without a list of entities" in read.said


def test_mturk_answers_in_a_column_of_their_own_or_of_an_unknown_template(read):
    entities = json.dumps(amazon(0, "kim")["crowd-entity-annotation"]["entities"])
    header = [*HEADER[:-1], "Answer.names.entities"]
    rows = [(*row("H", who, who, None)[:-1], given) for who, given in (("a", entities), ("b", "[]"))]
    assert answers(read({"a.csv": table(header, rows)})) == [{"a": KIM, "b": []}]
    with pytest.raises(InputError, match=r"startOffset.*broken"):
        read({"a.csv": table(HEADER, [row("H", "A", "W", None)])})


def test_a_jobs_folder_gives_each_worker_once_and_not_the_merged_labels(read):
    manifest = jsonl({"source": t, "job": amazon(n, "kim"), "job-metadata": {}} for n, t in enumerate(TEXTS))
    request = {
        "datasetObjectId": "0",
        "dataObject": {"content": TEXTS[0]},
        "annotations": [worker_in_request(0, "kim")],
    }
    files = {"manifests/output/output.manifest": manifest, "manifests/intermediate/1/output.manifest": manifest}
    files["annotations/consolidated-annotation/consolidation-request/iteration-1/t.json"] = json.dumps([request])
    for n in range(3):
        given = [{"workerId": who, "answerContent": amazon(n, who)} for who in ("kim", "lee")]
        files[f"annotations/worker-response/iteration-1/{n}/t.json"] = json.dumps({"answers": given})
    assert answers(read(files, "job")) == EXPECTED


def test_a_failed_line_of_a_manifest_is_no_vote_and_a_link_is_no_text(read):
    good = {"source": TEXTS[0], "job": amazon(0, "kim"), "job-metadata": {}}
    lines = [good, {"source": "Bo", "job-metadata": {"failure-reason": "expired"}}, {"source-ref": "s3://b/a.txt"}]
    assert answers(read({"k.manifest": jsonl(lines)})) == [{"k": KIM}, {}]
    with pytest.raises(InputError, match="only at"):
        read({"k.manifest": jsonl(lines[2:])})


def as_columns(spans):
    return {key: [span[key] for span in spans] for key in spans[0]}


@pytest.mark.parametrize(
    "record",
    [
        {"n.responses": [edges(0, "kim"), edges(0, "lee")], "n.responses.users": ["kim", "sam"], "_server_id": "x"}
        | {"n.responses.status": ["submitted", "draft"], "n.suggestion": edges(0, "lee"), "n.suggestion.agent": "lee"}
        | {"mood.responses": ["calm"], "mood.responses.users": ["kim"]},
        {
            "n": [
                {"user_id": "kim", "value": as_columns(edges(0, "kim"))},
                {"user_id": "sam", "value": [], "status": "discarded"},
            ]
        }
        | {"n-suggestion": as_columns(edges(0, "lee")), "n-suggestion-metadata": {"agent": "lee"}},
        {"annotation": [[s["label"], s["start"], s["end"]] for s in edges(0, "kim")], "annotation_agent": "kim"}
        | {"prediction": edges(0, "lee"), "prediction_agent": "lee"},
    ],
    ids=["flat", "feedback", "tuples"],
)
def test_argillas_other_layouts(record, read):
    assert answers(read({"a.jsonl": jsonl([{"text": TEXTS[0], **record}])})) == EXPECTED[:1]


def test_argilla_1_without_a_validated_annotation_is_no_vote(read):
    given = [("Validated", []), ("Default", None), ("Discarded", []), ("Edited", [])]
    lines = [{"text": f"Ana {s}", "annotation": own, "annotation_agent": "kim", "status": s} for s, own in given]
    assert answers(read({"a.jsonl": jsonl(lines)})) == [{"kim": []}, {}, {}, {}]


@pytest.mark.parametrize(("start", "text"), [(7, "[] Q&A Ana"), (11, "[] Q&amp;A Ana")])
def test_mturk_offsets_may_count_the_text_as_the_page_showed_it(start, text, read):
    answer = json.dumps([{"n": {"entities": [{"startOffset": start, "endOffset": start + 3, "label": "PER"}]}}])
    (record,) = read({"a.csv": table(HEADER, [("H", "A", "W", "Approved", "[] Q&amp;A Ana", answer)])})
    assert (record["text"], answers([record])) == (text, [{"W": [("Ana", "PER")]}])
