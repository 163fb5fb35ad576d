"""The page, in a real browser."""

import json
import os
import shutil

import pytest
from made_trials import HOSTILE, full_key, random_scores, trial, write_key, write_scores
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tdsv.evaluation.key import read_key
from tdsv.evaluation.report import CorpusInfo, SystemScores, write_report

BROWSER, DRIVER = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = "<img src=x onerror=alert(1)>"
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="chromium or chromedriver is not on PATH")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """index.html is opened away from the rest of the report, as it is when mailed."""
    work = tmp_path_factory.mktemp("page")
    rows = [*full_key(HOSTILE), trial("targetless", "u", "impostor")]
    systems = [
        SystemScores(name, write_scores(work / f"{separation}.txt", rows, random_scores(rows, separation)))
        for name, separation in ((MARKUP, 1), ("good", 2.6))
    ]
    corpus = CorpusInfo(MARKUP, MARKUP, notes=[MARKUP], bad_recordings=[(MARKUP, "test", MARKUP)])
    write_report(read_key(write_key(work / "key.tsv", rows)), systems, work / "report", corpus)
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        browser.get((work / "report/index.html").rename(work / "index.html").as_uri())
        yield browser


def column(page, table, index):
    cells = page.find_elements(By.CSS_SELECTOR, f"#table-{table} tbody tr:not([hidden]) td:nth-child({index})")
    return [cell.get_property("textContent") for cell in cells]


def test_it_asks_for_nothing_but_itself_and_logs_no_error(page):
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = {request["request"]["url"] for request in requests if request["documentURL"] == page.current_url}
    assert urls - {"data:,"} == {page.current_url}
    assert page.get_log("browser") == []


def test_names_stay_text(page):
    assert set(HOSTILE) <= set(column(page, "speakers", 1))
    assert page.find_element(By.TAG_NAME, "h1").text.startswith(MARKUP)
    assert MARKUP in page.find_element(By.CSS_SELECTOR, "#plot-det svg").get_property("textContent")
    assert page.find_elements(By.CSS_SELECTOR, "b, img") == []
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1


def test_columns_sort_by_value_with_gaps_last(page):
    heading = page.find_element(By.CSS_SELECTOR, "#table-speakers th:nth-child(4) button")
    for descending in (False, True):
        heading.click()
        *values, gap = column(page, "speakers", 4)
        assert gap == "–" and values == sorted(values, key=float, reverse=descending)
        assert values != sorted(values, reverse=descending), "the data must tell numeric from alphabetic order"


def test_choosing_the_reference_turns_the_comparison_round(page):
    assert (column(page, "comparisons", 2), column(page, "comparisons", 5)) == ([MARKUP], ["worse"])
    Select(page.find_element(By.CSS_SELECTOR, "#table-comparisons select")).select_by_index(1)
    assert (column(page, "comparisons", 2), column(page, "comparisons", 5)) == (["good"], ["better"])
