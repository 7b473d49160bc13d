"""No work is lost: across reports, rounds, machines and releases."""

import json

import pytest

from bayesseq import InputError, aggregate
from bayesseq.support import limits
from tests.helpers import FIXTURES, dump, load
from tests.report.browser import bars, download, press, reload, show, upload, word
from tests.report.documents import short_record

TWO = [short_record("one"), short_record("two")]


def tags(records):
    return {record["id"]: record["tags"] for record in records}


def test_decisions_outlast_more_records_other_ids_and_other_tokens(opened, tmp_path):
    press(page := opened(TWO), "dadr")
    before = tags(download(page, tmp_path))
    assert tags(download(opened([short_record("new"), *TWO]), tmp_path)) == before
    text = TWO[0]["text"]
    page = opened([short_record("new") | {"id": "one"}, TWO[0] | {"id": 2, "tokens": ["A", "na", *text.split()[1:]]}])
    assert tags(download(page, tmp_path)) == {2: [None, *before["one"]]}


def test_another_task_on_the_same_texts_has_decisions_of_its_own(opened):
    press(opened(TWO), "da")
    press(page := opened([record | {"annotations": {"k": [[4, 8, "VERB"]]}} for record in TWO]), "jna")
    assert bars(page, "accepted") == ["✓ VERB"]
    assert bars(opened(TWO), "accepted") == ["✓ LOC"]


def test_a_decision_hides_a_new_consensus_that_clashes_with_it(opened):
    press(opened(TWO), "da")
    page = opened([TWO[0] | {"annotations": {"k": [[0, 3, "LOC"], [9, 22, "ORG"]]}}])
    assert [each.split()[0] for each in bars(page, "consensus")] == ["LOC", "✓"]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_rounds_the_later_decision_holds(opened, tmp_path, order):
    press(page := opened(TWO), "dada")
    download(page, tmp_path, "1.jsonl")
    press(page, "rc")
    download(page, tmp_path, "2.jsonl")
    result = aggregate(TWO, gold=[tmp_path / "1.jsonl", tmp_path / "2.jsonl"][::order])
    assert [own[2:4] for own in result.tags] == [["B-LOC", "I-LOC"], ["O", "O"]]
    (warning,) = (note for note in result.notes if "twice" in note.what or "differ" in note.what)
    assert (warning.count, warning.warning) == (1, True)
    assert "2.jsonl" in warning.first.partition("replaces")[0]


def test_without_times_the_last_file_holds_and_other_gold_gets_a_remedy_that_works(tmp_path):
    def gold(name, span, **fields):
        return dump(tmp_path / name, [{"id": "one", "text": TWO[0]["text"], "spans": [span], **fields}])

    rounds = [gold("a", [0, 3, "PER"], expected_errors=1), gold("b", [0, 3, "LOC"], expected_errors=1)]
    assert aggregate(TWO, gold=rounds).tags[0][0] == "B-LOC"
    with pytest.raises(InputError, match=r"Remove one of the two\."):
        aggregate(TWO, gold=[gold("a", [0, 3, "PER"]), gold("b", [0, 3, "LOC"])])


def test_the_page_says_what_is_not_downloaded_yet(opened, tmp_path):
    press(page := opened(TWO), "dada")
    assert page.inner_text("#saved") == "2 records decided; 2 not downloaded yet"
    download(page, tmp_path)
    reload(page)
    assert page.inner_text("#saved") == "2 records decided, all downloaded"
    page.locator("[data-action=clear]").first.click()
    assert page.inner_text("#saved") == "1 record decided; 1 not downloaded yet"
    page.select_option("#state", "unsaved")
    assert page.locator(".record h3 bdi").all_inner_texts() == ["one"]


@pytest.mark.parametrize(
    "breaking",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('', 'SecurityError'); } })",
        "const { setItem } = Storage.prototype; Storage.prototype.setItem = function (key, value) {"
        " if (value.length > 50) throw new DOMException('', 'QuotaExceededError'); setItem.call(this, key, value); }",
    ],
    ids=["forbidden", "full"],
)
def test_the_page_says_when_it_cannot_store_and_still_downloads(opened, tmp_path, breaking):
    opened.page.add_init_script(breaking)
    press(page := opened(TWO), "da")
    assert page.is_visible("#unkept")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    assert len(download(page, tmp_path)) == 1


def test_a_download_loads_on_another_machine(machine, tmp_path):
    press(page := machine()(TWO), "daordc")
    sent = download(page, tmp_path, "sent.jsonl")
    (tmp_path / "sent.jsonl").write_bytes(
        b"\xef\xbb\xbf" + (tmp_path / "sent.jsonl").read_bytes().replace(b"\n", b"\r\n\r\n")
    )
    other = machine()()
    assert "2 of its 2 records changed" in upload(other, tmp_path / "sent.jsonl")
    assert (bars(other, "refused"), other.inner_text("#saved")) == (["✕ mia ORG"], "2 records decided, all downloaded")
    assert download(other, tmp_path) == sent
    press(other, "u")
    assert bars(other, "accepted") == []


def test_loading_joins_two_peoples_decisions_and_the_later_holds_where_they_clash(machine, tmp_path):
    press(page := machine()(TWO), "jnadada")
    download(page, tmp_path, "sent.jsonl")
    press(other := machine()(), "jjdr")
    word(other, 7).click()
    press(other, "2")
    assert "In 1, two decisions differed" in upload(other, tmp_path / "sent.jsonl")
    assert tags(download(other, tmp_path)) == {
        "one": ["B-PER", None, "B-LOC", "I-LOC", None, None, None, "B-ORG"],
        "two": [None, None, "O", "O", None, None, None, None],
    }


@pytest.mark.parametrize(
    "bad", ["{", "5", '{"text": "x"}', '{"tokens": ["a"], "tags": ["?"]}', '{"text": "a", "spans": [[0, 9, "X"]]}']
)
def test_a_file_with_a_bad_line_changes_nothing(opened, tmp_path, bad):
    (path := tmp_path / "bad.jsonl").write_text(json.dumps({"text": TWO[0]["text"], "spans": []}) + f"\n{bad}")
    assert "Nothing was loaded: line 2" in upload(page := opened(TWO), path)
    assert page.inner_text("#saved") == "0 records decided"


def test_two_tabs_share_their_decisions(opened, tmp_path):
    page = opened(TWO)
    other = show(page.context.new_page(), tmp_path / "report.html")
    press(page, "da")
    other.locator(".bar.accepted").first.wait_for()
    press(other, "da")
    page.locator("#saved", has_text="2 records").wait_for()
    assert len(download(page, tmp_path)) == 2


def stored(version):
    return json.loads((FIXTURES / f"report-{version}.json").read_text(encoding="utf-8"))


def labels(lines):
    return {each["id"]: (each["tags"], each.get("spans")) for each in lines}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("way", ["storage", "download"])
def test_what_an_earlier_page_kept_is_carried_over(opened, tmp_path, version, way):
    old = stored(version)
    (path := tmp_path / "old.jsonl").write_text(old["download"], encoding="utf-8")
    page = opened([short_record("new"), *old["records"]])
    if way == "storage":
        page.evaluate("(entries) => Object.assign(localStorage, entries) && 0", old["storage"])
        reload(page)
    else:
        upload(page, path)
    assert labels(download(page, tmp_path)) == labels(load(path))
    page.locator("[data-action=clear]").first.click()
    reload(page)
    assert page.inner_text("#saved").startswith("2 records decided")


def test_a_page_past_its_limits_tells_of_decisions_that_it_does_not_hold(opened, monkeypatch):
    press(opened(TWO), "dada")
    monkeypatch.setattr(limits, "REPORT_RECORDS", 1)
    assert "Your decisions on 1 other record are kept" in opened(TWO).inner_text("#status")
