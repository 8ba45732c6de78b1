"""Access control: the bearer token, and protection against requests from web pages.

Any page can post a form to loopback (CSRF), so only JSON is accepted, which a browser does not send
across sites without permission. A page can also point its own host name at loopback (DNS
rebinding), so without a token the Host header must name loopback itself.
"""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from streamlearn._serving.events import RequestError
from streamlearn._serving.options import TOKEN, is_loopback

MAX_BODY_BYTES = 8 << 20


def check_request(scope: Mapping[str, Any], token: bytes | None) -> None:
    headers = dict(scope["headers"])
    if token is None and not _names_loopback(headers.get(b"host", b"")):
        raise RequestError(403, f"without {TOKEN}, the Host header must name localhost or loopback")
    if b"origin" in headers:
        raise RequestError(403, "a request with an Origin header comes from a web page")
    if token and scope["path"] != "/health":
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(offered.strip(), token):
            raise RequestError(401, "send the server's token as `Authorization: Bearer TOKEN`")
    kind = headers.get(b"content-type", b"").partition(b";")[0]
    if scope["method"] == "POST" and kind.strip().lower() != b"application/json":
        raise RequestError(415, "send the header `Content-Type: application/json`")
    check_size(int(headers.get(b"content-length", 0)))


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RequestError(413, f"the body is past the limit of {MAX_BODY_BYTES >> 20} MiB")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    name, colon, port = host.decode("latin-1").rpartition(":")
    return is_loopback((name if colon and port.isdecimal() else name + colon + port).strip("[]"))
