"""The named settings of the detectors."""

from dataclasses import dataclass

from ubmfast.models.encoder import Encoder
from ubmfast.native import core
from ubmfast.storage.files import PathLike
from ubmfast.storage.packs import pack
from ubmfast.voices.voice_model import VoiceModel, load_voice_model


def plain(settings: "Settings") -> dict[str, object]:
    """Its numbers and flags."""
    return {name: value for name, value in vars(settings).items() if name not in ("voice_model", "overlap_model")}


def packed(settings: "Settings") -> bytes:
    return pack({"settings": plain(settings)})


@dataclass(frozen=True)
class PaperSettings:
    """The papers' segmenter. The defaults are their printed constants, and usual values where they print none."""

    step: float = 0.5  # seconds from one sub-segment to the next
    window_steps: int = 6  # the length of a sub-segment
    reliable_share: float = 1 / 3  # of a sub-segment's frames, those that the UBM finds likeliest
    mean_term: bool = False  # whether the divergence compares means too
    shrinkage: float = 0.0  # of each covariance towards the UBM's
    history: int = 20  # M in eq. 6-7
    alpha1: float = 1.05
    alpha2: float = 1.2
    peak_reach: int = 1  # steps after a peak in which the divergence must stay lower
    beta: float | None = 0.8  # a change needs a likelihood ratio under this share of the recent mean; None: no check
    leniency: float = 0.0  # added to beta, times the share of a peak that clears its thresholds
    margin: float = 0.0  # standard deviations of the recent ratios, taken off that threshold
    relevance: float = 16.0
    exact_adaptation: bool = False  # sum statistics, in place of eq. 9-10

    def __post_init__(self) -> None:
        core.check_settings(packed(self), False)


@dataclass(frozen=True)
class BroadcastSettings:
    """The default preset. A setting that is None takes the value that its model was calibrated with.

    Scores and vector lengths count seconds of clear speech; see docs/broadcast.md.
    """

    latency: float = 3.0  # seconds from a change to its event, at most
    # The search for changes
    window: float | None = None  # seconds that it keeps in view, however short the latency
    change_cost: float | None = None  # the price of a cut; lower finds more changes
    cue_weight: float | None = None  # of the encoder's change logit
    pause_bonus: float | None = None  # taken off that price just after a pause
    spread: float | None = None  # the price of a new voice
    programme: float | None = None  # how much a new voice is expected to resemble the known ones
    familiarity: float | None = None  # the head start of a known speaker,
    recency: float | None = None  # less this for each e-fold in the runs since they spoke
    certainty: float | None = None  # the length at which a voice's sum saturates
    run_memory: float | None = None  # the length beyond which a run forgets its start
    # Who is speaking
    same_speaker: float | None = None  # the cosine above which a run belongs to a known speaker
    twin: float | None = None  # the cosine above which two known speakers are one
    run_noise: float | None = None  # the lengths at which a run's sum, and a speaker's, are half noise
    speaker_noise: float | None = None
    rivalry: float | None = None  # the share of the next best speaker's cosine that is added to `same_speaker`
    staleness: float | None = None  # added to it for each e-fold in the runs since a speaker spoke
    habit: float | None = None  # taken off it for each e-fold in the recent runs that a speaker has had, on average
    suspicion: float | None = None  # added to it at a cut, times what the change logit and a pause took off its price
    # Speech
    speech_on: float | None = None  # the encoder's speech logit above which speech starts,
    speech_off: float | None = None  # and below which it stops
    min_pause: float | None = None  # seconds; a shorter pause does not close a turn
    min_speech: float | None = None  # seconds; a shorter sound does not open one
    # What else is on air: the logits above which a tick is music, or a steady tone
    music_on: float | None = None
    tone_on: float | None = None
    # What the user knows or wants
    max_speakers: int | None = None  # from 1 to 1000: no more labels than this are given
    overlap: bool = False  # whether to report a second voice,
    overlap_on: float | None = None  # and the encoder's logit above which there is one

    def __post_init__(self) -> None:
        if self.max_speakers is not None and self.max_speakers not in range(1, 1001):
            raise ValueError("a stream's greatest number of speakers must be a whole number from 1 to 1000")
        core.check_settings(packed(self), True)


@dataclass(frozen=True)
class PreciseSettings(BroadcastSettings):
    """`broadcast`, with a voice model to say who speaks; see docs/precise.md. It cuts more eagerly by default."""

    latency: float = 5.0  # from 2 to 10
    share: float | None = None  # of the audio that the voice model may hear; by default 0.21 live, and 0.25 offline
    # Each is a file or a name on Hugging Face. None is the default, which is downloaded once.
    voice_model: VoiceModel | PathLike | None = None
    overlap_model: PathLike | None = None  # for `overlap` in the offline pass


def voice_model_of(settings: "Settings") -> VoiceModel | None:
    return load_voice_model(settings.voice_model) if isinstance(settings, PreciseSettings) else None


def turn_limits(settings: BroadcastSettings, model: Encoder) -> tuple[float, float, float]:
    """The shortest pause, the shortest speech and the longest turn, in seconds."""
    usual = model.calibration
    return settings.min_pause or usual["min_pause"], settings.min_speech or usual["min_speech"], core.LONGEST_TURN


Settings = PaperSettings | BroadcastSettings

PRESETS: dict[str, Settings] = {
    "broadcast": BroadcastSettings(),
    "precise": PreciseSettings(),
    "lite": PaperSettings(
        reliable_share=1.0,
        mean_term=True,
        shrinkage=0.3,
        history=100,
        alpha1=0.95,
        alpha2=0.15,
        peak_reach=2,
        beta=0.5,
        leniency=1.3,
        margin=0.8,
        relevance=4.0,
        exact_adaptation=True,
    ),
    "paper": PaperSettings(),
}
DEFAULT_PRESET = "broadcast"
