"""`ubmfast segment` on files and folders."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from ubmfast.archives.index import VoiceIndex
from ubmfast.audio.names import shown
from ubmfast.cli.archives import index_path
from ubmfast.cli.journal import Journal, digest, job_of
from ubmfast.cli.journal_migration import first_settings
from ubmfast.cli.messages import EXPECTED_ERRORS, complain, progress, report_notices
from ubmfast.cli.options import configured, listening
from ubmfast.cli.plots import Plots
from ubmfast.cli.signals import ending_at_once
from ubmfast.io.formats import Format
from ubmfast.models.files import fingerprint
from ubmfast.recordings.batch import Outcome, segment_all
from ubmfast.recordings.result import Result
from ubmfast.storage.files import encoded, write_bytes


def _settings(args: argparse.Namespace, layout: Format) -> tuple[str, str]:
    """All that a result depends on, besides its recording; and the same as 0.1.0 wrote it."""
    settings, model, _ = configured(args, args.model)
    bank = args.speakers and digest(args.speakers.read_bytes())
    options = listening(args) | {"preset": settings, "model": fingerprint(model), "speakers": bank}
    return repr((layout.suffix, options)), first_settings(args, layout.suffix, settings, model, bank)


class Batch:
    """`sources` are by the recordings' names, and so is `files`, which is empty unless each has its own."""

    def __init__(
        self, args: argparse.Namespace, layout: Format, sources: dict[str, str], files: dict[str, Path], plots: Plots
    ) -> None:
        self.args, self.layout, self.sources, self.files, self.plots = args, layout, sources, files, plots
        self.walked = any(os.path.isdir(given) for given in args.inputs)
        self.journal = Journal(args.out_dir) if self.walked and files else None
        self.settings, self.first_settings = _settings(args, layout) if self.journal else ("", "")
        self.n_from_first_release = 0
        self.index: VoiceIndex | None = None  # while a run links
        self.texts: list[str] = []  # for the one output
        self.failed = False

    def _outputs(self, name: str, settings: str) -> dict[Path, str]:
        """A recording's own files, each with the job that makes it."""
        job = job_of(self.sources[name], settings) if self.journal else ""
        job = digest(f"{job} {self.index.edition(name)}") if self.index else job
        outputs = {self.files[name]: job} if self.files else {}
        if name in self.plots.files:
            outputs[self.plots.files[name]] = digest(f"{job} {self.plots.references.get(name)}")
        return outputs

    def _not_done(self, name: str, settings: str) -> dict[Path, str]:
        outputs = self._outputs(name, settings).items()
        return {file: job for file, job in outputs if not (self.journal and self.journal.is_done(file, job))}

    def _left_to_do(self, name: str) -> dict[Path, str]:
        if self.index and name not in self.index:
            return self._outputs(name, self.settings)
        left = self._not_done(name, self.settings)
        if left and self.first_settings and not self._not_done(name, self.first_settings):
            self.n_from_first_release += 1
            return {}
        return left

    def _write(self, name: str, result: Result, outputs: dict[Path, str]) -> None:
        lines = self.layout.lines(name, (*result.events, *result.notices), result.clock.stamp, result.duration)
        kept = list(islice(lines, self.layout.heading_lines if self.texts else 0, None))
        text = "".join(kept)
        if not self.files:
            self.texts.append(text if self.args.output else "")
            for line in () if self.args.output else kept:  # one by one, so that no signal can tear one
                print(line, end="", flush=True)
        for file, job in outputs.items():
            data = encoded(text) if file == self.files.get(name) else self.plots.draw(name, result)
            if self.journal:
                self.journal.claim(file, job, data)
            write_bytes(file, data)

    def _take(self, name: str, outcome: Result | Exception, outputs: dict[Path, str]) -> None:
        source = shown(self.sources[name])
        try:
            if isinstance(outcome, Exception):
                raise (
                    outcome
                    if isinstance(outcome, OSError) or source in str(outcome)
                    else ValueError(f"{source}: {outcome}")
                )
            report_notices(source, outcome.notices)
            self._write(name, outcome, outputs)
        except BrokenPipeError:
            raise
        except EXPECTED_ERRORS as error:
            complain(error)
            self.failed = True

    def _write_joined(self, output: Path) -> None:
        if self.failed and output.is_file() and output.stat().st_size:
            earlier, output = output, output.with_suffix(f".partial{output.suffix}")
            complain(f"{earlier}: kept, as some recordings failed; the results of the others are in {output}")
        write_bytes(output, encoded("".join(self.texts)))

    def _outcomes(self, names: Iterable[str], executor: Executor | None) -> Iterator[tuple[object, Outcome]]:
        sources, options = {name: self.sources[name] for name in names}, listening(self.args)
        if self.index:  # it keeps no curves, so a picture needs the audio
            return self.index.segment_all(sources, executor, again=bool(self.plots.files), **options)
        return segment_all(sources.values(), executor, **options)

    def run(self) -> int:
        path = index_path(self.args.out_dir, self.args.output)
        if self.args.link:
            with VoiceIndex(path, create=True) as self.index:
                return self._run()
        if path and path.is_file():  # each recording's own labels would pass for the archive's
            results = self.args.out_dir or self.args.output
            raise ValueError(f"{results}: these results are linked; add --link, write elsewhere, or delete {path}")
        return self._run()

    def _run(self) -> int:
        # Jobs are named before any reading, so a recording that grows meanwhile is done again next time.
        work = {name: left for name in self.sources if (left := self._left_to_do(name)) or not self.journal}
        if n_done := len(self.sources) - len(work):
            complain(f"{n_done} of {len(self.sources)} recordings are already done")
        if self.n_from_first_release:
            complain(f"version 0.1.0 made {self.n_from_first_release} of them; delete a result to have it made again")
        # Results on the terminal are their own progress bar.
        has_bar = self.walked and not self.args.quiet and (self.files or self.args.output or not sys.stdout.isatty())
        with ExitStack() as stack:
            stack.enter_context(ending_at_once())
            executor = None
            if (jobs := min(self.args.jobs, len(work))) > 1:
                from ubmfast.cli.workers import workers  # slow to import

                executor = stack.enter_context(workers(jobs))
            outcomes = self._outcomes(work, executor)
            step = stack.enter_context(progress(bool(has_bar), n_done, len(work)))
            for (name, outputs), (_, outcome) in zip(work.items(), outcomes, strict=True):
                self._take(name, outcome, outputs)
                step()
            if self.args.output and self.texts:
                self._write_joined(self.args.output)
        return int(self.failed)
