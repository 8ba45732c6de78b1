"""The routes."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from streamlearn._serving import openapi
from streamlearn._serving.access import MAX_BODY_BYTES, check_request, check_size
from streamlearn._serving.batcher import RequestBatcher
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.events import RequestError, RequestEvents, check_json
from streamlearn._serving.metrics import ServerMetrics
from streamlearn._serving.scorer import PredictionRow

MOST_HELD_BYTES = 8 * MAX_BODY_BYTES  # Of all the requests that are in hand.
PATIENCE_SECONDS = 30  # For the rest of a body.
HINTS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 503: {"Retry-After": "1"}}
NO_ROUTE = "there is no {} on this path; /openapi.json lists the routes"
JSON_TYPE = b"content-type", b"application/json"

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class App:
    def __init__(self, batcher: RequestBatcher, token: bytes | None) -> None:
        self._desk, self._token, self._held = batcher, token, 0
        # These two come in their thousands, so they skip the framework's layers.
        self._posts = {"/predict": batcher.predict, "/learn": batcher.learn}
        routes = [
            Route("/health", self._health),
            Route("/report", self._report),
            Route("/metrics", self._prometheus),
            Route("/openapi.json", self._description),
        ]
        self._metrics = ServerMetrics([*self._posts, *(route.path for route in routes)])
        self._routed = Starlette(routes=routes, exception_handlers={HTTPException: _astray})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, path = time.perf_counter(), scope["path"]

        def counting(message: Message) -> Awaitable[None]:
            if "status" in message:
                self._metrics.count(path, message["status"], time.perf_counter() - began)
            return send(message)

        try:
            check_request(scope, self._token)
            if path not in self._posts:
                return await self._routed(scope, receive, counting)
            if scope["method"] != "POST":
                raise RequestError(405, NO_ROUTE.format(scope["method"]))
            body = (_encode(await self._rows(self._posts[path], receive)) + "\n").encode()
        except RequestError as refusal:
            return await _refused(refusal)(scope, receive, counting)
        headers = JSON_TYPE, (b"content-length", b"%d" % len(body))
        await counting({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _rows(
        self, answer: Callable[[RequestEvents], Awaitable[list[PredictionRow]]], receive: Receive
    ) -> list[PredictionRow] | PredictionRow:
        parts: list[bytes] = []
        try:
            await self._receive(receive, parts)
            events = RequestEvents.of(body := b"".join(parts))
            try:
                rows = await answer(events) if events.count else []
            except RequestError as refusal:
                if refusal.status in (400, 422):
                    check_json(body)
                raise
            return rows if events.is_array else rows[0]
        finally:
            self._held -= sum(map(len, parts))

    async def _receive(self, receive: Receive, parts: list[bytes]) -> None:
        message, size = await receive(), 0
        while message["type"] == "http.request":
            parts.append(message["body"])
            size, self._held = size + len(parts[-1]), self._held + len(parts[-1])
            check_size(size)
            if self._held > MOST_HELD_BYTES:
                raise RequestError(503, f"overloaded: {MOST_HELD_BYTES >> 20} MiB of requests wait")
            if not message["more_body"]:
                return
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    message = await receive()
            except TimeoutError:
                break
        raise RequestError(408, "the rest of the body did not come")

    async def _health(self, _request: Request) -> Response:
        return _json({"ready": True})

    async def _report(self, _request: Request) -> Response:
        return _json(await self._desk.report(whole=True))

    async def _prometheus(self, _request: Request) -> Response:
        ledger = keeper if isinstance(keeper := self._desk.keeper, DurableModel) else None
        text = self._metrics.text(await self._desk.report(whole=False), ledger)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _description(self, _request: Request) -> Response:
        return _json(openapi.document(has_token=bool(self._token)))


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(content) + "\n", status, headers, "application/json")


def _refused(refusal: RequestError) -> Response:
    return _json({"error": str(refusal)}, refusal.status, HINTS.get(refusal.status))


async def _astray(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _json({"error": NO_ROUTE.format(request.method)}, error.status_code, error.headers)
