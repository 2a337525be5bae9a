"""Recordings over HTTP, playlists, certificates and secrets."""

import shutil
import socket
import ssl
import subprocess
import sys

import pytest
from senders import Studio, free_port, is_bound, rising, wait_for

import ubmfast
from ubmfast.audio.datagrams import _RtpOrder
from ubmfast.audio.names import shown
from ubmfast.audio.receiver import Receiver
from ubmfast.audio.source import Selection

HLS = "-f", "hls", "-hls_time", 2, "-hls_playlist_type", "vod"


@pytest.fixture
def studio(tmp_path):
    with Studio(tmp_path) as studio:
        yield studio


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two for localhost, each with its server's context."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program, to make a certificate")
    found = []
    for name in ("ours", "theirs"):
        certificate, key = (folder := tmp_path_factory.mktemp(name)) / "certificate.pem", folder / "key.pem"
        request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=DNS:localhost"
        subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        found.append((certificate, context))
    return found


@pytest.fixture
def tls(certificates, monkeypatch):
    """The contexts of a server that is trusted, and of one that is not."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates[0][0]))
    return [context for _, context in certificates]


def hear_to_the_end(studio, url, *selection):
    ear = studio.listen(url, *selection)
    studio.thread.join(45)
    assert not studio.thread.is_alive()
    return ear


def assert_heard_once(ear, seconds=6, start=0):
    assert (ear.notices, ear.seconds) == ([], pytest.approx(seconds, abs=0.15))
    assert abs(ear.offsets() - start).max() < 0.1


def sending(opening, data):
    return lambda request: request.wfile.write(opening + b"\r\n\r\n" + data)


@pytest.mark.parametrize("suffix", ["mp3", "ts", "wav", "m4a", "opus"])
def test_a_recording_is_read_once_with_no_length_or_no_range(studio, suffix):
    data = studio.encode(*rising(6), f"a.{suffix}").read_bytes()
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked", b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)
    for server in (studio.serve(), studio.serve(sending(b"HTTP/1.0 200 OK", data)), studio.serve(sending(*chunked))):
        assert_heard_once(hear_to_the_end(studio, f"{server.url}/a.{suffix}"))
        assert ubmfast.segment(f"{server.url}/a.{suffix}").duration == pytest.approx(6, abs=0.15)


def test_a_download_that_is_cut_short_is_an_error(studio):
    data = studio.encode(*rising(6), "a.mp3").read_bytes()
    server = studio.serve(sending(b"HTTP/1.0 200 OK\r\nContent-Length: %d" % (2 * len(data)), data))
    with pytest.raises(ubmfast.AudioError, match="the connection was cut"):
        ubmfast.segment(server.url)


def test_shoutcast_is_a_feed_and_has_no_end(studio):
    server = studio.serve(sending(b"ICY 200 OK\r\nicy-name: Radio", studio.encode(*rising(6), "a.mp3").read_bytes()))
    assert studio.listen(f"{server.url}/;").notice("disconnected").time == pytest.approx(6, abs=0.15)
    with pytest.raises(ValueError, match="has no end"):
        ubmfast.segment(server.url)


def encrypt(studio, key_url="a.key"):
    (studio.folder / "a.key").write_bytes(bytes(range(16)))
    (studio.folder / "info").write_text(f"{key_url}\na.key\n")
    return "-hls_key_info_file", "info"


@pytest.mark.parametrize("kind", ["mp4", "one file", "encrypted"])
def test_hls_of_each_kind_behind_a_redirection(studio, kind):
    options = {"mp4": ["-hls_segment_type", "fmp4"], "one file": ["-hls_flags", "single_file"]}.get(kind)
    studio.encode(*rising(6), *HLS, *(options or encrypt(studio)), "a.m3u8")
    door = studio.serve(sending(f"HTTP/1.0 302 Found\r\nLocation: {studio.serve().url}/a.m3u8".encode(), b""))
    assert_heard_once(hear_to_the_end(studio, f"{door.url}/listen"))


def test_a_recorded_playlist_may_lack_a_segment_but_not_its_end(studio):
    studio.encode(*rising(8), *HLS, "a.m3u8")
    (studio.folder / "a1.ts").unlink()
    ear = hear_to_the_end(studio, url := f"{studio.serve().url}/a.m3u8")
    assert (ear.kinds, ear.notices[0].seconds) == (["gap"], pytest.approx(2, abs=0.1))
    ear.assert_true_times()
    for name in ("a3.ts", "a4.ts"):
        (studio.folder / name).unlink(missing_ok=True)
    with pytest.raises(ubmfast.AudioError, match=r"404|last segment"):
        ubmfast.segment(url)


def test_a_recording_over_rtmp_is_read_once(studio):
    url = f"rtmp://127.0.0.1:{(port := free_port())}/vod/a"
    studio.ffmpeg("-re", *rising(), "-t", 3, "-c:a", "aac", "-f", "flv", "-listen", 1, url)
    wait_for(lambda: is_bound(port, "tcp"))
    assert_heard_once(hear_to_the_end(studio, url), 3)


def test_hls_of_bare_aac_keeps_its_clock(studio):
    studio.encode(*rising(6), "-f", "segment", "-segment_list", "a.m3u8", "-segment_time", 2, "%d.aac")
    for path in studio.folder.glob("*.aac"):
        stamp = b"com.apple.streaming.transportStreamTimestamp\0" + (90_000 * (500 + 2 * int(path.stem))).to_bytes(8)
        path.write_bytes(b"ID3\4\0\0\0\0\0\x3fPRIV\0\0\0\x35\0\0" + stamp + path.read_bytes())
    result = ubmfast.segment(f"{studio.serve().url}/a.m3u8")
    assert (result.notices, result.clock.stamp(1)) == ((), {"source_time": 501})


@pytest.mark.parametrize(
    ("variants", "track", "fetched", "start"),
    [
        ("v:0,a:0,name:large v:1,a:1,name:small", None, "small", 20),
        ("v:0,a:0,name:large a:1,name:sound", None, "sound", 20),
        ("v:0,agroup:g,name:large a:0,agroup:g,name:en a:1,agroup:g,default:yes,name:cy", None, "cy", 20),
        ("v:0,agroup:g,name:large a:0,agroup:g,name:en a:1,agroup:g,default:yes,name:cy", 1, "en", 0),
    ],
)
def test_of_a_master_playlist_only_what_the_audio_needs_is_fetched(studio, variants, track, fetched, start):
    inputs = "-f", "lavfi", "-i", "color=s=32x32:r=5:d=6", *rising(6), *rising(6, 20)
    streams = *["-map", 0] * variants.count("v:"), "-map", 1, "-map", 2, "-g", 5, "-b:v:0", "900k", "-b:v:1", "90k"
    studio.encode(*inputs, *streams, *HLS, "-var_stream_map", variants, "-master_pl_name", "all.m3u8", "%v.m3u8")
    ear = hear_to_the_end(studio, f"{(server := studio.serve()).url}/all.m3u8", Selection(track=track))
    assert ear.offsets()[0] == pytest.approx(start, abs=0.5)
    assert {path[1:].rpartition(".")[0].rstrip("0123") for path in server.requests} == {"all", fetched}
    assert len(server.requests) == len({*server.requests})


@pytest.mark.parametrize("elsewhere", ["segments", "key", "redirection", "variant"])
def test_every_certificate_is_checked(studio, tls, elsewhere):
    ours = studio.serve(tls=tls[0]).url
    for context in tls:
        other, url = studio.serve(tls=context), f"{ours}/a.m3u8"
        options = {"segments": ("-hls_base_url", f"{other.url}/"), "key": encrypt(studio, f"{other.url}/a.key")}
        studio.encode(*rising(6), *HLS, *options.get(elsewhere, ()), "a.m3u8")
        if elsewhere == "redirection":
            url = studio.serve(sending(f"HTTP/1.0 302 Found\r\nLocation: {other.url}/a.m3u8".encode(), b""), tls[0]).url
        elif elsewhere == "variant":
            (studio.folder / "b.m3u8").write_text(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{other.url}/a.m3u8\n")
            url = f"{ours}/b.m3u8"
        if context is tls[0]:
            assert ubmfast.segment(url).duration == pytest.approx(6, abs=0.1)
        else:
            with pytest.raises(ubmfast.AudioError, match="certificate is not trusted"):
                ubmfast.segment(url)
        assert bool(other.requests) == (context is tls[0])


@pytest.mark.parametrize("scheme", ["rtmps", "rtsps"])
def test_ffmpegs_own_protocols_speak_only_to_a_trusted_server(studio, tls, scheme):
    for context, host, is_trusted in [
        (tls[0], "localhost", True),
        (tls[1], "localhost", False),
        (tls[0], "127.0.0.1", False),
    ]:
        server = studio.enter_context(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(45)
        ear = studio.listen(f"{scheme}://{host}:{server.getsockname()[1]}/live/key", patient=True)
        try:
            with context.wrap_socket(server.accept()[0], server_side=True) as connection:
                said = connection.recv(1)
        except (ssl.SSLError, ConnectionError):
            said = b""
        server.close()
        assert bool(said) == is_trusted, host
        ear.notice("disconnected")


def test_a_password_goes_to_its_own_server_alone(studio):
    seen = []
    other = studio.serve(lambda request: seen.append(request.headers["Authorization"]))
    studio.encode(*rising(6), *HLS, "-hls_base_url", f"{other.url}/", "a.m3u8")
    refuse = sending(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="r"', b"")
    server = studio.serve(lambda request: request.headers["Authorization"] != "Basic bWU6c0BjcmV0" and refuse(request))
    assert_heard_once(hear_to_the_end(studio, f"http://me:s%40cret@127.0.0.1:{server.server_port}/a.m3u8"))
    assert set(seen) == {None}


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("rtsp://me:secret@{host}/a", "refused"),
        ("rtmp://{host}/live/secret", "refused"),
        ("http://me:se/cr?et@secret@{host}/a?token=secret", "not an HTTP address"),
        ("http://me:secret@{host}/a;key=secret#secret", "refused"),
        ("http://{host}/live/me/secret/index.m3u8", "/.../index.m3u8"),
        ("srt://{host}?passphrase=secret", "| ubmfast segment -"),
        ("srt://{host}?passphrase=secret --bad srt://{host}?passphrase=secret", "unrecognized"),
        ("udp://127.0.0.1?secret", "no port"),
    ],
)
def test_no_message_holds_a_secret(address, said):
    arguments = address.format(host=f"127.0.0.1:{free_port()}").split()
    run = subprocess.run(
        [sys.executable, "-m", "ubmfast", "segment", *arguments], capture_output=True, text=True, timeout=45
    )
    assert run.returncode
    assert said in run.stderr
    assert "secret" not in run.stdout + run.stderr


def test_the_way_round_for_srt_works_and_keeps_the_programmes(studio):
    url = f"srt://127.0.0.1:{(port := free_port())}?passphrase=0123456789"
    with pytest.raises(ValueError, match="pipe it in") as refusal:
        Receiver(url)
    command = str(refusal.value).partition("pipe it in: ")[2].partition(" |")[0].replace("ADDRESS", url)
    studio.ffmpeg("-readrate", 4, *rising(), "-mpegts_service_id", 7, "-f", "mpegts", f"{url}&mode=listener")
    wait_for(lambda: is_bound(port))
    pipe = studio.folder / "pipe"
    subprocess.run(["mkfifo", pipe], check=True)
    studio.ffmpeg(*command.split()[1:-1], pipe)
    studio.listen(pipe, Selection(7)).hear(3)


@pytest.mark.parametrize("name", ["a.m3u", "a.pls", "a.sdp"])
def test_a_feeds_file_opens_the_network_only_when_it_is_named_alone(studio, cli, news, name):
    server, port = studio.serve(), free_port()
    description = f"v=0\nc=IN IP4 127.0.0.1\nm=audio {port} RTP/AVP 10\n"
    text = {"a.m3u": f"#EXTM3U\n{server.url}\n", "a.pls": f"[playlist]\nFile1={server.url}\n", "a.sdp": description}[
        name
    ]
    for each in (name, "disguised.mp3"):
        (studio.folder / each).write_text(text)
    status, out, err = cli("segment", studio.folder, "-q")
    assert (status, "news" in out, err.count("\n"), "disguised.mp3: cannot be read" in err) == (1, True, 1, True)
    assert "on it alone, live" in cli("segment", news, studio.folder / name)[2]
    assert server.requests == []


@pytest.mark.parametrize(
    "text", ["#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n", "#EXTM3U\n{url}\n"]
)
def test_a_playlist_from_the_network_opens_no_file(studio, news, text):
    (studio.folder / "list").write_text(text.format(url=news.as_uri()))
    with pytest.raises(ValueError, match=r"not an HTTP address|not built in"):
        ubmfast.segment(f"{studio.serve().url}/list")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("udp://@239.0.0.1:5000?sources=a", "udp://239.0.0.1:5000"),
        ("https://[::1]:8/a/b.m3u8?user=a@b&token=c", "https://[::1]:8/.../b.m3u8"),
        ("rtmp://host/live/key swfUrl=x", "rtmp://host/live"),
    ],
)
def test_an_address_as_it_is_shown(url, expected):
    assert shown(url) == expected


def test_rtp_packets_are_put_in_order_and_heard_once():
    order, sent = _RtpOrder(), [65534, 0, 65535, 0, 1, 65535, *range(3, 14), 2]
    packets = (b"\x80\x21" + number.to_bytes(2) + b"timessrc" + b"%d" % number for number in sent)
    assert [int(payload) for packet in packets for payload in order.take(packet)] == [65534, 65535, 0, 1, *range(3, 14)]
