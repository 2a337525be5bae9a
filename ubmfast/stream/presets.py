"""The named settings of the detectors."""

from dataclasses import astuple, dataclass

LONGEST_TURN = 55.0  # seconds, so that a monologue is still reported every minute


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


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
        _require(0 < self.step <= 10, "step must be above 0 and at most 10 seconds")
        _require(1 <= self.window_steps <= 100, "window_steps must be from 1 to 100")
        _require(0 < self.reliable_share <= 1, "reliable_share must be above 0 and at most 1")
        _require(0 <= self.shrinkage <= 1, "shrinkage must be from 0 to 1")
        _require(1 <= self.history <= 10_000, "history must be from 1 to 10000")
        _require(1 <= self.peak_reach <= 100, "peak_reach must be from 1 to 100")
        _require(self.alpha1 >= 0 and self.alpha2 >= 0, "alpha1 and alpha2 must not be negative")
        _require(self.relevance >= 1e-6, "relevance must be positive")

    def turn_limits(self) -> tuple[float, float, float]:
        """The shortest pause, the shortest speech and the longest turn, in seconds."""
        return 1.0, 0.15, LONGEST_TURN


@dataclass(frozen=True)
class BroadcastSettings:
    """The default preset. Scores and vector lengths count seconds of clear speech; see docs/broadcast.md."""

    latency: float = 3.0  # seconds from a change to its event, at most
    # The search for changes
    window: float = 2.0  # seconds that it keeps in view, however short the latency
    change_cost: float = 0.18  # the price of a cut; lower finds more changes
    cue_weight: float = 0.0052  # of the encoder's change logit
    pause_bonus: float = 0.035  # taken off that price just after a pause
    spread: float = 0.41  # the price of a new voice
    programme: float = 5.2  # how much a new voice is expected to resemble the known ones
    familiarity: float = 0.095  # the head start of a known speaker,
    recency: float = 0.04  # less this for each e-fold in the runs since they spoke
    certainty: float = 34.0  # the length at which a voice's sum saturates
    run_memory: float = 22.0  # the length beyond which a run forgets its start
    # Who is speaking
    same_speaker: float = 0.7  # the cosine above which a run belongs to a known speaker
    twin: float = 0.87  # the cosine above which two known speakers are one
    run_noise: float = 0.73  # the lengths at which a run's sum, and a speaker's, are half noise
    speaker_noise: float = 0.14
    # Speech
    speech_on: float = 3.0  # the encoder's speech logit above which speech starts,
    speech_off: float = 0.0  # and below which it stops
    min_pause: float = 1.1  # seconds; a shorter pause does not close a turn
    min_speech: float = 0.28  # seconds; a shorter sound does not open one

    def __post_init__(self) -> None:
        _require(1 <= self.latency <= 10, "the latency must be from 1 to 10 seconds")
        positive = self.spread, self.certainty, self.run_memory, self.run_noise, self.speaker_noise
        _require(min(positive) > 0 and 0 <= self.window <= 10, "lengths must be positive, and the window at most 10 s")
        _require(all(abs(value) < 1e6 for value in astuple(self)), "settings must be finite")
        _require(
            0 < self.min_speech <= 10 and 0 < self.min_pause <= 10,
            "min_speech and min_pause must be above 0 and at most 10 seconds",
        )

    def turn_limits(self) -> tuple[float, float, float]:
        return self.min_pause, self.min_speech, LONGEST_TURN


Settings = PaperSettings | BroadcastSettings

PRESETS: dict[str, Settings] = {
    "broadcast": BroadcastSettings(),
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
