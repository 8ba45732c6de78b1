"""The keys of `--by`, and their models. Without that option there is one key, and so one model."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from streamlearn._arrays import Coded, Codes, Floats
from streamlearn._errors import DataError, PastLimit
from streamlearn._kernel.model import KeyActivity, Model, PendingLabels
from streamlearn._kernel.pooling import Pooled
from streamlearn._storage import State, as_count, as_text

MAX_KEYS = 1_000_000
MAX_FEATURES_IN_ALL = 5_000_000
KEYS_ON_A_LINE = 64  # Of a pooled checkpoint.


class Eviction(NamedTuple):
    slot: int  # The key's index, which a new key has taken.
    name: str
    after_event: int


class Keys:
    """Each key has an index, and a model of its own."""

    def __init__(self, new_model: Callable[[], Model]) -> None:
        self._new_model = new_model
        self.index: dict[str, int] = {}
        self.names: list[str] = []
        self.models: list[Model] = []  # By index.
        self.features = 0  # In all the models.
        self.limit, self.evicts = MAX_KEYS, False
        self.activity = KeyActivity()
        self.evicted = 0
        self.evictions: list[Eviction] = []  # In the last block.

    @property
    def distinct_models(self) -> list[Model]:
        return self.models

    def set_limit(self, max_keys: int | None) -> None:
        """Eviction loses all that a key has learned, so it must be asked for."""
        self.limit, self.evicts = max_keys or MAX_KEYS, max_keys is not None

    def locate(self, keys: Coded[str]) -> Codes:
        """Return each event's index, or −1 if its key has no model."""
        keys = keys.trimmed()
        indices = map(self.index.get, keys.values, repeat(-1))
        return np.fromiter(indices, np.intc, len(keys.values))[keys.codes]

    def names_at(self, indices: Codes, n_events: Floats) -> Coded[str]:
        """Return the keys that had these indices, each after so many events of the stream."""
        if not self.evictions:
            return Coded(indices, self.names)
        earlier: dict[int, list[Eviction]] = {}
        for eviction in self.evictions:
            earlier.setdefault(eviction.slot, []).append(eviction)
        return Coded.of(
            next((old.name for old in earlier.get(i, ()) if n <= old.after_event), self.names[i])
            for i, n in zip(indices.tolist(), n_events.tolist(), strict=True)
        )

    # Adding and evicting

    def add(self, key: str, model: Model | None = None) -> int:
        model = model or self._new_model()
        self.features += model.n_features
        return self._append(key, model)

    def _append(self, key: str, model: Model) -> int:
        if key in self.index:
            raise ValueError(f"{key!r} has a model already")
        self.index[key] = index = len(self.names)
        self.names.append(key)
        self.models.append(model)
        self.activity.add()
        return index

    def admit(self, key: str, n_events: int, pending: PendingLabels | None) -> int:
        """Return a new key's index. At the limit, that is the index of the idlest key."""
        if len(self.names) < self.limit:
            return self.add(key)
        if not self.evicts:
            raise self.past_limit(key)
        if (index := self.activity.idlest(pending)) < 0:
            return self.add(key)
        self._clear(index)
        self.evictions.append(Eviction(index, self.names[index], n_events))
        del self.index[self.names[index]]
        self.index[key], self.names[index] = index, key
        self.evicted += 1
        return index

    def _clear(self, index: int) -> None:
        model = self._new_model()
        self.features += model.n_features - self.models[index].n_features
        self.models[index] = model

    def past_limit(self, key: str) -> PastLimit:
        return PastLimit(
            f"{key!r:.60} is past the limit of {self.limit:,} keys for --by; give --max-keys to "
            "raise it, and to let the idlest key make room"
        )

    def check_size(self) -> None:
        if self.features > MAX_FEATURES_IN_ALL:
            raise DataError(
                f"together, the keys' models are past the limit of {MAX_FEATURES_IN_ALL:,} "
                "features; drop columns of ids or free text, or start again with a small --hash"
            )

    # State

    def usage_state(self) -> State:
        """Return what eviction needs, if it has ever been on."""
        last_used = self.activity.state()
        return {"last_used": last_used, "evicted": self.evicted} if last_used.any() else {}

    def restore_usage(self, state: State) -> None:
        if "last_used" in state:
            self.activity.restore(state["last_used"])
            self.evicted = as_count(state["evicted"])

    def lines(self) -> Iterator[list[Any]]:
        """Yield the items of a checkpoint's `keyed`."""
        return ([key, model.state()] for key, model in zip(self.names, self.models, strict=True))

    def restore_line(self, key: Any, state: State) -> None:
        self.add(as_text(key), self._new_model().restore(state))


class PooledKeys(Keys):
    """All keys have the same model, whose solver keeps what is particular to each."""

    def __init__(self, model: Model, pool: Pooled) -> None:
        super().__init__(lambda: model)
        self._model, self.pool = model, pool

    @property
    def distinct_models(self) -> list[Model]:
        return [self._model]

    def set_limit(self, max_keys: int | None) -> None:
        self.limit, self.evicts = max_keys or MAX_KEYS, True

    def add(self, key: str, model: Model | None = None) -> int:
        self.pool.add_key()
        return self._append(key, self._model)

    def _clear(self, index: int) -> None:
        self.pool.clear_key(index)

    def lines(self) -> Iterator[list[Any]]:
        for start in range(0, len(self.names), KEYS_ON_A_LINE):
            stop = start + KEYS_ON_A_LINE
            yield [self.names[start:stop], self.pool.state_of_keys(start, stop)]

    def restore_line(self, key: Any, state: State) -> None:
        if self.pool.restore_keys(state) != len(key):
            raise ValueError("the keys do not match their names")
        for name in key:
            self._append(as_text(name), self._model)
