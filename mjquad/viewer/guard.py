"""Keeps other websites out of the viewer's server.

Listening on loopback is not enough: any page in the user's browser can open a WebSocket to 127.0.0.1, or point its own
domain name there (DNS rebinding). The browser then names that page in the Origin header, or that domain in Host.
"""

import re

from websockets.datastructures import Headers

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)  # a tunnel may be on any port
_PROTECTION = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",  # for <script> and <img>, which send no Origin
}


def refusal(request: Headers) -> str | None:
    """Why a request with these headers is refused, or None. A page on another local port is foreign too."""
    hosts = request.get_all("Host")
    if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
        return "The viewer answers only at localhost, 127.0.0.1 or [::1]. From another machine, use ssh -L.\n"
    if any(origin.lower() != f"http://{hosts[0].lower()}" for origin in request.get_all("Origin")):
        return "The viewer answers only its own page.\n"
    return None


def protect(response: Headers) -> None:
    """Changes a response's headers so that no other origin can read, embed or frame it."""
    for name in ("Access-Control-Allow-Origin", *_PROTECTION):
        if name in response:
            del response[name]
    response.update(_PROTECTION)
