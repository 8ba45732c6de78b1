"""The learner, its models and the pending labels of version 2, as version 3."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._storage import State, of_tag
from streamlearn._storage.upgrades import version_2_forecast, version_2_solvers

INTERVAL_WIDTH = 12  # The floats that an interval puts before the inner solver's scores.
LESSON_WIDTH = 24  # A queued forecast: its time, 22 floats of payload, and its number of entries.
SCORES_IN_LESSON = {"auto-linear/2": 9}


def learner(old: State) -> State:
    """Upgrade `model` and `keyed` in a file's content. The keys' models stay a lazy sequence."""
    own = of_tag(old["model"], "learner/1")
    settings = version_2_forecast.settings(own)
    shared = {"tag": "learner/2", "settings": settings, "schema": own["meaning"]}
    shared |= {"columns": own["columns"], "labels": own["labels"]}
    if "run" in old and old["run"]["validation"]["epoch"] > 1:
        shared["has_replayed"] = True
    new = old | {"model": shared | _model(own, settings)}
    if "keyed" in old:
        new["keyed"] = ([key, _model(model, settings)] for key, model in old["keyed"])
    return new


def validation(old: State, own: State) -> State:
    """Upgrade the kernel's parts of a run's validation. `own` is the run's version 2 learner."""
    baselines, pending = old["baselines"], old["pending"]
    if baselines["tag"] == "known-to-head/1":
        baselines = baselines | {"tag": "series-baselines/1"}
    pending = pending and pending_labels(pending, own["settings"])
    return old | {"baselines": baselines, "pending": pending}


def pending_labels(old: State, settings: Mapping[str, Any]) -> State:
    start = INTERVAL_WIDTH if settings.get("interval") else 0

    def event(old: State) -> State:
        interval, scores = old["memo"][:start], old["memo"][start:]
        scores = np.concatenate(
            [interval, version_2_solvers.expert_scores(scores, settings["model"])]
        )
        kept = {name: old[name] for name in ("id", "time", "names", "values")}
        return kept | {"expert_scores": scores, "record": old["line"]}

    return {
        "tag": "pending-labels/1",
        "counts": of_tag(old, "waiting/1")["counts"],
        "time": old["time"],
        "departed": old["gone"],
        "has_clock": False,
        "step": 0.0,
        "doubts_jumps": False,
        "ahead": 0,
        "behind": 0,
        "ahead_time": 0.0,
        "dropped": [],
        "times": np.empty(0),
        "overdue": 0,
        "only_label": np.array([np.inf]),
        "columns": [],
        "early_ids": [],
        "early_labels": np.empty(0),
        "events": map(event, old["events"]),
    }


def _model(old: State, settings: State) -> State:
    head, codes = old["head"], old["met"]
    # A named positive label has class 1 reserved for it, whether or not it has been seen.
    n_classes = max(2, len(codes) + (settings.get("positive") is not None and 1 not in codes))
    if head["tag"] == "forecast/1":
        solver = version_2_forecast.completed(_forecast(head), len(old["features"]), settings)
    elif head["tag"] == "banded/1":
        inner = version_2_solvers.solver(head["inner"], n_classes)
        solver = {"tag": "with-interval/1", "inner": inner, "interval": _interval(head["band"])}
    else:
        solver = version_2_solvers.solver(head, n_classes)
    return {"features": old["features"], "label_codes": codes, "solver": solver}


def _interval(old: State) -> State:
    """The filter had room for 8 weights, each with an unused variance beside it, and used 6."""
    record = of_tag(old, "band/1")["arrays"]["record"]
    start, weights, covariance, end = np.split(record, [11, 27, 91])
    stats = np.concatenate([start, weights[:12:2], covariance.reshape(8, 8)[:6, :6].ravel(), end])
    return {"tag": "interval/1", "arrays": {"stats": stats}}


def _forecast(old: State) -> State:
    history, *leads = old["parts"] or [None]
    return {
        "tag": "forecast/2",
        "arrays": old["arrays"],
        "has_times": old["timed"],
        "clock": _renamed(old["clock"], "clock/2", dial="now", opening="first_times"),
        "history": history
        and _renamed(history, "history/2", cells="entries", columns="lagged_features"),
        "horizons": [_horizon_model(lead) for lead in leads],
    }


def _renamed(old: State, tag: str, **names: str) -> State:
    arrays = {names.get(name, name): array for name, array in old["arrays"].items()}
    return {"tag": tag, "arrays": arrays}


def _horizon_model(old: State) -> State:
    books, waiting = old["arrays"]["books"], old["arrays"]["waiting"]
    lessons = waiting[int(books[1]) : int(books[2])]
    return {
        "tag": "horizon-model/1",
        "arrays": {"combination": np.delete(books, [1, 2])},
        "solver": version_2_solvers.solver(old["head"], 2),
        "interval": _interval(old["band"]),
        "queue": _queue(lessons, SCORES_IN_LESSON.get(old["head"]["tag"], 0)),
    }


def _queue(lessons: Floats, n_scores: int) -> Floats:
    pieces: list[Any] = [np.empty(0)]
    while len(lessons):
        time, payload, n_entries = (
            lessons[0],
            lessons[1 : LESSON_WIDTH - 1],
            lessons[LESSON_WIDTH - 1],
        )
        if n_entries < 0:
            raise ValueError("a queued forecast has a negative length")
        start = LESSON_WIDTH + n_scores
        end = start + 2 * int(n_entries)
        scores = version_2_solvers.expert_scores(lessons[LESSON_WIDTH:start], "linear")
        pieces += [[time, len(scores), n_entries], payload, scores, lessons[start:end]]
        lessons = lessons[end:]
    return np.concatenate(pieces)
