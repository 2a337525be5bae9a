"""Real-time speaker segmentation for broadcast streams."""

# In a checkout this folder hides the installed package, which alone has the compiled core. Let it show through.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)

from ubmfast.audio.source import AudioError, Notice
from ubmfast.features.frontend import FrontEnd, log_mel, mfcc
from ubmfast.features.speech import speech_frames
from ubmfast.models.adaptation import ISA, ExactISA, Relevance, likelihood_ratios, map_adapt
from ubmfast.models.distance import divergence
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import load_model, save_model, shipped_model
from ubmfast.models.mixture import Mixture, Statistics
from ubmfast.recordings.bank import Match, SpeakerBank
from ubmfast.recordings.whole import segment, voiceprint
from ubmfast.scoring import Score, score
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.archive import FormatError
from ubmfast.stream.events import Change, Event, Result, Speech, Turn
from ubmfast.stream.presets import PRESETS, BroadcastSettings, PaperSettings
from ubmfast.stream.segmenter import Segmenter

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
