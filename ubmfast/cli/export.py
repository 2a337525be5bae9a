"""`ubmfast export`: a model, bank or state for the C library."""

import argparse
from pathlib import Path
from typing import Any

from ubmfast.storage.files import check_outputs, replacing
from ubmfast.stream.export import export


def register(commands: Any) -> None:
    parser = commands.add_parser("export", help="write a model, bank or state for the C library")
    parser.add_argument("file", help="a model, a bank or a state")
    parser.add_argument("-o", "--output", required=True, metavar="PACK", help="Python opens this file too")
    parser.add_argument("--model", help="the model of the bank or state, if it is your own")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    check_outputs([Path(args.output)], filter(None, [args.file, args.model]))
    kind, data = export(args.file, args.model)
    with replacing(args.output, 0o600 if kind in ("bank", "state") else 0o666) as file:
        file.write(data)
    return 0
