"""Feeds from real senders, at real-time pace. The scenarios run side by side."""

import re
import socket
import threading
import time
from functools import partial

import pytest
from senders import Ear, free_port, is_bound, rising, side_by_side, wait_for

from ubmfast.audio.source import Selection

SCENARIOS = {}
MP3 = "-b:a", "64k", "-content_type", "audio/mpeg", "-f", "mp3"
OGG = "-c:a", "libopus", "-b:a", "64k", "-content_type", "audio/ogg", "-f", "ogg"


def scenario(**cases):
    """Registers a function of a `Studio`, once for each named set of further arguments."""

    def register(function):
        for case, args in (cases or {"": ()}).items():
            SCENARIOS[f"{function.__name__} {case}".strip()] = partial(lambda a, studio: function(studio, *a), args)
        return function

    return register


def live_hls(studio, seconds, *options, start=0):
    return studio.ffmpeg("-re", *rising(start=start), "-f", "hls", "-hls_time", seconds, *options, "live.m3u8")


def udp(studio, *selections, scheme="udp", **options):
    url = f"{scheme}://127.0.0.1:{(port := free_port())}"
    ears = studio.listen(url, *selections, **options)
    wait_for(lambda: is_bound(port))
    return url, ears


@scenario(long=(6,), short=(1,), mp4=(2, "-hls_segment_type", "fmp4"))
def live_hls_is_heard_once(studio, seconds, *options):
    live_hls(studio, seconds, *options)
    wait_for((studio.folder / "live.m3u8").exists)
    ear = studio.listen(f"{studio.serve().url}/live.m3u8")
    ear.hear(17)
    ear.assert_true_times()
    assert ear.notices == []


@scenario(briefly=(3, 10), beyond_its_playlist=(9, 3))
def hls_stays_with_its_source_when_the_server_fails(studio, outage, n_listed):
    live_hls(studio, 1, "-hls_list_size", n_listed)
    wait_for((studio.folder / "live.m3u8").exists)
    ear = studio.listen(f"{(server := studio.serve()).url}/live.m3u8")
    ear.hear(3)
    server.answer = lambda request: request.send_error(503) or True
    assert "503" in ear.notice("disconnected").detail
    time.sleep(outage)
    server.answer = lambda request: False
    lost = ear.notice("reconnected").seconds
    ear.hear(3)
    ear.assert_true_times()
    assert lost > 3 if n_listed == 3 else lost == 0


@scenario()
def hls_is_followed_when_its_encoder_starts_again(studio):
    encoder = live_hls(studio, 1)
    wait_for((studio.folder / "live.m3u8").exists)
    ear = studio.listen(f"{studio.serve().url}/live.m3u8")
    ear.hear(8)
    encoder.kill()
    live_hls(studio, 1, start=60)
    wait_for(lambda: time.sleep(1) or ear.offsets(ear.seconds - 2).max(initial=0) > 30)
    assert "jump" in ear.kinds


@scenario(mp3=(MP3,), ogg=(OGG,))
def the_burst_that_icecast_sends_again_is_heard_once(studio, encoding):
    relay = studio.relay(studio.icecast("live", *encoding))
    ear = studio.listen(f"http://127.0.0.1:{relay.port}/live", patient=True)
    ear.hear(7)
    ear.notices.clear()
    relay.n_cuts += 1
    assert ear.notice("reconnected").seconds == 0
    ear.hear(3)
    ear.assert_true_times()


@scenario()
def an_outage_longer_than_the_burst_counts_by_the_wall_clock(studio):
    relay = studio.relay(studio.icecast("live", *MP3, burst=24000))  # 3 s
    ear = studio.listen(f"http://127.0.0.1:{relay.port}/live", patient=True)
    ear.hear(6)
    ear.notices.clear()
    relay.down = True
    time.sleep(6)
    relay.down = False
    assert ear.notice("reconnected").seconds > 2
    ear.hear(2)
    ear.assert_true_times(1.5)


@scenario()
def a_stalled_feed_catches_up(studio):
    relay = studio.relay(studio.icecast("live", *MP3))
    ear = studio.listen(f"http://127.0.0.1:{relay.port}/live", patient=True)
    ear.hear(3)
    ear.notices.clear()
    relay.stalled = True
    ear.notice("disconnected")
    relay.stalled = False
    ear.hear(7)
    ear.assert_true_times()
    assert [(notice.kind, notice.seconds) for notice in ear.notices] == [("disconnected", 0), ("reconnected", 0)]


@scenario()
def a_stations_playlists_lead_to_its_stream(studio):
    url = f"http://127.0.0.1:{studio.icecast('live', *MP3)}/live"
    dead = f"{studio.serve().url}/gone"
    (studio.folder / "a.pls").write_bytes(
        f"[playlist]\r\nFile1={dead}\r\nTitle1=Caf\xe9\r\nFile2={url}".encode("latin-1")
    )
    (studio.folder / "a.M3U").write_bytes(f"\ufeff#EXTM3U\n#EXTINF:-1,Radio\n{url}\n".encode())
    names = f"{url}.m3u", f"{studio.serve().url}/a.pls", studio.folder / "a.pls", studio.folder / "a.M3U"
    for ear in [studio.listen(name, patient=True) for name in names]:
        ear.hear(2)
        ear.assert_true_times()


@scenario(udp=("udp", "mpegts"), rtp=("rtp", "rtp_mpegts"), mp3=("udp", "mp3"))
def a_sender_that_returns_is_heard_at_once(studio, scheme, muxer):
    url, ear = udp(studio, scheme=scheme)
    studio.encode("-re", *rising(4), "-f", muxer, url)
    ear.notices.clear()
    outage = ear.notice("disconnected")
    studio.ffmpeg("-re", *rising(), "-f", muxer, url)  # the very same packets again
    back = ear.notice("reconnected")
    ear.hear(3)
    resumed = back.time + back.seconds
    assert back.seconds > 4
    assert ear.offsets(resumed)[0] + resumed == pytest.approx(0, abs=0.2)
    ear.assert_kept_to_wall_clock(outage)


@scenario(pid=("-streamid", "0:0x201"), codec=("-c:a", "aac"), tracks=("-map", "0", "-map", "0"))
def a_live_run_follows_a_change(studio, *change):
    before = studio.encode(*rising(3), "-output_ts_offset", 1, "a.ts").read_bytes()
    after = studio.encode(*rising(5, 3), *change, "-output_ts_offset", 4, "b.ts").read_bytes()
    (studio.folder / "both").write_bytes(before + after)
    url, ear = udp(studio, batch=0.1)
    studio.ffmpeg("-re", "-f", "u8", "-ar", 47000, "-i", "both", "-c", "copy", "-f", "u8", url)  # byte for byte
    wait_for(lambda: ear.heard > 7.5)
    ear.assert_true_times()


def multiplex(studio, url, *, first_lasts=120, reverse=False):
    programmes = ["program_num=7:title=Talk:st=0", "program_num=9:title=Radio 9:st=1"][:: -1 if reverse else 1]
    inputs = "-re", *rising(first_lasts), "-re", *rising(start=50), "-map", 0, "-map", 1
    return studio.ffmpeg(*inputs, "-program", programmes[0], "-program", programmes[1], "-f", "mpegts", url)


@scenario()
def programmes_share_a_socket_and_one_may_die(studio):
    url, (talk, radio, typo) = udp(studio, Selection(7), Selection("radio 9"), Selection("Rodeo"), batch=0.1)
    multiplex(studio, url, first_lasts=3)
    assert "no audio of programme 7" in talk.notice("no_audio").detail
    assert "no programme Rodeo; it has 7 (Talk), 9 (Radio 9)" in typo.notice("no_audio").detail
    studio.receiver.listen(late := Ear(), Selection(9))
    studio.receiver.drop(talk.subscription)
    late.hear(2)
    radio.assert_true_times()
    assert (radio.offsets()[0], talk.heard) == (pytest.approx(50, abs=0.1), pytest.approx(3, abs=0.3))
    assert not {"gap", "corrupt", "no_audio"} & {*radio.kinds}


@scenario()
def the_station_stays_the_same_on_reconnecting(studio):
    url, ear = udp(studio)
    sender = multiplex(studio, url, reverse=True)
    ear.hear(2)
    assert "programme 7 (Talk); there is also 9 (Radio 9)" in ear.notice("program").detail
    ear.notices.clear()
    sender.kill()
    ear.notice("disconnected")
    multiplex(studio, url)
    ear.hear(3)
    assert ear.offsets().max() < 1


@scenario()
def rtp_that_needs_its_description_says_so(studio):
    url, ear = udp(studio, scheme="rtp")
    studio.ffmpeg("-re", *rising(), "-c:a", "pcm_s24be", "-f", "rtp", url)
    assert "SDP file" in ear.notice("no_audio").detail


@scenario()
def bytes_that_are_no_audio_are_reported_and_audio_after_them_is_heard(studio):
    url, ear = udp(studio)
    sender = studio.ffmpeg("-re", "-f", "lavfi", "-i", "color=s=32x32", "-f", "mpegts", url)
    assert "no audio track" in ear.notice("no_audio").detail
    sender.kill()
    studio.ffmpeg("-re", *rising(), "-f", "adts", url)
    ear.hear(2)


@scenario(mp2=("mp2",), alaw=("pcm_alaw", "-ar", 8000))
def rtp_of_a_fixed_type_needs_no_description(studio, *codec):
    url, ear = udp(studio, scheme="rtp")
    studio.ffmpeg("-re", *rising(), "-c:a", *codec, "-f", "rtp", url)
    ear.hear(3)
    ear.assert_true_times()


def description(port, bits, address="127.0.0.1"):
    """As an AES67 device writes one."""
    lines = f"""v=0
        o=- 1 1 IN IP4 127.0.0.1
        s=Studio 1
        c=IN IP4 {address}
        t=0 0
        m=audio {port} RTP/AVP 97
        a=rtpmap:97 L{bits}/48000/2
        a=recvonly
        a=ptime:1
        a=ts-refclk:ptp=IEEE1588-2008:00-1D-C1-FF-FE-00-00-01:0
        a=mediaclk:direct=0"""
    return "".join(f"{line.strip()}\r\n" for line in lines.splitlines())


def send_pcm(studio, port, bits):
    return studio.ffmpeg("-re", *rising(), "-ac", 2, "-c:a", f"pcm_s{bits}be", "-f", "rtp", f"rtp://127.0.0.1:{port}")


@scenario(l16=(16,), l24=(24,))
def aes67_is_read_from_its_description(studio, bits):
    (studio.folder / "a.sdp").write_text(description(port := free_port(), bits))
    ear = studio.listen(studio.folder / "a.sdp")
    sender = send_pcm(studio, port, bits)
    ear.hear(3)
    ear.assert_true_times()
    ear.notices.clear()
    sender.kill()
    outage = ear.notice("disconnected")
    send_pcm(studio, port, bits)
    ear.hear(3)
    ear.assert_kept_to_wall_clock(outage)


@scenario()
def multicast_is_joined_and_a_cancelled_receiver_lets_go(studio):
    url = f"udp://239.255.7.7:{(port := free_port())}?localaddr=127.0.0.1"
    ear = studio.listen(url)
    studio.ffmpeg("-re", *rising(), "-f", "mpegts", f"{url}&ttl=0&localport={free_port()}")
    ear.hear(2)
    studio.receiver.cancel()
    studio.thread.join(20)
    assert not studio.thread.is_alive()
    assert not is_bound(port)


@scenario()
def rtmp(studio):
    url = f"rtmp://127.0.0.1:{(port := free_port())}/live/key"
    studio.ffmpeg("-re", *rising(), "-c:a", "aac", "-f", "flv", "-listen", 1, url)
    wait_for(lambda: is_bound(port, "tcp"))
    ear = studio.listen(url)
    ear.hear(4)
    ear.assert_true_times()


def answer_rtsp(studio, listener):
    """ffmpeg serves no RTSP, so this does the talking, with a password, and has ffmpeg send the RTP over UDP."""
    with listener.accept()[0] as connection, connection.makefile("rw", newline="") as talk:
        while request := "".join(iter(lambda: talk.readline().strip() + "\n", "\n")):
            status, headers, body = "200 OK", "Session: 1\r\n", ""
            if "Basic bWU6c2VjcmV0" not in request:
                status, headers = "401 Unauthorized", 'WWW-Authenticate: Basic realm="studio"\r\n'
            elif request.startswith("DESCRIBE"):
                body = description(0, 16)
            elif request.startswith("SETUP") and (ports := re.search(r"client_port=(\d+)-\d+", request)):
                headers += f"Transport: RTP/AVP;unicast;{ports[0]}\r\n"
            elif request.startswith("SETUP"):
                status = "461 Unsupported Transport"
            elif request.startswith("PLAY"):
                send_pcm(studio, ports[1], 16)
            number = re.search(r"CSeq: \d+", request)[0]
            talk.write(f"RTSP/1.0 {status}\r\n{number}\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}")
            talk.flush()
            if request.startswith("TEARDOWN"):
                return


@scenario()
def rtsp(studio):
    listener = studio.enter_context(socket.create_server(("127.0.0.1", 0)))
    threading.Thread(target=answer_rtsp, args=(studio, listener), daemon=True).start()
    ear = studio.listen(f"rtsp://me:secret@127.0.0.1:{listener.getsockname()[1]}/studio")
    ear.hear(4)
    ear.assert_true_times()


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    yield from side_by_side(request, tmp_path_factory)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_feed(scenario, outcomes):
    outcomes[scenario].result()
