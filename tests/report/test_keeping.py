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
    other = [record | {"annotations": {"k": [[4, 8, "VERB"], [9, 17, "LOC"]]}} for record in TWO]
    press(page := opened(other), "jna")
    assert bars(page, "accepted") == ["✓ VERB"]
    assert bars(opened(TWO), "accepted") == ["✓ LOC"]


def test_a_confirmation_does_not_cover_a_type_that_it_never_saw(machine, tmp_path):
    press(page := (opened := machine())(TWO), "jc")
    download(page, tmp_path)
    more = TWO[0] | {"annotations": {k: [*own, [26, 29, "DATE"]] for k, own in TWO[0]["annotations"].items()}}
    page = opened([more])
    upload(other := machine()(), tmp_path / "reviewed.jsonl")
    for each in (page, other):
        assert [bar.split()[-2] for bar in bars(each, "consensus")] == ["✓", "✓", "DATE"]


def test_a_decision_that_is_cleared_under_a_new_id_does_not_pass_to_a_twin(opened):
    press(opened(TWO), "da")
    page = opened([TWO[0] | {"id": name} for name in "xy"])
    page.click("[data-action=clear]")
    reload(page)
    assert page.inner_text("#saved") == "0 records decided"


def test_empty_tokens_keep_their_decisions(machine, tmp_path):
    records = [{"id": k, "tokens": ["Ana", "", "left"], "annotations": {"k": [[k, 2, "PER"]]}} for k in range(2)]
    press(page := machine()(records), "jcjc")
    reload(page)
    assert tags(sent := download(page, tmp_path)) == {0: ["B-PER", "I-PER", "O"], 1: ["O", "B-PER", "O"]}
    upload(other := machine()(), tmp_path / "reviewed.jsonl")
    assert tags(download(other, tmp_path)) == tags(sent)


def test_a_clear_overrules_an_earlier_download(opened, tmp_path):
    press(page := opened(TWO), "dr")
    download(page, tmp_path, "1.jsonl")
    page.click("[data-action=clear]")
    download(page, tmp_path, "2.jsonl")
    assert aggregate(TWO, gold=[tmp_path / "1.jsonl", tmp_path / "2.jsonl"]).tags == aggregate(TWO).tags


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_of_gold_keeps_the_rest_of_that_gold(opened, tmp_path, order):
    gold = dump(
        tmp_path / "gold.jsonl", [{"id": "one", "text": TWO[0]["text"], "spans": [[0, 3, "ORG"], [9, 22, "LOC"]]}]
    )
    (page := opened(TWO, gold=gold)).select_option("#state", "gold")
    word(page, 0).click()
    page.locator("[data-action=type]", has_text="PER").click()
    download(page, tmp_path)
    result = aggregate(TWO, gold=[gold, tmp_path / "reviewed.jsonl"][::order])
    assert (result.tags[0][:5], result[0]["reviewed"]) == (["B-PER", "O", "B-LOC", "I-LOC", "I-LOC"], True)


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


@pytest.mark.parametrize("order", ["abc", "cab", "bca"])
def test_each_span_has_its_own_time_whatever_the_order_of_loading(machine, tmp_path, order):
    pages = {name: machine()(TWO) for name in "abc"}
    for name, token, key in (("a", 0, "1"), ("b", 5, "r"), ("c", 0, "2"), ("a", 7, "r")):
        word(pages[name], token).click()
        press(pages[name], key)
        download(pages[name], tmp_path, f"{name}.jsonl")
    page = machine()()
    for name in order:
        upload(page, tmp_path / f"{name}.jsonl")
    assert download(page, tmp_path)[0]["tags"] == ["B-ORG", None, None, None, None, "O", None, "O"]


def test_undoing_a_load_leaves_no_trace(machine, tmp_path):
    word(page := machine()(TWO), 0).click()
    press(page, "1")
    word(other := machine()(), 0).click()
    press(other, "2dadr")
    download(other, tmp_path, "sent.jsonl")
    upload(page, tmp_path / "sent.jsonl")
    press(page, "u")
    assert tags(download(page, tmp_path)) == {"one": ["B-LOC"] + [None] * 7}
    page.evaluate("document.getElementById('said').replaceChildren()")
    upload(page, tmp_path / "sent.jsonl")
    assert tags(download(page, tmp_path))["one"][0] == "B-ORG"


def test_the_latest_download_wins_against_those_that_it_was_made_from(machine, tmp_path):
    press(page := machine()(TWO), "dr")
    download(page, tmp_path, "1.jsonl")
    press(page, "u")
    download(page, tmp_path, "2.jsonl")
    word(other := machine()(), 0).click()
    press(other, "r")
    download(other, tmp_path, "3.jsonl")
    for name in ("1.jsonl", "3.jsonl"):
        upload(page, tmp_path / name)
    download(page, tmp_path, "0.jsonl")
    assert set(aggregate(TWO, gold=sorted(tmp_path.glob("?.jsonl"))).tags[0]) == {"O"}


def test_a_later_span_holds_against_a_confirmation_that_was_edited_elsewhere(machine, tmp_path):
    press(page := machine()(TWO), "jc")
    word(other := machine()(), 6).click()
    press(other, "2")
    download(other, tmp_path, "sent.jsonl")
    press(page, "n1")
    upload(page, tmp_path / "sent.jsonl")
    assert download(page, tmp_path)[0]["tags"] == ["B-LOC", "O", "B-LOC", "I-LOC", "O", "O", "B-ORG", "O"]


def test_deciding_goes_on_after_another_tab_has_emptied_the_storage(opened, tmp_path):
    press(page := opened(TWO), "da")
    show(page.context.new_page(), tmp_path / "report.html").evaluate("localStorage.clear()")
    page.locator("#saved", has_text="0 records").wait_for()
    press(page, "a")
    assert page.inner_text("#saved").startswith("1 record decided")


def test_files_without_times_are_joined_and_the_last_holds(opened, tmp_path):
    page, head = opened(TWO), {"id": "one", "text": TWO[0]["text"], "tokens": TWO[0]["text"].split()}
    for name, own in (("a", ["B-PER", "O", None]), ("b", ["B-ORG", None, "O"])):
        upload(page, dump(tmp_path / f"{name}.jsonl", [head | {"tags": own + [None] * 5, "decision": "mine"}]))
    assert download(page, tmp_path)[0]["tags"][:3] == ["B-ORG", "O", "O"]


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
    word(other, 0).click()
    press(other, "a")
    page.locator(".bar.accepted", has_text="PER").wait_for()
    press(page, "u")
    assert "Another tab has since changed" in page.inner_text("#said")
    assert len(bars(page, "accepted")) == 3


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
