"""Gives concurrent requests access to one model.

Requests that arrive together are parsed, logged and learned as one block, so they share the cost of
a block and of an fsync. The model is used only on the event loop; threads wait for the disk.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from streamlearn._errors import CheckpointError, CheckpointReplaced, OutOfRoom, StreamlearnError
from streamlearn._evaluation.report import Report
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.events import RequestError, RequestEvents
from streamlearn._serving.forecasts import forecast
from streamlearn._serving.scorer import PredictionRow, ReadOnlyModel

MAX_QUEUED_REQUESTS = 1000  # For each route.
BATCH_EVENTS, BATCH_BYTES = 1000, 1 << 20
MAX_WAITS = 8  # How often a batch yields to the event loop, for more requests to join it.
TICK_SECONDS = 0.25

Queued = tuple[RequestEvents, "asyncio.Future[list[PredictionRow]]"]


class RequestQueue:
    """Passes queued requests to `handle` in batches, and gives each its own rows of the result."""

    def __init__(self, handle: Callable[[RequestEvents], Awaitable[list[PredictionRow]]]) -> None:
        self._handle = handle
        self._queue: deque[Queued] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, events: RequestEvents) -> "asyncio.Future[list[PredictionRow]]":
        if len(self._queue) >= MAX_QUEUED_REQUESTS:
            raise RequestError(
                503, f"overloaded: {MAX_QUEUED_REQUESTS:,} requests are waiting already"
            )
        response = asyncio.get_running_loop().create_future()
        self._queue.append((events, response))
        self._task = self._task or asyncio.create_task(self._drain())
        return response

    async def _drain(self) -> None:
        while self._queue:
            await self._wait_for_more()
            await self._respond(self._next_batch())
        self._task = None

    async def _wait_for_more(self) -> None:
        """Yield to the event loop for as long as that brings more requests."""
        for _ in range(MAX_WAITS):
            before = len(self._queue)
            await asyncio.sleep(0)
            await asyncio.sleep(0)  # A request that one iteration reads is submitted in the next.
            if len(self._queue) == before:
                return

    def _next_batch(self) -> list[Queued]:
        batch: list[Queued] = []
        count = size = 0
        while self._queue:
            events, _ = self._queue[0]
            count, size = count + events.count, size + len(events.lines)
            if batch and (count > BATCH_EVENTS or size > BATCH_BYTES):
                break
            batch.append(self._queue.popleft())
        return batch

    async def _respond(self, batch: list[Queued]) -> None:
        try:
            rows = await self._handle(RequestEvents.joined([events for events, _ in batch]))
        except Exception as error:
            if len(batch) > 1:  # Nothing has changed, so bisect to find the request at fault.
                await self._respond(batch[: len(batch) // 2])
                await self._respond(batch[len(batch) // 2 :])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        end = 0
        for events, response in batch:
            end += events.count
            if not response.done():
                response.set_result(rows[end - events.count : end])


class RequestBatcher:
    """Serves a model without changing it."""

    def __init__(self, model: ReadOnlyModel | DurableModel) -> None:
        self.model = model
        self._model_lock = asyncio.Lock()  # It is held while a thread rebuilds the model.
        self._scoring = RequestQueue(self._score)

    async def predict(self, events: RequestEvents) -> list[PredictionRow]:
        rows = await self._scoring.submit(events)
        for number, row in enumerate(rows, 1):
            row["event"] = number
        return rows

    async def _score(self, events: RequestEvents) -> list[PredictionRow]:
        async with self._model_lock:
            return self.model.scorer.predict(events, self.model.scored)

    async def learn(self, events: RequestEvents) -> list[PredictionRow]:
        raise RequestError(403, "this server is --read-only")

    async def forecast(self, body: bytes) -> list[PredictionRow]:
        async with self._model_lock:
            return forecast(self.model.scorer, body)

    async def report(self, detailed: bool) -> Report:
        async with self._model_lock:
            report = self.model.scorer.validation.report(final=detailed)
        report["final"] = False
        return report

    async def tick_until(self, is_over: Callable[[], bool]) -> None:
        """Do the periodic work. An error means that the server cannot go on."""
        while not is_over():
            await self._tick()
            await asyncio.sleep(TICK_SECONDS)

    async def _tick(self) -> None:
        assert isinstance(self.model, ReadOnlyModel)
        await asyncio.to_thread(self.model.refresh)

    async def close(self) -> None:
        pass


class LearningBatcher(RequestBatcher):
    model: DurableModel

    def __init__(self, model: DurableModel) -> None:
        super().__init__(model)
        self._write_lock = asyncio.Lock()  # It is held from checking events to applying them.
        self._labelled = RequestQueue(partial(self._commit, True))
        self._unlabelled = RequestQueue(partial(self._commit, False))
        self._joins_labels = model.scorer.validation.options.join_labels
        self._failure: Exception | None = None

    async def predict(self, events: RequestEvents) -> list[PredictionRow]:
        if self._joins_labels:  # The events wait for their labels, so they must be durable too.
            return await self._unlabelled.submit(events)
        return await super().predict(events)

    async def learn(self, events: RequestEvents) -> list[PredictionRow]:
        return await self._labelled.submit(events)

    async def _commit(self, with_targets: bool, events: RequestEvents) -> list[PredictionRow]:
        async with self._write_lock:
            if self._failure:
                raise RequestError(503, f"the server is stopping: {self._failure}")
            block = self.model.check(events, with_targets)
            if with_targets:
                self.model.check_ids(block)
            await asyncio.to_thread(self.model.write, events, with_targets)
            try:
                rows = self.model.apply(block, with_targets)
            except Exception as error:
                await self._roll_back()
                if not isinstance(error, StreamlearnError | OSError):
                    raise
                is_server_fault = isinstance(error, OSError | OutOfRoom | CheckpointError)
                raise RequestError(503 if is_server_fault else 422, error) from None
            try:
                await self._save_if_due()
            except CheckpointReplaced as error:  # The events were learned, and saved beside it.
                self._failure = error
            return rows

    async def _roll_back(self) -> None:
        try:
            async with self._model_lock:
                await asyncio.to_thread(self.model.roll_back)
        except Exception as error:
            self._failure = error

    async def _tick(self) -> None:
        async with self._write_lock:
            if self._failure:
                raise self._failure
            self.model.tick()
            try:
                await self._save_if_due()
            except CheckpointReplaced as error:
                self._failure = error
                raise

    async def _save_if_due(self) -> None:
        if self.model.should_save():
            # Predicting changes nothing, so it goes on meanwhile.
            await asyncio.to_thread(self.model.try_saving)

    async def close(self) -> None:
        await self._write_lock.acquire()
        if self._failure:
            raise self._failure
