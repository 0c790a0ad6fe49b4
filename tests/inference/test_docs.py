import re
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[2]


def test_the_usage_pages_code_runs_and_gives_what_it_says():
    pyplot.switch_backend("agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/inference.md").read_text("utf-8"), re.S):
        exec(block, names)
    pyplot.close("all")
    assert names["monitor"].divergence_gap("AR(1)", "AR(2)") == pytest.approx((0.044, 0.005), abs=0.001)
    assert names["models"].count == 3


def test_every_function_in_the_map_of_equations_exists():
    found = re.findall(r"`([\w/]+\.py)`: `(\w+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert found
    for path, name in found:
        source = (ROOT / "openmonitor" / path).read_text("utf-8")
        assert re.search(rf"(def|class) {name}\b|^{name} =", source, re.M), (path, name)
