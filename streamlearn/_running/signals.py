"""Graceful shutdown on a signal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from streamlearn._output.writer import InterruptibleWriter
from streamlearn._system import HANG_UP


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    def handle(number: int, _frame: object) -> None:
        # A second signal kills the process, except SIGHUP, which a closing terminal sends twice.
        signal.signal(number, signal.SIG_IGN if number == HANG_UP else signal.SIG_DFL)
        if not InterruptibleWriter.stopping:
            InterruptibleWriter.stopping = True
            stop()

    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    if HANG_UP and signal.getsignal(HANG_UP) != signal.SIG_IGN:  # `nohup` ignores it.
        numbers.append(HANG_UP)
    InterruptibleWriter.stopping = False
    with ExitStack() as stack:
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, handle))
        yield
