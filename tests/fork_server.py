"""Starts `python -m streamlearn` without paying for its imports each time.

A server imports what every command imports, and forks for each run. The child takes the caller's
arguments, folder, environment and standard streams, and runs the real `__main__`.
What the package imports lazily is still imported lazily.
"""

import atexit
import gc
import os
import runpy
import socket
import subprocess
import sys
import threading
from collections import defaultdict, deque
from contextlib import suppress
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection

PROGRAM = [sys.executable, "-m", "streamlearn"]
ALWAYS = "streamlearn._cli.main", "streamlearn._cli.commands.run", "portalocker"
# A larger process is slower to fork and to end, so these go to servers of their own.
BY_ARGUMENT = {
    "--plot": ("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.dates"),
    "serve": ("prometheus_client", "uvicorn", "uvloop"),
}


class Server:
    """It has one child at a time, and tells its process id and then its exit status."""

    def __init__(self, modules):
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, __file__, str(theirs.fileno()), *modules],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        atexit.register(self._close)

    def fork(self, arguments, streams):
        self.connection.send((arguments, os.getcwd(), dict(os.environ)))  # noqa: PTH109
        with _socket_of(self.connection) as channel:
            socket.send_fds(channel, [b"."], streams)
        return self.connection.recv()

    def _close(self):
        self.connection.close()
        self._process.kill()
        self._process.wait()


class Forked(subprocess.Popen):
    """A `Popen` of `PROGRAM` and its arguments. Of the options, it heeds those about streams."""

    _idle = defaultdict(deque)  # noqa: RUF012

    def _execute_child(self, command, *details):
        arguments, pipes = command[len(PROGRAM) :], details[9:15]
        slow = [name for word in BY_ARGUMENT if word in arguments for name in BY_ARGUMENT[word]]
        self._pool = self._idle[modules := (*ALWAYS, *slow)]
        # Servers take turns, so that a run never has the hash seed of the one before it.
        self._server = self._pool.popleft() if len(self._pool) > 1 else Server(modules)
        given = pipes[0], pipes[3], pipes[5]
        streams = [inherited if each == -1 else each for inherited, each in enumerate(given)]
        self.pid = self._server.fork(arguments, streams)
        self._close_pipe_fds(*pipes)

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._server.connection.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._server.connection.recv()
            self._pool.append(self._server)
        return self.returncode


def _socket_of(connection):
    return socket.socket(fileno=os.dup(connection.fileno()))


def _fork_on_request(connection):
    """Return in each child, with its request. The server ends when its caller does."""
    with connection, _socket_of(connection) as channel, suppress(EOFError):
        while True:
            request, streams = connection.recv(), socket.recv_fds(channel, 1, 3)[1]
            if not (pid := os.fork()):
                return *request, streams
            for stream in streams:
                os.close(stream)
            connection.send(pid)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


def _become(arguments, folder, environment, streams):
    """Set this process up as a new interpreter would be."""
    os.chdir(folder)
    sys.path[0], sys.argv[1:] = folder, arguments
    os.environ.clear()
    os.environ.update(environment)
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old = getattr(sys, name)
        buffering = 1 if name == "stderr" else -1
        new = open(number, old.mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        new.buffer.raw.name = old.name
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _leave(status):
    """End as the interpreter would, but without freeing each object, which copies its page."""
    threading._shutdown()
    atexit._run_exitfuncs()
    os._exit(status)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Threads would not survive a fork.
    gc.disable()
    for module in sys.argv[2:]:
        with suppress(ImportError):  # If it matters, the program will say so.
            import_module(module)
    gc.freeze()
    gc.enable()
    _become(*_fork_on_request(Connection(int(sys.argv[1]))))
    try:
        runpy.run_module("streamlearn", run_name="__main__", alter_sys=True)
    except SystemExit as request:
        _leave(request.code)
