"""The main path in Firefox, driven by Mozilla's Marionette."""

import json
import shutil
import socket
import subprocess

import pytest

from bayesseq import aggregate
from tests.helpers import load
from tests.report.documents import long_document, short_record

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")


@pytest.fixture
def firefox(tmp_path):
    if FIREFOX is None:
        pytest.skip("no Firefox is on the PATH")
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prefs = {"marionette.port": port, "browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in prefs.items())
    )
    with subprocess.Popen([FIREFOX, "--headless", "--marionette", "--profile", profile]) as process:
        try:
            browser = Marionette(port=port)
            browser.start_session()
            browser.timeout.implicit = 30
            yield browser
        finally:
            process.terminate()


def test_decide_reload_download_and_load(firefox, tmp_path):
    from marionette_driver import Wait

    def find(selector):
        return firefox.find_element("css selector", selector)

    def press(keys):
        sequence = firefox.actions.sequence("key", "keyboard")
        sequence.send_keys(keys).perform()

    def picked():
        return " ".join(each.text for each in firefox.find_elements("css selector", ".word.picked"))

    records = [long_document(sentences=60), short_record()]
    aggregate(records).write_report(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri())
    find("body[data-ready]")
    press("dadrdqd")
    assert "York" in picked()
    first, last = (find(f'.record.current [data-token="{k}"] .word') for k in (2, 4))
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=first).pointer_down().pointer_move(0, 0, 50, last).pointer_up().perform()
    find("[data-action=type]").click()
    firefox.refresh()
    find("body[data-ready]")
    assert (picked(), find("#saved").text) == ("New York City", "2 records decided; 2 not downloaded yet")

    find("#download").click()
    path = tmp_path / "reviewed.jsonl"
    Wait(firefox, 30).until(lambda _: path.exists() and len(load(path)) == 2)
    long, short = aggregate(records, gold=path).tags
    assert [long[k : k + 2] for k in (192, 392, 592)] == [["B-PER", "I-PER"], ["O", "O"], ["B-PER", "O"]]
    assert short[2:5] == ["B-LOC", "I-LOC", "I-LOC"]

    firefox.execute_script("localStorage.clear()")
    firefox.refresh()
    find("body[data-ready]")
    assert find("#saved").text == "0 records decided"
    firefox.execute_script("document.getElementById('file').hidden = false")  # or the driver will not use it
    find("#file").send_keys(str(path))
    Wait(firefox, 30).until(lambda _: find("#saved").text == "2 records decided, all downloaded")
