"""The record, and the report that is read from it."""

import csv
import io
import random
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from ubmfast.serve import recorder as recording
from ubmfast.serve.airtime import Tally
from ubmfast.serve.alarms import iso
from ubmfast.serve.record import DAY, Batch, Record, Renaming, Selection, Slot
from ubmfast.serve.recorder import Progress, Recorder

NOON = datetime.fromisoformat("2026-05-01T12:00Z").timestamp()


def turn(number, feed="one", speaker="Anna", at=NOON, kind="turn"):
    return {"id": number, "type": kind, "feed": feed, "speaker": speaker, "wall_time": iso(at)}


@pytest.fixture
def record(tmp_path):
    with closing(Record(tmp_path, create=True)) as record:
        yield record


@pytest.fixture
def report(tmp_path, cli):
    def report(zone, *options):
        (tmp_path / "box.toml").write_text(f'data = "."\ntimezone = "{zone}"')
        return cli("report", tmp_path / "box.toml", *options)

    return report


def test_any_selection_gives_what_a_plain_filter_does(record):
    pick = random.Random(0)
    feeds, types = ["one", "two", "three"], ["turn", "alarm", "change"]
    events = [
        turn(n, pick.choice(feeds), at=NOON + n - pick.uniform(0, 55), kind=pick.choice(types)) for n in range(1, 300)
    ]
    events.append({"id": 300, "type": "naming", "feed": None, "wall_time": iso(NOON + 300)})
    record.write(Batch(events=events))
    n_found = 0
    for _ in range(400):
        bounds = {
            "after": pick.randrange(200),
            "since": NOON + pick.uniform(-60, 330),
            "until": NOON + pick.uniform(0, 400),
        }
        chosen = {"feeds": pick.sample(feeds, pick.randrange(3)), "types": pick.sample(types, pick.randrange(3))}
        selection, limit = (
            Selection(**dict(pick.sample(sorted(bounds.items()), pick.randrange(4))), **chosen),
            pick.choice([5, 999]),
        )
        found = record.events(selection, limit)
        assert found == [event for event in events if selection.holds(event)][:limit]
        n_found += len(found)
    assert n_found > 5000


def test_a_label_is_renamed_on_its_feed_and_a_name_on_all(record):
    people = [("one", "SPEAKER_00"), ("two", "SPEAKER_00"), ("one", "Ann"), ("two", "Ann")]
    batch = Batch(events=[turn(n + 1, *person) for n, person in enumerate(people)])
    batch.airtime.update({Slot(int(NOON), feed, "speaker", name): 10 for feed, name in people})
    record.write(batch)
    record.write(Batch([Renaming("SPEAKER_00", "Ann", "one"), Renaming("Ann", "Anna", None)]))
    assert [event["speaker"] for event in record.events(Selection(), 9)] == ["Anna", "SPEAKER_00", "Anna", "Anna"]
    assert sorted(record.airtime(NOON, NOON + 1)) == [
        ("one", "speaker", "Anna", 20),
        ("two", "speaker", "Anna", 10),
        ("two", "speaker", "SPEAKER_00", 10),
    ]


def test_old_events_go_and_their_airtime_stays_longer(record):
    batch = Batch(
        events=[turn(n + 1, speaker=f"S{n // 1000}", at=NOON + n // 1000 * DAY + n % 1000) for n in range(5000)]
    )
    batch.airtime.update({Slot(int(NOON + n * DAY), "one", "speaker", f"S{n}"): 5 for n in range(5)})
    record.write(batch)
    while record.prune(NOON + 4 * DAY, NOON + 2 * DAY):
        pass
    assert [event["speaker"] for event in record.events(Selection(), 9999)] == ["S4"] * 1000
    assert [row[2] for row in record.airtime(0, NOON + 9 * DAY)] == ["S2", "S3", "S4"]
    assert [record.knows(f"S{n}", "one") for n in range(5)] == [False, False, True, True, True]


@pytest.mark.parametrize(("content", "message"), [(b"not a database" * 99, "not a database"), (None, "newer ubmfast")])
def test_a_record_that_cannot_be_used_is_left_alone(tmp_path, content, message):
    path = tmp_path / "record.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = content or path.read_bytes()
    path.write_bytes(before)
    with pytest.raises(ValueError, match=message):
        Record(tmp_path, create=True)
    assert path.read_bytes() == before


def test_a_full_disk_holds_events_back_and_loses_none(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "RETRY", 0.01)
    published = []
    with closing(Recorder(tmp_path, published.extend)) as recorder:

        def add(n_turns):
            event = {"type": "turn", "speaker": "SPEAKER_00", "wall_time": iso(NOON)}
            recorder.add(Progress("one", [event] * n_turns, {Slot(int(NOON), "one", "speaker", "SPEAKER_00"): n_turns}))
            recorder.flush()

        add(3)
        recorder._record._sql.execute("PRAGMA max_page_count = 1")  # SQLite now fails just as on a full disk
        add(300)
        recorder.add(Renaming("SPEAKER_00", "Anna", "one"))
        recorder.flush()
        assert "disk is full" in recorder.alarms.active["record"]["detail"]
        assert len(published) == 304
        assert [event["speaker"] for event in recorder.events(Selection(types=["turn"]), 999)] == ["Anna"] * 303
        recorder._record._sql.execute("PRAGMA max_page_count = 1000000")
        time.sleep(0.02)
        add(1)
    with closing(Record(tmp_path)) as record:
        saved = record.events(Selection(), 999)
        assert [event["id"] for event in saved] == [event["id"] for event in published]
        assert [event["active"] for event in saved if event["type"] == "alarm"] == [True, False]
        assert {name: seconds for *_, name, seconds in record.airtime(0, NOON + 1)} == {"Anna": 303, "SPEAKER_00": 1}


def tallied(record, start, act, feed="one"):
    tally = Tally(feed, lambda time: datetime.fromisoformat(start).timestamp() + time, None)
    act(tally)
    record.write(Batch(airtime=tally.take()))


def rows(output):
    return [list(row.values()) for row in csv.DictReader(io.StringIO(output))]


def test_shares_leave_out_audio_that_never_came(record, report):
    def act(tally):
        tally.arrived(0, 600)
        tally.change(0, "speech")
        tally.turn(0, 300, '=HYPERLINK("x"), Anna')
        tally.change(300, "music")
        tally.arrived(2600, 3000)
        tally.change(600, "silence")  # which is how an outage sounds
        tally.change(2600, "music")
        tally.count(3000)

    tallied(record, "2026-05-01T12:00Z", act)
    assert [row[2:] for row in rows(report("UTC", "--format", "csv")[1])] == [
        ["heard", "", "1000.0", "1.0000"],
        ["content", "music", "700.0", "0.7000"],
        ["content", "speech", "300.0", "0.3000"],
        ["speaker", '\'=HYPERLINK("x"), Anna', "300.0", "0.3000"],
    ]
    assert report("UTC")[1].splitlines() == [
        "2026-05-01  one: 0:16:40 heard",
        "  On air     0:11:40   70.0%  music",
        "             0:05:00   30.0%  speech",
        '  Speakers   0:05:00   30.0%  =HYPERLINK("x"), Anna',
    ]


@pytest.mark.parametrize(
    ("zone", "midnight", "hours"),
    [("Asia/Kathmandu", "2026-10-24T18:15Z", 24), ("Europe/London", "2026-10-24T23:00Z", 25)],
)
def test_days_are_local(record, report, zone, midnight, hours):
    def act(tally):
        tally.arrived(-20, 26 * 3600)
        tally.turn(-20, 30, "Anna")
        tally.count(26 * 3600)

    for feed in ("one", "two"):
        tallied(record, midnight, act, feed)
    record.write(Batch(marks={"two": {"feed": {}}}))
    found = rows(report(zone, "--format", "csv", "--to", "2026-10-25", "--feed", "two")[1])
    assert [(day, feed, name, float(seconds)) for day, feed, _, name, seconds, _ in found] == [
        *(("2026-10-24", "two", name, 20) for name in ("", "speech", "Anna")),
        ("2026-10-25", "two", "", hours * 3600),
        *(("2026-10-25", "two", name, 30) for name in ("speech", "Anna")),
    ]


def test_the_report_explains_what_it_cannot_give(report, tmp_path):
    assert "no record here yet" in report("UTC")[2]
    Record(tmp_path, create=True).close()
    assert report("UTC", "--from", "yesterday")[::2] == (
        0,
        "ubmfast: the record holds no airtime for those days and feeds\n",
    )
    assert "year-month-day" in report("UTC", "--from", "01/02/2026")[2]
    assert "no feed 'radoi'" in report("UTC", "--feed", "radoi")[2]
