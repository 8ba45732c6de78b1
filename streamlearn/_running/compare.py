"""Several models on the same events, in one pass."""

import re
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import CheckpointOverrides
from streamlearn._evaluation.comparison import Comparison
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.catalogue import MODELS, foreign_settings
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.labels import Labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.tasks import Classification
from streamlearn._output.comparison import comparison_table
from streamlearn._output.console import Console
from streamlearn._output.summary import warn_if_sorted
from streamlearn._running.callbacks import open_plot
from streamlearn._running.options import FrozenOptions, RunOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.usage import check_usage
from streamlearn._settings import Settings, flag, setting
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import TargetType
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._startup import frozen_dataclass

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot

FOR_LABELS = ("perceptron:sgd", "perceptron:auto", "linear:sgd", "linear:auto")
FOR_NUMBERS = ("linear:auto", "linear:sgd", "linear:minibatch", "linear:exact")


@frozen_dataclass
class CandidateOptions(Settings):
    SECTION = "Model"

    candidate: tuple[str, ...] = setting(
        (), "MODEL[:SOLVER][,SETTING=VALUE]..., in place of the default set.", "SPEC", short="-c"
    )


def compare(own: CandidateOptions, options: RunOptions) -> None:
    epochs, overrides = options.passes.epochs, options.overrides
    comparisons = _comparisons(own.candidate, overrides, with_batch=bool(epochs))
    validations = list(comparisons[0].candidates.values())
    for validation in validations:
        check_usage(options, validation)
    schemas = [validation.learner.schema for validation in validations]
    schema = replace(  # One reader serves all the candidates.
        overrides.schema.apply(Schema()),
        text=tuple(name for each in schemas for name in each.text),
        cross=tuple(names for each in schemas for names in each.cross),
        exposure=schemas[0].exposure,
        min_target=max({each.min_target for each in schemas} - {None}, default=None),  # type: ignore[type-var]
        calendar=any(each.calendar for each in schemas),
    )
    plot = open_plot(options.reports.plot)
    with ExitStack() as stack:
        console = stack.enter_context(Console())
        target = TargetType.EITHER if len(comparisons) > 1 else TargetType.LABEL
        target = target if comparisons[0].labels else TargetType.NUMBER
        read_options = overrides.read.apply(ReadOptions())
        reader = Reader(read_options, schema, target, console.warn, options.input.strict)
        reader.merging = overrides.validation.apply(ValidationOptions()).merging
        pipeline = Pipeline(options.input, reader, console, stack, epochs)
        for epoch in range(epochs or 1):
            if pipeline.interrupted:
                break
            for comparison in comparisons if epoch else ():
                comparison.next_epoch()
            comparisons = _run_epoch(pipeline, comparisons, plot, first=not epoch)
        # A target that is always the same number is regression, and not one of two labels.
        labels = comparisons[0].labels
        comparison = comparisons[0] if labels and len(labels.codes) == 2 else comparisons[-1]
        for validation in comparison.candidates.values():
            validation.learner.adopt_columns(reader.columns)
        report = comparison.report()
        pipeline.check_events(report)
        if options.reports.json:
            console.json(report)
        else:
            for line in comparison_table(report):
                console.line(line)
        warn_if_sorted(report, console)
        if plot:
            for validation in comparison.surviving.values():
                FrozenOptions().apply(validation.learner)
            plot.draw(comparison.surviving, comparison.failures)


def _comparisons(
    specs: tuple[str, ...], overrides: CheckpointOverrides, with_batch: bool
) -> list[Comparison]:
    """Return a comparison for each kind of target that the stream may turn out to have."""
    options = overrides.validation.apply(ValidationOptions())
    positive = overrides.model.values.get("positive")

    def of_numbers() -> Comparison:
        defaults = [*FOR_NUMBERS, "linear:batch"] if with_batch else [*FOR_NUMBERS]
        if overrides.model.values.get("loss", "squared") != "squared":
            defaults.remove("linear:exact")
        learners = {spec: _learner(spec, overrides) for spec in specs or defaults}
        if any(learner.task.labels for learner in learners.values()):
            raise SettingsError(
                "--horizon, --interval and --loss are for numbers, so not for a classifier"
            )
        if len({learner.config.horizon for learner in learners.values()}) > 1:
            raise SettingsError("the candidates share their baselines, so give them one --horizon")
        if len({learner.config.exposure for learner in learners.values()}) > 1:
            raise SettingsError("the candidates share their baselines, so give them one --exposure")
        return Comparison(learners, options)

    learners = {spec: _learner(spec, overrides) for spec in specs or FOR_LABELS}
    changed = {name for each in learners.values() for name, _ in each.config.changed()}
    if changed & {"horizon", "interval", "loss", "exposure"}:
        return [of_numbers()]
    may_be_numbers = not (specs and any(learner.task.labels for learner in learners.values()))
    for spec, learner in learners.items():
        if not learner.task.labels:
            task = Classification(Labels(positive))
            learners[spec] = Learner(learner.config, learner.schema, task=task)
    for name in overrides.model.values.keys() - {"positive"}:
        if all(name in foreign_settings(each.config.model) for each in learners.values()):
            raise SettingsError(f"every candidate would ignore {flag(name)}; see --candidate")
    of_labels = Comparison(learners, options)
    return [of_labels, of_numbers()] if positive is None and may_be_numbers else [of_labels]


def _learner(spec: str, overrides: CheckpointOverrides) -> Learner:
    """Return the learner for a spec, with those of the shared settings that its model takes."""
    given = overrides.model.values
    name_and_solver, *pairs = re.split(r",(?=[^,]*=)", spec)  # The value of a cross has commas too.
    model, _, solver = name_and_solver.partition(":")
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
    values = shared | own | {"model": model} | ({"solver": solver} if solver else {})
    return Learner.for_files(ModelConfig.of(values), overrides.schema.apply(Schema()))


def _run_epoch(
    pipeline: Pipeline, comparisons: list[Comparison], plot: "Plot | None", first: bool
) -> list[Comparison]:
    """Run one pass, and return the comparisons that still fit the stream."""

    def max_events() -> int:
        limits = [
            each.max_events for comparison in comparisons for each in comparison.candidates.values()
        ]
        return min(*limits, plot.max_events() if plot else limits[0])

    for block in pipeline.blocks(max_events):
        if block is None:
            continue
        if first:
            pipeline.bad_rows.record(block)
        comparisons = [
            comparison for comparison in comparisons if _fits(comparison, block)
        ] or comparisons[:1]
        for comparison in comparisons:
            comparison.step(block)
        if not any(comparison.surviving for comparison in comparisons):
            raise [*comparisons[-1].failures.values()][-1]
        comparisons = [comparison for comparison in comparisons if comparison.surviving]
        if plot:
            plot.record(
                [each for comparison in comparisons for each in comparison.running.values()], block
            )
    return comparisons


def _fits(comparison: Comparison, block: Block) -> bool:
    if comparison.labels or block.labels is None:
        return (comparison.labels is None) == (block.labels is None)
    labels = (block.labels.values[code] for code in set(block.labels.codes.tolist()))
    return not any(label and isinstance(label[0], str) for label in labels)
