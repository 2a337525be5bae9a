"""Real-time speaker segmentation for broadcast streams."""

# In a checkout this folder hides the installed package, which alone has the compiled core. Let it show through.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)

from ubmfast.archives.index import VoiceIndex
from ubmfast.archives.search import Appearance
from ubmfast.audio.source import AudioError, Notice
from ubmfast.features.extraction import log_mel, mfcc
from ubmfast.features.frontend import FrontEnd
from ubmfast.features.speech import speech_frames
from ubmfast.io.rttm import read_rttm
from ubmfast.io.transcripts import label
from ubmfast.models.adaptation import ISA, ExactISA, Relevance, likelihood_ratios, map_adapt
from ubmfast.models.distance import divergence
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import load_model, save_model, shipped_model
from ubmfast.models.mixture import Mixture, Statistics
from ubmfast.recordings.bank import SpeakerBank
from ubmfast.recordings.batch import segment_all
from ubmfast.recordings.result import Result
from ubmfast.recordings.whole import segment, voiceprint
from ubmfast.scoring import Score, score
from ubmfast.speakers.gallery import Match
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.archive import FormatError
from ubmfast.stream.channels import ChannelSegmenter
from ubmfast.stream.events import Change, Content, Event, Overlap, Speech, Turn
from ubmfast.stream.presets import PRESETS, BroadcastSettings, PaperSettings, PreciseSettings
from ubmfast.stream.segmenter import Segmenter
from ubmfast.voices.voice_model import VoiceModel, load_voice_model

__all__ = [
    "ISA",
    "PRESETS",
    "Appearance",
    "AudioError",
    "BroadcastSettings",
    "Change",
    "ChannelSegmenter",
    "Content",
    "Encoder",
    "Event",
    "ExactISA",
    "FormatError",
    "FrontEnd",
    "Match",
    "Mixture",
    "Notice",
    "Overlap",
    "PaperSettings",
    "PreciseSettings",
    "Relevance",
    "Result",
    "Score",
    "Segmenter",
    "SpeakerBank",
    "Speech",
    "Statistics",
    "Turn",
    "VoiceIndex",
    "VoiceModel",
    "Voiceprint",
    "divergence",
    "label",
    "likelihood_ratios",
    "load_model",
    "load_voice_model",
    "log_mel",
    "map_adapt",
    "mfcc",
    "read_rttm",
    "save_model",
    "score",
    "segment",
    "segment_all",
    "shipped_model",
    "speech_frames",
    "voiceprint",
]
