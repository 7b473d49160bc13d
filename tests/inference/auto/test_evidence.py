"""What sources really say: their scope, their abstentions, their scores, and the errors that they share."""

import json

import pytest

from bayesseq import Notes, aggregate, convert
from tests.helpers import dump, repairs, spans_of
from tests.inference.auto.crowds import TYPES, crowd, f1, found, gold_of, person

TEXT = "Ana left Oslo"


def test_silence_on_another_type_is_no_vote_even_with_few_records():
    def answer(chance, number, tokens, truth):
        return {
            f"{label}-{worker}": [span for span in person(chance, truth, 0.8) if span[2] == label]
            for label in TYPES
            for worker in chance.sample(range(150), 5)
        }

    records, truth = crowd(150, answer)
    assert f1(found(aggregate(records)), truth) > 0.88


def with_scopes(scopes):
    answers = {"cities": [[9, 13, "LOC"]]} | {name: [[0, 3, "PER"]] for name in "abc"}
    other = {"text": "to Rome", "annotations": {name: [[3, 7, "LOC"]] for name in ("cities", "d")}}
    return [{"text": TEXT, "annotations": answers}, other | {"scopes": scopes}]


def test_a_declared_scope_holds_for_the_whole_input(tmp_path):
    scopes = {name: ["PER"] for name in "abc"} | {"cities": ["LOC"]}
    plain, declared = aggregate(with_scopes({})), aggregate(with_scopes(scopes))
    assert spans_of(declared[0]) == [(0, 3, "PER"), (9, 13, "LOC")]
    assert declared[0]["spans"][1]["probability"] > plain[0]["spans"][1]["probability"] + 0.1
    assert declared[1]["scopes"] == scopes
    assert not declared.summary.warnings
    renamed = aggregate(with_scopes(scopes), rename_labels={"PER": "WHO"}, rename_sources={"a": "z"})
    assert renamed[0]["spans"][1] == declared[0]["spans"][1]
    assert list(aggregate(with_scopes(scopes), memory="1kB")) == list(declared)


@pytest.mark.parametrize(
    ("scopes", "warning"),
    [({"citys": ["LOC"]}, '"citys"'), ({"cities": ["PER"]}, 'marks "LOC"'), ({"a": ["PERSON"]}, "no label in use")],
)
def test_a_slip_in_a_scope_is_pointed_out(scopes, warning):
    assert warning in str(aggregate(with_scopes(scopes)).summary.warnings[0])


@pytest.mark.parametrize("own", ["global", ["read"], {"a": 3}])
def test_a_field_of_another_shape_named_scopes_is_the_users(own):
    consensus = aggregate(with_scopes(own))
    assert (consensus[1]["scopes"], consensus.summary.warnings) == (own, [])


@pytest.mark.parametrize("vetoes", [["months"], ["months", "dates"]])
@pytest.mark.parametrize("size", [8, 300])
def test_a_veto_counts_against_its_own_tokens_alone(size, vetoes):
    def answer(chance, number, tokens, truth):
        veto, names = [None] * len(tokens), truth
        if number % 4 == 0:
            tokens[1], veto[1], names = "May", "O", [(1, 2, "PER"), *truth]
        return {"names": names} | dict.fromkeys(vetoes, veto)

    records, truth = crowd(size, answer, names=60)
    assert found(aggregate(records)) == truth


def test_a_veto_on_short_records_holds_against_two_lists():
    good = [{"tokens": ["to", f"Loc{k % 9}"], "annotations": {n: [[1, 2, "LOC"]] for n in "ab"}} for k in range(500)]
    answers = {"a": [[0, 1, "LOC"]], "b": [[0, 1, "LOC"]], "veto": ["O", None, None]}
    consensus = aggregate(good + [{"tokens": ["Nice", "work", "!"], "annotations": answers}] * 20)
    assert consensus.summary.spans == {"LOC": 500}
    assert not consensus[-1]["spans"]


@pytest.mark.parametrize("people", ["ab", "abc"])
@pytest.mark.parametrize("size", [50, 500])
def test_a_word_list_does_not_overrule_people_who_agree(size, people):
    def answer(chance, number, tokens, truth):
        tokens[0], wrong = ("Monday", [(0, 1, "LOC")]) if number % 2 else (tokens[0], [])
        return {k: person(chance, truth, 0.92, 0) for k in people} | {
            "list": wrong + [s for s in truth if s[2] == "LOC"]
        }

    records, truth = crowd(size, answer, names=15)
    consensus = aggregate(records)
    assert f1(found(consensus), truth) > 0.95
    assert {consensus.summary.kinds[k] for k in people} == {"judge"}


def test_one_mark_against_four_who_found_nothing():
    assert not aggregate({"text": TEXT, "annotations": {"a": [[0, 3, "PER"]]} | {k: [] for k in "bcde"}})[0]["spans"]


def test_a_coarser_label_votes_for_the_type_that_the_words_suggest():
    def answer(chance, number, tokens, truth):
        coarse = {name: [(a, b, "ENT") for a, b, _ in person(chance, truth, 0.95, 0)] for name in "abc"}
        return coarse | ({"fine": truth} if number < 200 else {})

    records, truth = crowd(300, answer, names=20)
    assert f1(found(aggregate(records, types=TYPES)), truth) > 0.98


def test_plenty_of_gold_overrules_a_wrong_majority():
    def answer(chance, number, tokens, truth):
        swapped = [(a, b, label.replace("LOC", "ORG")) for a, b, label in truth]
        return {"expert": truth} | {name: person(chance, swapped, 0.9, 0) for name in "abc"}

    records, truth = crowd(300, answer)
    assert f1(found(aggregate(records)), truth) < 0.9
    assert f1(found(aggregate(records, gold=gold_of(records[:150], truth))), truth) > 0.99


def test_a_majority_of_yes_or_no_answers_decides():
    def answer(chance, number, tokens, truth):
        del truth[1:]
        (a, b, label), ayes = truth[0], number % 4
        said = [[f"B-{label}"] + [f"I-{label}"] * (b - a - 1)] * ayes + [["O"] * (b - a)] * (3 - ayes)
        truth[:] = truth * (ayes > 1)
        return {
            k: [None] * a + own + [None] * (len(tokens) - b)
            for k, own in zip(chance.sample("abc", 3), said, strict=True)
        }

    records, truth = crowd(200, answer)
    assert f1(found(aggregate(records)), truth) > 0.97


def scored(key, kim, lee):
    spans = {"kim": (0, 3, "PER", kim), "lee": (0, 3, "LOC", lee)}
    fields = ("start", "end", "label", key)
    return [{"text": TEXT, "annotations": {k: [dict(zip(fields, v, strict=True))] for k, v in spans.items()}}]


@pytest.mark.parametrize("memory", [None, "1kB"])
@pytest.mark.parametrize("key", ["probability", "score", "Confidence"])
def test_a_spans_own_score_is_evidence(key, memory):
    assert spans_of(aggregate(scored(key, 0.95, 0.2), memory=memory)[0]) == [(0, 3, "PER")]
    assert spans_of(aggregate(scored(key, 0.2, 0.95), memory=memory)[0]) == [(0, 3, "LOC")]


def test_a_score_that_is_not_used_is_mentioned():
    assert "score not used" in next(iter(repairs(aggregate(scored("score", 0.9, 0.2), model="mv"))))
    assert repairs(aggregate(scored("score", 7, "high"))) == {"span's score that is no number from 0 to 1 ignored": 2}
    assert "scopes" in next(iter(repairs(aggregate(with_scopes({"a": ["PER"]}), model="ibcc"))))
    convert(scored("score", 0.9, 0.2), to="jsonl", notes=(notes := Notes()))
    assert "score left out" in str(notes.repairs[0])


def as_table(rows):
    lines = (f"1;{TEXT};{who};0;3;{label};{str(score).replace('.', ',')}\n" for who, label, score in rows)
    return "in.csv", "id;text;source;start;end;label;Score\n" + "".join(lines)


def as_replies(rows):
    replies = (
        {"id": 1, "text": TEXT, "model": who, "entities": [{"text": "Ana", "type": label, "score": str(score)}]}
        for who, label, score in rows
    )
    return "in.jsonl", "\n".join(map(json.dumps, replies))


def as_predictions(rows):
    def region(label, score):
        value = {"start": 0, "end": 3, "labels": [label]}
        return {"type": "labels", "from_name": "label", "to_name": "text", "value": value, "score": score}

    predictions = [{"model_version": who, "result": [region(label, score)]} for who, label, score in rows]
    return "in.json", json.dumps([{"id": 1, "data": {"text": TEXT}, "annotations": [], "predictions": predictions}])


@pytest.mark.parametrize("form", [as_table, as_replies, as_predictions])
@pytest.mark.parametrize(("scores", "label"), [((0.95, 0.2), "PER"), ((0.2, 0.95), "LOC")])
def test_other_formats_keep_a_spans_score(form, scores, label, tmp_path):
    name, content = form(list(zip(("one", "two"), ("PER", "LOC"), scores, strict=True)))
    (tmp_path / name).write_text(content)
    assert spans_of(aggregate(tmp_path / name)[0]) == [(0, 3, label)]


def test_runs_of_one_model_do_not_outvote_independent_sources(run):
    def answer(chance, number, tokens, truth):
        shared = [(a, b, chance.choice(TYPES) if chance.random() < 0.3 else t) for a, b, t in person(chance, truth)]
        runs = {f"run-{k}": person(chance, shared, 0.985, 0) for k in range(5)}
        return runs | {name: person(chance, truth, 0.9) for name in ("kim", "lee", "sam")}

    records, truth = crowd(300, answer, names=10**6)
    assert f1(found(aggregate(records)), truth) > f1(found(aggregate(records, model="mv")), truth) + 0.1
    assert "part of a voice (5): run-0" in run("aggregate", dump("in.jsonl", records)).stderr


def test_a_span_that_two_of_three_gave_is_less_sure_than_one_that_all_gave():
    records, _ = crowd(200, lambda chance, n, _, truth: {k: person(chance, truth, 0.85, 0) for k in "abc"})
    by_givers = {1: [], 2: [], 3: []}
    for record, result in zip(records, aggregate(records), strict=True):
        for span, place in zip(result["spans"], spans_of(result), strict=True):
            by_givers[sum(place in own for own in record["annotations"].values())].append(span["probability"])
    assert max(by_givers[2]) < 0.85 < min(by_givers[3])


def test_the_summary_says_that_shared_errors_cannot_be_seen(run):
    assert "same mistakes; only gold" in run("aggregate", dump("in.jsonl", scored("score", 1, 1))).stderr


def test_a_result_far_from_the_sources_gets_a_warning(run):
    def answer(chance, number, tokens, truth):
        return {label: [span for span in truth if span[2] == label] for label in TYPES}

    path = dump("in.jsonl", crowd(40, answer)[0])
    assert "Warning" not in run("aggregate", path).stderr
    assert "under half as many spans" in run("aggregate", path, "--model", "mv", "-q").stderr
    assert "a lower --threshold" in run("aggregate", path, "--threshold", 1, "-q").stderr


def test_so_does_a_type_that_is_lost():
    def answer(chance, number, tokens, truth):
        return {name: [span for span in truth if span[2] != "ORG" or name == "a"] for name in "abc"}

    assert 'no span of "ORG"' in str(aggregate(crowd(40, answer)[0], model="mv").summary.warnings[0])
