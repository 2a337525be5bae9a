"""The command line. Results go to standard output; progress and messages go to standard error."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ubmfast.audio.names import printable, without_secrets
from ubmfast.cli import archives, bench, calibrate, demo, export, label, report, score, segment, serve, speakers, train
from ubmfast.cli.messages import EXPECTED_ERRORS, complain, secure_streams

ADVICE = {  # for a package that is missing
    "av": "; --raw does not",
    **dict.fromkeys(("onnxruntime", "huggingface_hub"), '; add the extra, with pip install ".[precise]"'),
    "matplotlib": '; add the extra, with pip install ".[plot]"',
    "torch": '; add the extra, with pip install ".[train]"',
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        from ubmfast.native import ISA

        print(f"ubmfast {version('ubmfast')} ({ISA})")
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(without_secrets(message)))  # it quotes the arguments


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ubmfast", description="Say when the speaker changes, and who is speaking.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and the instruction set in use")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (demo, segment, serve, report, label, archives, speakers, score, train, calibrate, export, bench):
        command.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    secure_streams()
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        return 0
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        complain(f"this needs the package {package}, which is not installed{ADVICE.get(package, '')}")
        return 1
    except EXPECTED_ERRORS as error:
        complain(error)
        return 1
    return status
