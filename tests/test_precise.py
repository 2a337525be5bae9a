"""The `precise` preset, a greatest number of speakers, and a second voice."""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from crowds import SPEEDS, voice
from scipy import signal
from signals import RATE, cut, push_all, write_wav
from stand_ins import calibrated_voice_model, write_voice_model

import ubmfast
from ubmfast import Overlap, PreciseSettings, Segmenter, SpeakerBank, Turn
from ubmfast.native import core
from ubmfast.storage.packs import unpack

both_presets = pytest.mark.parametrize("preset", ["broadcast", "precise"])


@pytest.fixture
def scripted(tmp_path):
    """A voice model whose answers the test gives, by the number of the question. It keeps the clips."""
    model, script = calibrated_voice_model(tmp_path / "m.onnx", width=512), SimpleNamespace(clips=[])
    script.model, script.answer = model, lambda number: np.ones(512)

    def embed(clips):
        script.clips += clips
        return np.array([script.answer(len(script.clips) - len(clips) + index) for index in range(len(clips))])

    model.embed = embed
    return script


@pytest.fixture(scope="module")
def crowd(bulletin, truth):
    return np.concatenate([voice(bulletin, truth[index], speed)[: 5 * RATE] for speed in SPEEDS for index in (0, 1, 5)])


@pytest.mark.parametrize("offline", [False, True])
def test_it_finds_the_bulletins_speakers(bulletin, truth, campp, offline):
    score = ubmfast.score(truth, ubmfast.segment(bulletin, RATE, voice_model=campp, offline=offline).turns)
    assert (score.f1, score.der < 3) == (1, True)


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("second", [0, 2])
def test_two_voices_are_told_apart_from_one_excerpt_each(bulletin, truth, campp, offline, second):
    """The voice model finds these excerpts rather alike, and the encoder, which hears more, does not."""
    samples = np.concatenate([cut(bulletin, truth[5]), cut(bulletin, truth[second])])
    assert len(ubmfast.segment(samples, RATE, voice_model=campp, offline=offline).speaking_time) == 2


def test_only_speech_with_no_treble_counts_as_a_telephones(bulletin, truth):
    band, clips = signal.butter(6, (300, 3400), "band", fs=RATE, output="sos"), [cut(bulletin, turn) for turn in truth]
    for gain in (1, 1e-4):
        assert {core.line_crowding(np.float32(gain * clip)) for clip in clips[::2]} == {0}
        assert all(core.line_crowding(np.float32(gain * signal.sosfilt(band, clip))) > 0.03 for clip in clips)


def test_two_people_on_one_telephone_line_are_told_apart(bulletin, truth, campp):
    line = signal.sosfilt(signal.butter(6, (300, 3400), "band", fs=RATE, output="sos"), bulletin[: 45 * RATE])
    assert ubmfast.score(truth[:5], ubmfast.segment(line, RATE, voice_model=campp, offline=True).turns).der < 5


@pytest.mark.parametrize("offline", [False, True])
def test_the_voice_model_hears_no_more_than_its_share(crowd, scripted, offline):
    scripted.answer = lambda number: np.eye(512)[number]  # everyone is new, so all stays in doubt
    ubmfast.segment(crowd, RATE, PreciseSettings(share=0.2), voice_model=scripted.model, offline=offline)
    assert 0.12 * len(crowd) < sum(map(len, scripted.clips)) <= 0.2 * len(crowd) + 8 * RATE
    assert all(0.7 * RATE <= len(clip) <= 2 * RATE for clip in scripted.clips)


@pytest.mark.parametrize("offline", [False, True])
def test_it_hears_the_streams_own_samples(bulletin, scripted, offline):
    ubmfast.segment(bulletin, RATE, voice_model=scripted.model, offline=offline)
    steps = {step.tobytes() for step in bulletin[: len(bulletin) // 1280 * 1280].reshape(-1, 1280)}
    assert len(scripted.clips) > 3
    assert all(step.tobytes() in steps for clip in scripted.clips for step in clip.reshape(-1, 1280))


def test_the_voice_model_has_the_last_word(bulletin, scripted):
    assert len(ubmfast.segment(bulletin, RATE, voice_model=scripted.model).speaking_time) == 1


@pytest.mark.parametrize("answer", [np.zeros(512), np.full(512, np.nan)])
def test_an_unusable_answer_loses_no_speech(bulletin, scripted, answer):
    scripted.answer = lambda number: answer
    found = ubmfast.segment(bulletin, RATE, voice_model=scripted.model).speaking_time
    assert sum(found.values()) > 55


def test_an_error_in_the_voice_model_is_raised_and_loses_no_event(bulletin, scripted):
    scripted.answer = lambda number: np.ones(512) if number != 1 else 1 / 0
    segmenter = Segmenter(voice_model=scripted.model)
    with pytest.raises(ZeroDivisionError):
        segmenter.push(bulletin)
    assert segmenter.time == len(bulletin) / RATE
    assert sum(event.duration for event in segmenter.finish() if isinstance(event, Turn)) > 55


def test_its_memory_is_bounded_and_a_full_one_is_saved_whole(crowd, scripted):
    noise = np.random.default_rng(0).normal(0, 0.02, (2000, 512))
    scripted.answer = lambda number: np.eye(512)[number % 2 * (1 + number // 2)] + noise[number]  # every other is new
    segmenter = Segmenter(preset=PreciseSettings(share=1), voice_model=scripted.model)
    while len(scripted.clips) < 330:
        segmenter.push(crowd)
    assert len(unpack(segmenter._stream.save())[1]["stages.excerpts.labels"]) == 192
    assert 120 <= segmenter.n_speakers <= 130
    copy, n_asked = pickle.loads(pickle.dumps(segmenter)), len(scripted.clips)
    events = push_all(segmenter, crowd)
    del scripted.clips[n_asked:]
    assert push_all(copy, crowd) == events


def test_threads_share_a_voice_model(bulletin):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: ubmfast.segment(bulletin, RATE, "precise"), range(3)))
    assert results == [ubmfast.segment(bulletin, RATE, "precise")] * 3


def test_a_state_needs_its_own_voice_model(tmp_path, bulletin):
    own, other = (calibrated_voice_model(tmp_path / f"{seed}.onnx", seed=seed) for seed in (1, 2))
    segmenter = Segmenter(voice_model=own, overlap=True, max_speakers=2)
    segmenter.push(bulletin[: 30 * RATE])
    segmenter.save(tmp_path / "state")
    with pytest.raises(ubmfast.FormatError, match="another voice model"):
        Segmenter.load(tmp_path / "state", voice_model=other)
    loaded = Segmenter.load(tmp_path / "state", voice_model=own)
    assert push_all(loaded, bulletin[30 * RATE :]) == push_all(segmenter, bulletin[30 * RATE :])


def test_options_that_cannot_work_get_one_line(tmp_path, cli, news):
    path = write_voice_model(tmp_path / "m.onnx")
    for options, message in [
        (["--voice-model", path], "run `ubmfast calibrate`"),
        (["--voice-model", path, "--preset", "broadcast"], "only the precise preset"),
        (["--preset", "precise", "--latency", 1], "2 to 10 seconds"),
        (["--preset", "lite", "--overlap"], "only the broadcast and precise"),
    ]:
        status, _, err = cli("segment", news, *options)
        assert (status, err.count("\n"), message in err) == (1, 1, True)


@both_presets
@pytest.mark.parametrize("most", [1, 2, 5])
def test_a_live_stream_keeps_to_a_greatest_number_of_speakers(crowd, scripted, preset, most):
    scripted.answer = lambda number: np.eye(512)[number]
    options = {"voice_model": scripted.model} if preset == "precise" else {}
    events = push_all(Segmenter(max_speakers=most, **options), crowd)
    assert {event.speaker for event in events if hasattr(event, "speaker")} == {f"SPEAKER_0{n}" for n in range(most)}


def test_a_stray_voice_gives_up_its_label_to_a_real_speaker(bulletin, truth):
    stray, talk = cut(bulletin, truth[5])[: 2 * RATE], [cut(bulletin, turn) for turn in truth[1:5]]
    events = push_all(Segmenter(max_speakers=2), np.concatenate([stray, *talk]))
    speakers = [event.speaker for event in events if isinstance(event, Turn)]
    assert speakers[-4] == speakers[-2] != speakers[-3] == speakers[-1]


def test_the_command_takes_the_greatest_number_live(tmp_path, bulletin, capfd):
    from ubmfast.cli import main

    bulletin.tofile(tmp_path / "raw")
    assert main(["segment", str(tmp_path / "raw"), "--raw", "f32le", "--rate", "16000", "--max-speakers", "2"]) == 0
    assert {line.split()[7] for line in capfd.readouterr().out.splitlines()} == {"SPEAKER_00", "SPEAKER_01"}


@pytest.mark.parametrize(("preset", "offline"), [("broadcast", False), ("broadcast", True), ("precise", False)])
def test_a_second_voice_is_someone_elses_and_leaves_the_turns_alone(bulletin, scripted, preset, offline):
    scripted.answer = lambda number: np.eye(512)[number // 2]
    kind, options = (
        (PreciseSettings, {"voice_model": scripted.model}) if preset == "precise" else (ubmfast.BroadcastSettings, {})
    )
    plain = ubmfast.segment(bulletin, RATE, offline=offline, **options)
    scripted.clips.clear()
    eager = ubmfast.segment(bulletin, RATE, kind(overlap=True, overlap_on=-100), offline=offline, **options)
    assert (eager.turns, plain.overlaps) == (plain.turns, ())
    assert sum(overlap.duration for overlap in eager.overlaps) > 20
    for overlap in eager.overlaps:
        (turn,) = (turn for turn in eager.turns if turn.start <= overlap.start < overlap.end <= turn.end)
        assert overlap.speaker in eager.speaking_time.keys() - {turn.speaker}


def test_second_voices_do_not_depend_on_chunks_or_a_checkpoint(bulletin):
    settings = ubmfast.BroadcastSettings(overlap=True, overlap_on=-100)
    segmenter = Segmenter(preset=settings)
    events = segmenter.push(bulletin[: 27 * RATE])
    events += push_all(pickle.loads(pickle.dumps(segmenter)), bulletin[27 * RATE :], (777, 5000))
    assert any(isinstance(event, Overlap) for event in events)
    assert tuple(events) == ubmfast.segment(bulletin, RATE, settings).events


def test_the_overlap_model_finds_who_talks_over_whom(tmp_path, bulletin, truth, campp, cli):
    presenter, reporter = (np.concatenate([cut(bulletin, turn) for turn in truth[first:5:2]]) for first in (0, 1))
    mixed = np.pad(presenter[-16 * RATE :], (0, 12 * RATE)) + np.pad(reporter[: 15 * RATE], (13 * RATE, 0))
    options = "--voice-model", campp.path, "--offline", "--overlap", "-o", tmp_path / "out.rttm"
    assert cli("segment", write_wav(tmp_path / "both.wav", mixed / 2), *options)[0] == 0
    lines = ubmfast.read_rttm(tmp_path / "out.rttm")["both"]
    assert ubmfast.score([Turn(0, 16, "presenter"), Turn(13, 28, "reporter")], lines).der < 6
    turns = ubmfast.segment(mixed, RATE, voice_model=campp, offline=True, overlap=True).turns
    assert all(one.end <= other.start for one, other in pairwise(turns))


def test_the_overlap_model_leaves_a_quiet_guest_their_speech(bulletin, truth, campp):
    samples = np.concatenate(
        [cut(bulletin, turn)[: 5 * RATE] / (1, 100)[index % 2] for index, turn in enumerate(truth[:5])]
    )
    plain = ubmfast.segment(samples, RATE, voice_model=campp, offline=True)
    asked = ubmfast.segment(
        samples, RATE, PreciseSettings(overlap=True, overlap_on=-100), voice_model=campp, offline=True
    )
    assert ubmfast.score(plain.turns, asked.turns).der < 10


def test_one_bank_serves_both_presets(tmp_path, bulletin, truth, campp):
    bank = SpeakerBank(tmp_path / "bank", create=True, voice_model=campp)
    bank.enroll("Presenter", cut(bulletin, truth[0]), sample_rate=RATE)
    bank.enroll("Reporter", cut(bulletin, truth[1]), sample_rate=RATE)
    assert bank.identify(cut(bulletin, truth[3]), RATE).name == "Reporter"
    assert bank.identify(cut(bulletin, truth[5]), RATE).name is None
    for options in ({}, {"voice_model": campp}, {"voice_model": campp, "offline": True}):
        turns = ubmfast.segment(bulletin[25 * RATE :], RATE, speakers=bank.path, **options).turns
        assert [turn.speaker for turn in turns] == ["Presenter", "Reporter", "Presenter", "SPEAKER_02", "Presenter"]


def test_a_bank_keeps_each_models_voiceprints_through_every_change(tmp_path, bulletin, truth, caplog):
    path, clips = tmp_path / "bank", [cut(bulletin, turn) for turn in truth]
    first, second = (calibrated_voice_model(tmp_path / f"{width}.onnx", width=width) for width in (32, 48))
    SpeakerBank(path, create=True, voice_model=first).enroll("A", clips[0], sample_rate=RATE, force=True)
    before = SpeakerBank(path, voice_model=first)["A"]
    with caplog.at_level(logging.WARNING):
        SpeakerBank(path, voice_model=second).enroll("B", clips[1], sample_rate=RATE, force=True)
    assert "cannot name A" in caplog.text
    plain = SpeakerBank(path)
    plain.enroll("C", clips[5], sample_rate=RATE, force=True)
    plain.rename("A", "D")
    plain.merge("B", "C")
    by_first, by_second = SpeakerBank(path, voice_model=first), SpeakerBank(path, voice_model=second)
    assert list(by_first) == ["C", "D"]
    np.testing.assert_array_equal(by_first["D"].vector, before.vector)
    assert (by_first["C"].seconds, by_second["D"].seconds) == (0, 0)
    assert 0 < by_second["C"].seconds < plain["C"].seconds
    assert by_first.match(-before.vector, threshold=-5).name == "D"  # and never one whom this model has not heard
