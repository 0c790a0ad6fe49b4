import json
import logging
import socket
import threading
from itertools import pairwise

import pytest

from openmonitor.adapters.sinks import digest, webhook
from tests.sinks.made import AWKWARD_NAMES, event, until


@pytest.fixture
def hook(monkeypatch, receiver):
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(webhook, "GATHER_SECONDS", 0.01)
    made = []

    def make(url=receiver.url, **options):
        made.append(webhook.Webhook(url, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


def delivered(receiver, field="stream"):
    return [item[field] for post in receiver.accepted for item in post["events"]]


def drain(sender, events):
    sender.send(events)
    until(lambda: not sender.pending())


EVERY_KIND = [
    event("a"),
    event("a", "resolved", outcome="recovered"),
    event("b", "silent", cause=None),
    event("c", severity="info", extension=True),
    event("c", "resolved", severity="info", extension=True, outcome="extended"),
    event("d", "outlier", severity="info", cause=None),
    event("e", severity="info"),
    event("f", replayed=True),
    event("f", "outlier", severity="info", replayed=True),
]


@pytest.mark.parametrize(
    ("notify", "added"),
    [((), []), (["outliers"], ["outlier"]), (["extensions", "outliers"], ["extended", "outlier"])],
)
def test_posts_live_warnings_and_what_notify_adds(hook, receiver, notify, added):
    drain(hook(notify=notify), EVERY_KIND)
    assert delivered(receiver, "label") == ["silent", "warning", "resolved", *added]


def test_a_post_has_the_event_an_id_and_a_text(hook, receiver):
    drain(hook(), [event()])
    [post] = receiver.accepted
    assert post["text"] == "openmonitor: 1 warning\n```\nWARNING pump: level rose\n```"
    assert post["events"][0].items() >= event().to_dict().items()
    assert post["events"][0]["id"] == digest.entry(event())["id"]
    assert receiver.requests[0].headers["Content-Type"] == "application/json"
    assert (
        len({digest.entry(each)["id"] for each in [*EVERY_KIND, event("a", index=8)]}) == len(EVERY_KIND) + 1
    )


def test_the_first_goes_at_once_and_the_burst_becomes_one_digest(hook, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "GATHER_SECONDS", 600)
    sender = hook()
    drain(sender, [event("first")])
    for n in range(3000):
        sender.send([event(f"s{n}", epsilon=0.9 + n / 1e5)])
    assert len(receiver.requests) == 1
    sender.close()
    _, burst = receiver.accepted
    assert [item["stream"] for item in burst["events"]] == [f"s{n}" for n in reversed(range(3000))]
    assert burst["text"].startswith("openmonitor: 3,000 warnings\n```\nWARNING s2999:")
    assert burst["text"].endswith(f"and {3000 - burst['text'].count('WARNING'):,} more")
    assert len(burst["text"]) < 4000


def test_a_digest_keeps_each_streams_events_in_order():
    events = [event("over"), event("again"), event("over", "resolved"), event("again", "resolved")]
    ranked = digest.worst_first([digest.entry(each) for each in [*events, event("again", index=9)]])
    assert [f"{item['stream']} {item['kind']}" for item in ranked] == [
        *("again alert", "again resolved", "again alert", "over alert", "over resolved")
    ]


def test_names_cannot_mention_link_or_leave_the_fence(hook, receiver):
    names = [*AWKWARD_NAMES, "<!channel> @here", "```\n[click](http://x)", "&" * 5000]
    drain(hook(), [event(name, message=f"no model explains {name}") for name in names])
    text = receiver.accepted[0]["text"]
    assert sorted(delivered(receiver)) == sorted(names)
    assert not any(live in text for live in ("<", "@here", "\x1b", "\u202e"))
    assert text.count("`") == 6
    assert len(text.encode().decode()) < 4000


@pytest.mark.parametrize("answer", [(500, {}), (404, {}), (400, {}), (302, {"Location": "/login"}), None])
def test_retries_with_back_off_until_acknowledged(hook, receiver, answer):
    receiver.answer = lambda body: answer if len(receiver.requests) <= 4 else (200, {})
    sender = hook()
    drain(sender, [event()])
    assert delivered(receiver) == ["pump"]
    assert sender.failures == 4
    waits = [after.at - before.at for before, after in pairwise(receiver.requests)]
    assert all(wait >= 0.01 * 2**n for n, wait in enumerate(waits))


def test_waits_as_long_as_the_receiver_asks(hook, receiver):
    receiver.answer = lambda body: (429, {"Retry-After": "1"}) if len(receiver.requests) == 1 else (200, {})
    drain(hook(), [event()])
    assert receiver.requests[1].at - receiver.requests[0].at >= 1


@pytest.mark.parametrize("answer", [(413, {}), None])
def test_a_digest_that_is_too_large_goes_in_parts(hook, receiver, answer):
    receiver.answer = lambda body: answer if len(body["events"]) > 600 else (200, {})
    drain(hook(), [event(f"s{n:04}") for n in range(2000)])
    assert delivered(receiver) == [f"s{n:04}" for n in range(2000)]


def test_an_outage_does_not_break_up_a_digest(hook, receiver):
    receiver.answer = lambda body: (503 if len(receiver.requests) <= 3 else 200, {})
    drain(hook(), [event(f"s{n}") for n in range(2000)])
    assert [len(post["events"]) for post in receiver.accepted] == [2000]


def test_an_event_that_is_always_refused_does_not_hold_up_the_rest(hook, receiver, caplog):
    receiver.answer = lambda body: (400 if "poison" in body["text"] else 200, {})
    drain(hook(), [event(name) for name in ("a", "poison", "y", "z")])
    assert delivered(receiver) == ["a", "y", "z"]
    assert "gave up event" in caplog.text


def test_a_stalled_receiver_stalls_no_one_and_a_restart_delivers(hook, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "FLUSH_SECONDS", 0.01)
    released = threading.Event()
    receiver.answer = lambda body: released.wait() and None
    sender = hook()
    sender.send([event("in flight")])
    until(lambda: receiver.requests)
    sender.send([event("queued")])
    sender.close()
    saved = json.dumps(sender.pending())
    released.set()
    until(lambda: sender.failures == 2)
    receiver.answer = lambda body: (200, {})
    drain(hook(pending=json.loads(saved)), [event("queued")])
    assert set(delivered(receiver)) == {"in flight", "queued"}
    assert delivered(receiver, "id")[0] == receiver.requests[0].body["events"][0]["id"]


def test_a_full_queue_gives_up_outliers_before_warnings(hook, receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "QUEUE_EVENTS", 10)
    receiver.answer = lambda body: (503, {})
    sender = hook(notify=["outliers"])
    sender.send([event("oldest")])
    for n in range(30):
        sender.send([event("spiky", "outlier", severity="info", index=n)])
    assert [item["index"] for item in sender.pending()] == [7, *range(21, 30)]
    assert sender.failures >= 21
    assert caplog.text.count("given up") == 1


def test_a_login_in_the_url_becomes_a_header(hook, receiver):
    drain(hook(receiver.url.replace("//", "//me:p%40ss@") + "?to=é f"), [event()])
    assert receiver.requests[0].headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert receiver.requests[0].path == "/hooks/s3cret?to=%C3%A9%20f"


def test_the_url_is_never_logged(hook, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answer = lambda body: (403, {})
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        senders = [hook(), hook(f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}/s3cret")]
        senders.append(hook(f"https://127.0.0.1:{mute.getsockname()[1]}/s3cret"))
        for sender in senders:
            sender.send([event()])
        mute.accept()[0].close()
        until(lambda: caplog.text.count("will keep trying") >= 3)
    assert "answered 403" in caplog.text
    assert "Connection refused" in caplog.text
    assert "s3cret" not in caplog.text
    assert "127.0.0.1" not in caplog.text


@pytest.mark.parametrize("url", ["s3cret", "file:///s3cret", "http:///s3cret", "http://127.0.0.1:s3cret/"])
def test_a_wrong_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match="http:// or https://") as caught:
        webhook.Webhook(url)
    assert "s3cret" not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_wrong_notify_is_named(receiver):
    with pytest.raises(ValueError, match="extensions and outliers, not 'all'"):
        webhook.Webhook(receiver.url, notify=["all"])
