"""Receiving UDP, and MPEG-TS in RTP.

The socket is ours and not FFmpeg's, so that it stays open while a demuxer is replaced, and costs no thread and ring.
"""

import ipaddress
import select
import socket
import struct
import time
from collections.abc import Callable
from urllib.parse import parse_qsl, urlsplit

from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import TICK, Pieces, Splice

BUFFER = 4 << 20  # bytes asked of the kernel, which grants at most net.core.rmem_max
QUIET = 2.0  # seconds without a datagram after which the next may be from a sender that has started afresh
BUSY = 32  # datagrams in one read; with more, a nap might overflow the smallest usual buffer
MOST_EARLY = 8  # RTP packets that wait for an earlier one before it counts as lost
MPEG_TS, FIRST_DYNAMIC = 33, 96  # RTP's payload types
IP_ADD_SOURCE_MEMBERSHIP = 39  # Linux's number, which Python names only from 3.12


class BareRtpError(AudioError):
    """RTP whose type says what audio it holds, which FFmpeg's own RTP reader can then take."""


def _join(receiver: socket.socket, group: str, interface: str, sources: list[str]) -> None:
    if receiver.family == socket.AF_INET6:
        request = socket.inet_pton(socket.AF_INET6, group) + struct.pack("I", receiver.getsockname()[3])
        receiver.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
        return
    request = socket.inet_aton(group) + socket.inet_aton(interface)
    for source in sources:
        receiver.setsockopt(socket.IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP, request + socket.inet_aton(source))
    if not sources:
        receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)


def port_of(url: str) -> int:
    parts = urlsplit(url)
    if not (port := int(dict(parse_qsl(parts.query)).get("localport", parts.port or 0))):
        raise ValueError("no port")
    return port


def bind(url: str) -> tuple[socket.socket, Callable[[str], bool]]:
    """A socket for an address as FFmpeg writes it, and a test of whether a sender's datagrams are wanted."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    sources, blocked = ([*filter(None, options.get(key, "").split(","))] for key in ("sources", "block"))
    sources, blocked = ([str(socket.getaddrinfo(name, 0)[0][4][0]) for name in names] for names in (sources, blocked))
    port = port_of(url)
    family, _, _, _, address = socket.getaddrinfo(parts.hostname or "0.0.0.0", port, type=socket.SOCK_DGRAM)[0]
    host, receiver = ipaddress.ip_address(address[0]), socket.socket(family, socket.SOCK_DGRAM)
    try:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, int(options.get("buffer_size", BUFFER)))
        if host.is_multicast or options.get("reuse", "0") != "0":
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Bound to its group, a socket does not hear other groups on the same port.
        receiver.bind(address if host.is_multicast or host.is_loopback else (options.get("localaddr", ""), port))
        if host.is_multicast:
            _join(receiver, str(address[0]), options.get("localaddr", "0.0.0.0"), sources)
        receiver.setblocking(False)
    except BaseException:
        receiver.close()
        raise
    return receiver, lambda sender: sender not in blocked and (not sources or sender in sources)


class _RtpOrder:
    """Payloads in the order in which they were sent, each once."""

    def __init__(self) -> None:
        self._sender, self._next = b"", 0
        self._early: dict[int, bytes] = {}

    def take(self, packet: bytes) -> list[bytes]:
        number, start = int.from_bytes(packet[2:4]), 12 + 4 * (packet[0] & 15)
        if packet[0] & 0x10:  # an extension of the header
            start += 4 + 4 * int.from_bytes(packet[start + 2 : start + 4])
        ahead = (number - self._next + 0x8000) % 0x10000 - 0x8000
        if packet[8:12] != self._sender or abs(ahead) > 1000:
            self._sender, self._next, ahead = packet[8:12], number, 0
            self._early.clear()
        if ahead >= 0:
            self._early[self._next + ahead] = packet[start : len(packet) - packet[-1] * bool(packet[0] & 0x20)]
        if len(self._early) > MOST_EARLY:
            self._next = min(self._early)
        payloads = []
        while self._next in self._early:
            payloads.append(self._early.pop(self._next))
            self._next += 1
        return payloads


def _is_rtp(datagram: bytes) -> bool:
    return len(datagram) > 12 and datagram[0] >> 6 == 2


def receive(url: str, nap: float, explain: Callable[[str], object]) -> Pieces:
    """The bytes that come to an address, for ever. `explain` is told why datagrams cannot be used, if they cannot."""
    receiver, is_wanted = bind(url)
    says_rtp, order, poller = url[:3].lower() == "rtp", _RtpOrder(), select.poll()
    poller.register(receiver, select.POLLIN)
    heard_at, busy_until, is_rtp = None, 0.0, says_rtp
    with receiver:
        while True:
            if nap and time.monotonic() > busy_until:
                time.sleep(nap)
            payloads: list[bytes] = []
            n_datagrams, waited = 0, False
            while n_datagrams < 1024:
                try:
                    datagram, sender = receiver.recvfrom(65536)
                except BlockingIOError:
                    if n_datagrams or waited:
                        break
                    waited = True
                    poller.poll(1000 * TICK)
                    continue
                n_datagrams += 1
                if not datagram or not is_wanted(sender[0]):
                    continue
                if heard_at is None and not payloads:  # judged once, as a datagram cut from a stream may start anyhow
                    is_rtp = _is_rtp(datagram)
                if not is_rtp:
                    payloads.append(datagram)
                elif not _is_rtp(datagram) or 72 <= (kind := datagram[1] & 127) <= 76:  # the latter is RTCP
                    continue
                elif kind == MPEG_TS or (len(datagram) % 188 == 12 and datagram[12::188].strip(b"G") == b""):
                    payloads += order.take(datagram)
                elif kind < FIRST_DYNAMIC and says_rtp:
                    raise BareRtpError
                else:
                    explain(f"RTP of payload type {kind} arrives, which only its SDP file describes; give that instead")
            now = time.monotonic()
            busy_until = now + 60 if n_datagrams > BUSY else busy_until
            if payloads:
                heard_at = now
                yield b"".join(payloads)
            elif heard_at is not None and now - heard_at > QUIET:
                heard_at = None
                yield Splice(None)
            else:
                yield None
