"""Each event's update, spelled out so that it can be followed by hand."""

import math
from typing import Any

from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._output.console import Console
from streamlearn._output.formatting import format_number
from streamlearn._sources.block import Block

VERDICTS = {0: "correct", -1: "false positive", 1: "false negative"}


class UpdateTrace:
    def __init__(self, learner: Learner, console: Console, as_json: bool) -> None:
        self._learner, self._console, self._as_json = learner, console, as_json
        self._has_header = False

    def record_weights(self, block: Block) -> None:
        """Call this before a block of at most one event, and `show` after it."""
        self._key = block.keys.at(0) if block.keys and len(block) else ""
        self._before = self._weights()

    def _weights(self) -> dict[Any, float]:
        """Return the weights, and under None the intercept. Many labels prefix the names."""
        fits = self._learner.coefficients(self._key)
        return {
            f"{fit.label[1]}: {name}": weight
            for fit in fits
            if fit.label
            for name, weight in [*fit.weights.items(), ("(b)", fit.intercept)]
        } or {**fits[0].weights, None: fits[0].intercept}

    def show(self, batch: PredictionBatch) -> None:
        if not len(batch):
            return
        task, before, after = self._learner.task, self._before, self._weights()
        prediction, y = task.trace_values(batch)
        error = None if math.isnan(y) else y - prediction
        # With a third label the one score becomes several, which have no earlier weights.
        split = None in before and None not in after
        changes = {name: w - before.get(name, 0.0) for name, w in after.items() if not split}
        intercept_change = changes.pop(None, None)
        row: dict[str, Any] = {
            "event": int(batch.events[0]),
            "z": task.link(float(batch.z[0])),
            "prediction": prediction,
            "y": None if error is None else y,
            "error": error,
            "weight_changes": changes,
            "intercept_change": intercept_change,
        }
        if split:
            row["note"] = "with a third label, each now has its own z"
        if isinstance(prediction, int):
            row["verdict"] = None if error is None else VERDICTS[int(error)]
        if self._as_json:
            self._console.json(row)
        else:
            self._show(row)

    def _show(self, row: dict[str, Any]) -> None:
        widths = (5, 9, 2, 2, 5) if "verdict" in row else (5, 9, 9, 9, 9)
        if not self._has_header:
            titles = " ".join(map(str.rjust, ("event", "z", "ŷ", "y", "y − ŷ"), widths))
            self._console.line(
                f"{titles}  {' ' * 16 * ('verdict' in row)}change in weights", "bold"
            )
            self._has_header = True
        cells = [
            str(row["event"]),
            *(format_number(row[name]) for name in ("z", "prediction", "y", "error")),
        ]
        verdict = f"{row['verdict'] or '':16}" if "verdict" in row else ""
        moves = [*row["weight_changes"].items(), ("(b)", row["intercept_change"])]
        changes = ", ".join(f"{name} {change:+.4g}" for name, change in moves if change)
        changes = changes or row.get("note", "none")
        self._console.line(f"{' '.join(map(str.rjust, cells, widths))}  {verdict}{changes}")
