"""What the encoder is trained and calibrated on."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from signals import RATE, cut

from ubmfast.models.files import shipped_model
from ubmfast.train.broadcast import bands, singing, thresholds
from ubmfast.train.broadcast.backgrounds import Backgrounds
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.conversations import Simulator
from ubmfast.train.broadcast.material import Material
from ubmfast.train.broadcast.mixing import Mixer
from ubmfast.train.broadcast.pitch import spectra, track_pitch
from ubmfast.train.broadcast.programmes import programme
from ubmfast.train.broadcast.splicing import Pace, as_recorded, take_turns
from ubmfast.train.broadcast.transmission import transmit
from ubmfast.train.broadcast.voices import STEP, label_voice


@pytest.fixture
def material(bulletin, truth, rng):
    speakers = sorted({turn.speaker for turn in truth})
    speech = [np.concatenate([cut(bulletin, turn) for turn in truth if turn.speaker == who]) for who in speakers]
    sting, hiss = bulletin[: 2 * RATE], rng.normal(0, 3000, RATE).astype(np.int16)
    return Material([label_voice(samples) for samples in speech], [], [sting], [sting], [hiss], [])


def test_adding_bands_is_like_adding_samples(rng):
    one, other = rng.standard_normal((2, bands.SAMPLES))
    real = np.log(bands.to_bands(one + other))
    made = np.log(bands.add(rng, bands.to_bands(one), bands.to_bands(other)))
    assert_allclose(made.mean(0), real.mean(0), atol=0.25)
    assert made.std(0).mean() == pytest.approx(real.std(0).mean(), rel=0.1)


def test_the_sum_of_faint_bands_is_never_negative(rng):
    faint = np.repeat(np.geomspace(1e-26, 1e-20, bands.FRAMES, dtype=np.float32)[:, None], bands.N_BANDS, 1)
    assert bands.add(rng, faint, faint).min() >= 0


def test_scenes_are_finite_and_show_every_kind_of_sound(material, rng):
    channels = Channels(rng, [], 4)
    simulator, mixer = Simulator(material.voices, channels), Mixer(channels, Backgrounds(rng, material, channels, 4))
    talks = [mixer.talk(rng, simulator.draw(rng)) for _ in range(100)]
    interludes = [mixer.interlude(rng) for _ in range(200)]
    assert all(np.isfinite(transmit(rng, scene, channels)).all() for scene in talks + interludes)
    assert all(scene.active.any() for scene in talks)
    assert any((scene.music & scene.active.any(0)).any() for scene in talks)
    assert any(scene.tone.any() for scene in interludes)
    assert any(scene.music.all() and not scene.active.any() for scene in interludes)
    assert min(scene.faintest for scene in talks) < 1e-2


def test_singing_holds_its_pitch_longer_than_speech(material, rng):
    def steady_share(sound):
        pitch, voiced = track_pitch(spectra(sound, STEP))
        return np.mean((np.abs(np.log2(pitch[8:] / pitch[:-8])) < 1 / 24) & voiced[8:])

    voice = material.voices[0]
    sung = np.mean([steady_share(singing.sing(rng, voice)) for _ in range(6)])
    assert sung > 1.5 * np.mean([steady_share(singing.speak(rng, voice)[0]) for _ in range(6)])


def test_a_spliced_programme_is_silent_outside_its_turns(material, rng):
    cast = material.voices
    sound, turns = take_turns(rng, cast, list(map(as_recorded, cast)), 60, Pace(replies=0.2, overlaps=0.2, breaks=0.2))
    spoken = np.zeros(len(sound), bool)
    for turn in turns:
        spoken[round(turn.start * RATE) : round(turn.end * RATE)] = True
    assert len({turn.speaker for turn in turns}) > 1
    assert sound[~spoken].std() < 0.05 * sound[spoken].std()


def test_the_search_mends_a_bad_threshold(material, rng):
    model = shipped_model("encoder")
    model = replace(model, calibration={**model.calibration, "change_cost": 1.0})
    programmes = (programme(rng, material.voices, material, 30) for _ in range(12))
    heard = [thresholds.Heard(*model.encode(sound), turns) for sound, turns in programmes]
    found = thresholds.search_thresholds(rng, model, heard, rounds=15)
    before, after = (thresholds.cost(thresholds.evaluate(model, calibration, heard)) for calibration in ({}, found))
    assert after < 0.8 * before
