"""The stand-ins for pyannote's pipeline and WhisperX's diarizer."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from pyannote.core import Annotation, Segment
from signals import RATE, cut

import ubmfast
from ubmfast.interop.annotation import Diarization
from ubmfast.interop.pyannote import Pipeline
from ubmfast.interop.whisperx import DiarizationPipeline

LABELS = ["SPEAKER_00", "SPEAKER_01", "SPEAKER_02"]


@pytest.fixture(scope="module")
def file(bulletin):
    return {"waveform": bulletin[None], "sample_rate": RATE}


def test_hosts_are_imported_only_when_used():
    code = "import sys, ubmfast.interop.whisperx; print({'pyannote.core', 'pandas', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_idiom_of_version_3(file, bulletin):
    pipeline = Pipeline.from_pretrained("pyannote/speaker-diarization-3.1", use_auth_token="x").to("cuda")
    diarization, embeddings = pipeline(file, return_embeddings=True)
    assert isinstance(diarization, Annotation)
    found = [(turn.start, turn.end, label) for turn, _, label in diarization.itertracks(yield_label=True)]
    assert found == [(t.start, t.end, t.speaker) for t in ubmfast.segment(bulletin, RATE, offline=True).turns]
    assert (diarization.labels(), embeddings.shape) == (LABELS, (3, 64))
    diarization.write_rttm(rttm := io.StringIO())
    assert rttm.getvalue().startswith("SPEAKER waveform 1 ")
    assert diarization.crop(Segment(0, 10)).rename_labels({"SPEAKER_00": "Anna"}).labels() == ["Anna"]


def test_the_idiom_of_version_4(file):
    output = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(Pipeline()))(file)))
    turns = [(round(turn.start, 3), label) for turn, _, label in output.exclusive_speaker_diarization.itertracks(True)]
    assert turns == [(row["start"], row["speaker"]) for row in output.serialize()["exclusive_diarization"]]
    assert output.speaker_embeddings.shape == (len(output.speaker_diarization.labels()), 64)


def test_its_metrics_take_the_result(file, truth):
    metrics = pytest.importorskip("pyannote.metrics.diarization")
    reference = Annotation.from_records((Segment(turn.start, turn.end), "_", turn.speaker) for turn in truth)
    assert metrics.DiarizationErrorRate(collar=0.5)(reference, Pipeline()(file), uem=Segment(0, 99)) < 0.02


def test_embeddings_follow_the_sorted_labels(file, bulletin, truth, tmp_path):
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True)
    bank.enroll("Zoe", cut(bulletin, truth[0]), sample_rate=RATE)
    output = Pipeline(speakers=bank)(file)
    assert output.labels()[-1] == "Zoe"
    assert (output.speaker_embeddings @ bank["Zoe"].vector).argmax() == 2


def test_every_way_to_give_a_file(news, bulletin):
    pipeline, stereo = Pipeline(), np.stack([np.zeros_like(bulletin), bulletin])
    with news.open("rb") as opened:
        files = [news, str(news), opened, {"audio": opened}, {"audio": news, "uri": "mine"}]
        files += [{"waveform": stereo, "sample_rate": RATE, "channel": channel} for channel in (1, "downmix")]
        found = [(result.uri, result.labels()) for _, result in pipeline(files)]
    assert found == [(uri, LABELS) for uri in ("news", "news", "stream", "stream", "mine", "waveform", "waveform")]
    silent = pipeline({"waveform": stereo, "sample_rate": RATE, "channel": 0})
    assert (len(silent), silent.speaker_embeddings.shape) == (0, (0, 64))
    for bad in (bulletin, {"waveform": stereo.T, "sample_rate": RATE}, {"waveform": stereo}):
        with pytest.raises(ValueError, match="waveform"):
            pipeline(bad)


def test_a_tensor(bulletin):
    tensor = pytest.importorskip("torch").tensor(bulletin[None], requires_grad=True)
    assert Pipeline()({"waveform": tensor, "sample_rate": RATE}).labels() == LABELS


@pytest.mark.parametrize(
    ("counts", "n"), [({"num_speakers": 2, "min_speakers": 3}, 2), ({"min_speakers": 4}, 4), ({"max_speakers": 1}, 1)]
)
def test_speaker_counts(file, counts, n):
    assert len(Pipeline()(file, **counts).labels()) == n


def test_hooks(file):
    calls = []

    def hook(step_name, step_artifact, file=None, total=None, completed=None):
        calls.append((step_name, "waveform" in file, completed, total))

    Pipeline()(file, hook=hook)
    assert calls == [("segmentation", True, 0, 1), ("segmentation", True, 1, 1), ("embeddings", True, None, None)]


def test_whisperx_assigns_words_from_our_table(bulletin, truth, news, whisperx):
    diarizer, progress = DiarizationPipeline(token="x", device="cuda"), []
    table, embeddings = diarizer(bulletin, max_speakers=5, return_embeddings=True, progress_callback=progress.append)
    assert (list(table), list(embeddings), progress) == (["segment", "label", "speaker", "start", "end"], LABELS, [100])
    assert list(diarizer(str(news)).speaker) == list(table.speaker)
    segments = [{"start": t.start, "end": t.end, "words": [{"start": t.end - 1, "end": t.end}]} for t in truth]
    result = whisperx.assign_word_speakers(table, {"segments": segments}, embeddings)
    expected = [LABELS[index] for index in (0, 1, 0, 1, 0, 2, 0)]
    assert [(s["speaker"], s["words"][0]["speaker"]) for s in result["segments"]] == [
        *zip(expected, expected, strict=True)
    ]
    assert whisperx.assign_word_speakers(diarizer(np.zeros(RATE, np.float32)), result) is result


def test_a_checkpoint_may_be_a_configuration(tmp_path):
    config = tmp_path / "models" / "config.yaml"
    config.parent.mkdir()
    config.write_text("version: 3.1.0\npipeline:\n  name: pyannote.audio.pipelines.SpeakerDiarization\n")
    as_dict = {"pipeline": {"name": "pyannote.audio.pipelines.SpeakerDiarization"}}
    for checkpoint in (config, str(config), config.parent, as_dict, "pyannote/speaker-diarization-community-1"):
        assert isinstance(Pipeline.from_pretrained(checkpoint, token="x").cuda().cuda(0), Pipeline)
    assert isinstance(Pipeline.from_pretrained(tmp_path, subfolder="models"), Pipeline)
    config.write_text("pipeline:\n  name: pyannote.audio.pipelines.VoiceActivityDetection\n")
    for checkpoint in (config, "pyannote/voice-activity-detection"):
        with pytest.raises(ValueError, match="diarization only"):
            Pipeline.from_pretrained(checkpoint)
    with pytest.raises(FileNotFoundError):
        Pipeline.from_pretrained(tmp_path / "gone.yaml")


def test_a_list_gives_mappings_back_and_each_may_have_its_own_arguments(news):
    alone = {"audio": news, "uri": "alone", "pipeline_kwargs": {"num_speakers": 1}}
    (first, found), (second, joined) = Pipeline()([news, alone], preload=True)
    assert (first, found.labels()) == ({"audio": str(news), "uri": "news"}, LABELS)
    assert (second, joined.labels()) == (alone, LABELS[:1])
    assert Pipeline()(alone).labels() == LABELS[:1]


def test_a_name_with_a_space_can_be_written(file, bulletin, truth, tmp_path):
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True)
    bank.enroll("Anna Lee", cut(bulletin, truth[0]), sample_rate=RATE)
    output = Pipeline(speakers=bank)(file | {"uri": "six news"})
    for annotation in (output, output.speaker_diarization, output.exclusive_speaker_diarization, output.support()):
        with open(tmp_path / "a.rttm", "w") as rttm:
            annotation.write_rttm(rttm)
        assert ubmfast.read_rttm(tmp_path / "a.rttm")["six_news"][0].speaker == "Anna_Lee"
    assert "Anna Lee" in output.labels()
    assert "Anna_Lee" in output.to_lab()


def test_a_second_voice_is_in_the_diarization_and_not_in_the_exclusive_one():
    events = ubmfast.Turn(0, 5, "A"), ubmfast.Overlap(1, 2, "B"), ubmfast.Turn(5, 6, "C")
    voiceprints = {name: ubmfast.Voiceprint(np.full(16, 2.0), 1, "") for name in "AC"}
    output = Diarization.of(ubmfast.Result(events, 6, voiceprints), "talk", 16)
    assert list(output.speaker_diarization.get_overlap()) == [Segment(1, 2)]
    assert np.linalg.norm(output.speaker_embeddings, axis=1).tolist() == [1, 0, 1]
    assert output.rename_labels({"A": "Anna"}).exclusive_speaker_diarization.labels() == ["Anna", "C"]
    assert [[row["speaker"] for row in rows] for rows in output.serialize().values()] == [[*"ABC"], [*"AC"]]


def test_precise_reports_overlap_as_pyannote_does(bulletin, truth, campp):
    first, second = cut(bulletin, truth[0]), cut(bulletin, truth[1])
    talk = np.concatenate([first, second])
    talk[5 * RATE : 8 * RATE] += second[: 3 * RATE]
    pipeline = Pipeline.from_pretrained("pyannote/speaker-diarization-3.1", token="x", voice_model=campp)
    output = pipeline({"waveform": talk[None], "sample_rate": RATE})
    assert output.speaker_embeddings.shape == (2, campp.width)
    assert output.get_overlap().crop(Segment(5, 8)).duration() > 1
    assert not output.exclusive_speaker_diarization.get_overlap()


def test_whisperx_takes_precise(bulletin):
    model = ubmfast.load_voice_model()
    table, embeddings = DiarizationPipeline(preset="precise")(bulletin, num_speakers=3, return_embeddings=True)
    assert {speaker: len(vector) for speaker, vector in embeddings.items()} == dict.fromkeys(LABELS, model.width)
    assert (table.start[1:].to_numpy() >= table.end[:-1].to_numpy()).all()
    assert Pipeline("precise", overlap=False)({"waveform": np.zeros((1, 9)), "sample_rate": RATE}).labels() == []
