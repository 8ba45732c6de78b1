"""Events that wait for their labels."""

from collections.abc import Hashable
from datetime import timedelta
from typing import Any

from streamlearn._arrays import Floats
from streamlearn._errors import SettingsError
from streamlearn._estimators.base import Event, learner_of
from streamlearn._kernel.model import MAX_PENDING
from streamlearn._learner.label_window import pending_labels
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._settings import as_hashable
from streamlearn._spans import Span, span
from streamlearn._storage import State, as_count, interpreting, pickles
from streamlearn._storage.upgrades import read_late_labels_pickle


class LateLabels:
    """Predicts events as they come, and learns each when its label follows, matched by id.

    Use it whenever labels lag: `auto` then judges its experts by what they predicted on arrival,
    which a late `learn_one` cannot know. At most `max_pending` events wait; the oldest expires.

    A label that comes before its event waits for it. `label_window` is how long an event waits: a
    number of events, or a span of the model's `time` column. It then takes `default_label`, if
    there is one. In that case all events are learned in order, as their windows close.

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

    def __init__(
        self,
        model: Any,
        max_pending: int = MAX_PENDING,
        *,
        label_window: Span | timedelta | None = None,
        default_label: Hashable = None,
    ) -> None:
        if learner_of(model).model.timed:
            raise SettingsError("a Forecaster holds labels back itself, so not in LateLabels")
        self._model, self._events = model, 0
        self._window = span(label_window or 0), default_label
        self._pending = pending_labels(learner_of(model), max_pending, *self._window)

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
        outputs = learner.task.outputs
        record = learner.adapter.predict_pending(self._pending, id, x, outputs, self._events)
        self._events += 1
        return self._prediction(record)

    def learn_one(self, id: Hashable, y: Any, w: float = 1.0) -> Any:
        """Label the event with this id. Return its earlier prediction, or None if none waits."""
        learner = learner_of(self._model)
        n_outputs, n_events = learner.task.outputs, learner.model.solver.events
        record = learner.adapter.learn_pending(self._pending, id, y, w)
        if n_outputs == 2 < learner.task.outputs:
            learner.task.note_third_label(n_events)
        return None if record is None else self._prediction(record)

    def _prediction(self, record: Floats) -> Any:
        return learner_of(self._model).task.predictions(PredictionBatch(record[None]))[0]

    @property
    def counts(self) -> dict[str, int]:
        """The events `pending`, and how many ids have `expired`, been `unmatched` or `repeated`.

        With a default label there is also `defaulted`, and `early` once a label has come first.
        """
        return self._pending.counts()

    def _state(self) -> State:
        learner = learner_of(self._model)
        with learner.adapter:
            pending = self._pending.state([learner.model])
            pending["events"] = list(pending["events"])
        window, default_label = self._window
        own = {"label_window": window, "default_label": default_label, "events": self._events}
        return own | {"max_pending": self._pending.max_pending, "pending": pending}

    def _restore(self, state: State) -> None:
        learner = learner_of(state["model"])
        window = span(state["label_window"]), as_hashable(state["default_label"])
        restored = pending_labels(learner, state["max_pending"], *window)
        restored.restore(state["pending"], [learner.model], learner.task.is_target)
        self._window, self._events = window, as_count(state["events"])
        self._model, self._pending = state["model"], restored

    def __getstate__(self) -> tuple[Any, bytes]:
        return self._model, pickles.dumps(self._state())

    def __setstate__(self, stored: object) -> None:
        with interpreting(origin := "the pickled buffer"):
            model, state = read_late_labels_pickle(stored, origin, _settings_of)
            self._restore(state | {"model": model})


def _settings_of(model: Any) -> State:
    return learner_of(model).config.state()
