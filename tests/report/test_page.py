"""Picking and deciding."""

import pytest

from bayesseq import aggregate
from bayesseq.support import limits
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, dump, load, spans_of
from tests.report.browser import bars, download, picked, press, reload, word
from tests.report.documents import long_document, short_record


def test_filter_correct_download_and_aggregate_again(opened, run, tmp_path):
    records = load(CROWD)
    records[132]["annotations"]["careful-1"] = [[3, 4, "PER"], [5, 7, "PER"], [8, 10, "LOC"]]
    run("aggregate", dump("crowd.jsonl", records), "--report", "report.html")
    page = opened()
    page.select_option("#source", label="cutter")
    assert page.inner_text("#status").startswith(f"{sum('cutter' in r['annotations'] for r in records)} of 300")
    page.fill("#doubt", "99")
    assert page.locator(".record").count() == 0
    page.fill("#doubt", "0")
    page.select_option("#type", label="LOC")
    page.fill("#search", "S133 on MONDAY")
    assert page.locator(".record").count() == 1

    # On Monday , Pablo met Leila Adeyo in Costa Rica .
    word(page, 3).click()
    page.click("[data-action=reject]")
    word(page, 8).click()
    page.keyboard.press("Shift+ArrowLeft")
    page.keyboard.press("2")
    word(page, 0).drag_to(word(page, 1))
    page.locator("[data-action=type]", has_text="PER").click()
    reload(page)
    page.select_option("#state", "decided")
    page.locator(".record").press("u")
    assert page.locator(".bar.accepted.first").all_inner_texts() == ["✓ PER", "✓ ORG"]
    (gold,) = download(page, tmp_path)
    assert gold["tags"] == ["B-PER", "I-PER", None, "O", None, None, None, None, "B-ORG", "O", None]

    run("aggregate", "crowd.jsonl", "--gold", "reviewed.jsonl")
    (record,) = (r for r in load(tmp_path / "consensus.jsonl") if r["id"] == "s133")
    assert spans_of(record) == [(0, 2, "PER"), (5, 7, "PER"), (8, 9, "ORG")]


def test_the_keyboard_alone_confirms_retypes_and_undoes(opened, tmp_path):
    spans = [[2, 5, "A"], [12, 16, "B"]]
    records = [{"id": k, "text": "🙂 Ana  left\nOslo", "annotations": {"k": spans, "l": spans}} for k in range(2)]
    page = opened(records)
    press(page, "jntcjnru")
    (gold,) = download(page, tmp_path)
    assert gold["tags"] == ["O", "B-B", "O", "B-B"]
    assert spans_of(aggregate(records, gold=tmp_path / "reviewed.jsonl")[gold["id"]]) == [(2, 5, "B"), (12, 16, "B")]


def test_a_decision_in_one_layer_leaves_the_other_open(opened, tmp_path):
    records = nested_crowd()[0]
    records[7]["annotations"] = {k: [[4, 16, "ORG"], [12, 16, "LOC"]] for k in "abc"}
    records[7]["id"] = "chosen"
    page = opened(records)
    page.fill("#search", "chosen")
    page.locator(".bar.consensus", has_text="LOC").click()
    page.keyboard.press("r")
    download(page, tmp_path)
    assert spans_of(aggregate(records, gold=tmp_path / "reviewed.jsonl")[7])[:2] in (
        [(4, 16, "ORG")],
        [(4, 16, "ORG"), (23, 26, "PER")],
    )


@pytest.mark.parametrize("is_accepted", [True, False])
def test_rejecting_a_mark_on_a_span_refuses_only_that_mark(opened, tmp_path, is_accepted):
    page = opened([short_record()])
    press(page, "da" * is_accepted)
    page.locator(".bar.source", has_text="ORG").click()
    press(page, "r")
    assert bars(page, "refused") == ["✕ mia ORG"]
    assert [each.startswith("✓") for each in bars(page, "consensus")] == [False, is_accepted]
    assert download(page, tmp_path)[0]["tags"][2:5] == (["B-LOC", "I-LOC", None] if is_accepted else [None] * 3)
    assert aggregate([short_record()], gold=tmp_path / "reviewed.jsonl").tags[0][2:5] == ["B-LOC", "I-LOC", "O"]
    word(page, 2).click()
    press(page, "r")
    assert download(page, tmp_path)[0]["tags"][2:5] == ["O"] * 3
    assert page.locator(".word.outside").all_inner_texts() == ["New", "York", "City"]
    page.click("[data-action=clear]")
    assert (len(bars(page, "consensus")), bars(page, "refused")) == (2, [])


def test_rejecting_a_mark_whose_label_is_no_type_changes_no_gold(opened, tmp_path):
    record = short_record()
    record["annotations"]["mia"] = [[13, 22, "thing"]]
    page = opened([record], types="PER,LOC")
    page.locator(".bar.source", has_text="thing").click()
    press(page, "r")
    assert set(download(page, tmp_path)[0]["tags"]) == {None}


@pytest.mark.parametrize("voters", [1, 3], ids=["dropped", "kept"])
@pytest.mark.parametrize("key", ["r", "q"])
def test_a_mark_over_several_others_does_not_take_them_with_it(opened, tmp_path, key, voters):
    answers = {f"long{k}": [[0, 5, "LOC"]] for k in range(voters)} | {"kim": [[k, k + 1, "LOC"] for k in (0, 2, 4)]}
    page = opened([{"tokens": ["Peru", ",", "Chile", ",", "Cuba"], "annotations": answers}], threshold=0.6, model="mv")
    page.locator(".bar.source", has_text="long0").click()
    press(page, key)
    assert page.inner_text("#left") == f"{3 - (key == 'q')} left here"
    press(page, "dada" + "da" * (key == "r"))
    assert download(page, tmp_path)[0]["tags"][::2] == ["B-LOC"] * 3


@pytest.mark.parametrize("key", ["r", "a"])
def test_a_decision_inside_a_nested_span_waits_for_the_confirmation(opened, tmp_path, key):
    records = [{"text": "Bank of New York", "annotations": {k: [[0, 16, "ORG"], [8, 16, "ORG"]] for k in "abc"}}]
    word(page := opened(records), 3).click()
    press(page, key)
    assert "confirm the record" in page.inner_text("#said")
    assert set(download(page, tmp_path)[0]["tags"]) == {None}
    press(page, "c")
    assert len(download(page, tmp_path)[0]["spans"]) == 1 + (key == "a")
    page.click("[data-action=clear]")
    press(page, "nrnr")
    assert (bars(page, "consensus"), "confirm the record" in page.inner_text("#said")) == ([], True)


def test_all_mentions_leaves_the_other_layer_alone(opened, tmp_path):
    records = nested_crowd()[0]
    records[7] |= {"id": "chosen", "annotations": {k: [[4, 16, "ORG"], [12, 16, "LOC"]] for k in "abc"}}
    (page := opened(records)).fill("#search", "chosen")
    for label, keys in (("ORG", "a"), ("LOC", ["r", "m", "Enter"])):
        page.locator(".bar.consensus", has_text=label).first.click()
        press(page, keys)
    assert bars(page, "accepted") == ["✓ ORG"]
    download(page, tmp_path)
    before, after = (aggregate(records, gold=gold) for gold in (None, tmp_path / "reviewed.jsonl"))
    assert before.summary.spans["ORG"] == after.summary.spans["ORG"]
    assert before.summary.spans["LOC"] > after.summary.spans["LOC"]


def test_long_names_of_sources_can_be_told_apart(opened):
    names = [f"provider/some-model/prompt_v{k}/temperature=0.0" for k in (3, 4)]
    page = opened([{"text": "Oslo", "annotations": {name: [[0, 4, "LOC"]] for name in names}}])
    assert [f"v{k}" in each for k, each in zip((3, 4), bars(page, "source"), strict=True)] == [True, True]


def test_the_keyboard_reaches_every_mark_and_one_key_accepts_a_rival(opened):
    page = opened([short_record()])
    press(page, "do")
    assert picked(page) == "York City"
    press(page, "oq")
    assert (picked(page), bars(page, "accepted")) == ("York City", ["✓ ORG"])
    assert page.inner_text("#left").startswith("0 left")


def test_a_span_is_made_shorter_and_longer_at_both_ends(opened):
    page = opened([short_record()])
    press(page, "d")
    for action, key, expected in [
        ("end-longer", ",", "New York City"),
        ("start-longer", "]", "left New York"),
        ("start-shorter", "[", "York"),
        ("end-shorter", ".", "New"),
    ]:
        page.click(f"[data-action={action}]")
        assert picked(page) == expected
        press(page, [key])
        assert picked(page) == "New York"


def test_a_drag_across_a_line_break_picks_the_words(opened):
    page = opened([{"tokens": [f"word{k}" for k in range(50)], "annotations": {"k": [[0, 1, "X"]]}}])
    word(page, 49).scroll_into_view_if_needed()
    boxes = [word(page, k).bounding_box() for k in range(50)]
    first = next(k for k, box in enumerate(boxes) if box["y"] > boxes[0]["y"] + 5)  # of the second line
    for start, end in ((first - 2, first + 1), (first + 1, first - 2)):
        word(page, start).hover()
        page.mouse.down()
        box = word(page, end).bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 5, steps=8)
        page.mouse.up()
        assert picked(page).split() == [f"word{k}" for k in range(first - 2, first + 2)]


def test_undo_says_what_it_took_back_and_goes_there(opened):
    page = opened([short_record(name) for name in ("one", "two", "three")])
    press(page, "dadrjuu")
    assert page.inner_text("#said") == "Taken back in record one: accepting “New York” as LOC."
    assert (page.inner_text(".record.current h3 bdi"), picked(page), bars(page, "accepted")) == ("one", "New York", [])
    press(page, "yy")
    assert page.inner_text("#said") == "Done again in record two: rejecting “New York” as LOC."
    assert (bars(page, "accepted"), bars(page, "rejected")) == (["✓ LOC"], ["✕ LOC"])


def test_undo_finds_a_record_that_a_filter_hides(opened):
    page = opened([short_record("one"), short_record("two")])
    press(page, "da")
    page.fill("#search", "two")
    page.click("#undo")
    assert (page.inner_text(".record.current h3 bdi"), page.input_value("#search")) == ("one", "")


def test_gold_is_shown_as_such_and_is_no_disagreement(opened):
    record = short_record()
    page = opened(
        [record],
        gold=[{"id": "short", "text": record["text"], "tags": [None, None, "B-LOC", "I-LOC", "O"] + [None] * 3}],
    )
    assert bars(page, "gold") == ["LOC ★ gold"]
    assert [each.split()[0] for each in bars(page, "consensus")] == ["PER", "LOC"]
    assert "partly gold" in page.inner_text(".record h3")
    assert page.locator(".word.disputed").count() == 0
    word(page, 2).click()
    assert page.inner_text("#reason") == "The gold has it."


def test_one_decision_for_all_mentions_has_a_preview_and_one_undo(opened, tmp_path):
    texts = ["Oslo or Oslo", "to OSLO", "Oslo Fjord", "Osloite", "Oslo again", "in Oslo"]
    marks = {0: [[0, 4, "LOC"]], 2: [[0, 10, "LOC"]], 4: [[0, 4, "ORG"]]}
    page = opened([{"id": k, "text": text, "annotations": {"k": marks.get(k, [])}} for k, text in enumerate(texts)])
    page.locator('[aria-label="Record 0"] .word').first.click()
    press(page, "m")
    assert page.inner_text("#mentions-apply") == "Apply to 4 of 5 mentions"
    assert "“Oslo Fjord” is LOC" in page.inner_text("#mentions-list")
    page.check("#mentions-case")
    page.locator("#mentions-list tr", has_text="in Oslo").locator("input").uncheck()
    assert bars(page, "accepted") == []
    page.click("#mentions-apply")
    assert {each["id"]: each["tags"] for each in download(page, tmp_path)} == {
        0: ["B-LOC", None, "B-LOC"],
        1: [None, "B-LOC"],
        4: ["B-LOC", None],
    }
    press(page, "u")
    assert "accepting 4 mentions of “Oslo” as LOC" in page.inner_text("#said")
    assert page.inner_text("#saved").startswith("0 records decided")
    press(page, ["r", "m", "Enter"])
    assert [each["tags"] for each in download(page, tmp_path) if each["id"] in (0, 4)].count(["O", None, "O"]) == 1
    assert bars(page, "consensus") == [each for each in bars(page, "consensus") if each.startswith("LOC")][:1]


def test_all_mentions_of_a_common_word_in_a_large_corpus(opened):
    press(page := opened([long_document(k, sentences=20) for k in range(120)]), "dm")
    page.locator("#mentions-apply", has_text="Apply to 2,400 of 2,400").click()
    assert page.inner_text("#saved").startswith("120 records decided")


def test_spans_are_picked_by_touch_at_phone_width(machine, tmp_path):
    page = machine(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)([short_record()])
    word(page, 2).tap()
    assert picked(page) == "New York"
    page.tap("[data-action=end-longer]")
    page.tap("[data-action=accept]")
    assert bars(page, "accepted") == ["✓ LOC"]
    touch, points = page.context.new_cdp_session(page), [word(page, k).bounding_box() for k in (0, 1)]
    path = [
        {"x": points[0]["x"] + 5 + (points[1]["x"] - points[0]["x"] + 5) * k / 6, "y": points[0]["y"] + 10}
        for k in range(7)
    ]
    for kind, at in [("touchStart", path[:1]), *(("touchMove", [each]) for each in path), ("touchEnd", [])]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    page.locator("#panel", has_text="Ana left").wait_for()
    assert download(page, tmp_path)[0]["tags"][2:5] == ["B-LOC", "I-LOC", "I-LOC"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_keys_work_with_caps_lock_and_in_another_alphabet(opened):
    page = opened([short_record()])
    press(page, "D")
    page.evaluate(
        "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'ф', code: 'KeyA', bubbles: true }))"
    )
    assert bars(page, "accepted") == ["✓ LOC"]


def test_markup_stays_text(opened):
    nasty = "</script><img src=x onerror=alert(1)><!--$data"
    answers = {nasty: [[0, 9, nasty]], "__proto__": [[0, 9, nasty], [9, 13, "constructor"]]}
    page = opened([{"id": nasty, "doc": nasty, "text": nasty, "annotations": answers}])
    page.locator("#sources button", has_text="img").click()
    page.fill("#search", "<img")
    press(page, ["Escape", "n", "a", "m"])
    assert nasty in page.inner_text("#said")
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert "".join(page.locator(".word").all_inner_texts()) == nasty.replace(" ", "")
    assert page.inner_text("#source-details h3") == nasty


def test_right_to_left_text_runs_right_to_left_around_a_latin_name(opened):
    page = opened([{"text": "زارت New York اليوم", "annotations": {"k": [[5, 13, "LOC"]]}}])
    first, new, york, last = (word(page, number).bounding_box()["x"] for number in range(4))
    assert last < new < york < first
    press(page, ["j", "n", "Shift+ArrowLeft"])
    assert picked(page) == "New York اليوم"


def test_past_its_limits_it_holds_the_most_doubtful_records_and_says_so(opened, monkeypatch):
    monkeypatch.setattr(limits, "REPORT_RECORDS", 3)
    page = opened(CROWD)
    assert "only the 3 most doubtful of 300" in page.inner_text("#status")
    assert page.locator(".record h3 bdi").all_inner_texts() == [record["id"] for record in aggregate(CROWD).review[:3]]
