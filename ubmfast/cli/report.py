"""`ubmfast report`"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date, datetime, timedelta, tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.io.formats import table_row

if TYPE_CHECKING:
    from ubmfast.serve.airtime import Day


def register(commands: Commands) -> None:
    parser = commands.add_parser("report", help="airtime from the server's record, by feed and day")
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the server's TOML file")
    parser.add_argument("--from", dest="first", metavar="DAY", help="such as 2026-05-01, today or yesterday")
    parser.add_argument("--to", dest="last", metavar="DAY", help="the last day; with neither, every day is shown")
    parser.add_argument("--feed", action="append", default=[], metavar="NAME", help="this feed only; may be repeated")
    parser.add_argument("--format", choices=("table", "csv"), default="table", help="default: %(default)s")
    parser.set_defaults(run=run)


def _day(text: str | None, zone: tzinfo | None) -> date | None:
    if text in ("today", "yesterday"):
        return datetime.now(zone).date() - timedelta(text == "yesterday")
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a day; give year-month-day as in 2026-05-01, today or yesterday") from None


def _rows(day: "Day") -> Iterator[tuple[str, str, float, float]]:
    """Kind, name, seconds, and their share of the audio that arrived."""
    for kind, totals in (("content", day.content), ("speaker", day.speakers)):
        for name, seconds in totals.items():
            yield kind, name, seconds, min(1, seconds / day.heard) if day.heard else 0


def _csv(days: Iterable["Day"]) -> Iterator[str]:
    yield "day,feed,kind,name,seconds,share\n"
    for day in days:
        for kind, name, seconds, share in [("heard", "", day.heard, 1.0), *_rows(day)]:
            yield table_row(str(day.day), day.feed, kind, name, f"{seconds:.1f}", f"{share:.4f}")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"


def _table(days: Iterable["Day"]) -> Iterator[str]:
    """Names come last, so that the columns line up in any script."""
    for n, day in enumerate(days):
        yield "\n" * bool(n) + f"{day.day}  {day.feed}: {_clock(day.heard)} heard\n"
        heading = None
        for kind, name, seconds, share in _rows(day):
            title, shown = ("On air", name.replace("_", " ")) if kind == "content" else ("Speakers", name)
            yield f"  {title * (title != heading):<9}{_clock(seconds):>9}{share:>8.1%}  {shown}\n"
            heading = title


def run(args: argparse.Namespace) -> int:
    from ubmfast.serve import airtime, config  # slow to import
    from ubmfast.serve.record import Record

    settings = config.read(args.config)
    first, last = _day(args.first, settings.timezone), _day(args.last, settings.timezone)
    if first and last and first > last:
        raise ValueError(f"--from, {first}, is after --to, {last}")
    with closing(Record(settings.data)) as record:
        for feed in args.feed:
            if feed not in settings.feeds and not record.mark(feed):
                raise ValueError(f"there is no feed {feed!r}; the file lists {', '.join(settings.feeds) or 'none'}")
        days = airtime.days(record, settings.timezone, first, last, args.feed)
        found = list(islice(days, 1))
        sys.stdout.writelines((_csv if args.format == "csv" else _table)(chain(found, days)))
    if not found:
        complain("the record holds no airtime for those days and feeds")
    return 0
