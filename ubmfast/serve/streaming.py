"""Server-sent events. A client that falls behind reads on from the record, and holds up nobody."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from aiohttp import web

from ubmfast.serve.record import Fields, Selection

MOST_WAITING = 1000  # events held for one client
PAGE = 500  # events read from the record at a time
HEARTBEAT = 15.0  # seconds between comments on a quiet stream, which keep proxies from closing it
PATIENCE = 60.0  # seconds for which a client may take nothing


@dataclass(eq=False)
class _Client:
    behind: bool = True
    waiting: list[Fields] = field(default_factory=list)
    wake: asyncio.Event = field(default_factory=asyncio.Event)


class Audience:
    """The clients of /events. `past` gives recorded events, and may block."""

    def __init__(self, past: Callable[[Selection, int], list[Fields]]) -> None:
        self._past = past
        self.clients: set[_Client] = set()

    def publish(self, events: list[Fields]) -> None:
        for client in self.clients:
            client.waiting += events
            if len(client.waiting) > MOST_WAITING:
                client.behind, client.waiting = True, []
            client.wake.set()

    def dismiss(self) -> None:
        """End every stream, once it has sent what it holds."""
        clients, self.clients = self.clients, set()
        for client in clients:
            client.wake.set()

    async def _batches(self, selection: Selection) -> AsyncGenerator[list[Fields], None]:
        self.clients.add(client := _Client())
        try:
            while client in self.clients or client.waiting:
                if client.behind:
                    client.behind = False
                    events = await asyncio.to_thread(self._past, selection, PAGE)
                    if len(events) == PAGE:
                        client.behind, client.waiting = True, []
                    if not events:
                        continue
                else:
                    if not client.waiting:
                        client.wake.clear()
                        with suppress(TimeoutError):
                            async with asyncio.timeout(HEARTBEAT):
                                await client.wake.wait()
                    if client.behind:
                        continue
                    events, client.waiting = [event for event in client.waiting if selection.holds(event)], []
                if events:
                    selection = replace(selection, after=events[-1]["id"])
                yield events
        finally:
            self.clients.discard(client)

    async def stream(self, request: web.Request, selection: Selection) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        clock = asyncio.get_running_loop().time
        try:
            await response.prepare(request)
            # The id comes first, so that a client that is cut off before any event resumes from here.
            await response.write(f"retry: 1000\nid: {selection.after}\n\n".encode())
            written_at = clock()
            async with aclosing(self._batches(selection)) as batches:
                async for events in batches:
                    if events or clock() - written_at >= HEARTBEAT:
                        text = "".join(f"id: {event['id']}\ndata: {json.dumps(event)}\n\n" for event in events)
                        async with asyncio.timeout(PATIENCE):
                            await response.write((text or ":\n\n").encode())
                        written_at = clock()
        except (ConnectionError, TimeoutError):
            if request.transport:
                request.transport.abort()
        return response
