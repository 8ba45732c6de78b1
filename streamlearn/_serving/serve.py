"""Serving a run over HTTP, until told to stop."""

import asyncio
import os
import socket
from contextlib import AbstractContextManager, ExitStack, nullcontext

import uvicorn
from starlette.types import ASGIApp

from streamlearn._errors import SettingsError
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running.options import CheckpointOptions, PredictionOptions, ReportOptions
from streamlearn._running.signals import stopping_on_signals
from streamlearn._serving.app import App
from streamlearn._serving.batcher import LearningBatcher, RequestBatcher
from streamlearn._serving.console import ServerConsole
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.options import ServerOptions
from streamlearn._serving.scorer import ReadOnlyModel
from streamlearn._settings import Given, flag

GRACE_SECONDS = 5  # For the requests that are in hand at a stop.


def serve(given: Given) -> None:
    serving, path = ServerOptions.of(given), CheckpointOptions.of(given).checkpoint
    token = serving.token()
    if path is None:
        raise SettingsError("serve needs --checkpoint, to keep the model in")
    for group in (
        (ReportOptions, PredictionOptions, PredictionFormat, CheckpointOptions)
        if serving.read_only
        else ()
    ):
        for name in group.among(given).keys() - {"checkpoint", "json"}:
            raise SettingsError(f"{flag(name)} is for a server that learns, so not --read-only")

    with ExitStack() as stack:
        listener = stack.enter_context(listening(serving.host, serving.port))
        console = stack.enter_context(ServerConsole(PredictionOptions.of(given).predictions == "-"))
        ledger = None if serving.read_only else DurableModel(path, given, console, stack)
        batcher = (
            LearningBatcher(ledger)
            if ledger
            else RequestBatcher(ReadOnlyModel(path, given, console))
        )
        server = Server(App(batcher, token))
        stack.enter_context(stopping_on_signals(server.stop))
        host, port = listener.getsockname()[:2]
        console.note(f"serving {path} at http://{f'[{host}]' if ':' in host else host}:{port}")
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_until_stopped(server, listener, batcher))
        if ledger:
            ledger.finish()


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise SettingsError(f"cannot listen on {host}, port {port}: {reason}") from None


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            access_log=False,
            log_level="error",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # They end a server as they end a run.

    def stop(self) -> None:
        self.should_exit = True


async def _until_stopped(server: Server, listener: socket.socket, batcher: RequestBatcher) -> None:
    attending = asyncio.create_task(batcher.attend(lambda: server.should_exit))
    attending.add_done_callback(lambda _: server.stop())
    await server.serve([listener])
    await attending
    await batcher.close()
