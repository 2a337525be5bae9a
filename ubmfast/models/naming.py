"""What naming a voice needs to know of a model: how alike its voiceprints usually are."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Naming:
    """A likeness is near 1 for one person and near 0 for two. src/names/bank.pxd has the rule that uses these."""

    threshold: float = 0.765  # the likeness that earns a name among a few dozen voices of varied sound
    near: float = 0.56  # the usual likeness of the closest two among 25 other people
    shared: float = 0.155  # and of other people on average
    growth: float = 0.045  # what each e-fold in the number of voices adds to the threshold
    noise: float = 0.5  # the length at which a voiceprint is half noise
