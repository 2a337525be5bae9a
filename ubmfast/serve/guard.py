"""Who may ask. With a token, whoever shows it; without one, this machine's programs and the server's own page.

No cookie is used and no CORS header is sent, so a browser gives another site's page nothing to act with.
"""

import hmac
import re
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ubmfast.serve.config import is_loopback

PUBLIC = "page"  # the name of the routes that hold no data, and so need no token
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; media-src blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, shown = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(shown.strip().encode(errors="replace"), token.encode()):
        raise web.HTTPUnauthorized(
            text="this needs the server's token, as `Authorization: Bearer TOKEN`",
            headers={"WWW-Authenticate": "Bearer"},
        )


def _check_host(request: web.Request) -> None:
    """Another site can point its own name at 127.0.0.1, but its requests then carry that name."""
    if not is_loopback(re.sub(r":[0-9]+$", "", request.host).strip("[]").lower()):
        raise web.HTTPForbidden(text="without a token, the server answers only as localhost or a loopback address")


def _check_origin(request: web.Request) -> None:
    own = f"http://{request.host}"
    site = request.headers.get("Sec-Fetch-Site", "none")
    if request.headers.get("Origin", own) != own or site not in ("none", "same-origin"):
        raise web.HTTPForbidden(text="requests from other sites are refused")


def guard(current_token: Callable[[], str | None]) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        token, public = current_token(), request.match_info.route.name == PUBLIC
        if not token:
            _check_host(request)
        if not public:
            _check_token(request, token) if token else _check_origin(request)
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
