"""The ways to give a bank its audio, and what it refuses."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from signals import RATE, cut, write_wav

import ubmfast
from ubmfast import Turn
from ubmfast.io.formats import FORMATS
from ubmfast.recordings import excerpts

NAMES = ["Anna Lee", "Ben", "Anna Lee", "Ben", "Anna Lee", "SPEAKER_02", "Anna Lee"]


@pytest.fixture
def bank(tmp_path):
    return ubmfast.SpeakerBank(tmp_path / "bank", create=True)


@pytest.fixture
def clips(tmp_path, bulletin, truth):
    return [write_wav(tmp_path / f"{index}.wav", cut(bulletin, turn)) for index, turn in enumerate(truth)]


def write_rttm(path, truth, names=NAMES):
    path.parent.mkdir(parents=True, exist_ok=True)
    turns = [Turn(turn.start, turn.end, name) for turn, name in zip(truth, names, strict=True)]
    path.write_text("".join(FORMATS["rttm"].lines(path.stem, turns)))
    return path


def named(cli, bank, *clips):
    return [line.split("\t")[1] for line in cli("identify", bank.path, *clips)[1].splitlines()]


def test_excerpts_are_the_very_samples(bulletin, monkeypatch):
    monkeypatch.setattr(excerpts, "LONGEST", 30.0)
    turns = [Turn(1, 2, "a"), Turn(2, 2.5, "b"), Turn(10, 45, "a"), Turn(50, 51, "a"), Turn(999, 1000, "c")]
    found = excerpts.excerpts(bulletin, RATE, turns)
    assert_array_equal(found["a"], np.concatenate([bulletin[RATE : 2 * RATE], bulletin[10 * RATE : 39 * RATE]]))
    assert (len(found["b"]), len(found["c"])) == (RATE // 2, 0)


def test_a_corrected_rttm_enrols_its_names(cli, bank, news, clips, truth, tmp_path):
    bank.enroll("Anna Lee", clips[6])
    before, rttm = bank["Anna Lee"].seconds, write_rttm(tmp_path / "news.rttm", truth)
    assert cli("enroll", bank.path, news, "--rttm", rttm)[0] == 0
    bank.refresh()
    assert list(bank) == ["Anna Lee", "Ben"]
    assert bank["Anna Lee"].seconds > before + 15
    assert cli("enroll", bank.path, "Cleo", news, rttm, "--speaker", "SPEAKER_02")[0] == 0
    assert named(cli, bank, clips[0], clips[1], clips[5]) == ["Anna Lee", "Ben", "Cleo"]


def test_what_two_say_at_once_is_left_out(bank, bulletin, truth):
    first = truth[0]
    turns = [Turn(first.start, first.end, "Anna"), Turn(first.start + 4, first.end, "Ben")]
    assert bank.enroll_all(bulletin, turns, sample_rate=RATE) == ["Anna"]
    assert 2.5 < bank["Anna"].seconds <= 4.1


def test_a_folder_of_recordings_with_their_turns(cli, bank, bulletin, truth, tmp_path):
    for name in ("2026/news", "unlabelled"):
        write_wav(tmp_path / "in" / f"{name}.wav", bulletin)
    write_rttm(tmp_path / "turns" / "2026" / "news.rttm", truth)
    assert bank.enroll_all(tmp_path / "in", tmp_path / "turns") == ["Anna_Lee", "Ben"]
    write_rttm(tmp_path / "turns" / "lost.rttm", truth)
    assert "has no recording lost" in cli("enroll", bank.path, tmp_path / "in", "--rttm", tmp_path / "turns")[2]


def test_a_time_range(cli, bank, news, clips, truth):
    start, end = truth[1].start, truth[1].end
    assert cli("enroll", bank.path, "Ben", news, "--from", f"0:{start}", "--to", end)[0] == 0
    assert named(cli, bank, clips[1], clips[0]) == ["Ben", "unknown"]
    with pytest.raises(SystemExit):
        cli("enroll", bank.path, "Ben", news, "--from", "1,5")


def test_folders_of_people(cli, bank, clips, bulletin, truth, tmp_path):
    for name, index in {"Anna Lee/monday": 0, "Anna Lee/old/friday": 2, "Ben": 1}.items():
        write_wav(tmp_path / "people" / f"{name}.wav", cut(bulletin, truth[index]))
    assert cli("enroll", bank.path, tmp_path / "people")[0] == 0
    assert named(cli, bank, clips[0], clips[1]) == ["Anna Lee", "Ben"]
    bank.refresh()
    once = bank["Anna Lee"].seconds
    bank.enroll("Anna Lee", tmp_path / "people" / "Anna Lee")
    assert bank["Anna Lee"].seconds == pytest.approx(2 * once)


def test_several_people_or_someone_else_are_refused_unless_forced(cli, bank, news, clips):
    bank.enroll("Anna", clips[0])
    stored = bank.path.read_bytes()
    for arguments, message in [
        (["Zoe", news], "news.wav: several people speak"),
        (["Anna", clips[1]], "1.wav: does not sound like Anna"),
        (["Zoe", clips[0], clips[2], clips[1]], "1.wav: does not sound like the rest of Zoe"),
    ]:
        status, _, err = cli("enroll", bank.path, *arguments)
        assert (status, bank.path.read_bytes()) == (1, stored)
        assert message in err
        assert cli("enroll", bank.path, *arguments, "--force")[0] == 0
        bank.path.write_bytes(stored)
    with pytest.raises(ValueError, match="does not sound like"):
        bank.enroll("Anna", ubmfast.voiceprint(clips[1]))
    bank.enroll("Anna", io.BytesIO(clips[2].read_bytes()))  # which can be read only once


def test_one_wrong_name_in_an_rttm_enrols_nobody(bank, news, truth, tmp_path):
    with pytest.raises(ValueError, match="the turns of Ben: several people"):
        bank.enroll_all(news, write_rttm(tmp_path / "news.rttm", truth, ["Ben", *NAMES[1:]]))
    assert not bank.path.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NEWS", "give a name and its audio"),
        ("NEWS NEWS", "give the person's name before it"),
        ("Ben NEWS NEWS --from 3", "for one recording"),
        ("Ben NEWS --from 9 --to 3", "end after its start"),
        ("Ben NEWS --from 1:00:00", "ends before 3600 s"),
        ("NEWS RTTM --from 3", "or one recording"),
        ("NEWS RTTM --speaker Ben", "needs the NAME"),
        ("Zoe NEWS RTTM", "no speech of Zoe"),
    ],
)
def test_mistakes(cli, bank, news, truth, tmp_path, arguments, message):
    files = {"NEWS": news, "RTTM": write_rttm(tmp_path / "news.rttm", truth)}
    status, _, err = cli("enroll", bank.path, *(files.get(word, word) for word in arguments.split()))
    assert (status, bank.path.exists()) == (1, False)
    assert message in err


def test_merging(cli, bank, clips):
    bank.enroll("Anna", clips[0])
    bank.enroll("Ana", clips[2])
    total = bank["Anna"].seconds + bank["Ana"].seconds
    assert cli("speakers", bank.path, "--merge", "Ana", "Anna") == (0, "", "")
    assert cli("speakers", bank.path)[1] == f"Anna\t{total:.1f}\n"


def test_the_commands_take_precise(cli, bank, news, clips, campp, tmp_path):
    precise = "--voice-model", campp.path
    assert cli("enroll", bank.path, "Ben", clips[1], *precise)[0] == 0
    assert "does not sound like Ben" in cli("enroll", bank.path, "Ben", clips[2], *precise)[2]
    assert "several people" in cli("enroll", bank.path, "Zoe", news, "--to", 28, *precise)[2]
    assert named(cli, bank, clips[3], clips[2], *precise) == ["Ben", "unknown"]
    (tmp_path / "a.json").write_text('[{"start": 18, "end": 19, "text": "Well, yes."}]')
    assert '"Ben"' in cli("label", tmp_path / "a.json", news, "--speakers", bank.path, *precise)[1]
