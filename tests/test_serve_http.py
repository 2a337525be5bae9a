"""The server's HTTP interface: names, events, metrics, and who may ask."""

import asyncio
import io
import shutil
import subprocess
import wave
from itertools import islice

import numpy as np
import pytest
from serving import Server, eventually, pipe_feed, sent_events
from signals import RATE, cut

from ubmfast.serve.alarms import iso

web = pytest.importorskip("aiohttp.web")
pytest.importorskip("prometheus_client")

TOKEN = "0123456789abcdef"
PRIVATE = [
    "/events",
    "/metrics",
    "/api/feeds",
    "/api/events",
    "/api/airtime",
    "/api/speakers",
    "/api/feeds/one/clips/x",
]


@pytest.fixture(scope="module")
def played(tmp_path_factory, bulletin):
    with Server(tmp_path_factory.mktemp("server")) as server:
        server.write(pipe_feed("one") + pipe_feed("two", 'preset = "lite"'))
        server.start()
        for feed in ("one", "two"):
            server.play(feed, bulletin)
            server.hang_up(feed)
        eventually(lambda: len(server.events("type=notice")) == 2)
        yield server
    assert "Traceback" not in server.log.read_text()


def speakers(server, feed, n=0):
    return [turn["speaker"] for turn in server.turns(feed, n)]


def airtime(server, feed):
    days = server.get(f"/api/airtime?feed={feed}&from=2000-01-01")["days"]
    return {name: sum(day["speakers"].get(name, 0) for day in days) for each in days for name in each["speakers"]}


def test_a_name_counts_at_once_on_every_feed_and_can_be_changed_and_forgotten(tmp_path, bulletin):
    with Server(tmp_path) as server:
        server.write(pipe_feed("one") + pipe_feed("two"))
        server.start().play("one", bulletin[: 38 * RATE])
        server.play("two", bulletin[: 13 * RATE])  # the presenter is in mid-turn
        presenter, reporter, _ = speakers(server, "one", 3)
        before = airtime(server, "one")

        def change(action, **body):
            return server.get(f"/api/speakers/{action}", body)["name"]

        assert change("name", feed="one", label=presenter, name=" Zoe\u0308  Quill ") == "Zoë Quill"
        assert server.feed("two")["speaker"] == "Zoë Quill"
        assert server.ask("/api/speakers/name", {"feed": "one", "label": reporter, "name": "Zoë Quill"})[0] == 409
        assert change("name", feed="one", label=reporter, name="Xavier") == server.feed("one")["speaker"]
        assert airtime(server, "one") == {"Zoë Quill": before[presenter], "Xavier": before[reporter]}
        assert server.ask(f"/api/feeds/one/clips/{presenter}")[0] == 404

        assert server.ask("/api/speakers/rename", {"name": "Xavier", "new_name": "Zoë Quill"})[0] == 400
        change("rename", name="Xavier", new_name="Yusuf")
        server.play("one", bulletin[38 * RATE : 44 * RATE])
        server.play("two", bulletin[13 * RATE : 30 * RATE])
        assert speakers(server, "one", 4)[:4] == ["Zoë Quill", "Yusuf"] * 2
        assert speakers(server, "two", 2)[:2] == ["Zoë Quill", "Yusuf"]

        change("merge", name="Yusuf", into="Zoë Quill")
        assert set(speakers(server, "one")) == set(airtime(server, "two")) == {"Zoë Quill"}
        assert [speaker["name"] for speaker in server.get("/api/speakers")["speakers"]] == ["Zoë Quill"]

        change("forget", name="Zoë Quill")
        assert speakers(server, "one")[:4] == ["unknown"] * 4
        assert [event["action"] for event in server.events("type=naming")] == [
            "name",
            "name",
            "rename",
            "merge",
            "forget",
        ]
        for path in (tmp_path / "data").rglob("*"):
            assert path.is_dir() or not any(name in path.read_bytes() for name in (b"Quill", b"Xavier", b"Yusuf")), path


@pytest.mark.parametrize(("here", "there"), [("large", "small"), ("small", "large")])
def test_a_name_reaches_feeds_of_another_preset(tmp_path, bulletin, campp, here, there):
    with Server(tmp_path) as server:
        server.write(pipe_feed("small") + pipe_feed("large", f'voice_model = "{campp.path}"'))
        server.start().play(here, bulletin[: 24 * RATE])
        server.get("/api/speakers/name", {"feed": here, "label": speakers(server, here, 1)[0], "name": "Anna"})
        server.play(there, bulletin[round(14.9 * RATE) : 40 * RATE])
        assert [speaker == "Anna" for speaker in speakers(server, there, 2)[:2]] == [False, True]
        assert server.feed("large")["preset"] == "precise"


def test_a_clip_holds_that_voice(played, bulletin, truth):
    voices = played.get("/api/speakers")["voices"]
    assert {(voice["feed"], voice["clip"]) for voice in voices} == {("one", True)}
    with wave.open(io.BytesIO(played.get(f"/api/feeds/one/clips/{speakers(played, 'one')[1]}"))) as file:
        clip = np.frombuffer(file.readframes(10 * RATE), "<i2") / 32768
    turn = cut(bulletin, truth[1])
    size = len(turn) + len(clip)
    likeness = np.fft.irfft(np.fft.rfft(turn, size) * np.fft.rfft(clip, size).conj())
    at = likeness.argmax()
    likeness = np.corrcoef(turn[at : at + len(clip)], clip)[0, 1]
    assert (len(clip), likeness) == (pytest.approx(4 * RATE, abs=1), pytest.approx(1, abs=0.01))


def test_past_events_come_in_pages_and_the_stream_resumes(played):
    everything, paged = played.events(), []
    while (page := played.get(f"/api/events?limit=7&after={paged[-1]['id'] if paged else 0}"))["more"]:
        paged += page["events"]
    assert paged + page["events"] == everything
    expected = [event for event in everything[5:] if event["feed"] == "one"]
    with played.open("/events?feed=one&after=0", headers={"Last-Event-ID": everything[4]["id"]}) as stream:
        assert list(islice(sent_events(stream), len(expected))) == expected
    since = everything[-1]["wall_time"]
    assert played.events(f"since={since}") == [event for event in everything if event["wall_time"] >= since]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/api/events?limit=0", None, 400, "limit must be a whole number from 1 to 10000"),
        (f"/api/events?after={10**30}", None, 400, "after must be"),
        ("/api/events?since=noon", None, 400, "since must be a time"),
        ("/api/events?fede=one", None, 400, "no parameter 'fede'"),
        ("/api/airtime?from=1/2/2026", None, 400, "from must be a date"),
        ("/api/feeds/nine/clips/SPEAKER_00", None, 404, "no feed 'nine'"),
        ("/api/speakers/forget", None, 405, "Not Allowed"),
        ("/api/speakers/forget", "{", 400, "not JSON"),
        ("/api/speakers/forget", "[" * 9999, 400, "not JSON"),
        ("/api/speakers/forget", " " * 99999, 413, "body size"),
        ("/api/speakers/forget", {"name": 1}, 400, "the strings name"),
        ("/api/speakers/forget", {"name": "Nobody"}, 404, "no speaker"),
        ("/api/speakers/name", {"feed": "one", "label": "SPEAKER_99", "name": "A"}, 404, "no unnamed voice"),
        ("/api/speakers/name", {"feed": "one", "label": "SPEAKER_00", "name": "unknown"}, 400, "reserved"),
        ("/api/speakers/name", {"feed": "one", "label": "SPEAKER_00", "name": "A\x1b[2J"}, 400, "control codes"),
        ("/api/speakers/name", {"feed": "two", "label": "SPEAKER_00", "name": "A"}, 400, "takes no names"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_explained(played, path, body, status, message):
    found, answer = played.ask(path, body)
    assert found == status
    assert message in answer["error"]


def test_metrics_agree_with_the_record_and_pass_promtool(played, bulletin):
    metrics = played.metrics()
    assert metrics['ubmfast_events_total{feed="one",type="turn"}'] == len(speakers(played, "one"))
    assert metrics['ubmfast_audio_seconds_total{feed="two"}'] == pytest.approx(len(bulletin) / RATE)
    assert metrics['ubmfast_feed_up{feed="one"}'] == 0
    if not shutil.which("promtool"):
        pytest.skip("needs promtool, from Prometheus")
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=played.get("/metrics"), capture_output=True, timeout=60
    )
    assert check.returncode == 0, check.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test:8470"},
        {"Host": "127.0.0.1.rebound.test"},
        {"Host": "rebound.test@localhost"},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_change(played, headers):
    assert {played.ask(path, headers=headers)[0] for path in PRIVATE} == {403}
    assert played.ask("/api/speakers/name", {"feed": "one", "label": "SPEAKER_00", "name": "A"}, headers)[0] == 403
    assert played.get("/api/speakers")["speakers"] == []


def test_a_form_is_refused_and_this_machine_is_not(played):
    assert played.ask("/api/speakers/forget", '{"name": "A"}', {"Content-Type": "text/plain"})[0] == 415
    for host in ("localhost:9000", "[::1]:9000", "127.0.0.1"):  # as through an SSH tunnel
        assert played.ask("/api/feeds", headers={"Host": host, "Origin": f"http://{host}"})[0] == 200


def test_a_token_guards_all_but_the_empty_page(tmp_path):
    with Server(tmp_path) as server:
        server.write(f'token = "{TOKEN}"\n' + pipe_feed("one"))
        server.start()
        for headers in ({}, {"Authorization": f"Bearer {TOKEN[:-1]}é"}, {"Authorization": TOKEN}):
            assert {server.ask(path, headers=headers)[0] for path in PRIVATE} == {401}
            assert server.ask("/api/speakers/forget", {"name": "A"}, headers)[0] == 401
        assert server.ask("/")[0] == 200
        server.headers = {"Authorization": f"Bearer {TOKEN}", "Host": "box.test"}
        with server.open("/events") as stream:
            assert stream.status == 200
            server.reload(f'token = "{TOKEN[::-1]}"\n' + pipe_feed("one"))
            assert stream.read().startswith(b"retry:")  # and it ends, as its token no longer holds
        assert server.ask("/api/feeds")[0] == 401


def test_a_client_that_stalls_holds_up_nobody_and_misses_nothing():
    from aiohttp.test_utils import TestClient, TestServer

    from ubmfast.serve.record import Selection
    from ubmfast.serve.streaming import MOST_WAITING, Audience

    events, n_events = [], 12_000  # of 2 kB each: more than the sockets will buffer
    audience = Audience(lambda selection, limit: events[selection.after : selection.after + limit])

    async def read(response):
        ids = []
        while len(ids) < n_events:
            if (line := await response.content.readline()).startswith(b"data: "):
                ids.append(int(line[13:].partition(b",")[0]))
        return ids

    async def handle(request):
        return await audience.stream(request, Selection())

    async def scenario():
        app = web.Application()
        app.router.add_get("/", handle)
        async with TestClient(TestServer(app)) as client, asyncio.timeout(60):
            stalled, quick = await client.get("/"), asyncio.create_task(read(await client.get("/")))
            for first in range(1, n_events, 100):
                events.extend({"id": n, "wall_time": iso(0), "detail": "x" * 2000} for n in range(first, first + 100))
                audience.publish(events[-100:])
                assert all(len(each.waiting) <= MOST_WAITING for each in audience.clients)
                await asyncio.sleep(0)
            assert await quick == list(range(1, n_events + 1))
            assert any(each.behind for each in audience.clients)
            assert await read(stalled) == list(range(1, n_events + 1))
            audience.dismiss()

    asyncio.run(scenario())
