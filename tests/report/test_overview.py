"""What the page says of the sources, the audit, the reasons and the suspects; and that everyone can read it."""

import pytest
from axe_playwright_python.sync_playwright import Axe

import bayesseq
from tests.helpers import CROWD, GOLD, load, relabelled
from tests.report.browser import bars, is_in_sight, picked, press
from tests.report.documents import long_document, short_record


def names(page):
    return page.locator("#sources .beside tbody button").all_inner_texts()


def test_the_sources_open_with_the_worst_and_sort(opened):
    page, ratings = opened(CROWD), bayesseq.aggregate(CROWD).ratings
    assert names(page) == list(ratings)[::-1]
    assert is_in_sight(page.locator("#sources tbody tr").first)
    page.click("[data-action=sort-F1]")
    assert names(page) == list(ratings)
    page.locator("[data-action=sort-recall]").press("Enter")
    assert names(page) == sorted(ratings, key=lambda name: ratings[name].recall.value)
    page.keyboard.press("Enter")
    assert page.get_attribute("th:has([data-action=sort-recall])", "aria-sort") == "descending"
    assert not page.is_visible("#fit svg")


def test_a_source_leads_to_its_mistakes_and_says_when_it_has_little_data(opened):
    records = load(CROWD)
    records[0]["annotations"]["guest"] = []
    page = opened(records)
    assert ["little data" in row for row in page.locator("#sources tbody tr").all_inner_texts()] == [
        name == "guest" for name in names(page)
    ]
    page.locator("#sources button", has_text="cutter").click()
    example = page.locator("#source-details li").first
    assert "Gives other edges" in example.inner_text()
    string = example.locator("mark").inner_text()
    example.locator("button").click()
    assert (picked(page), is_in_sight(page.locator(".word.picked"))) == (string, True)
    assert "For: cutter" in page.inner_text("#reason")
    page.click("[data-action=all-mistakes]")
    result = bayesseq.aggregate(records)
    differing = sum(
        own["annotations"].get("cutter", tags) != tags for own, tags in zip(records, result.tags, strict=True)
    )
    assert page.inner_text("#status").startswith(f"{differing} of 300")


def test_the_audits_estimate_is_shown_where_there_is_one(opened):
    assert not opened(CROWD).is_visible("#audit")
    quality = bayesseq.aggregate(CROWD, audit=load(GOLD)[:60]).quality
    shown = opened(CROWD, audit=load(GOLD)[:60]).inner_text("#audit")
    assert f"{100 * quality.f1:.1f} ({100 * quality.interval[0]:.0f} to {100 * quality.interval[1]:.0f})" in shown
    assert "240 records" in shown


@pytest.mark.parametrize(
    ("records", "options"),
    [
        (load(CROWD), {}),
        (load(CROWD), {"model": "mv"}),
        (relabelled(load(CROWD), "hasty-1", {"PER": "who"}), {"types": "PER,LOC,ORG"}),
    ],
    ids=["auto", "vote", "other tag set"],
)
def test_the_reasons_are_those_of_the_queue(opened, records, options):
    queue, page = bayesseq.aggregate(records, **options).review, opened(records, **options)
    doubts = [
        [rank, [d["start"], d["end"], d["label"]], d["reason"]] for rank, r in enumerate(queue) for d in r["doubtful"]
    ]
    found = page.evaluate(
        """async (doubts) => {
          const votes = new Votes(await unpacked());
          return doubts.map(([rank, span]) => html("p", {}, votes.reason(votes.data.records[rank], span)).textContent);
        }""",
        doubts,
    )
    assert found == [reason for *_, reason in doubts]
    assert len(found) > 100


def test_the_suspects_of_check_are_shown_and_can_be_settled(opened, tmp_path):
    records = [{"id": r["id"], "text": " ".join(r["tokens"]), "tags": r["tags"]} for r in load(GOLD)]
    wrong = next(record for record in records if "Cairo" in record["text"])
    wrong["tags"] = [tag.replace("LOC", "PER") for tag in wrong["tags"]]
    checked = bayesseq.check(records, tagger="crf")
    checked.write_report(tmp_path / "report.html")
    press(page := opened(), "d")
    (suspect, *_) = checked[0]["suspects"]
    assert (picked(page), page.inner_text("#reason").strip()) == (suspect["text"], suspect["reason"])
    assert f"perhaps “{suspect['text']}” as LOC" in page.locator(".suspects").first.inner_text()
    press(page, "q")
    assert (bars(page, "accepted"), page.is_visible("#sources")) == (["✓ LOC"], False)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [1280, 360])
def test_axe_finds_nothing_serious_in_any_view(machine, scheme, width):
    arabic = {"id": "rtl", "text": "زارت New York اليوم", "annotations": {"kim": [[5, 13, "LOC"]], "lee": []}}
    records = [long_document(sentences=20), short_record(), arabic, *load(CROWD)[:6]]
    page = machine(color_scheme=scheme, viewport={"width": width, "height": 720})(records, audit=load(GOLD)[:4])
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    page.locator("#sources tbody button").first.click()
    for keys in ("dadr", "m", ["Escape", "?"]):
        press(page, keys)
        found = Axe().run(page).response["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
