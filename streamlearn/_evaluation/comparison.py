"""Several models on the same events. One that fails drops out, and the rest go on."""

from collections.abc import Mapping
from typing import cast

from streamlearn._errors import DivergenceError, StreamlearnError
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.report import CandidateReport, ModelReport, Report
from streamlearn._evaluation.validation import Validation
from streamlearn._learner.learner import Learner
from streamlearn._sources.block import Block


class Comparison:
    def __init__(self, learners: Mapping[str, Learner], options: ValidationOptions) -> None:
        # All must be scored on the same events, so a candidate that refuses one has failed.
        self.candidates = {name: Validation(learner, options) for name, learner in learners.items()}
        self.labels = next(iter(learners.values())).task.labels
        self.failures: dict[str, StreamlearnError] = {}
        self._converged: set[str] = set()
        for validation in self.candidates.values():
            validation.effects.measure_moves = not options.is_late

    @property
    def surviving(self) -> dict[str, Validation]:
        return {name: each for name, each in self.candidates.items() if name not in self.failures}

    @property
    def running(self) -> dict[str, Validation]:
        return {name: each for name, each in self.surviving.items() if name not in self._converged}

    def step(self, block: Block) -> None:
        for name, validation in self.running.items():
            if error := validation.step(block).error:
                self.failures[name] = error

    def next_epoch(self) -> None:
        for name, validation in self.running.items():
            validation.end_epoch()
            if validation.converged:
                self._converged.add(name)
            else:
                validation.next_epoch()

    def report(self) -> Report:
        """Return the fields that the candidates share, with a row for each."""
        first = min(self.surviving.values(), key=lambda validation: validation.epoch)
        own = {*ModelReport.__annotations__, "worst_keys"}
        shared = {field: value for field, value in first.report(True).items() if field not in own}
        return cast(Report, shared | {"candidates": list(map(self._row, self.candidates))})

    def _row(self, name: str) -> CandidateReport:
        validation, failure = self.candidates[name], self.failures.get(name)
        report, effects = validation.report(final=True), validation.effects
        scores = {
            field: value for field, value in report.items() if field in ModelReport.__annotations__
        }
        row = cast(CandidateReport, {"name": name} | scores)
        has_scores = not failure and report["labelled"]
        row["update_share"] = effects.updates / report["labelled"] if has_scores else None
        row["mean_update"] = (
            effects.moved / effects.updates if has_scores and effects.moved else None
        )
        row["diverged"] = isinstance(failure, DivergenceError)
        row["error"] = str(failure) if failure else None
        if failure:
            row["metrics"], row["recent"] = map(dict.fromkeys, (row["metrics"], row["recent"]))
            row["failed_at"] = report["events"] + 1
        return row
