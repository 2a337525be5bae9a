"""What a voice model's cosines mean. Three measured figures give all of its thresholds: src/precise/host.pxd."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ubmfast.storage.archive import FormatError, blaming
from ubmfast.storage.files import read_text, write_bytes

SAMPLE_SECONDS = 2.0  # of speech in one question to a voice model, at most


@dataclass(frozen=True)
class Calibration:
    """A likeness is a cosine with the noise of short speech allowed for, so one person's voiceprints score near 1."""

    noise: float  # the seconds of speech in which a voiceprint is half noise
    strangers: float  # the mean likeness of two people,
    spread: float  # and its standard deviation

    def __post_init__(self) -> None:
        if not (0 < self.noise <= 20 and -0.5 <= self.strangers <= 0.9 and 0 < self.spread <= 1):
            raise ValueError(f"a model with {self} does not tell voices apart")


def calibration_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.calibration.json")


def write_calibration(model: Path, fingerprint: str, calibration: Calibration) -> None:
    fields = {"version": 1, "model": fingerprint, **asdict(calibration)}
    write_bytes(calibration_file(model), f"{json.dumps(fields, indent=2)}\n".encode())


def read_calibration(model: Path, fingerprint: str) -> Calibration | None:
    """The one that lies beside the model's file, if there is one."""
    if not (path := calibration_file(model)).exists():
        return None
    text = read_text(path)
    with blaming(path, "calibration"):
        fields = json.loads(text)
        if fields.pop("version") != 1:
            raise FormatError("this calibration needs a newer ubmfast")
        if fields.pop("model") != fingerprint:
            raise FormatError("this calibration is another model's; run `ubmfast calibrate` again")
        return Calibration(**fields)
