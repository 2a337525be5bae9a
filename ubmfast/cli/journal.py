"""What has been written into a folder of results, so that a run can go on where another stopped."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path

NAME = ".ubmfast-journal"


def digest(data: bytes | str) -> str:
    return hashlib.sha256(os.fsencode(data)).hexdigest()[:16]


def job_of(source: str, settings: str) -> str:
    """Changes with the settings, and with the recording."""
    try:
        status = os.stat(source)
    except OSError:  # reading it will say why
        return "-"
    return digest(f"{status.st_size} {status.st_mtime_ns} {settings}")


class Journal:
    """A line for each result: digests of its name, of the job that made it, and of its text.

    A line is added before its result is written, so after a crash the file is still one that the journal knows.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by name: each text's latest job
        self.last_jobs: dict[str, str] = {}
        with open(folder / NAME, "a+b") as file:
            file.seek(0)
            for line in file:
                if len(fields := line.decode("latin-1").split()) == 3:  # a crash may have cut it short
                    self._note(*fields)

    def _note(self, name: str, job: str, text: str) -> None:
        self.written[name][text] = self.last_jobs[name] = job

    def _name(self, result: Path) -> str:
        return digest(os.path.relpath(result, self.folder))

    def is_done(self, result: Path, job: str) -> bool:
        """Whether this job made the result, which someone may have edited since."""
        if not result.is_file():
            return False
        name = self._name(result)
        return self.written[name].get(digest(result.read_bytes()), self.last_jobs.get(name)) == job

    def claim(self, result: Path, job: str, text: bytes) -> None:
        """Call before writing a result. It refuses to replace a file that it did not write, such as a reference."""
        name = self._name(result)
        if result.is_file() and digest(result.read_bytes()) not in (digest(text), *self.written[name]):
            raise ValueError(f"{result}: kept, as it was edited or is not from an earlier run; use another --out-dir")
        with open(self.folder / NAME, "a") as file:
            file.write(f"\n{name} {job} {digest(text)}")
        self._note(name, job, digest(text))
