"""Send SIGTERM to a two-worker run at random moments, on a busy machine, and check that each ends it whole.

python benchmarks/stopping.py [N_RUNS]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ubmfast
from ubmfast.cli.demo import BULLETIN

LONGEST = 20  # seconds, after which a run counts as hung
N_FILES = 400


def stop_once(recordings: Path, results: Path, delay: float) -> float:
    """Seconds from the signal until the run and its workers have gone."""
    command = [sys.executable, "-m", "ubmfast", "segment", recordings, "--out-dir", results, "--jobs", "2", "-q"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        while not any(results.glob("*.rttm")) and run.poll() is None:
            time.sleep(0.02)
        time.sleep(delay)
        run.terminate()
        sent_at = time.monotonic()
        try:
            messages = run.communicate(timeout=LONGEST)[1]  # the workers hold this pipe too
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            return float("inf")
    took = time.monotonic() - sent_at
    assert (run.returncode, messages) == (128 + signal.SIGTERM, ""), messages
    assert not any(results.glob(".*.tmp"))
    assert len({len(turns) for path in results.glob("*.rttm") for turns in ubmfast.read_rttm(path).values()}) == 1
    return took


def main() -> None:
    n_runs, rng = int(sys.argv[1]) if sys.argv[1:] else 100, random.Random(0)
    load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        with tempfile.TemporaryDirectory() as name:
            (recordings := Path(name, "recordings")).mkdir()
            for index in range(N_FILES):
                (recordings / f"{index}.opus").symlink_to(BULLETIN)
            times = [stop_once(recordings, Path(name, str(run)), rng.uniform(0, 0.3)) for run in range(n_runs)]
    finally:
        for process in load:
            process.kill()
            process.wait()
    print(f"{sum(took < LONGEST for took in times)} of {n_runs} runs ended; the slowest took {max(times):.2f} s")
    sys.exit(max(times) >= LONGEST)


if __name__ == "__main__":
    main()
