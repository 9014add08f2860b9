import numpy as np
import pandas as pd
import pytest

import programs
from kofd.sweep import sweep, sweeping, wording
from kofd.sweep.report import page
from kofd.sweep.report.closeup import close_up
from kofd.sweep.scoring import score
from kofd.wind import Wind

NAMES = ["<script>x()</script>", "</text><img src=x>", "$\\frac{$", "风速 & {{ 1 }}", "=1+1"]


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr(
        sweeping, "score_all", lambda trial, runs, *_: [score(trial, run) for run in runs]
    )


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = programs.find("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


def wind():
    times = pd.date_range("2024-01-01", periods=600, freq="h")
    return pd.DataFrame(Wind(5).take(600), times, NAMES)


@pytest.mark.parametrize("target", [None, NAMES[0]])
def test_a_browser_shows_the_answer_first_and_names_as_text(browser, tmp_path, target):
    found = sweep(wind(), [1, 2, 3], target=target, seeds=2, max_error=1.5, unit="<i>m/s</i>")
    (path := tmp_path / "report.html").write_text(page(found), "utf-8")
    tab, requests, complaints = browser.new_page(viewport={"width": 400, "height": 700}), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(path.as_uri())

    assert tab.inner_text("h1") == wording.headline(found)
    assert f"Read {found.smallest.budget} of" in tab.inner_text("h1")
    assert tab.locator("h1").bounding_box()["y"] < 150
    assert tab.inner_text(".featured").startswith(wording.figure(found.smallest.error))
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
    assert tab.locator("script, img, i").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 400

    charts = tab.locator("figure svg").all()
    assert [chart.bounding_box()["height"] > 100 for chart in charts] == [True] * 3
    curve, estimates, reads = (chart.locator("text").all_text_contents() for chart in charts)
    assert {"adaptive", "best fixed", "round-robin", "last value", "mean"} <= set(curve)
    assert {"90% interval", "recorded", "estimated"} <= set(estimates)
    assert set(reads) >= set(found.trial.sensors)
    tab.click("summary")
    assert set(tab.locator("#sensors tbody th").all_inner_texts()) == set(found.trial.sensors)


def test_the_close_up_is_the_run_that_was_scored():
    frame = wind()
    frame.iloc[-100:, 0] = np.nan  # the labels stop before the readings do
    found = sweep(frame, [2], target=NAMES[0], methods=["adaptive"], seeds=1)
    closeup = close_up(found.trial, found.featured)
    assert closeup.errors[0] == pytest.approx(found.featured.error)
    assert closeup.truths[:, 0].tolist() == frame.iloc[380:500, 0].tolist()
    assert np.corrcoef(closeup.truths.T, closeup.estimates.T)[0, 1] > 0.7
    assert closeup.shares.sum(axis=1) == pytest.approx(2)


def test_there_is_a_page_where_nothing_varies_or_nothing_is_left():
    assert "No budget that was tried" in page(sweep(np.ones((50, 3)), [1], seeds=1))
    assert "Nothing could be scored" in page(sweep(wind(), [5], seeds=1))
