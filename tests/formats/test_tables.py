"""Tables as people and programs save them give the rows of the clean one."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmonitor.adapters.formats import Unreadable
from openmonitor.adapters.formats.cells import records, split
from openmonitor.adapters.formats.lines import cut
from tests.formats.reading import at, read, scan

HEADER = "time,flow,level\n"
BODY = "2024-03-01T10:00:00,1.5,20\n2024-03-01T10:01:00,-2.25,1021\n2024-03-01T10:02:00,3,22\n"
CLEAN = HEADER + BODY
START = at("2024-03-01T10:00")
ROWS = [
    (name, START + 60 * minute, value)
    for minute, pair in enumerate([(1.5, 20), (-2.25, 1021), (3, 22)])
    for name, value in zip(("flow", "level"), pair, strict=True)
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(template, text=CLEAN):
    return "".join(template.format(*line.split(",")) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and blanks": GERMAN.replace(";", " "),
    "decimal commas in quotes": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()
    ),
    "thousands commas": CLEAN.replace("1021", '"1,021"'),
    "thousands points": GERMAN.replace("1021", "1.021"),
    "thousands spaces": GERMAN.replace("1021", "1\xa0021"),
    "typographic minus": CLEAN.replace("-2.25", "−2.25"),
    "minus as brackets": CLEAN.replace("-2.25", "(2.25)"),
    "minus at the end": CLEAN.replace("-2.25", "2.25-"),
    "units in cells": HEADER + each_line("{},{} m/s,{}%", BODY),
    "aligned": each_line(" {:<22}{:>8}{:>8}"),
    "aligned, with a space in the time": each_line("{:<22}{:>8}{:>8}").replace("T", " "),
    "aligned, with a ruler": each_line("{:<22}{:>8}{:>8}", HEADER + "----,----,-----\n" + BODY),
    "aligned, header as a comment": "# made today\n# " + CLEAN.replace(",", " "),
    "markdown": each_line("| {} | {} | {} |", HEADER + "---,---,---\n" + BODY),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": each_line('"{}","{}","{}"'),
    "sep line": "sep=;\r\n" + GERMAN,
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Pump station 3\n\n" + CLEAN,
    "title padded with separators": "Pump station 3,,\n,,\n" + CLEAN,
    "title with commas": "Pump station, north, hall B\n" + CLEAN,
    "metadata": "Serial,12345\nExported,2024-03-02\nInterval,60,s\n\n" + CLEAN,
    "comments": "# a\n" + CLEAN.replace("20\n", "20\n# pump 2, 3 and 4\n") + "# end\n",
    "header as a comment": "#" + CLEAN,
    "group names": ",Pump,\n" + CLEAN,
    "group names over every column": "Details,Values,More\n" + CLEAN,
    "units row": HEADER + ",l/s,cm\n" + BODY,
    "header again": CLEAN.replace("20\n", "20\n" + HEADER),
    "title and header again": "\ufeffPump 3\n" + CLEAN.replace("20\n", "20\n\ufeffPump 3\n" + HEADER),
    "empty rows": "\n" + CLEAN.replace("20\n", "20\n\n  \n,,\n") + ",,\n\n",
    "trailing separators": each_line("{},{},{},,"),
    "trailing separator in rows only": HEADER + each_line("{},{},{},", BODY),
    "trailing separator in the header only": "time,flow,level,\n" + BODY,
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "row numbers as R writes them": HEADER
    + "".join(f'"{i}",{x}\n' for i, x in enumerate(BODY.splitlines(), 1)),
    "remarks": CLEAN.replace("level", "level,Remarks").replace("20\n", '20,"new seal, 5"" wide"\n'),
    "remarks with line breaks": "time,note,flow,level\n" + each_line('{},"a\nb,\n""c""",{},{}', BODY),
    "status": "time,flow,level,status\n" + each_line("{},{},{},OK", BODY).replace("22,OK", "22,LOW"),
    "Campbell logger": (
        '"TOA5","Station","CR1000","1234","CR1000.Std.32","CPU:a.CR1","5678","Table1"\n'
        '"TIMESTAMP","RECORD","flow","level"\n"TS","RN","l/s","cm"\n"","","Avg","Smp"\n'
        '"2024-03-01 10:00:00",71,1.5,20\n'
        '"2024-03-01 10:01:00",72,-2.25,1021\n"2024-03-01 10:02:00",73,3,22\n'
    ),
    "perfmon": (
        '"(PDH-CSV 4.0) (Coordinated Universal Time)(0)","flow","level"\r\n'
        '"03/01/2024 10:00:00.000","1.5","20"\r\n"03/01/2024 10:01:00.000","-2.25","1021"\r\n'
        '"03/01/2024 10:02:00.000","3","22"\r\n'
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_rows_of_the_clean_file(name):
    result = read(SAME[name])
    assert (result.rows, result.rejects) == (ROWS, [])


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Küche °C"), ("utf-8", "温度"), ("utf-16", "Ċ上")])
def test_names_keep_their_letters(encoding, name):
    assert list(read(CLEAN.replace("flow", name).encode(encoding)).values) == [name, "level"]


def test_other_encodings_are_named():
    data = CLEAN.replace("flow", "расход").encode("cp1251")
    assert list(read(data, encoding="cp1251").values) == ["расход", "level"]


def test_without_a_header_columns_go_by_number():
    assert read(BODY).values == {"column 2": [1.5, -2.25, 3], "column 3": [20, 1021, 22]}
    assert read(BODY, value=("3",)).values == {"value": [20, 1021, 22]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n2\n3\n", {"value": [1, 2, 3]}),
        (" 1e3\n\nnan\n-.5", {"value": [1000, None, -0.5]}),
        ("# from sensor 7\n4\n5\n", {"value": [4, 5]}),
        ("Boiler room\ntemp\n4\n5\n", {"temp": [4, 5]}),
        ("air temp\n4,5\n5,5\n", {"air temp": [4.5, 5.5]}),
        ("4,5\n4\n3,25\n", {"value": [4.5, 4, 3.25]}),
        ("1,7\n2,5\n3,6\n", {"value": [7, 5, 6]}),
        ("1700000000,7\n1700000060,5\n", {"value": [7, 5]}),
        (",0\n0,7.5\n1,5.5\n2,1\n", {"0": [7.5, 5.5, 1]}),
        ("a,a,b\n4,5,6\n1,1,1\n", {"a": [4, 1], "a (2)": [5, 1], "b": [6, 1]}),
        ("time,1,2\n2024-01-01,5,6\n2024-01-02,7,8\n", {"1": [5, 7], "2": [6, 8]}),
    ],
)
def test_small_tables(text, values):
    result = read(text)
    assert (result.values, result.rejects) == (values, [])


@pytest.mark.parametrize(
    "word", ["", "NA", "n/a", "null", "NaN", "None", "***", "-", "#N/A", "#DIV/0!", "inf", "1e999"]
)
def test_words_for_missing(word):
    result = read(CLEAN.replace("-2.25", word))
    assert (result.values["flow"], result.rejects) == ([1.5, None, 3], [])


def test_own_words_for_missing():
    result = read(CLEAN.replace("-2.25", "ERR"), missing=("ERR", "22"))
    assert (result.values, result.rejects) == ({"flow": [1.5, None, 3], "level": [20, 1021, None]}, [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("garbage", "fields"),
        ("2024-03-01T10:00:30,1", "fields"),
        ("2024-03-01T10:00:30,1,2,3", "fields"),
        ('2024-03-01T10:00:30,"1,2', "value"),
        ("2024-02-30T10:00:30,1,2", "time"),
        (",1,2", "time"),
        ("Total,1,2", "time"),
        ("not,a,row", "time"),
        ("bad,time,stamp", "time"),
        ("time,out", "fields"),
        ("\udcff\udc81\0", "fields"),
    ],
)
def test_a_bad_line_costs_that_line(line, reason):
    result = read(CLEAN.replace("20\n", f"20\n{line}\n").encode(errors="surrogateescape"))
    assert [row for row in result.rows if row[1] != START + 30 or reason != "value"] == ROWS
    assert result.rejects == [(3, reason)]


def test_a_total_is_not_learned_even_without_a_time():
    result = read("No.,v\n1,5\n2,7\n3,4\nTotal,16\n")
    assert (result.values, result.rejects) == ({"v": [5, 7, 4]}, [(5, "time")])


def test_a_bad_cell_costs_that_cell():
    result = read(CLEAN.replace("-2.25", "about 2"))
    assert (result.values, result.rejects) == ({"flow": [1.5, 3], "level": [20, 1021, 22]}, [(3, "value")])


def test_a_cell_in_another_unit_is_not_taken_for_the_usual_one():
    result = read("lag\n" + "5 ms\n" * 100 + "2 s\n")
    assert (result.values, result.rejects) == ({"lag": [5] * 100}, [(102, "value")])


def test_a_new_header_is_obeyed():
    result = read(
        CLEAN + "Level,extra,time,flow\n23,7,2024-03-01T10:03:00,4\n" + HEADER + "2024-03-02,5,24\n"
    )
    assert result.values == {"flow": [1.5, -2.25, 3, 4, 5], "level": [20, 1021, 22, 23, 24], "extra": [7]}
    assert result.rejects == []


def test_an_unrelated_header_starts_other_streams():
    result = read(CLEAN + "timestamp,a,b\n1700000000,5,6\n")
    assert result.rows == [*ROWS, ("a", 1.7e9, 5), ("b", 1.7e9, 6)]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('time,v\n2024-01-01,"1,234"\n2024-01-02,987\n', {"v": [1234, 987]}, {"v": [1.234, 987]}),
        ("a;v\n7;1.234\n7;987\n", {"a": [7, 7], "v": [1.234, 987]}, {"a": [7, 7], "v": [1234, 987]}),
        ("7,5\n3,25\n", {"column 1": [7, 3], "column 2": [5, 25]}, {"value": [7.5, 3.25]}),
    ],
)
def test_a_comma_that_reads_both_ways_is_refused(text, point, comma):
    with pytest.raises(Unreadable, match="--decimal"):
        scan(text)
    assert (read(text, decimal=".").values, read(text, decimal=",").values) == (point, comma)


def test_a_comma_that_reads_both_ways_is_rejected_after_the_sample():
    result = scan("a;b\n" + "5;6\n" * 20_000 + "1,234;1,5\n")
    assert (result.rows[-1], result.rejects) == (("b", None, 1.5), [(20_002, "value")])


def test_decimal_commas_between_commas_are_refused():
    with pytest.raises(Unreadable, match="header has 2 names, but the rows have 3 cells"):
        scan("time,v\n2024-01-01,12,5\n2024-01-02,13,25\n")


def test_a_comma_among_decimal_points_is_no_number():
    result = scan("1.5\n" * 20_000 + "1,2\n")
    assert (len(result.rows), result.rejects) == (20_000, [(20_001, "value")])


def test_a_line_that_looks_like_a_header_but_heads_nothing_is_tried_once():
    text = (
        "time,fl\n1,5x,level,Remarks\n2024-03-01,1.5,20,seal\n2024-03-02,-2.25,1021\n2024-03-03,3,1,234,22\n"
    )
    assert read(text).lines == 5


def test_rows_above_the_first_header_are_not_taken_for_a_title():
    assert len(read(BODY + CLEAN).rows) == 2 * len(ROWS)


@given(
    st.lists(st.lists(st.text('ab,;" \né', max_size=4), min_size=2, max_size=4), max_size=5),
    st.sampled_from(",;"),
)
def test_cells_are_those_of_the_csv_module(table, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(table)
    lines = records(cut(text.getvalue().encode(), "utf-8"), separator, final=True)
    grid = split(lines, separator)
    expected = [[cell.replace("\n", " ").strip() for cell in row] for row in table]
    assert [grid.row(index) for index in range(len(lines))] == expected
