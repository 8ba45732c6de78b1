"""A model for each key. Without `--by` there is one key, and so one model."""

from itertools import repeat

import numpy as np

from streamlearn._arrays import Coded, Codes
from streamlearn._errors import DataError, PastLimit
from streamlearn._kernel.model import Model

MAX_KEYS = 100_000
MAX_FEATURES_IN_ALL = 5_000_000


class Keys:
    def __init__(self) -> None:
        self.index: dict[str, int] = {}
        self.names: list[str] = []
        self.models: list[Model] = []
        self.features = 0  # In all the models.

    def add(self, key: str, model: Model) -> int:
        if key in self.index:
            raise ValueError(f"{key!r} has a model already")
        if len(self.models) >= MAX_KEYS:
            raise PastLimit(f"{key!r:.60} is past the limit of {MAX_KEYS:,} keys for --by")
        self.index[key] = len(self.models)
        self.names.append(key)
        self.models.append(model)
        self.features += len(model.names)
        return self.index[key]

    def locate(self, keys: Coded[str]) -> Codes:
        """Return each event's index, or −1 if its key has no model."""
        keys = keys.trimmed()
        indices = map(self.index.get, keys.values, repeat(-1))
        return np.fromiter(indices, np.intc, len(keys.values))[keys.codes]

    def check_size(self) -> None:
        if self.features > MAX_FEATURES_IN_ALL:
            raise DataError(
                f"together, the keys' models are past the limit of {MAX_FEATURES_IN_ALL:,} "
                "features; drop columns of ids or free text, or start again with a small --hash"
            )
