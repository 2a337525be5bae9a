"""Real-time speaker segmentation for broadcast streams."""

# In a checkout this folder hides the installed package, which alone has the compiled core. Let it show through.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)

from .distance import divergence
from .encoder import Encoder
from .events import Change, Event, Result, Speech, Turn
from .frontend import FrontEnd, log_mel, mfcc
from .io.archive import FormatError
from .io.audio import AudioError
from .mixture import Mixture, Statistics
from .models import load_model, save_model, shipped_model
from .presets import PRESETS, BroadcastSettings, PaperSettings
from .recording import segment
from .scoring import Score, score
from .segmenter import Segmenter

__all__ = [
    "PRESETS",
    "AudioError",
    "BroadcastSettings",
    "Change",
    "Encoder",
    "Event",
    "FormatError",
    "FrontEnd",
    "Mixture",
    "PaperSettings",
    "Result",
    "Score",
    "Segmenter",
    "Speech",
    "Statistics",
    "Turn",
    "divergence",
    "load_model",
    "log_mel",
    "mfcc",
    "save_model",
    "score",
    "segment",
    "shipped_model",
]
