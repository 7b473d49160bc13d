"""Finding one's way: disagreements, folds, search and the place."""

import pytest
from playwright.sync_api import expect

from tests.helpers import CROWD
from tests.report.browser import bars, download, is_in_sight, picked, press, reload, word
from tests.report.documents import long_document, short_record

SIZES = [{"width": 1280, "height": 720}, {"width": 360, "height": 700}]


def is_ready_to_decide(page):
    pick, accept = page.locator(".word.picked").first, page.locator("[data-action=accept]")
    is_near = 0 < accept.bounding_box()["y"] - pick.bounding_box()["y"] < 300
    return is_near and is_in_sight(pick) and is_in_sight(accept)


@pytest.mark.parametrize("size", SIZES, ids=["wide", "narrow"])
def test_in_5000_tokens_two_keys_settle_a_disagreement_and_reach_the_next(machine, tmp_path, size):
    page = machine(viewport=size)([long_document(), short_record()])
    press(page, "d")
    for left in range(25, 0, -1):
        assert (picked(page), page.inner_text("#left")) == ("Ana Okabe", f"{left} left here")
        assert is_ready_to_decide(page)
        press(page, ["arq"[left % 3], "d"])
    assert "York" in picked(page)
    assert is_ready_to_decide(page)
    press(page, "s")
    assert page.inner_text("#said") == "There is no earlier open disagreement."
    tags = download(page, tmp_path)[0]["tags"]
    assert [tags[k : k + 2] for k in (192, 392, 592)] == [["O", "O"], ["B-PER", "I-PER"], ["B-PER", "O"]]


def test_the_actions_follow_a_click_and_the_pick_stays_where_it_is(opened):
    page = opened([long_document(sentences=200)])
    page.uncheck("#fold")
    expect(page.locator(".word")).to_have_count(2000)
    for token in (1002, 1026, 986):
        word(page, token).evaluate("(word) => word.scrollIntoView({ block: 'center' })")
        before = word(page, token).bounding_box()["y"]
        word(page, token).click()
        assert is_ready_to_decide(page)
        page.click("[data-action=accept]")
        assert word(page, token).bounding_box()["y"] == pytest.approx(before, abs=2)
    assert len(bars(page, "accepted")) == 3


def test_agreement_is_folded_away_until_it_is_asked_for(opened):
    page = opened([long_document(sentences=60)])
    assert page.locator(".fold").all_inner_texts() == ["Show 190 words with 38 spans and no disagreement"] * 3
    expect(page.locator(".word")).to_have_count(30)
    page.locator(".fold").first.click()
    expect(page.locator(".word")).to_have_count(220)
    press(page, "dnn")
    assert (picked(page), page.locator(".fold").count()) == ("Ana Okabe", 1)
    press(page, "f")
    expect(page.locator(".word")).to_have_count(600)
    assert is_ready_to_decide(page)


def test_a_search_while_scrolled_down_shows_its_first_hit(opened):
    record = long_document()
    record["tokens"][3008:3010] = ["Night", "Train"]
    page = opened([record, *map(short_record, "abc")])
    press(page, "d" * 24)
    page.fill("#search", "night  tr")
    assert page.locator(".word mark").all_inner_texts() == ["Night", "Train"]
    expect(page.locator(".passage:empty")).to_have_count(0)  # those above it are drawn later, and must not move it
    assert is_in_sight(page.locator(".word mark").first)
    page.fill("#search", "york")
    assert is_in_sight(page.locator(".word mark").first)
    press(page, ["Enter", "h"])
    assert (picked(page), page.inner_text(".record.current h3 bdi")) == ("York", "b")


@pytest.mark.parametrize("records", [CROWD, [long_document()]], ids=["many", "long"])
def test_a_reload_keeps_the_place_and_the_filters(opened, records):
    page = opened(records)
    page.select_option("#type", label="PER")
    press(page, ["Escape", *"d" * (22 if isinstance(records, list) else 70)])

    def place():
        return picked(page), page.inner_text(".record.current h3"), page.input_value("#type")

    before, height = place(), page.locator(".word.picked").first.bounding_box()["y"]
    reload(page)
    assert place() == before
    assert page.locator(".word.picked").first.bounding_box()["y"] == pytest.approx(height, abs=2)
    press(page, "a")
    assert page.inner_text("#saved").startswith("1 record decided")


def test_the_page_holds_only_the_records_near_the_reader(opened):
    page = opened(CROWD)
    press(page, "j" * 150)
    assert "rank 150," in page.inner_text(".record.current h3")
    assert page.locator(".record").count() <= 100
    press(page, "k" * 149)
    assert "rank 1," in page.inner_text(".record.current h3")
    assert is_in_sight(page.locator(".record.current h3"))


def test_scrolling_back_up_brings_the_earlier_records(opened):
    press(page := opened(CROWD), "j" * 90)
    assert page.is_visible("#earlier")
    for _ in range(200):
        page.evaluate("new Promise((done) => { scrollBy(0, -600); requestAnimationFrame(() => setTimeout(done)); })")
        if not page.evaluate("scrollY"):
            break
    assert "rank 1," in page.locator(".record h3").first.inner_text()


def test_a_key_confirms_no_record_that_is_out_of_sight(opened):
    press(page := opened(CROWD), "j")
    page.evaluate("scrollBy(0, 2000)")
    press(page, "c")
    assert page.inner_text("#saved") == "0 records decided"
    press(page, "jc")
    assert is_in_sight(page.locator(".record.current h3", has_text="confirmed"))


def test_going_into_the_search_box_and_out_keeps_the_place(opened):
    press(page := opened([long_document()]), "d" * 15)
    before = page.evaluate("scrollY")
    press(page, ["/", "Escape"])
    assert (page.evaluate("scrollY"), picked(page)) == (before, "Ana Okabe")
    press(page, ["/", *"zz", "Escape", "d"])
    assert page.input_value("#search") == "zz"
