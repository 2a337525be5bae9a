"""Synthesise the bulletin that `ubmfast demo` plays, its true turns, and the excerpt that `ubmfast bench` loops.

    pip install piper-tts huggingface_hub
    python docs/make_demo.py

The voices are Piper's `ljspeech`, `john` and `cori`, from huggingface.co/rhasspy/piper-voices. The news is invented.
Piper samples its prosody, so each run gives a slightly different reading.
"""

import wave
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice

from ubmfast import Turn
from ubmfast.audio.pcm import to_mono
from ubmfast.io.formats import FORMATS

RATE = 16000
OUTPUT = Path(__file__).parents[1] / "ubmfast" / "demo" / "bulletin.opus"
VOICES = {"presenter": "en_US-ljspeech-medium", "reporter": "en_US-john-medium", "forecaster": "en_GB-cori-high"}
SCRIPT = [
    ("presenter", "Good evening. This bulletin is synthetic, and so is its news. The old harbour bridge opened to "
     "traffic again this morning, after two years of repairs. Our reporter watched the first buses cross."),
    ("reporter", "The barriers came down at six o'clock, and by seven the queue reached the fish market. Engineers "
     "have replaced every cable, and they expect the new deck to last for another eighty years."),
    ("presenter", "And what happens now to the ferry, which carried everyone across while the bridge was closed?"),
    ("reporter", "It stays, at least until the autumn. Many passengers found that they like the slower journey, and "
     "the council has agreed to keep one boat running."),
    ("presenter", "Thank you. Now the weather for tonight, and a first look at the weekend ahead."),
    ("forecaster", "Rain will clear from the west before midnight, leaving a cold and starry night. Saturday looks "
     "dry and bright, but a strong wind returns to the coast on Sunday afternoon."),
    ("presenter", "That is all from the newsroom for now. The next bulletin follows at the top of the hour."),
]  # fmt: skip


def load_voice(name: str) -> PiperVoice:
    locale, speaker, quality = name.split("-")
    path = f"en/{locale}/{speaker}/{quality}/{name}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (path, f"{path}.json")))


def speak(voice: PiperVoice, text: str) -> NDArray[np.float32]:
    pause = np.zeros(RATE // 5, np.float32)
    sentences = [to_mono(chunk.audio_float_array, chunk.sample_rate) for chunk in voice.synthesize(text)]
    samples = np.concatenate([part for sentence in sentences for part in (sentence, pause)])
    loud = np.flatnonzero(np.abs(samples) > 0.02)
    return samples[loud[0] : loud[-1]] * np.float32(0.07 / samples.std())


def sting() -> NDArray[np.float32]:
    age = np.maximum(0, np.arange(2 * RATE)[:, None] / RATE - (0, 0.25, 0.5, 0.75))
    return (0.1 * np.sin(2 * np.pi * age * (392, 523, 659, 784)) * np.exp(-3 * age)).sum(1, dtype=np.float32)


def main() -> None:
    voices = {role: load_voice(name) for role, name in VOICES.items()}
    parts, turns = [sting()], []
    for role, text in SCRIPT:
        start, speech = sum(map(len, parts)) / RATE, speak(voices[role], text)
        turns.append(Turn(start, start + len(speech) / RATE, role))
        parts += [speech, np.zeros(RATE // 4, np.float32)]
    samples = np.concatenate(parts)
    samples += np.random.default_rng(0).normal(0, 3e-4, len(samples)).astype(np.float32)

    OUTPUT.with_suffix(".rttm").write_text("".join(FORMATS["rttm"].lines(OUTPUT.stem, turns)))
    with av.open(OUTPUT, "w") as container:
        container.metadata["comment"] = "Synthetic speech, made with Piper text-to-speech voices"
        stream = container.add_stream("libopus", RATE, layout="mono", bit_rate=26000)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))

    last_turns = {turn.speaker: turn for turn in turns}.values()
    excerpt = np.concatenate([samples[round(turn.start * RATE) :][: 4 * RATE] for turn in last_turns])
    with wave.open(str(OUTPUT.with_name("excerpt.wav")), "wb") as file:
        file.setparams((1, 1, RATE, 0, "NONE", ""))
        file.writeframes(np.uint8(np.round(excerpt / np.abs(excerpt).max() * 127) + 128).tobytes())


if __name__ == "__main__":
    main()
