"""librosa's features, from ubmfast's front end."""

from ubmfast.features.frontend import FrontEnd

WINDOWS = {"hann": "hann", "hamming": "periodic hamming", "boxcar": "rectangular"}
EDGES = {"constant": "zeros", "reflect": "reflect"}


def front_end(
    *,
    sr: int = 22050,
    n_mfcc: int = 20,
    n_fft: int = 2048,
    hop_length: int = 512,
    win_length: int | None = None,
    window: str = "hann",
    center: bool = True,
    pad_mode: str = "constant",
    n_mels: int = 128,
    fmin: float = 0.0,
    fmax: float | None = None,
    htk: bool = False,
    mel_norm: str | None = "slaney",
    lifter: float = 0.0,
    top_db: float | None = 80.0,
) -> FrontEnd:
    """With this, `mfcc` equals `librosa.feature.mfcc(...).T`, and `log_mel` the `power_to_db` of its spectrogram."""
    if window not in WINDOWS or pad_mode not in EDGES or mel_norm not in ("slaney", None):
        raise ValueError(f"window must be one of {[*WINDOWS]}, pad_mode one of {[*EDGES]}, and mel_norm slaney or None")
    return FrontEnd(
        sample_rate=sr,
        frame_length=n_fft,
        hop_length=hop_length,
        fft_size=n_fft,
        window=WINDOWS[window],
        window_length=win_length,
        preemphasis=0.0,
        remove_dc=False,
        n_mels=n_mels,
        low_hz=fmin,
        high_hz=sr / 2 if fmax is None else fmax,
        mel_scale="htk" if htk else "slaney",
        equal_area=mel_norm is not None,
        floor=1e-10,
        decibels=True,
        top_db=top_db,
        n_mfcc=n_mfcc,
        first_mfcc=0,
        lifter=lifter,
        lifter_offset=1,
        edges=EDGES[pad_mode] if center else "snip",
    )
