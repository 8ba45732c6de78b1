"""Several models on the same events, in one pass."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from streamlearn._errors import SettingsError
from streamlearn._evaluation.comparison import Comparison
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.catalogue import MODELS, foreign_settings
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.labels import Labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.tasks import Classification
from streamlearn._output.comparison import comparison_table
from streamlearn._output.console import Console
from streamlearn._running.options import EpochOptions, InputOptions, ReportOptions
from streamlearn._running.pipeline import Pipeline, open_plot
from streamlearn._running.usage import check_usage
from streamlearn._settings import Given, Settings, flag, setting
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import TargetType
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot

FOR_LABELS = ("perceptron:sgd", "perceptron:auto", "linear:sgd", "linear:auto")
FOR_NUMBERS = ("linear:auto", "linear:sgd", "linear:minibatch", "linear:exact")


@dataclass(frozen=True)
class Entry(Settings):
    PURPOSE = "Model"

    candidate: tuple[str, ...] = setting(
        (), "MODEL[:SOLVER][,SETTING=VALUE]..., in place of the default set.", "SPEC", short="-c"
    )


def compare(given: Given) -> None:
    intake, epochs, showing = (
        InputOptions.of(given),
        EpochOptions.of(given).epochs,
        ReportOptions.of(given),
    )
    schema, protocol = Schema.of(given), ValidationOptions.of(given)
    comparisons = _contests(given, protocol)
    for candidate in comparisons[0].candidates.values():  # One reader serves all the candidates.
        own = candidate.learner.schema
        schema = replace(schema, text=schema.text + own.text, cross=schema.cross + own.cross)
    calendar = any(each.learner.schema.calendar for each in comparisons[0].candidates.values())
    schema = replace(schema, calendar=calendar)
    check_usage(given, schema, protocol)
    plot = open_plot(showing.plot)
    with ExitStack() as stack:
        console = stack.enter_context(Console())
        target = TargetType.EITHER if len(comparisons) > 1 else TargetType.LABEL
        target = target if comparisons[0].labels else TargetType.NUMBER
        reader = Reader(ReadOptions.of(given), schema, target, console.warn, intake.strict)
        pipeline = Pipeline(intake, epochs, reader, console, stack)
        for epoch in range(epochs or 1):
            if pipeline.interrupted:
                break
            for comparison in comparisons if epoch else ():
                comparison.next_epoch()
            comparisons = _pass(pipeline, comparisons, plot, first=not epoch)
        # A stream with a single number for a target is not one with two labels.
        labels = comparisons[0].labels
        comparison = comparisons[0] if labels and len(labels.codes) == 2 else comparisons[-1]
        for validation in comparison.candidates.values():
            validation.learner.adopt_columns(reader.columns)
        report = comparison.report()
        pipeline.check_events(report)
        if showing.json:
            console.json(report)
        else:
            for line in comparison_table(report):
                console.line(line)
        if plot:
            plot.draw(comparison.sound)


def _contests(given: Given, protocol: ValidationOptions) -> list[Comparison]:
    """Return a contest for each kind of target that the stream may turn out to have."""
    positive, specs = ModelConfig.of(given).positive, Entry.of(given).candidate
    learners = {spec: _learner(spec, given) for spec in specs or FOR_LABELS}
    if any(each.config.horizon or each.config.interval for each in learners.values()):
        return [_contest_of_numbers(given, protocol)]
    may_be_numbers = not (specs and any(learner.task.labels for learner in learners.values()))
    for spec, learner in learners.items():
        if not learner.task.labels:
            learners[spec] = Learner(
                learner.config, learner.schema, task=Classification(Labels(positive))
            )
    for name in ModelConfig.among(given).keys() - {"positive"}:
        if all(name in foreign_settings(each.config.model) for each in learners.values()):
            raise SettingsError(f"every candidate would ignore {flag(name)}; see --candidate")
    comparisons = [Comparison(learners, protocol)]
    if positive is None and may_be_numbers:
        comparisons.append(_contest_of_numbers(given, protocol))
    return comparisons


def _contest_of_numbers(given: Given, protocol: ValidationOptions) -> Comparison:
    defaults = (*FOR_NUMBERS, "linear:batch") if "epochs" in given else FOR_NUMBERS
    learners = {spec: _learner(spec, given) for spec in Entry.of(given).candidate or defaults}
    if any(learner.task.labels for learner in learners.values()):
        raise SettingsError("--horizon and --interval are for numbers, so not for a classifier")
    if len({learner.config.horizon for learner in learners.values()}) > 1:
        raise SettingsError("the candidates share their baselines, so give them one --horizon")
    return Comparison(learners, protocol)


def _learner(spec: str, given: Given) -> Learner:
    head, *pairs = re.split(r",(?=[^,]*=)", spec)  # The value of a cross has commas too.
    model, _, solver = head.partition(":")
    declared = {each.name: each for each in ModelConfig.declared()}
    try:
        own: dict[str, Any] = {}
        for name, text in (pair.split("=", 1) for pair in pairs):
            each = declared[name.strip().replace("-", "_")]
            earlier, value = {each.name: (), **given, **own}[each.name], each.read(text)
            own[each.name] = (*earlier, value) if each.many else value
        MODELS[model]
        if "," in solver:
            raise ValueError(solver)
    except (KeyError, ValueError):
        raise SettingsError(
            f"cannot read the candidate {spec!r}; write one like linear:sgd,learning-rate=0.1"
        ) from None
    shared = {name: value for name, value in given.items() if name not in foreign_settings(model)}
    return Learner.for_files(
        shared | own | {"model": model} | ({"solver": solver} if solver else {})
    )


def _pass(
    pipeline: Pipeline, comparisons: list[Comparison], plot: "Plot | None", first: bool
) -> list[Comparison]:
    """Run one pass, and return the contests that still fit the stream."""

    def room() -> int:
        rooms = [each.room for comparison in comparisons for each in comparison.candidates.values()]
        return min(*rooms, plot.room() if plot else rooms[0])

    for piece in pipeline.pieces(room):
        if piece is None:
            continue
        if first:
            pipeline.faults.record(piece)
        comparisons = [
            comparison for comparison in comparisons if _fits(comparison, piece)
        ] or comparisons[:1]
        for comparison in comparisons:
            comparison.step(piece)
        if not any(comparison.sound for comparison in comparisons):
            raise [*comparisons[-1].failures.values()][-1]
        comparisons = [comparison for comparison in comparisons if comparison.sound]
        if plot:
            plot.record(
                [each for comparison in comparisons for each in comparison.running.values()], piece
            )
    return comparisons


def _fits(comparison: Comparison, block: Block) -> bool:
    if comparison.labels or block.labels is None:
        return (comparison.labels is None) == (block.labels is None)
    labels = (block.labels.values[code] for code in set(block.labels.codes.tolist()))
    return not any(label and isinstance(label[0], str) for label in labels)
