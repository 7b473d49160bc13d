import pytest

from bayesseq import aggregate
from tests.report.browser import CHROMIUM, chromium, show


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium is on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def machine(browser, tmp_path):
    """Makes a browser with storage of its own, as a function that opens the report of some records.

    Afterwards there must have been no error and no request.
    """
    contexts, troubles = [], []

    def machine(**settings):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 720}} | settings))
        page = contexts[-1].new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda each: each.url.startswith(("file:", "blob:", "data:")) or troubles.append(each.url))

        def opened(records=None, **options):
            if records is not None:
                aggregate(records, **options).write_report(tmp_path / "report.html")
            return show(page, tmp_path / "report.html")

        opened.page = page
        return opened

    yield machine
    for context in contexts:
        context.close()
    assert troubles == []


@pytest.fixture
def opened(machine):
    return machine()
