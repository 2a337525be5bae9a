"""Fetching over HTTP. FFmpeg would check the certificate of the first address only, not of those that it leads to."""

import http.client
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import READ_SIZE

TIMEOUT = 15.0  # seconds for which a server may send nothing


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> Any:
        if self.fp.peek(4).startswith(b"ICY 200"):  # SHOUTcast's own status line
            self.fp.readline(1024)
            return "HTTP/1.0", 200, "OK"
        return super()._read_status()  # type: ignore[misc]


class _Connection(http.client.HTTPConnection):
    response_class = _Response


class _Handler(urllib.request.HTTPSHandler, urllib.request.HTTPHandler):
    def __init__(self) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context()  # slow, so only once it is needed

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(_Connection, request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(http.client.HTTPSConnection, request, context=self._trust)


def _cause(error: object) -> str:
    """In words that hold no part of the address."""
    if isinstance(error, HTTPError):
        error.close()
        return f"the server answers {error.code} {http.client.responses.get(error.code, '')}".strip()
    if isinstance(error, URLError):
        return _cause(error.reason)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"a certificate is not trusted: {error.verify_message}"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, OSError | http.client.IncompleteRead):
        return getattr(error, "strerror", None) or "the connection was cut"
    return "not an HTTP address, or not an HTTP server"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AudioError(_cause(error)) from None


class Download:
    def __init__(self, response: Any) -> None:
        self._response = response
        self.url: str = response.url  # after any redirection
        self.is_partial = response.status == 206
        self.is_station = any(key.lower().startswith(("icy-", "ice-")) for key in response.headers)
        self.has_length = "Content-Length" in response.headers and not self.is_station

    def read(self, size: int = READ_SIZE) -> bytes:
        """What has come, up to `size` bytes."""
        with _explained():
            data: bytes = self._response.read1(size)
        if not data and self.has_length and getattr(self._response, "length", None):
            raise AudioError("the connection was cut")
        return data

    def read_all(self, most: int, start: bytes = b"") -> bytes:
        whole = bytearray(start)
        while data := self.read():
            whole += data
            if len(whole) > most:
                raise AudioError(f"a playlist, key or segment is larger than the limit of {most >> 20} MB")
        return bytes(whole)

    def close(self) -> None:
        self._response.close()


class Browser:
    """Keeps one feed's cookies and passwords. It opens no file, and gives a password only to its own server."""

    def __init__(self) -> None:
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = urllib.request.OpenerDirector()
        self._opener.addheaders = [("User-Agent", "ubmfast"), ("Accept", "*/*")]
        for handler in (
            _Handler(),
            urllib.request.ProxyHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.DataHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPBasicAuthHandler(self._passwords),
            urllib.request.HTTPDigestAuthHandler(self._passwords),
        ):
            self._opener.add_handler(handler)

    def get(self, url: str, span: range | None = None, timeout: float = TIMEOUT) -> Download:
        with _explained():
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if parts.username:
                login = unquote(parts.username), unquote(parts.password or "")
                self._passwords.add_password(None, f"{parts.scheme}://{host}/", *login)
            path, query = (quote(part, "%/:=&?~+!$,;'@()*[]") for part in (parts.path, parts.query))
            headers = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
            request = urllib.request.Request(
                parts._replace(netloc=host, path=path, query=query).geturl(), None, headers
            )
            return Download(self._opener.open(request, timeout=timeout))
