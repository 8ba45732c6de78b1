"""Lets many requests at one model.

Those that arrive together are read, logged and learned as one block, which shares out the cost of
a block and of a sync. The model is used on the event loop alone. Threads wait for the disk.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from streamlearn._errors import CheckpointError, OutOfRoom, StreamlearnError
from streamlearn._evaluation.report import Report
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.events import RequestError, RequestEvents
from streamlearn._serving.scorer import PredictionRow, ReadOnlyModel

MOST_WAITING = 1000  # Requests, on each route.
GROUP_EVENTS, GROUP_BYTES = 1000, 1 << 20
MOST_TURNS = 8  # Of the event loop, that a request waits for company.
TICK_SECONDS = 0.25

Waiter = tuple[RequestEvents, "asyncio.Future[list[PredictionRow]]"]


class RequestQueue:
    def __init__(self, handle: Callable[[bytes], Awaitable[list[PredictionRow]]]) -> None:
        self._handle = handle
        self._waiting: deque[Waiter] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, events: RequestEvents) -> "asyncio.Future[list[PredictionRow]]":
        if len(self._waiting) >= MOST_WAITING:
            raise RequestError(503, f"overloaded: {MOST_WAITING:,} requests are waiting already")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((events, answer))
        self._task = self._task or asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            await self._answer(self._next_group())
        self._task = None

    async def _gather(self) -> None:
        """Let other work have its turn, for as long as that brings more requests."""
        for _ in range(MOST_TURNS):
            before = len(self._waiting)
            await asyncio.sleep(0)
            await asyncio.sleep(0)  # A request that one turn reads is submitted in the next.
            if len(self._waiting) == before:
                return

    def _next_group(self) -> list[Waiter]:
        group: list[Waiter] = []
        count = size = 0
        while self._waiting:
            events, _ = self._waiting[0]
            count, size = count + events.count, size + len(events.lines)
            if group and (count > GROUP_EVENTS or size > GROUP_BYTES):
                break
            group.append(self._waiting.popleft())
        return group

    async def _answer(self, group: list[Waiter]) -> None:
        try:
            rows = await self._handle(b"\n".join([events.lines for events, _ in group]))
        except Exception as error:
            if len(group) > 1:  # Nothing has changed, and most may be innocent.
                await self._answer(group[: len(group) // 2])
                await self._answer(group[len(group) // 2 :])
            elif not group[0][1].done():
                group[0][1].set_exception(error)
            return
        end = 0
        for events, answer in group:
            end += events.count
            if not answer.done():
                answer.set_result(rows[end - events.count : end])


class RequestBatcher:
    """Answers from a model that it does not change."""

    def __init__(self, keeper: ReadOnlyModel | DurableModel) -> None:
        self.keeper = keeper
        self._at_rest = asyncio.Lock()  # Held while a thread saves or rebuilds the model.
        self._scoring = RequestQueue(self._score)

    async def predict(self, events: RequestEvents) -> list[PredictionRow]:
        rows = await self._scoring.submit(events)
        for number, row in enumerate(rows, 1):
            row["event"] = number
        return rows

    async def _score(self, lines: bytes) -> list[PredictionRow]:
        async with self._at_rest:
            return self.keeper.scorer.predict(lines)

    async def learn(self, events: RequestEvents) -> list[PredictionRow]:
        raise RequestError(403, "this server is --read-only")

    async def report(self, whole: bool) -> Report:
        async with self._at_rest:
            report = self.keeper.scorer.validation.report(final=whole)
        report["final"] = False
        return report

    async def attend(self, is_over: Callable[[], bool]) -> None:
        """Do what is due from time to time. An error means that the server cannot go on."""
        while not is_over():
            await self._tick()
            await asyncio.sleep(TICK_SECONDS)

    async def _tick(self) -> None:
        assert isinstance(self.keeper, ReadOnlyModel)
        await asyncio.to_thread(self.keeper.refresh)

    async def close(self) -> None:
        pass


class LearningBatcher(RequestBatcher):
    keeper: DurableModel

    def __init__(self, ledger: DurableModel) -> None:
        super().__init__(ledger)
        self._turn = asyncio.Lock()  # Held from checking events until they are applied.
        self._learning = RequestQueue(partial(self._enter, True))
        self._holding = RequestQueue(partial(self._enter, False))
        self._joins = ledger.scorer.validation.protocol.join_labels
        self._failure: Exception | None = None

    async def predict(self, events: RequestEvents) -> list[PredictionRow]:
        return await (self._holding.submit(events) if self._joins else super().predict(events))

    async def learn(self, events: RequestEvents) -> list[PredictionRow]:
        return await self._learning.submit(events)

    async def _enter(self, with_targets: bool, lines: bytes) -> list[PredictionRow]:
        ledger = self.keeper
        async with self._turn:
            if self._failure:
                raise RequestError(503, f"the server is stopping: {self._failure}")
            entry = ledger.check(lines, with_targets)
            await asyncio.to_thread(ledger.write, entry)
            try:
                rows = ledger.apply(entry)
            except Exception as error:
                await self._undo()
                if not isinstance(error, StreamlearnError | OSError):
                    raise
                is_ours = isinstance(error, OSError | OutOfRoom | CheckpointError)
                raise RequestError(503 if is_ours else 422, error) from None
            await self._save_if_due()
            return rows

    async def _undo(self) -> None:
        try:
            async with self._at_rest:
                await asyncio.to_thread(self.keeper.undo)
        except Exception as error:
            self._failure = error

    async def _tick(self) -> None:
        async with self._turn:
            if self._failure:
                raise self._failure
            self.keeper.tick()
            await self._save_if_due()

    async def _save_if_due(self) -> None:
        if self.keeper.should_save():
            async with self._at_rest:
                await asyncio.to_thread(self.keeper.try_saving)

    async def close(self) -> None:
        await self._turn.acquire()
        if self._failure:
            raise self._failure
