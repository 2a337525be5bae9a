"""`ubmfast segment` on files and folders."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path

from ubmfast.cli.journal import Journal, digest
from ubmfast.cli.messages import EXPECTED_ERRORS, complain, progress, report_notices
from ubmfast.cli.options import listening
from ubmfast.cli.plots import Plots
from ubmfast.io.formats import Format
from ubmfast.models.files import fingerprint
from ubmfast.recordings.batch import segment_all
from ubmfast.recordings.result import Result
from ubmfast.storage.files import encoded, write_bytes
from ubmfast.stream.configuration import configure


def _start_worker() -> None:
    """A worker leaves interrupts to its parent, and does not outlive it."""
    from multiprocessing import parent_process

    def follow() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _workers(jobs: int) -> Iterator[Executor]:
    """Processes, because decoding holds the GIL for much of its time."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    others = set(active_children())
    with ProcessPoolExecutor(jobs, get_context("spawn"), _start_worker) as executor:
        try:
            yield executor
        except BaseException as error:
            for worker in set(active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise OSError("a worker died; with --out-dir, run this again to go on") from None
            raise


def _settings(args: argparse.Namespace, layout: Format) -> str:
    """All that a result depends on, besides its recording."""
    settings, model, _ = configure(args.preset, args.model, args.latency, args.speakers)
    bank = args.speakers and digest(args.speakers.read_bytes())
    return repr((layout.suffix, listening(args) | {"preset": settings, "model": fingerprint(model), "speakers": bank}))


class Batch:
    """`sources` are by the recordings' names, and so is `files`, which is empty unless each has its own."""

    def __init__(
        self, args: argparse.Namespace, layout: Format, sources: dict[str, str], files: dict[str, Path], plots: Plots
    ) -> None:
        self.args, self.layout, self.sources, self.files, self.plots = args, layout, sources, files, plots
        self.walked = any(os.path.isdir(given) for given in args.inputs)
        self.journal = Journal(args.out_dir, _settings(args, layout)) if self.walked and files else None
        self.jobs = {name: self.journal.job(source) for name, source in sources.items()} if self.journal else {}
        self.texts: list[str] = []  # for the one output
        self.failed = False

    def _is_done(self, name: str) -> bool:
        return bool(self.journal and self.journal.is_done(self.files[name], self.jobs[name]))

    def _write(self, name: str, result: Result) -> None:
        lines = self.layout.lines(name, (*result.events, *result.notices), result.clock.stamp)
        text = "".join(islice(lines, self.layout.heading_lines if self.texts else 0, None))
        if not self.files:
            self.texts.append(text if self.args.output else "")
            print("" if self.args.output else text, end="", flush=True)
        elif not self._is_done(name):
            if self.journal:
                self.journal.claim(self.files[name], self.jobs[name], encoded(text))
            write_bytes(self.files[name], encoded(text))

    def _take(self, name: str, outcome: Result | Exception) -> None:
        try:
            if isinstance(outcome, Exception):
                raise outcome
            report_notices(self.sources[name], outcome.notices)
            self._write(name, outcome)
            self.plots.draw(name, outcome)
        except BrokenPipeError:
            raise
        except EXPECTED_ERRORS as error:
            complain(error)
            self.failed = True

    def run(self) -> int:
        names = [name for name in self.sources if not self._is_done(name) or self.plots.is_missing(name)]
        if n_done := len(self.sources) - len(names):
            complain(f"{n_done} of {len(self.sources)} recordings are already done")
        jobs = min(self.args.jobs, len(names))
        # Results on the terminal are their own progress bar.
        shown = self.walked and not self.args.quiet and bool(self.files or self.args.output or not sys.stdout.isatty())
        with _workers(jobs) if jobs > 1 else nullcontext() as executor, progress(shown, n_done, len(names)) as step:
            outcomes = segment_all([self.sources[name] for name in names], executor, **listening(self.args))
            for name, (_, outcome) in zip(names, outcomes, strict=True):
                self._take(name, outcome)
                step()
        if self.args.output and self.texts:
            write_bytes(self.args.output, encoded("".join(self.texts)))
        return int(self.failed)
