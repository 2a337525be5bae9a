"""The default encoder beside that of 0.1.0, on songs, hard situations, the dev sets and harder programmes.

    python benchmarks/encoders.py FOLDER [--write]

FOLDER holds a folder for each situation, with recordings beside their RTTM files. docs/model-card.md describes them.
"""

from pathlib import Path

from accuracy import evaluate
from dataset import DEV_SETS, RATE, Programme, decode, dev_set, folder
from programmes import RECIPES, hard_set
from report import ARGUMENTS, publish, table

import ubmfast
from ubmfast.audio.folders import find_audio
from ubmfast.io.rttm import read_rttm

SITUATIONS = {
    "quiet": "A guest 25 to 40 dB below the host",
    "clicks": "Faint speech, with a loud click every 12 s",
    "noise": "One voice; noise starts and stops",
    "distance": "One voice walks away from the microphone",
    "similar": "Two voices of like pitch",
    "phone": "The same two, on one telephone line",
    "replies": "A guest puts in replies of 0.4 to 1.2 s",
}


def recordings(place: Path) -> list[Programme]:
    return [Programme(decode(path), read_rttm(path.with_suffix(".rttm"))[path.stem]) for path in find_audio(place)]


def main() -> None:
    if len(ARGUMENTS) != 1:
        raise SystemExit(__doc__)
    models = ubmfast.shipped_model("encoder"), ubmfast.shipped_model("encoder-1")
    songs = [Programme(decode(path), []) for path in find_audio(folder("dev/songs"))]
    seconds = sum(len(song.samples) for song in songs) / RATE
    shares = (evaluate(songs, model=model).wrong_speech / seconds for model in models)
    rows = [["Songs: the share given to speakers", *(f"{share:.1%}" for share in shares)]]
    sets = {description: recordings(Path(ARGUMENTS[0], name)) for name, description in SITUATIONS.items()}
    sets |= {f"The dev set `{name}`": dev_set(name) for name in DEV_SETS}
    sets |= {f"Harder programmes: {name}": hard_set(name) for name in RECIPES}
    for description, programmes in sets.items():
        scores = (evaluate(programmes, model=model) for model in models)
        rows.append(
            [description, *(f"{score.f1:.2f} / " * bool(score.changes) + f"{score.der:.1f}%" for score in scores)]
        )
    publish("encoders", table(["F1 / DER", "Default", "0.1.0"], rows))


if __name__ == "__main__":
    main()
