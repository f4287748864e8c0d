"""The live view, in Chromium."""

import http.client
import json
import os
from dataclasses import replace
from urllib.request import urlopen

import cv2
import numpy as np
import pytest

from abc_edge import LiveView, OptionError, Result
from tests.support.environment import ROOT, require_module, require_tool

pytestmark = pytest.mark.unsanitized
MARKUP = '<img src=x onerror="document.title=1"><b>'


@pytest.fixture
def browser():
    webdriver = require_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = require_tool("chromium")
    disabled_features = "background-networking", "component-update", "gpu", "quic", "sync"
    flags = [
        "--headless",
        "--window-size=1400,800",
        *(f"--disable-{name}" for name in disabled_features),
    ]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(require_tool("chromedriver"))) as driver:
        driver.implicitly_wait(20)
        yield driver


def test_page_shows_frame_outlines_and_crops_and_escapes_markup(browser, spotter, sample):
    words = [replace(word, track=index + 1) for index, word in enumerate(spotter(sample))]
    words[-1] = replace(words[-1], text=MARKUP)
    with LiveView(0) as view:
        assert view.url.startswith("http://127.0.0.1:")
        view.show(Result(MARKUP, 0, 0, sample, words, [], 3, 0.012, 30))
        browser.get(view.url)
        texts = [element.text for element in browser.find_elements("css selector", "li bdi")]
        screenshot = browser.get_screenshot_as_png()
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build" / "view.png").write_bytes(screenshot)
    assert texts == [word.text for word in words] and browser.title == "abc_edge live view"
    assert browser.find_element("tag name", "h1").text == MARKUP
    assert "12 ms latency · 3 dropped" in browser.find_element("class name", "statistics").text
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalHeight)") == [32] * 10
    )
    image = cv2.imdecode(np.frombuffer(screenshot, np.uint8), cv2.IMREAD_COLOR)
    assert cv2.inRange(image, (70, 220, 40), (110, 255, 80)).sum() > 255 * 3000


def test_server_refuses_foreign_hosts_and_unknown_paths():
    def get_status(path, host):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    with LiveView(0) as view:
        port = int(view.url[:-1].rpartition(":")[2])
        assert [get_status("/", host) for host in ("localhost:1", "[::1]", "other.test")] == [
            200,
            200,
            403,
        ]
        assert [get_status(path, "localhost") for path in ("/../view.py", "/results?x")] == [
            404,
            404,
        ]
        with pytest.raises(OptionError, match="cannot serve"):
            LiveView(port)


def test_source_name_is_redacted(sample):
    with LiveView(0) as view:
        view.show(Result("rtsp://u:secret@cam", 0, 0, sample, [], [], 0, 0.0, 30))
        with urlopen(f"{view.url}results?0") as response:
            (result,) = json.load(response)["results"]
    assert result["source"] == "rtsp://***@cam"
