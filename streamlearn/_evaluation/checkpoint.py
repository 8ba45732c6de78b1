"""All that a run saves: its learner, its validation, and how far it has read and written."""

from dataclasses import dataclass, field
from typing import Self

from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.validation import Validation
from streamlearn._learner.learner import Learner
from streamlearn._settings import Given
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.transports.positions import Positions
from streamlearn._storage import State, as_count, of_tag

TAG = "run/1"


@dataclass
class Checkpoint:
    validation: Validation
    read_options: ReadOptions
    positions: Positions = field(default_factory=Positions)
    outputs: State = field(default_factory=dict)
    served: State | None = None  # A server's own, which a run hands on as it is.

    @classmethod
    def begun(cls, learner: Learner, given: Given) -> Self:
        validation = _validation(learner, ValidationOptions.of(given), given)
        return cls(validation, ReadOptions.of(given))

    @classmethod
    def resumed(cls, content: State, given: Given, origin: object) -> Self:
        """Settings that are not given are taken from the file, and none may contradict it."""
        learner = Learner.restored(content)
        learner.resume_with(given, origin)
        if "run" not in content:  # A model saved from Python.
            learner.switch_to_files(given)
            return cls.begun(learner, given)
        run = of_tag(content["run"], TAG)
        learner.set_schema(learner.schema.resumed_with(given, origin))
        protocol = ValidationOptions.restored(run["protocol"]).resumed_with(given, origin)
        validation = _validation(learner, protocol, given)
        validation.restore(run["validation"])
        read_options = ReadOptions.restored(run["spelling"]).resumed_with(given, origin)
        outputs = {name: _output_mark(mark) for name, mark in run["outputs"].items() if mark}
        return cls(validation, read_options, Positions(run["places"]), outputs, run.get("served"))

    def content(self) -> State:
        run = {
            "tag": TAG,
            "spelling": self.read_options.state(),
            "protocol": self.validation.protocol.state(),
            "places": self.positions.state(),
            "outputs": self.outputs,
            "validation": self.validation.state(),
        }
        run |= {"served": self.served} if self.served else {}
        return self.validation.learner.state() | {"run": run}


def _validation(learner: Learner, protocol: ValidationOptions, given: Given) -> Validation:
    strict, follow = given.get("strict", False), given.get("follow", False)
    return Validation(learner, protocol, strict=strict, follow=follow)


def _output_mark(mark: State) -> State:
    texts = mark["path"], mark.get("header") or "", *mark.get("columns", ())
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("an output's mark is of the wrong type")
    return mark | {"size": as_count(mark["size"])}
