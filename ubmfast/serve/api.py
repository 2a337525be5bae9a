"""The HTTP interface. Whatever may wait for the disk or for a feed runs on a worker thread."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

from ubmfast.serve import airtime, metrics
from ubmfast.serve.box import Box
from ubmfast.serve.guard import PUBLIC, add_headers, guard
from ubmfast.serve.names import Missing, Names, Unlike
from ubmfast.serve.record import Record, Selection
from ubmfast.serve.sound import as_wav
from ubmfast.serve.streaming import Audience

PAGE = Path(__file__).parent / "page"
MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
USUAL_EVENTS, MOST_EVENTS = 1000, 10_000  # in one answer
LARGEST_BODY = 16 << 10
ACTIONS = {
    "name": ("feed", "label", "name"),
    "rename": ("name", "new_name"),
    "merge": ("name", "into"),
    "forget": ("name",),
}

T = TypeVar("T")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = {}
    try:
        return await handler(request)
    except web.HTTPError as error:
        status, message = error.status, error.text
        headers = {name: error.headers[name] for name in ("WWW-Authenticate", "Allow") if name in error.headers}
    except ValueError as error:
        status, message = {Missing: 404, Unlike: 409}.get(type(error), 400), str(error)
    except OSError as error:
        status, message = 503, f"the server's files cannot be used: {error.strerror}"
    return web.json_response({"error": message}, status=status, headers=headers)


def _parsed(name: str, text: str | None, parse: Callable[[str], T], wanted: str, default: T) -> T:
    try:
        return parse(text) if text else default
    except (ValueError, OverflowError):
        raise ValueError(f"{name} must be {wanted}, not {text!r}") from None


def _number(name: str, text: str | None, default: int, lowest: int = 0, highest: int = 2**62) -> int:
    wanted = f"a whole number from {lowest} to {highest}"
    return _parsed(name, text, lambda text: lowest + range(lowest, highest + 1).index(int(text)), wanted, default)


def _check_query(request: web.Request, *known: str) -> None:
    if unknown := request.query.keys() - set(known):
        raise ValueError(f"there is no parameter {min(unknown)!r}; there are {', '.join(known)}")


class Api:
    def __init__(self, box: Box, audience: Audience) -> None:
        self.box, self.audience, self.names = box, audience, Names(box)
        self._registry = metrics.registry(box, lambda: len(audience.clients))
        self._page = {path.name: path.read_bytes() for path in PAGE.iterdir() if path.suffix in MEDIA}

    def application(self) -> web.Application:
        middlewares = _errors_as_json, guard(lambda: self.box.config.token)
        app = web.Application(middlewares=middlewares, client_max_size=LARGEST_BODY)
        app.on_response_prepare.append(add_headers)
        app.router.add_get("/events", self.stream, allow_head=False)
        app.router.add_get("/metrics", self.metrics)
        app.router.add_get("/api/feeds", self.feeds)
        app.router.add_get("/api/feeds/{feed}/clips/{label}", self.clip)
        app.router.add_get("/api/events", self.events)
        app.router.add_get("/api/airtime", self.airtime)
        app.router.add_get("/api/speakers", self.speakers)
        for action in ACTIONS:
            app.router.add_post(f"/api/speakers/{action}", partial(self.change, action))
        app.router.add_get("/{file:[^/]*}", self.page, name=PUBLIC)
        return app

    def _now(self) -> datetime:
        return datetime.fromtimestamp(time.time()).astimezone(self.box.config.timezone)

    def _selection(self, request: web.Request, after: int) -> Selection:
        query = request.query
        return Selection(
            _number("after", query.get("after"), after), feeds=query.getall("feed", []), types=query.getall("type", [])
        )

    def _moment(self, text: str) -> float:
        # A + that was not escaped in the address arrives as a space.
        moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", "+"))
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.box.config.timezone)).timestamp()

    async def page(self, request: web.Request) -> web.Response:
        name = request.match_info["file"] or "index.html"
        if name not in self._page:
            raise web.HTTPNotFound()
        return web.Response(body=self._page[name], content_type=MEDIA[Path(name).suffix], charset="utf-8")

    async def stream(self, request: web.Request) -> web.StreamResponse:
        _check_query(request, "feed", "type", "after")
        selection = self._selection(request, self.box.recorder.last_id)
        after = _number("Last-Event-ID", request.headers.get("Last-Event-ID"), selection.after)
        return await self.audience.stream(request, replace(selection, after=after))

    async def metrics(self, request: web.Request) -> web.Response:
        encode, kind = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(self._registry), headers={"Content-Type": kind})

    async def feeds(self, request: web.Request) -> web.Response:
        return web.json_response(
            {
                "now": self._now().isoformat(timespec="milliseconds"),
                "last_event_id": self.box.recorder.last_id,
                "alarms": list(self.box.recorder.alarms.active.values()),
                "feeds": [station.status() for station in self.box.stations.values()],
            }
        )

    async def events(self, request: web.Request) -> web.Response:
        _check_query(request, "feed", "type", "after", "since", "until", "limit")
        selection, query, wanted = self._selection(request, 0), request.query, "a time such as 2026-05-01T18:00:00Z"
        since = _parsed("since", query.get("since"), self._moment, wanted, selection.since)
        until = _parsed("until", query.get("until"), self._moment, wanted, selection.until)
        limit = _number("limit", query.get("limit"), USUAL_EVENTS, 1, MOST_EVENTS)
        events = await asyncio.to_thread(
            self.box.recorder.events, replace(selection, since=since, until=until), limit + 1
        )
        return web.json_response({"events": events[:limit], "more": len(events) > limit})

    async def airtime(self, request: web.Request) -> web.Response:
        _check_query(request, "feed", "from", "to")
        query, wanted = request.query, "a date such as 2026-05-01"
        last = _parsed("to", query.get("to"), date.fromisoformat, wanted, self._now().date())
        first = _parsed("from", query.get("from"), date.fromisoformat, wanted, last)
        if first > last:
            raise ValueError(f"from, {first}, is after to, {last}")

        def read() -> list[dict[str, Any]]:
            with closing(Record(self.box.config.data)) as record:
                days = airtime.days(record, self.box.config.timezone, first, last, query.getall("feed", []))
                return [asdict(day) | {"day": str(day.day)} for day in days]

        return web.json_response({"days": await asyncio.to_thread(read)})

    async def speakers(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self.names.listing))

    async def clip(self, request: web.Request) -> web.Response:
        pcm = await asyncio.to_thread(self.names.clip, **request.match_info)
        return web.Response(body=as_wav(pcm), content_type="audio/wav")

    async def change(self, action: str, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no form on another site can send
            raise web.HTTPUnsupportedMediaType(text="send the body as `Content-Type: application/json`")
        try:
            body = json.loads(await request.read())
        except (ValueError, RecursionError):
            raise ValueError("the body is not JSON") from None
        keys, options = ACTIONS[action], {}
        if action == "name" and isinstance(body, dict) and isinstance(body.get("force"), bool):
            options["force"] = body.pop("force")
        if not (isinstance(body, dict) and body.keys() == set(keys) and all(isinstance(v, str) for v in body.values())):
            raise ValueError(f"the body must be an object with the strings {', '.join(keys)}")
        return web.json_response({"name": await asyncio.to_thread(getattr(self.names, action), **body, **options)})
