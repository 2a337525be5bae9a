"""What whisper-tiny really writes, through each library that runs it, gets the right speakers."""

import json
import re

import pytest
from signals import RATE

import ubmfast

pytestmark = pytest.mark.filterwarnings("ignore")  # those of other people's libraries

MODEL = "openai/whisper-tiny"
START, END = 10, 33  # seconds of the bulletin: the presenter, the reporter, and each of them again
# The first and last words of each turn.
TURNS = [(0, "after", "cross"), (1, "the", "years"), (0, "and", "closed"), (1, "it", r"\w+")]
# openai-whisper's names for the parts of the weights that the hub holds.
PARTS = {
    "layers": "blocks", "fc1": "mlp.0", "fc2": "mlp.2", "final_layer_norm": "mlp_ln", "self_attn": "attn",
    "self_attn_layer_norm": "attn_ln", "encoder_attn": "cross_attn", "encoder_attn_layer_norm": "cross_attn_ln",
    "q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "out", "embed_tokens": "token_embedding",
}  # fmt: skip
WHOLES = {
    "embed_positions.weight": "positional_embedding",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
}


@pytest.fixture(scope="module")
def recogniser():
    transformers = pytest.importorskip("transformers")
    try:
        return transformers.pipeline("automatic-speech-recognition", MODEL, device="cpu")
    except OSError as error:
        pytest.skip(f"needs {MODEL} from Hugging Face: {error}")


@pytest.fixture
def audio(bulletin):
    return bulletin[START * RATE : END * RATE].copy()


def assert_right_dialogue(transcript, audio):
    dialogue = ubmfast.label(transcript, ubmfast.segment(audio, RATE), format="txt")
    for paragraph, (speaker, first, last) in zip(dialogue.split("\n\n"), TURNS, strict=True):
        assert re.fullmatch(rf"\S+ SPEAKER_0{speaker}: {first}\b.*\b{last}\W*", paragraph, re.IGNORECASE), dialogue


def test_transformers(recogniser, audio):
    batch = recogniser([audio], return_timestamps="word", generate_kwargs={"language": "en", "num_beams": 1})
    assert_right_dialogue(batch, audio)


def test_openai_whisper(recogniser, audio, tmp_path):
    whisper = pytest.importorskip("whisper")

    def renamed(name):
        name = ".".join(PARTS.get(part, part) for part in name.split("."))
        return re.sub("|".join(WHOLES), lambda found: WHOLES[found[0]], name)

    model = whisper.Whisper(whisper.ModelDimensions(80, 1500, 384, 6, 4, 51865, 448, 384, 6, 4))
    model.load_state_dict({renamed(name): value for name, value in recogniser.model.model.state_dict().items()})
    model.set_alignment_heads(whisper._ALIGNMENT_HEADS["tiny"])
    result = model.transcribe(audio, language="en", word_timestamps=True, fp16=False, temperature=0)
    assert_right_dialogue(result, audio)
    for kind in ("json", "srt", "vtt"):
        whisper.utils.get_writer(kind, tmp_path)(result, "news.wav")
        assert_right_dialogue(tmp_path / f"news.{kind}", audio)


def test_faster_whisper(recogniser, audio, tmp_path):
    faster_whisper, converters = map(pytest.importorskip, ("faster_whisper", "ctranslate2.converters"))
    converters.TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(
        tmp_path / "model", quantization="int8"
    )
    model = faster_whisper.WhisperModel(str(tmp_path / "model"), "cpu")
    segments, _ = model.transcribe(audio, language="en", beam_size=1, temperature=0, word_timestamps=True)
    labelled = ubmfast.label(segments, ubmfast.segment(audio, RATE), format="json")  # a generator of dataclasses
    assert all(word["speaker"] for segment in json.loads(labelled) for word in segment["words"])
    assert_right_dialogue(labelled, audio)
