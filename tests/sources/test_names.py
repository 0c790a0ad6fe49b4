import pytest

from openmonitor.adapters.sources.names import name_sources
from openmonitor.adapters.sources.source import Unusable


@pytest.mark.parametrize(
    ("given", "prefixes"),
    [
        (["a.csv"], [""]),
        (["pump=a.csv"], ["pump"]),
        (["x/a.csv", "x/b.csv.gz", "-"], ["a", "b", "stdin"]),
        (["x/a.csv", "y/a.csv", "b.csv"], ["x/a", "y/a", "b"]),
        (["x/a.csv", "x/a.json"], ["a.csv", "a.json"]),
        (["p/x/a.csv", "q/x/a.csv"], ["p/x/a", "q/x/a"]),
        (["logs/pump-*.csv", "fans/*.csv"], ["pump", "fans"]),
        (["tcp://:2003", "udp://[::1]:2003", "unix:///run/in.sock"], ["tcp-2003", "udp-2003", "in"]),
        (["http://me:secret@host?query=up==1", "cpu=http://host?query=a"], ["prometheus", "cpu"]),
    ],
)
def test_prefixes(given, prefixes):
    assert [source.prefix for source in name_sources(given)] == prefixes


def test_a_name_never_depends_on_how_many_files_match(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").touch()
    assert [source.prefix for source in name_sources(["*.csv"], expand=True)] == ["a"]
    (tmp_path / "b.csv").touch()
    assert [source.prefix for source in name_sources(["n=*.csv"], expand=True)] == ["n/a", "n/b"]
    assert [source.prefix for source in name_sources(["*.csv"])] == [""]


def test_a_file_that_exists_is_neither_a_name_nor_a_glob(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("year=2024.csv", "run[1].csv", "n=[2].csv"):
        (tmp_path / name).touch()
        assert name_sources([name])[0][:2] == ("file", name)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["a.csv", "a.csv"], "twice"),
        (["n=a.csv", "n=b.csv"], "NAME=SOURCE"),
        (["http://me:secret@host?query=a", "http://me:secret@host?query=b"], "NAME=SOURCE"),
        (["kafka://me:secret@host"], "not a kind of source"),
        (["me:secret@host:9090?query=up"], "garbled URL"),
        (["my cpu=http://me:secret@host?query=up"], "garbled URL"),
        (["tcp://me:secret@:2003"], "no user or password"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(Unusable, match=message) as refusal:
        name_sources(given)
    assert "secret" not in str(refusal.value)
