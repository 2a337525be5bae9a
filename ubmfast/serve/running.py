"""The server's life: listening, reloading on SIGHUP, and stopping in good order."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack

from aiohttp import web

from ubmfast.serve.api import Api
from ubmfast.serve.box import Box
from ubmfast.serve.config import Config
from ubmfast.serve.inputs import Tuning
from ubmfast.serve.recorder import Recorder
from ubmfast.serve.streaming import Audience
from ubmfast.storage.files import sole_user

LAST_WORDS = 1.0  # seconds that clients get to take the closing events

log = logging.getLogger(__name__)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise ValueError(f"listen: cannot use port {port} of {host} ({os.strerror(error.errno or 0)})") from None


def _reload(box: Box, read: Callable[[], Config]) -> None:
    try:
        box.apply(read())
    except (OSError, ValueError, ImportError) as error:
        box.reloaded = False
        log.error("%s; the running set-up is kept", error)
    else:
        box.reloaded = True
        log.info("reloaded: %d feed%s", len(box.stations), "s" * (len(box.stations) != 1))


async def serve(read: Callable[[], Config], tuning: Tuning | None = None) -> None:
    """Run until SIGINT or SIGTERM. `read` gives the configuration, at the start and at each SIGHUP."""
    loop, signals = asyncio.get_running_loop(), asyncio.Queue[int]()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, signals.put_nowait, number)
    config = read()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_bind(*config.listen))
        config.data.mkdir(0o750, parents=True, exist_ok=True)
        stack.enter_context(sole_user(config.data / "record.sqlite"))
        recorder = Recorder(config.data, lambda events: loop.call_soon_threadsafe(audience.publish, events))
        stack.callback(recorder.close)
        audience = Audience(recorder.events)
        box = Box(config, recorder, tuning)
        runner = web.AppRunner(
            Api(box, audience).application(), access_log=None, shutdown_timeout=LAST_WORDS, handler_cancellation=True
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.callback(audience.dismiss)
        stack.push_async_callback(asyncio.to_thread, box.close)
        await asyncio.to_thread(box.start)
        await web.SockSite(runner, listener).start()
        host, port = listener.getsockname()[:2]
        log.info("serving on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        while await signals.get() == signal.SIGHUP:
            token = box.config.token
            await asyncio.to_thread(_reload, box, read)
            if box.config.token != token:
                audience.dismiss()
