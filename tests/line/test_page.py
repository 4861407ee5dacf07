"""The operator's page in a real Chromium."""

import os

import pytest
from line_helpers import BAD, GOOD, encoded, program, running, until
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

pytestmark = pytest.mark.slow
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
MARKUP = "<img src=x onerror=alert(1)>"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def read(self, selector, what="innerText"):
        return self.browser.execute_script(
            "return document.querySelector(arguments[0])?.[arguments[1]]", selector, what
        )

    def shows(self, selector, text):
        until(lambda: text in (self.read(selector) or ""))

    def press(self, *keys):
        until(lambda: self.read("#review", "ariaBusy") != "true")
        ActionChains(self.browser).send_keys(*keys).perform()


@pytest.fixture(scope="module")
def page():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*FLAGS.split(), *as_root, "window-size=1024,768"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield Page(browser)


def test_an_operator_watches_and_reviews_by_keyboard(page, tmp_path):
    with running(tmp_path, keep_passes=0) as line:
        for number in range(3):
            line.post(encoded((10, 20, 40, 24 + number)), f"bad {number}")
        line.post(GOOD, MARKUP)
        page.browser.get(line.service.url)
        page.shows("#latest .verdict", MARKUP)
        page.shows("#rejects", "bad 0")
        assert "PASS" in page.read("#latest .verdict") and until(lambda: page.read("#latest img", "naturalWidth"))
        assert (page.read("#yield"), page.read("#pareto").split()) == ("25.0%", ["scratch", "3", "100%"])
        assert "not watched" in page.read("#drift")
        assert page.read("html", "scrollHeight") == page.read("html", "clientHeight")

        page.press("r")
        for part, keys in (
            ("bad 0", [Keys.RIGHT]),
            ("bad 1", [Keys.LEFT]),
            ("bad 0", ["1"]),
            ("bad 1", ["u"]),
            ("bad 0", ["g"]),
            ("bad 1", ["n"]),
            ("bad 1", ["unknown", Keys.ENTER]),
        ):
            page.shows("#candidate .verdict", part)
            page.press(*keys)
        page.shows("#message", "Give the defect one")
        page.press(Keys.BACKSPACE * 7, MARKUP, Keys.ENTER)
        page.shows("#candidate .verdict", "bad 2")
        page.shows("#classes", MARKUP)
        page.press("2")
        page.shows("#candidate .verdict", "NOTHING TO REVIEW")
        reviews = [(each["review"]["decision"], each["review"]["label"]) for each in line.records(reviewed=True)]
        assert reviews == [("good", None), ("bad", MARKUP), ("bad", MARKUP)]
        page.press("l")
        page.shows("#pareto", MARKUP)
        assert [entry for entry in page.browser.get_log("browser") if "status of 400" not in entry["message"]] == []
    page.shows("#alarms", "out of date")


def test_the_pages_ask_for_the_token(page, tmp_path):
    token = "sixteen-letters!"
    (tmp_path / "bad.png").write_bytes(BAD)
    with running(tmp_path, token=token) as line:
        page.browser.get(f"{line.service.url}/docs")
        for name, text in ("file", str(tmp_path / "bad.png")), ("part", "tried"), ("token", token + Keys.ENTER):
            page.browser.find_element("id", name).send_keys(text)
        page.shows("#answer", '"verdict": "fail"')
        page.browser.get(line.service.url)
        until(lambda: page.browser.switch_to.active_element.get_attribute("id") == "token")
        assert "tried" not in page.read("body")
        page.press(token, Keys.ENTER)
        page.shows("#latest .verdict", "tried")
        assert until(lambda: page.read("#latest img", "naturalWidth"))
