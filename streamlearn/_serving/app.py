"""The routes, as a plain ASGI application. A framework's layers would cost more than the model."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from streamlearn._serving import openapi
from streamlearn._serving.access import MAX_BODY_BYTES, check_request, check_size
from streamlearn._serving.batcher import RequestBatcher
from streamlearn._serving.events import RequestError, RequestEvents, check_json
from streamlearn._serving.metrics import ServerMetrics
from streamlearn._serving.scorer import PredictionRow

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES  # Of all the requests in progress together.
BODY_TIMEOUT_SECONDS = 30
ERROR_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
GET, POST = ("GET", "HEAD"), ("POST",)

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Route(NamedTuple):
    methods: tuple[str, ...]
    handler: Callable[[Receive], Awaitable[bytes]]
    content_type: bytes = b"application/json"


class App:
    def __init__(self, batcher: RequestBatcher, token: bytes | None) -> None:
        self._batcher, self._token, self._buffered = batcher, token, 0
        self.in_progress = 0  # The requests that have been read whole, and wait for the model.
        self._routes = {
            "/predict": Route(POST, partial(self._post, batcher.predict)),
            "/learn": Route(POST, partial(self._post, batcher.learn)),
            "/forecast": Route(POST, self._forecast),
            "/health": Route(GET, self._health),
            "/report": Route(GET, self._report),
            "/metrics": Route(GET, self._prometheus, CONTENT_TYPE_PLAIN_0_0_4.encode()),
            "/openapi.json": Route(GET, self._description),
        }
        self._metrics = ServerMetrics(list(self._routes))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        began, route = time.perf_counter(), self._routes.get(scope["path"])
        try:
            check_request(scope, self._token)
            if route is None or scope["method"] not in route.methods:
                reason = (
                    f"there is no {scope['method']} on this path; /openapi.json lists the routes"
                )
                raise RequestError(405 if route else 404, reason)
            status, body = 200, await route.handler(receive)
            headers = [(b"content-type", route.content_type)]
        except RequestError as error:
            status, body = error.status, _json({"error": str(error)})
            headers = [(b"content-type", b"application/json"), *ERROR_HEADERS.get(status, ())]
            if route and status == 405:
                headers.append((b"allow", ", ".join(route.methods).encode()))
        headers.append((b"content-length", b"%d" % len(body)))
        self._metrics.count(scope["path"], status, time.perf_counter() - began)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _post(
        self, handle: Callable[[RequestEvents], Awaitable[list[PredictionRow]]], receive: Receive
    ) -> bytes:
        parts: list[bytes] = []
        try:
            await self._read_body(receive, parts)
            events = RequestEvents.of(body := b"".join(parts))
            self.in_progress += 1
            try:
                rows = await handle(events) if events.count else []
            except RequestError as error:
                if error.status in (400, 422):  # If it is not JSON at all, say that instead.
                    check_json(body)
                raise
            finally:
                self.in_progress -= 1
            return _json(rows if events.is_array else rows[0])
        finally:
            self._buffered -= sum(map(len, parts))

    async def _forecast(self, receive: Receive) -> bytes:
        parts: list[bytes] = []
        try:
            await self._read_body(receive, parts)
            return _json(await self._batcher.forecast(b"".join(parts)))
        finally:
            self._buffered -= sum(map(len, parts))

    async def _read_body(self, receive: Receive, parts: list[bytes]) -> None:
        message, size = await receive(), 0
        while message["type"] == "http.request":
            parts.append(message["body"])
            size, self._buffered = size + len(parts[-1]), self._buffered + len(parts[-1])
            check_size(size)
            if self._buffered > MAX_BUFFERED_BYTES:
                limit = MAX_BUFFERED_BYTES >> 20
                raise RequestError(503, f"overloaded: {limit} MiB of requests wait")
            if not message["more_body"]:
                return
            try:
                async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                    message = await receive()
            except TimeoutError:
                break
        raise RequestError(408, "the rest of the body did not come")

    async def _health(self, _: Receive) -> bytes:
        return _json({"ready": True})

    async def _report(self, _: Receive) -> bytes:
        return _json(await self._batcher.report(detailed=True))

    async def _prometheus(self, _: Receive) -> bytes:
        return self._metrics.text(await self._batcher.report(detailed=False), self._batcher.model)

    async def _description(self, _: Receive) -> bytes:
        return _json(openapi.document(has_token=bool(self._token)))


def _json(content: object) -> bytes:
    return (_encode(content) + "\n").encode()
