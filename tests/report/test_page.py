import pytest

from bayesseq import aggregate
from bayesseq.support import limits
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, dump, load, spans_of
from tests.report.browser import CHROMIUM, chromium, show

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium is on the PATH")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of some records. Afterwards there must have been no error and no request."""
    context, troubles = browser.new_context(), []
    page = context.new_page()
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or troubles.append(request.url)
    )

    def opened(records=None):
        if records is not None:
            aggregate(records).write_report(tmp_path / "report.html")
        return show(page, tmp_path / "report.html")

    yield opened
    context.close()
    assert troubles == []


def download(page, folder):
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(folder / "reviewed.jsonl")
    return load(folder / "reviewed.jsonl")


def word(page, number):
    return page.locator(".record").first.locator(".word").nth(number)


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
    page.reload()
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
    for key in "jntcjnru":
        page.keyboard.press(key)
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


def test_rejecting_an_alternative_shows_what_it_does_to_the_consensus(opened):
    page = opened([{"text": "Oslo", "annotations": {"k": [[0, 4, "LOC"]], "l": [[0, 4, "ORG"]]}}])
    page.locator(".options button").first.click()
    page.keyboard.press("r")
    assert (page.locator(".bar.consensus").count(), page.locator(".bar.rejected").count()) == (0, 2)
    page.click("[data-action=clear]")
    assert page.locator(".bar.consensus").count() == 1


def test_markup_stays_text(opened):
    nasty = "</script><img src=x onerror=alert(1)><!--$data"
    answers = {nasty: [[0, 9, nasty]], "__proto__": [[0, 9, nasty], [9, 13, "constructor"]]}
    page = opened([{"id": nasty, "doc": nasty, "text": nasty, "annotations": answers}])
    page.locator("#sources button", has_text="img").click()
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert "".join(page.locator(".word").all_inner_texts()) == nasty.replace(" ", "")
    assert page.inner_text("#source-details h3") == nasty


def test_right_to_left_text_runs_right_to_left_around_a_latin_name(opened):
    page = opened([{"text": "زارت New York اليوم", "annotations": {"k": [[5, 13, "LOC"]]}}])
    first, new, york, last = (word(page, number).bounding_box()["x"] for number in range(4))
    assert last < new < york < first


def test_past_its_limits_it_holds_the_most_doubtful_records_and_says_so(opened, monkeypatch):
    monkeypatch.setattr(limits, "REPORT_RECORDS", 3)
    page = opened(CROWD)
    assert "only the 3 most doubtful of 300" in page.inner_text("#status")
    assert page.locator(".record h3 bdi").all_inner_texts() == [record["id"] for record in aggregate(CROWD).review[:3]]
