"""Counts, by column, the values that were missing and the categories that had no weight."""

from collections import Counter, defaultdict

from streamlearn._arrays import Indices
from streamlearn._kernel.features import Features
from streamlearn._kernel.model import UpdateStats
from streamlearn._learner.learner import Learner
from streamlearn._storage import State, as_count, as_text

MAX_COLUMNS = 1000  # Input with more is sparse, so nothing is counted.


class ColumnCounts:
    """A JSON key that is absent is missing too, so what is counted is the values that are there."""

    def __init__(self) -> None:
        self._events, self._is_sparse = 0, False
        self._filled: defaultdict[str, int] = defaultdict(int)
        self.unseen: Counter[str] = Counter()
        self.examples: dict[str, str] = {}  # An unseen category of each column. It is not saved.

    def add(self, features: Features, rows: Indices, stats: UpdateStats) -> None:
        """Count these rows, and take over the unseen categories that the model has met in them."""
        unseen, stats.unseen = stats.unseen, {}
        if self._is_sparse or not len(rows):
            return
        self._events += len(rows)
        if features.listing is None:
            features.count_filled(rows, self._filled)
        for name, count in unseen.items():
            column, _, category = name.partition("=")
            self.unseen[column] += count
            self.examples.setdefault(column, category)
        if features.listing is not None or len(self._filled) > MAX_COLUMNS:
            self._events, self._is_sparse = 0, True
            self._filled.clear()
            self.unseen.clear()

    def missing(self, learner: Learner, learned: "ColumnCounts | None" = None) -> dict[str, int]:
        """A model that has read no header knows its columns only by the counts of `learned`."""
        schema = learner.schema
        unused = set() if schema.calendar else {name.casefold() for name in schema.time}
        names = sorted({*self._filled, *learner.columns, *(learned._filled if learned else ())})
        counts = {name: self._events - self._filled.get(name, 0) for name in names}
        return {name: n for name, n in counts.items() if n and name.casefold() not in unused}

    def state(self) -> State:
        filled, unseen = sorted(self._filled.items()), sorted(self.unseen.items())
        return {
            "events": self._events,
            "sparse": self._is_sparse,
            "filled": filled,
            "unseen": unseen,
        }

    def restore(self, state: State) -> None:
        self._events, self._is_sparse = as_count(state["events"]), bool(state["sparse"])
        filled, unseen = (
            {as_text(name): as_count(count) for name, count in state[field]}
            for field in ("filled", "unseen")
        )
        self._filled, self.unseen = defaultdict(int, filled), Counter(unseen)
