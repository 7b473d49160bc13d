"""Chromium, as found on the PATH, driven by Playwright; and what a reviewer does in it."""

import shutil
from contextlib import contextmanager

from tests.helpers import load

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        yield browser
        browser.close()


def show(page, path):
    page.goto(path.resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
    return page


def reload(page):
    page.reload()
    page.wait_for_selector("body[data-ready]")


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def download(page, folder, name="reviewed.jsonl"):
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(folder / name)
    return load(folder / name)


def upload(page, path):
    page.set_input_files("#file", path)
    page.locator("#said", has_text=path.name).wait_for()
    return page.inner_text("#said")


def word(page, number):
    return page.locator(".record").first.locator(f'[data-token="{number}"] .word')


def picked(page):
    return " ".join(page.locator(".word.picked").all_text_contents())


def bars(page, style):
    return page.locator(f".bar.first.{style}").all_text_contents()


def is_in_sight(locator):
    """Whether it is on the screen, and nothing lies over its top or its bottom."""
    return locator.evaluate(
        """(element) => {
          const { left, right, top, bottom } = element.getBoundingClientRect();
          return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint((left + right) / 2, y)));
        }"""
    )
