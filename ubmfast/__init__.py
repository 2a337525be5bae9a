"""Real-time speaker segmentation for broadcast streams."""

# In a checkout this folder hides the installed package, which alone has the compiled core. Let it show through.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)

from .adaptation import ISA, ExactISA, Relevance, likelihood_ratios, map_adapt
from .bank import Match, SpeakerBank
from .distance import divergence
from .encoder import Encoder
from .events import Change, Event, Result, Speech, Turn
from .frontend import FrontEnd, log_mel, mfcc
from .io.archive import FormatError
from .io.source import AudioError, Notice
from .mixture import Mixture, Statistics
from .models import load_model, save_model, shipped_model
from .presets import PRESETS, BroadcastSettings, PaperSettings
from .recording import segment, voiceprint
from .scoring import Score, score
from .segmenter import Segmenter
from .speech import speech_frames
from .voiceprints import Voiceprint

__all__ = [
    "ISA",
    "PRESETS",
    "AudioError",
    "BroadcastSettings",
    "Change",
    "Encoder",
    "Event",
    "ExactISA",
    "FormatError",
    "FrontEnd",
    "Match",
    "Mixture",
    "Notice",
    "PaperSettings",
    "Relevance",
    "Result",
    "Score",
    "Segmenter",
    "SpeakerBank",
    "Speech",
    "Statistics",
    "Turn",
    "Voiceprint",
    "divergence",
    "likelihood_ratios",
    "load_model",
    "log_mel",
    "map_adapt",
    "mfcc",
    "save_model",
    "score",
    "segment",
    "shipped_model",
    "speech_frames",
    "voiceprint",
]
