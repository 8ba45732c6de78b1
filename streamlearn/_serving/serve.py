"""Serving a run over HTTP, until told to stop."""

import asyncio
import os
import socket
from contextlib import AbstractContextManager, ExitStack, nullcontext

import uvicorn

from streamlearn._errors import SettingsError
from streamlearn._running.options import FrozenOptions, RunOptions
from streamlearn._running.signals import stopping_on_signals
from streamlearn._serving.app import App
from streamlearn._serving.batcher import LearningBatcher, RequestBatcher
from streamlearn._serving.console import ServerConsole
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.options import ServerOptions
from streamlearn._serving.protocol import HttpProtocol
from streamlearn._serving.scorer import ReadOnlyModel
from streamlearn._settings import flag

GRACE_SECONDS = 5  # At a stop, how long slow clients get to send a request or take its answer.


def serve(own: ServerOptions, frozen: FrozenOptions, options: RunOptions) -> None:
    token, path = own.token(), options.saving.checkpoint
    if path is None:
        raise SettingsError("serve needs --checkpoint, to keep the model in")
    if own.read_only:
        _check_read_only(options)
    elif frozen.long_run:
        raise SettingsError("--long-run is for a server that is --read-only")

    with ExitStack() as stack:
        listener = stack.enter_context(listening(own.host, own.port))
        console = stack.enter_context(ServerConsole(options.output.predictions == "-"))
        console.shows_time = True
        batcher: RequestBatcher
        if own.read_only:
            batcher = RequestBatcher(ReadOnlyModel(path, options.overrides, frozen, console))
        else:
            batcher = LearningBatcher(DurableModel(path, options, console, stack))
        server = Server(App(batcher, token))
        stack.enter_context(stopping_on_signals(server.stop))
        host, port = listener.getsockname()[:2]
        console.note(f"serving {path} at http://{f'[{host}]' if ':' in host else host}:{port}")
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_until_stopped(server, listener, batcher))
        if isinstance(batcher.model, DurableModel):
            batcher.model.finish()


def _check_read_only(options: RunOptions) -> None:
    groups = options.reports, options.output, options.saving, options.start
    given = [name for group in groups for name, _ in group.changed()]
    for name in {*given, *options.output_format.values} - {"checkpoint", "json"}:
        raise SettingsError(f"{flag(name)} is for a server that learns, so not --read-only")


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise SettingsError(f"cannot listen on {host}, port {port}: {reason}") from None


class Server(uvicorn.Server):
    def __init__(self, app: App) -> None:
        config = uvicorn.Config(
            app,
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            access_log=False,
            log_level="error",
        )
        super().__init__(config)
        self._app = app

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn's own timeout would cancel requests that are being learned, and answer 500."""
        dropping = asyncio.create_task(self._drop_slow_clients())
        await super().shutdown(sockets)
        dropping.cancel()

    async def _drop_slow_clients(self) -> None:
        quiet = 0.0
        while quiet < GRACE_SECONDS:
            await asyncio.sleep(0.1)
            quiet = 0 if self._app.in_progress else quiet + 0.1
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # `stopping_on_signals` handles them, as in a run.

    def stop(self) -> None:
        self.should_exit = True


async def _until_stopped(server: Server, listener: socket.socket, batcher: RequestBatcher) -> None:
    ticking = asyncio.create_task(batcher.tick_until(lambda: server.should_exit))
    ticking.add_done_callback(lambda _: server.stop())
    await server.serve([listener])
    await ticking
    await batcher.close()
