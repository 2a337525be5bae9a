"""Every command as a whole process, on small and large inputs. It needs the ffmpeg program, and 3 GB of disk.

    python benchmarks/commands.py [--write]

Exits with 1 if a target is missed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from timing import python, race

# isort: split
import numpy as np
from dataset import CACHE, RATE, spliced_speech
from report import Target, check_targets, figure, publish, table

CODECS = {
    "MP3, 44.1 kHz stereo": "libmp3lame -b:a 128k -ar 44100 -ac 2 hour.mp3",
    "MP2 in MPEG-TS, 48 kHz stereo": "mp2 -b:a 192k -ar 48000 -ac 2 hour.ts",
    "AAC, 48 kHz stereo": "aac -aac_coder fast -b:a 96k -ar 48000 -ac 2 hour.m4a",
    "Opus, mono": "libopus -compression_level 0 -b:a 32k hour.opus",
    "FLAC, 16 kHz mono": "flac hour.flac",
}
COMMANDS = (
    "--version",
    "demo",
    "segment 5s.wav",
    "segment 10h.wav -o 10h.rttm",
    "segment 10h.wav --preset lite",
    "segment 10h.wav --offline",
    "segment 5s.wav --plot 5s.png",
    "segment 10h.wav --plot 10h.png",
    "segment 1000-clips",
    "segment 1000-clips --out-dir new",
    "segment 1000-clips --out-dir new --jobs 2",
    "segment 1000-clips --out-dir done",
    "segment 1000-clips --out-dir new --link",
    "segment mp3s",
    "segment mp3s --jobs 2",
    "segment hour.raw --raw s16le --rate 16000",
    "label 1h.srt hour.wav",
    "enroll bank Anna 5s.wav",
    "identify bank 5s.wav",
    "export bank -o bank.pack",
    "score 10h.rttm 10h.rttm",
)


def write_wav(path: Path, samples: np.ndarray, repeats: int = 1) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for _ in range(repeats):
            file.writeframes(samples.tobytes())


def lay_out_inputs() -> None:
    hour = spliced_speech()[: 3600 * RATE]
    for name, samples, repeats in [("5s", hour[: 5 * RATE], 1), ("hour", hour, 1), ("10h", hour, 10)]:
        write_wav(Path(f"{name}.wav"), samples, repeats)
    hour.tofile("hour.raw")
    for name in ("1000-clips", "mp3s"):
        os.mkdir(name)
    for index in range(1000):
        write_wav(Path(f"1000-clips/{index}.wav"), hour[3 * index * RATE :][: 5 * RATE])
    for options in map(str.split, CODECS.values()):
        if not (CACHE / options[-1]).exists():
            subprocess.run(["ffmpeg", "-v", "error", "-i", "hour.wav", "-c:a", *options], check=True)
            shutil.move(options[-1], CACHE)
        os.symlink(CACHE / options[-1], options[-1])
    for index in range(4):
        os.symlink(CACHE / "hour.mp3", f"mp3s/{index}.mp3")
    clocks = [time.strftime("%H:%M:%S,000", time.gmtime(seconds)) for seconds in range(0, 3603, 3)]
    Path("1h.srt").write_text("".join(f"{i + 1}\n{clocks[i]} --> {clocks[i + 1]}\nWords\n\n" for i in range(1200)))


def wall_seconds(command: str) -> float:
    """The best of three runs, or one run if it is long."""
    best = float("inf")
    for _ in range(3):
        shutil.rmtree("new", ignore_errors=True)
        best = min(best, race({"": python("-m", "ubmfast", *command.split())}, 1, time.perf_counter)[""])
        if best > 5:
            break
    return best


def added_to_decoding(name: str) -> float:
    decoding = python("-c", f"import av\nfor _ in av.open({name!r}).decode(audio=0): pass")
    seconds = race({"alone": decoding, "whole": python("-m", "ubmfast", "segment", name)}, 3, time.perf_counter)
    return seconds["whole"] - seconds["alone"]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        lay_out_inputs()
        python("-m", "ubmfast", "segment", "1000-clips", "--out-dir", "done")()
        targets = [Target("`segment` on an hour of 16 kHz WAV, s", wall_seconds("segment hour.wav"), "under", 2)]
        for codec, options in CODECS.items():
            added = added_to_decoding(options.split()[-1])
            targets.append(Target(f"Added to decoding an hour of {codec}, s", added, "under", 2))
        status = check_targets(targets)
        rows = [[f"`{command}`", figure(wall_seconds(command))] for command in COMMANDS]
        publish("commands", table(["`ubmfast`", "Seconds"], rows))
    return status


if __name__ == "__main__":
    sys.exit(main())
