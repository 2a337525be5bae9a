"""The server's configuration file."""

import re

import pytest

from ubmfast.serve.config import read

GOOD = 'data = "kept"\n[feeds.radio1]\nurl = "udp://127.0.0.1:5000"\n'
TOKEN = 'token = "0123456789abcdef"\n'


@pytest.fixture
def parse(tmp_path):
    def parse(text, listen=None):
        (tmp_path / "box.toml").write_bytes(text.encode())
        return read(tmp_path / "box.toml", listen)

    return parse


def test_defaults_are_safe_and_paths_start_at_the_file(parse, tmp_path):
    config = parse(GOOD + '[feeds.studio]\nurl = "studio.sdp"\ndead_air = 4\n[defaults]\ndead_air = 20')
    assert (config.listen, config.token) == (("127.0.0.1", 8470), None)
    assert (config.data, config.bank) == (tmp_path / "kept", tmp_path / "kept/speakers.bank")
    assert [(feed.url, feed.dead_air) for feed in config.feeds.values()] == [
        ("udp://127.0.0.1:5000", 20),
        (str(tmp_path / "studio.sdp"), 4),
    ]
    assert parse(GOOD).feeds["radio1"].dead_air == 10


def test_a_file_from_notepad_reads_the_same(parse):
    assert parse("\ufeff" + GOOD.replace("\n", "\r\n").replace(':5000"', ':5000 "')) == parse(GOOD)


@pytest.mark.parametrize("listen", ["0.0.0.0:8470", "[::]:8470", "192.0.2.1:80", "box.example:8470", "0:8470"])
def test_only_loopback_goes_without_a_token(parse, listen):
    for text, option in ((f'listen = "{listen}"\n{GOOD}', None), (GOOD, listen)):
        with pytest.raises(ValueError, match=r"listen: other machines could reach .* set a token"):
            parse(text, option)
        assert parse(TOKEN + text, option).token == "0123456789abcdef"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "dead_aire = 5", "feeds.radio1.dead_aire: no such key; did you mean dead_air?"),
        (GOOD + 'dead_air = "10 s"', "feeds.radio1.dead_air: must be a number from 0 to 86400"),
        (GOOD + "dead_air = nan", "feeds.radio1.dead_air: must be a number"),
        (GOOD + "silence_level = 50", "feeds.radio1.silence_level: must be a number from -96 to -10"),
        (GOOD + "track = 1.5", "feeds.radio1.track: must be a whole number"),
        (GOOD + "program = true", "feeds.radio1.program: must be a number, or a name"),
        (GOOD + 'preset = "best"', "feeds.radio1.preset: choose from broadcast"),
        (GOOD + 'raw = "s16le"', "feeds.radio1.rate: is missing"),
        (GOOD + "rate = 48000", "feeds.radio1.rate: is only for raw PCM"),
        (GOOD + TOKEN, "feeds.radio1.token: belongs at the top of the file"),
        (GOOD + "[feeds.radio2]", "feeds.radio2.url: is missing"),
        (GOOD + '[feeds."../x"]', "feeds.'../x': a feed's name takes"),
        (GOOD + '[defaults]\nurl = "x"', "defaults.url: belongs under [feeds.NAME]"),
        (GOOD + "[feeds.radio1]", "not valid TOML: Cannot declare ('feeds', 'radio1') twice (at"),
        ("data =\xa0'x'", "not valid TOML: Invalid value (at line 1, column 7); retype its curly quotes or no-break"),
        (GOOD.replace(".radio1", ""), "feeds.url: must be a table"),
        (GOOD.replace("feeds", "feed"), "feed: no such key; did you mean feeds?"),
        (GOOD.replace('data = "kept"', ""), "data: is missing"),
        ('token = "secret"\n' + GOOD, "token: needs at least 16"),
        ('listen = "8470"\n' + GOOD, "listen: give a host and a port"),
        ('timezone = "Europe"\n' + GOOD, "timezone: no such zone"),
    ],
)
def test_a_mistake_names_its_key(parse, text, message):
    with pytest.raises(ValueError, match=re.escape(f"box.toml: {message}")) as caught:
        parse(text)
    assert "secret" not in str(caught.value).rpartition("box.toml")[2]
