"""Kaldi's features, and its DiagGmm files."""

import io
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast.features.frontend import FrontEnd
from ubmfast.models.mixture import Mixture
from ubmfast.storage.archive import FormatError, blaming
from ubmfast.storage.files import PathLike, check_size, replacing

BINARY = b"\0B"
FIELDS = {"GCONSTS": 1, "WEIGHTS": 1, "MEANS_INVVARS": 2, "INV_VARS": 2}  # in order, with their dimensions
SIZE = np.dtype([("bytes", "u1"), ("value", "<i4")])

Fields = dict[str, NDArray[np.float64]]


def front_end(
    *,
    samp_freq: int = 16000,
    frame_length_ms: float = 25.0,
    frame_shift_ms: float = 10.0,
    preemph_coeff: float = 0.97,
    remove_dc_offset: bool = True,
    window_type: str = "povey",
    round_to_power_of_two: bool = True,
    snip_edges: bool = True,
    num_bins: int = 23,
    low_freq: float = 20.0,
    high_freq: float = 0.0,
    num_ceps: int = 13,
    use_energy: bool = True,
    cepstral_lifter: float = 22.0,
    gain: float = 1.0,
) -> FrontEnd:
    """With this, `mfcc` and `log_mel` equal kaldi-native-fbank's MFCC and fbank with no dither.

    Kaldi's own programs read samples as whole numbers, which `gain=32768` matches.
    """
    length, hop = (int(samp_freq * milliseconds / 1000) for milliseconds in (frame_length_ms, frame_shift_ms))
    return FrontEnd(
        sample_rate=samp_freq,
        frame_length=length,
        hop_length=hop,
        fft_size=1 << (length - 1).bit_length() if round_to_power_of_two else length,
        window="symmetric hann" if window_type == "hanning" else window_type,
        preemphasis=preemph_coeff,
        remove_dc=remove_dc_offset,
        n_mels=num_bins,
        low_hz=low_freq,
        high_hz=high_freq if high_freq > 0 else samp_freq / 2 + high_freq,
        floor=float(np.finfo(np.float32).eps),
        n_mfcc=num_ceps,
        first_mfcc=0,
        energy=use_energy,
        lifter=cepstral_lifter,
        gain=gain,
        edges="snip" if snip_edges else "mirror",
    )


def _binary_fields(file: io.BytesIO) -> Fields:
    def token() -> str:
        return b"".join(iter(lambda: file.read(1).strip(), b"")).decode("ascii")

    fields = {}
    while (name := token().strip("<>")) in FIELDS:
        kind = token()
        shape = np.frombuffer(file.read(SIZE.itemsize * {"V": 1, "M": 2}[kind[1:]]), SIZE)["value"].tolist()
        dtype = np.dtype({"F": "<f4", "D": "<f8"}[kind[0]])
        values = np.frombuffer(file.read(int(np.prod(shape)) * dtype.itemsize), dtype)
        fields[name] = values.reshape(shape).astype(np.float64)
    if name != "/DiagGMM":
        raise ValueError("it is cut short")
    return fields


def _text_fields(text: str) -> Fields:
    body, end, _ = text.partition("</DiagGMM>")
    if not end:
        raise ValueError("it is cut short")
    fields = {}
    for name, numbers in re.findall(r"<(\w+)>\s*\[([^][]*)\]", body):
        rows = [row.split() for row in numbers.splitlines() if row.strip()]
        fields[name] = np.array(rows if FIELDS[name] == 2 else numbers.split(), np.float64)
    return fields


def read_gmm(path: PathLike, front_end: FrontEnd | None = None) -> Mixture:
    """A text or binary DiagGmm. Give the `front_end` of its frames, if one makes them, and it can take audio too."""
    check_size(path)
    data = Path(path).read_bytes()
    with blaming(path, "Kaldi DiagGmm"):
        opening = re.match(rb"(?:\0B|\xef\xbb\xbf)?\s*<(\w+)>\s", data)
        if not opening or opening[1] != b"DiagGMM":
            raise FormatError(f"not a Kaldi DiagGmm{f', but a {opening[1].decode()}' if opening else ''}")
        body = data[opening.end() :]
        fields = _binary_fields(io.BytesIO(body)) if data.startswith(BINARY) else _text_fields(body.decode())
        precisions = fields["INV_VARS"]
        if precisions.shape != fields["MEANS_INVVARS"].shape or not (precisions > 0).all():
            raise ValueError("its inverse variances must be positive, one for each mean")
        mixture = Mixture(fields["WEIGHTS"], fields["MEANS_INVVARS"] / precisions, 1 / precisions)
    return Mixture(mixture.weights, mixture.means, mixture.variances, front_end)


def _encode(values: NDArray[np.float32], binary: bool) -> bytes:
    if binary:
        sizes = np.array([(4, size) for size in values.shape], SIZE)
        return (b"FV " if values.ndim == 1 else b"FM ") + sizes.tobytes() + values.astype("<f4").tobytes()
    rows = [" ".join(f"{value:.9g}" for value in row) for row in np.atleast_2d(values).tolist()]
    return (f" [ {rows[0]} ]\n" if values.ndim == 1 else " [" + "".join(f"\n  {row} " for row in rows) + "]\n").encode()


def write_gmm(mixture: Mixture, path: PathLike, binary: bool = True) -> None:
    means, variances = mixture.means, mixture.variances
    norms = (np.log(2 * np.pi * variances) + means**2 / variances).sum(1) / 2
    values = np.log(np.maximum(mixture.weights, 1e-300)) - norms, mixture.weights, means / variances, 1 / variances
    end_of_line = b"" if binary else b"\n"
    with replacing(path) as file:
        file.write(BINARY * binary + b"<DiagGMM> " + end_of_line)
        for name, array in zip(FIELDS, values, strict=True):
            file.write(f"<{name}> ".encode() + _encode(array.astype(np.float32), binary))
        file.write(b"</DiagGMM> " + end_of_line)
