"""The report, opened from a file in headless Chromium."""

import os
import re

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from openmonitor import Fleet
from openmonitor.adapters.sinks import report
from tests.sinks.made import AWKWARD_NAMES, batch

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# The box, as shares of the canvas, around the pixels whose red, green and blue are near the given ones.
INKED = """(canvas, [rgb, tolerance]) => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const box = { left: 1, right: 0, top: 1, bottom: 0 };
  for (let i = 0; i < width * height; i++) {
    if (data[4 * i + 3] < 30 || rgb.some((c, k) => Math.abs(data[4 * i + k] - c) > tolerance)) continue;
    const x = i % width / width, y = i / width / height;
    Object.assign(box, { left: Math.min(box.left, x), right: Math.max(box.right, x),
                         top: Math.min(box.top, y), bottom: Math.max(box.bottom, y) });
  }
  return box;
}"""
LINE, BAND, INCIDENT = ([29, 79, 145], 12), ([197, 218, 243], 2), ([217, 45, 32], 8)


@pytest.fixture(scope="module")
def browser(program):
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, Chromium will not start in its sandbox
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=FLAGS, chromium_sandbox=not root
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Scans batches and opens their report, which must ask for nothing and log no error."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 900}), []
    path = tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_report(batches, title="", **settings):
        fleet, written = Fleet(**settings), report.Report(title)
        for rows in batches:
            written.write(rows, fleet.feed(rows))
        written.save(path, fleet)
        page.goto(path.as_uri())
        page.wait_for_function("() => charts.size > 0 || sections.length === 0")
        return page

    yield open_report
    page.close()
    assert not faults


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(20, 1, n)


def shifted():
    values = noise(2000)
    values[1000:1100] += 50
    return batch("pump", values, 1_700_000_000 + 60 * np.arange(2000))


def hovered(page, share):
    canvas = page.locator("canvas").first
    canvas.hover(position={"x": canvas.bounding_box()["width"] * share, "y": 100})
    return page.inner_text("#tip")


def test_the_worst_stream_is_first_with_its_band_incident_and_words(opened):
    page = opened([batch("calm", noise(2000, 1)), shifted()])
    assert page.locator("h2").all_inner_texts() == ["pump", "calm"]
    pump, calm = page.locator("canvas").all()
    incident, band = pump.evaluate(INKED, INCIDENT), pump.evaluate(INKED, BAND)
    assert 0.5 < incident["left"] < 0.54 < incident["right"] < 0.75
    assert band["right"] - band["left"] > 0.8
    assert calm.evaluate(INKED, INCIDENT)["right"] == 0
    words = page.locator("section").first.inner_text()
    assert re.search(r"warning\s+.*level.*resolved", words, re.S)
    assert re.search(r"Plausibility within the set\s+AR\(\d\).*\s+[01]\.\d\d", words)


def test_it_zooms_by_dragging_by_event_and_by_key(opened):
    page = opened([shifted()])
    canvas = page.locator("canvas")
    box, whole = canvas.bounding_box(), hovered(page, 0.1)
    assert re.fullmatch(
        r"2023-11-14 23:\d\d:20 UTC\nvalue [\d.]+\nexpected [\d.]+ to [\d.]+\nε 0\.\d\d", whole
    )

    start, end = ({"x": box["width"] * share, "y": 100} for share in (0.54, 0.56))
    canvas.drag_to(canvas, source_position=start, target_position=end)
    assert float(re.search(r"value ([\d.]+)", hovered(page, 0.1))[1]) > 60
    canvas.dblclick()
    assert hovered(page, 0.1) == whole

    page.locator("li:has(.warning) button").first.click()
    assert hovered(page, 0.1).startswith("2023-11-15 13:")
    page.get_by_text("Show all").click()
    assert hovered(page, 0.1) == whole
    canvas.press("+")
    assert hovered(page, 0.1).startswith("2023-11-15 07:")


def test_a_long_stream_stays_small_and_keeps_a_single_spike(opened, tmp_path):
    values = noise(2_000_000)
    values[1_500_001] = 200
    page = opened(batch("long", part) for part in np.array_split(values, 23))
    assert (tmp_path / "report.html").stat().st_size < 500_000
    assert page.locator("canvas").evaluate(INKED, LINE)["top"] < 0.2
    assert page.evaluate("Math.max(...[...charts.values()][0].high)") == 200


def test_names_stay_text(opened):
    page = opened([batch(name, noise(5)) for name in AWKWARD_NAMES], title="</title><b>")
    assert page.title() == "</title><b>"
    assert page.locator("img, b").count() == 0
    headings = page.locator("h2").all_inner_texts()
    assert len(headings) == len(AWKWARD_NAMES)
    assert {"</script><img src=x onerror=alert(1)> $title", r"\u202eright to left"} < set(headings)


def test_odd_streams_are_drawn(opened):
    odd = {
        "one": [1],
        "none": [np.nan] * 9,
        "flat": [3] * 9,
        "vast": [-1e308, 1e308, np.inf],
        "tiny": [0, 5e-324],
    }
    clocks = {"still": [5] * 3, "brief": [0, 1e-6, 2e-6], "ages": [-6e10, 0, 2e11], "beyond": [0, 1e18, 2e18]}
    batches = [batch(name, values) for name, values in odd.items()]
    page = opened(batches + [batch(name, [1, 2, 3], times) for name, times in clocks.items()])
    page.evaluate("onbeforeprint()")
    for section in page.locator("section").all():
        drawn = section.locator("canvas").evaluate(INKED, ([29, 79, 145], 40))["right"] > 0
        assert drawn == (section.locator("h2").inner_text() != "none")


def test_of_many_streams_the_worst_get_charts_and_the_page_says_so(opened, monkeypatch):
    monkeypatch.setattr(report, "CHARTED", 3)
    page = opened([*(batch(f"s{n}", noise(50, n)) for n in range(20)), shifted()])
    assert page.locator("h2").all_inner_texts()[0] == "pump"
    assert (page.locator("section").count(), page.locator("tbody tr").count()) == (3, 21)
    assert "The worst 3 streams have charts." in page.inner_text("body")


def test_no_streams_make_an_empty_page(opened):
    assert "0 streams" in opened([]).inner_text("body")
