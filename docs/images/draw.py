"""Redraws terminal.png and report.png from the demo's streams. Needs the test extra, and chromium on PATH."""

import io
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from openmonitor import Fleet
from openmonitor.adapters.sinks.report import Report
from openmonitor.adapters.sinks.terminal import LiveView
from openmonitor.adapters.status import Status
from openmonitor.app import story

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
COLOURS = ["1b212a", "ff8378", "5fd08f", "f5b04d", "7fb3ff", "c79bf5", "4fd0e0", "e4e8ee"]
WINDOW = """<meta charset="utf-8"><pre style="width: 80ch; padding: 16px; font: 14px/1.35 'DejaVu Sans Mono',
monospace; color: {foreground}; background: {background}">{code}</pre>"""


def terminal() -> str:
    """The live view as HTML, a little way into the pump's leak."""
    whole, rows = story.streams(), slice(2 * (story.LEAK.start + 40))
    batch = replace(whole, codes=whole.codes[rows], times=whole.times[rows], values=whole.values[rows])
    fleet, console = Fleet(), Console(file=io.StringIO(), width=80, height=24, record=True)
    trace = fleet.feed(batch)
    view = LiveView(lambda: Status(streams=fleet.snapshot(), taken=0), console)
    view.write(batch, trace)
    view.show(trace.events)
    console.print(view.frame())
    colours = [tuple(bytes.fromhex(colour)) for colour in COLOURS]
    theme = TerminalTheme(colours[0], colours[-1], colours)
    return console.export_html(theme=theme, code_format=WINDOW, inline_styles=True)


def write_report(path: Path) -> None:
    fleet, report, batch = Fleet(), Report("demo"), story.streams()
    report.write(batch, fleet.feed(batch))
    report.save(path, fleet)


def save(element: Locator, name: str) -> None:
    picture = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_name(name), optimize=True)


def main() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(
            viewport={"width": 1040, "height": 900}, device_scale_factor=1.5, offline=True
        )
        page.set_content(terminal())
        save(page.locator("pre"), "terminal.png")
        write_report(path := Path(folder, "report.html"))
        page.goto(path.as_uri())
        page.wait_for_function("() => charts.size > 0")
        save(page.locator("section").first, "report.png")


if __name__ == "__main__":
    main()
