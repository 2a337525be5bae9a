"""The pictures that `ubmfast segment --plot` asks for."""

import argparse
from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from ubmfast.io.rttm import read_turns
from ubmfast.recordings.result import Result
from ubmfast.speakers.gallery import rttm_field

KINDS = ("png", "svg", "pdf")


class Plots:
    """Checks its options at once, so that no recording is read in vain."""

    def __init__(self, args: argparse.Namespace, names: Collection[str]) -> None:
        self.files: dict[str, Path] = {}
        if args.plot in KINDS and args.out_dir:
            self.files = {name: args.out_dir / f"{name}.{args.plot}" for name in names}
        elif args.plot and len(names) == 1 and Path(args.plot).suffix[1:].lower() in KINDS:
            self.files = dict.fromkeys(names, Path(args.plot))
        elif args.plot:
            raise ValueError("--plot takes a .png, .svg or .pdf file for one recording; with --out-dir, png will do")
        elif args.reference:
            raise ValueError("--reference is for --plot; `ubmfast score` gives the figures")
        if self.files:
            import_module("matplotlib")
        found = read_turns(args.reference) if args.reference else {}
        self.references = {name: found[rttm_field(name)] for name in names if rttm_field(name) in found}
        if len(found) == len(names) == 1:
            self.references = dict(zip(names, found.values(), strict=True))
        if args.reference and not self.references:
            raise ValueError(f"{args.reference}: it holds none of these recordings, such as {next(iter(names))}")

    def draw(self, name: str, result: Result) -> bytes:
        return result.plot(self.references.get(name), name).encoded(self.files[name].suffix[1:])
