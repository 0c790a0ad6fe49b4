import csv

import numpy as np

from openmonitor.adapters.sinks.trace_csv import COLUMNS, TraceWriter
from tests.sinks.made import traced


def written(path, *batches):
    with TraceWriter(path) as writer:
        for rows in batches:
            writer.write(*rows)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_a_row_a_value_numbered_within_its_stream(tmp_path):
    first = traced(["a", "b", "a"], [0.1 + 0.2, np.nan, 3], [1.7e9 + 0.25, np.nan, 1e300])
    assert written(tmp_path / "t.csv", first, traced([], []), traced("b", [-4], [-1])) == [
        list(COLUMNS),
        [
            "a",
            "0",
            "2023-11-14 22:13:20.250000",
            *["0.30000000000000004"] * 2,
            "-0.7",
            "1.3",
            "0.25",
            "0.25",
        ],
        ["b", "0", "", "", "", "", "", "0.25", "0.25"],
        ["a", "1", "", "3", "3", "2", "4", "0.25", "0.25"],
        ["b", "1", "1969-12-31 23:59:59.000000", "-4", "-4", "-5", "-3", "0.25", "0.25"],
    ]


def test_names_are_never_formulas(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", " =a", "'=1+1", "\t=a", 'a,"b"', "bad\udcff"]
    rows = written(tmp_path / "t.csv", traced(names, range(len(names))))
    cells = ["'=1+1", "'+a", "'-a", "'@a", "' =a", "''=1+1", r"\t=a", 'a,"b"', r"bad\udcff"]
    assert [row[0] for row in rows[1:]] == cells
