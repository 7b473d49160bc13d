import pytest

from bayesseq import InputError, check, convert
from tests.dataset.test_layers import nested_crowd
from tests.helpers import GOLD, load, spans_of


def with_mistakes():
    """The sample's gold with four kinds of mistake, and by id the suspect and the suggestion that each calls for."""
    records, wanted = convert(GOLD, to="jsonl"), {}
    for number, record in enumerate([r for r in records if r["spans"] and r["spans"][0]["start"]][:80:10]):
        true = record["spans"][0]
        wrong = [
            None,
            true | {"label": "ORG" if true["label"] == "PER" else "PER"},
            true | {"start": true["start"] - 1},
            {"start": len(record["tokens"]) - 1, "end": len(record["tokens"]), "label": "LOC"},
        ][number % 4]
        record["spans"] = [*record["spans"][number % 4 != 3 :], *filter(None, [wrong])]
        wanted[record["id"]] = (wrong or true | {"label": None}, None if number % 4 == 3 else true)
    return records, wanted


def test_mistakes_come_first_each_with_its_span_and_a_suggestion():
    records, wanted = with_mistakes()
    checked = check(records, tagger="crf")
    assert [record["rank"] for record in checked] == list(range(1, 301))
    assert {r["id"]: sorted(spans_of(r)) for r in checked} == {r["id"]: sorted(spans_of(r)) for r in records}
    first = {record["id"]: record["suspects"][0] for record in checked[:16]}
    for key, (suspect, suggestion) in wanted.items():
        assert suspect.items() <= first[key].items()
        assert suggestion.items() <= first[key]["suggestion"].items() if suggestion else not first[key]["suggestion"]
    assert len(checked.to_frame()) >= len(wanted)


def test_reviewed_and_unjudged_tokens_are_not_doubted_and_stay_as_they_were():
    records, wanted = with_mistakes()
    records = [record | {"reviewed": True} if record["id"] in wanted else record for record in records]
    records.append({"id": "open", "tokens": ["Ghana", "left"], "tags": [None, None]})
    checked = {record["id"]: record for record in check(records, tagger="crf", epochs=1)}
    assert all((checked[key]["expected_errors"], checked[key]["suspects"]) == (0, []) for key in [*wanted, "open"])
    assert checked["open"]["tags"] == [None, None]


def test_the_command_reads_a_tools_file_and_counts_characters(run, tmp_path):
    convert(with_mistakes()[0], to="doccano", output=tmp_path / "in.jsonl")
    shown = run("check", "in.jsonl", "--tagger", "crf", "--probabilities", "--report", "page.html").stderr
    first = load(tmp_path / "suspects.jsonl")[0]
    suspect = first["suspects"][0]
    assert first["text"][suspect["start"] : suspect["end"]] == suspect["text"]
    assert f'"{suspect["text"]}" is' in shown
    assert len(first["probabilities"]) == len(first["tokens"])
    assert (tmp_path / "page.html").stat().st_size > 10_000
    assert "overwrite" in run("check", "in.jsonl", "-o", "in.jsonl", status=1).stderr


def test_overlapping_types_are_checked_in_their_layers():
    records = nested_crowd(90)[1]
    records[5]["spans"] = records[5]["spans"][1:]
    assert check(records, tagger="crf")[0]["id"] == records[5]["id"]


@pytest.mark.parametrize("records", [load(GOLD)[:2], [{"text": word, "spans": []} for word in "abc"]])
def test_too_little_to_learn_from_is_refused(records):
    with pytest.raises(InputError, match="needs spans and at least 3"):
        check(records, tagger="crf")
