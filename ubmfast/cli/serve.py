"""`ubmfast serve`"""

import argparse
import signal
from contextlib import ExitStack, redirect_stderr
from functools import partial
from pathlib import Path
from typing import TextIO, cast

from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.cli.outlets import Messages


def register(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="follow many feeds, with a record, alarms, an HTTP API and a page")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("config", nargs="?", type=Path, metavar="CONFIG", help="a TOML file that lists the feeds")
    what.add_argument("--demo", action="store_true", help="show the page on the bundled bulletin, keeping nothing")
    parser.add_argument("--listen", metavar="HOST:PORT", help="in place of the file's address, or 127.0.0.1:8470")
    parser.add_argument("--check", action="store_true", help="only look for mistakes in the file")
    parser.set_defaults(run=run)


def _check(args: argparse.Namespace) -> None:
    from ubmfast.serve import box, config

    settings = config.read(args.config, args.listen)
    box.prepare(settings, box.open_bank(settings), settings.feeds)
    complain(f"{args.config}: no mistakes; it lists {', '.join(settings.feeds) or 'no feeds'}")


def _serve(args: argparse.Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload that comes early must not end the server
    import asyncio  # these are slow to import, and no other command needs them
    import logging
    from tempfile import TemporaryDirectory

    from ubmfast.serve import config, demo

    try:
        from ubmfast.serve.running import serve
    except ModuleNotFoundError as error:
        raise ValueError(f'the server needs {error.name}; install the extra, with pip install ".[serve]"') from None

    class Complaining(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            complain(self.format(record).removeprefix("ubmfast: "))

    logging.basicConfig(format="%(message)s", handlers=[Complaining()])
    logging.getLogger("ubmfast").setLevel(logging.INFO)
    with ExitStack() as stack:
        messages = Messages(2, "standard error")  # which, if it blocks, must not hold up the feeds
        stack.callback(messages.drain, 1.0)
        stack.enter_context(redirect_stderr(cast(TextIO, messages)))
        if args.demo:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="ubmfast-demo-")))
            asyncio.run(serve(partial(demo.configuration, folder, args.listen), demo.Player))
        else:
            asyncio.run(serve(partial(config.read, args.config, args.listen)))


def run(args: argparse.Namespace) -> int:
    if args.check and args.demo:
        raise ValueError("--check needs a file")
    (_check if args.check else _serve)(args)
    return 0
