"""uvicorn's HTTP/1.1 protocol, with limits on a request's headers, and no upgrades.

uvicorn waits for headers for ever. And its parser takes all that follows an `Upgrade` header for
the other protocol, so the body is lost, although a server may ignore the offer (RFC 9110, 7.8).
"""

import asyncio
import json
from http import HTTPStatus
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_TIMEOUT_SECONDS = 10
MAX_HEADER_BYTES = 1 << 16


class _WholeResponses:
    """A transport that sends a response's head with its body, which saves a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head, self.is_closing = transport, b"", transport.is_closing

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        """Send a head that has no body, as in the answer to `HEAD`."""
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None
    _in_headers = False
    _header_bytes = 0
    _without_upgrade = b""  # The head of a request that is to be parsed again.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._responses = _WholeResponses(transport)
        super().connection_made(cast(asyncio.Transport, self._responses))
        self._timer = self.loop.call_later(HEADER_TIMEOUT_SECONDS, self._time_out)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._header_bytes += len(data)  # This is reset whenever a request begins.
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            head, self._without_upgrade = self._without_upgrade, b""
            if head:
                self.parser = httptools.HttpRequestParser(self)
                self.data_received(head + data[upgrade.args[0] :])
            else:
                self._refuse(400, "this server is no proxy")
        except httptools.HttpParserError:
            self._refuse(400, "this is not a valid HTTP/1.1 request")
        else:
            self._limit_headers()

    def _limit_headers(self) -> None:
        if self._in_headers and self._header_bytes > MAX_HEADER_BYTES:
            self._refuse(431, f"the headers are past the limit of {MAX_HEADER_BYTES >> 10} KiB")
        elif not self._timer and (
            self._in_headers or not self.cycle or self.cycle.response_complete
        ):
            self._timer = self.loop.call_later(HEADER_TIMEOUT_SECONDS, self._time_out)

    def on_message_begin(self) -> None:
        self._in_headers, self._header_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_headers = False
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()
        elif self.parser.get_method() != b"CONNECT":
            version = self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
            lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            self._without_upgrade = b"\r\n".join([*lines, b"", b""])

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._responses.flush()
        super().on_response_complete()

    def _time_out(self) -> None:
        if self.cycle and not self.cycle.response_complete:  # An earlier request is still answered.
            self._timer = self.loop.call_later(HEADER_TIMEOUT_SECONDS, self._time_out)
        elif self._in_headers:
            self._refuse(408, "the rest of the headers did not come")
        else:
            self.transport.close()

    def _refuse(self, status: int, reason: str) -> None:
        if not self.transport.is_closing():
            body = json.dumps({"error": reason}) + "\n"
            self.transport.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
                f"{body}".encode()
            )
            self.transport.close()
