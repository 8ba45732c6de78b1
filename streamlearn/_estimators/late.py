"""Events that wait for their labels."""

from collections.abc import Hashable
from typing import Any

from streamlearn._arrays import Floats
from streamlearn._errors import SettingsError
from streamlearn._estimators.base import Event, learner_of
from streamlearn._kernel.model import MAX_PENDING, PendingLabels
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._storage import State, interpreting, pickles
from streamlearn._storage.upgrades import read_late_labels_pickle


class LateLabels:
    """Predicts events as they come, and learns each when its label follows, matched by id.

    Use it whenever labels lag: `auto` then judges its experts by what they predicted on arrival,
    which a late `learn_one` cannot know. At most `max_pending` events wait; the oldest expires.

    >>> from streamlearn import LinearRegression
    >>> late = LateLabels(LinearRegression())
    >>> late.predict_one("order-1", {"km": 5})
    0.0
    >>> late.learn_one("order-1", 12.5)  # Returns the prediction to score.
    0.0
    >>> late.learn_one("order-9", 3.0)
    >>> late.counts
    {'pending': 0, 'expired': 0, 'unmatched': 1, 'repeated': 0}
    """

    __module__ = "streamlearn"

    def __init__(self, model: Any, max_pending: int = MAX_PENDING) -> None:
        if learner_of(model).model.timed:
            raise SettingsError("a Forecaster holds labels back itself, so not in LateLabels")
        self._model, self._pending = model, PendingLabels(max_pending)

    @property
    def model(self) -> Any:
        """The estimator that predicts and learns."""
        return self._model

    @model.setter
    def model(self, model: Any) -> None:
        self._restore(self._state() | {"model": model})

    def predict_one(self, id: Hashable, x: Event) -> Any:
        """Return the prediction, and keep the event. It replaces any pending event with this id."""
        learner = learner_of(self._model)
        return self._prediction(
            learner.adapter.predict_pending(self._pending, id, x, learner.task.outputs)
        )

    def learn_one(self, id: Hashable, y: Any, w: float = 1.0) -> Any:
        """Learn the event with this id. Return its earlier prediction, or None if unknown."""
        record = learner_of(self._model).adapter.learn_pending(self._pending, id, y, w)
        return None if record is None else self._prediction(record)

    def _prediction(self, record: Floats) -> Any:
        return learner_of(self._model).task.predictions(PredictionBatch(record[None]))[0]

    @property
    def counts(self) -> dict[str, int]:
        """The events `pending`, and how many ids have `expired`, been `unmatched` or `repeated`."""
        return self._pending.counts()

    def _state(self) -> State:
        learner = learner_of(self._model)
        with learner.adapter:
            pending = self._pending.state([learner.model])
            pending["events"] = list(pending["events"])
        return {"max_pending": self._pending.max_pending, "pending": pending}

    def _restore(self, state: State) -> None:
        restored = PendingLabels(state["max_pending"])
        restored.restore(state["pending"], [learner_of(state["model"]).model], lambda _: False)
        self._model, self._pending = state["model"], restored

    def __getstate__(self) -> tuple[Any, bytes]:
        return self._model, pickles.dumps(self._state())

    def __setstate__(self, stored: object) -> None:
        with interpreting(origin := "the pickled buffer"):
            model, state = read_late_labels_pickle(stored, origin, _settings_of)
            self._restore(state | {"model": model})


def _settings_of(model: Any) -> State:
    return learner_of(model).config.state()
