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
    latency: float = 3.0
    window: float = 2.0
    evidence: float = 40
    spread: float = 0.7
    change_cost: float = 4.5
    cue_weight: float = 1.7
    cue_floor: float = -6.5
    run_certainty: float = 7.0
    run_memory: float = 20.0
    speaker_certainty: float = 9.0
    familiarity: float = 0.05
    recency: float = 0.02
    programme: float = 1.0
    same_speaker: float = 0.64
    twin: float = 0.8
    run_noise: float = 1.2
    speaker_noise: float = 0.2
    centring: float = 0.5
    centring_prior: float = 3.0
    absence: float = 0.02
    brevity: float = 0.25
    speech_threshold: float = 1.0
    min_pause: float = 1.0
    min_speech: float = 0.2

    def __post_init__(self) -> None:
        _require(1 <= self.latency <= 10, "the latency must be from 1 to 10 seconds")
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
