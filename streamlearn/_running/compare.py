"""Several models on the same events, in one pass."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from streamlearn._errors import SettingsError
from streamlearn._evaluation.contest import Contest
from streamlearn._evaluation.protocol import Protocol
from streamlearn._learner.catalogue import MODELS, foreign_settings
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.labels import Labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.tasks import Classification
from streamlearn._output.comparison import comparison
from streamlearn._output.screen import Screen
from streamlearn._running.pipeline import Pipeline, open_plot
from streamlearn._running.settings import Intake, Passes, Showing
from streamlearn._running.usage import check_usage
from streamlearn._settings import Given, Settings, flag, setting
from streamlearn._sources.block import Block
from streamlearn._sources.cells.interpret import Target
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
    intake, epochs, showing = Intake.of(given), Passes.of(given).epochs, Showing.of(given)
    schema, protocol = Schema.of(given), Protocol.of(given)
    contests = _contests(given, protocol)
    for entrant in contests[0].entrants.values():  # One reader serves all the candidates.
        own = entrant.learner.schema
        schema = replace(schema, text=schema.text + own.text, cross=schema.cross + own.cross)
    calendar = any(each.learner.schema.calendar for each in contests[0].entrants.values())
    schema = replace(schema, calendar=calendar)
    check_usage(given, schema, protocol)
    plot = open_plot(showing.plot)
    with ExitStack() as stack:
        screen = stack.enter_context(Screen())
        target = Target.EITHER if len(contests) > 1 else Target.LABEL
        target = target if contests[0].labels else Target.NUMBER
        reader = Reader(ReadOptions.of(given), schema, target, screen.warn, intake.strict)
        pipeline = Pipeline(intake, epochs, reader, screen, stack)
        for epoch in range(epochs or 1):
            if pipeline.interrupted:
                break
            for contest in contests if epoch else ():
                contest.next_epoch()
            contests = _pass(pipeline, contests, plot, first=not epoch)
        # A stream with a single number for a target is not one with two labels.
        labels = contests[0].labels
        contest = contests[0] if labels and len(labels.codes) == 2 else contests[-1]
        for validation in contest.entrants.values():
            validation.learner.adopt(reader.columns)
        report = contest.report()
        pipeline.check_events(report)
        if showing.json:
            screen.json(report)
        else:
            for line in comparison(report):
                screen.line(line)
        if plot:
            plot.draw(contest.sound)


def _contests(given: Given, protocol: Protocol) -> list[Contest]:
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
    contests = [Contest(learners, protocol)]
    if positive is None and may_be_numbers:
        contests.append(_contest_of_numbers(given, protocol))
    return contests


def _contest_of_numbers(given: Given, protocol: Protocol) -> Contest:
    defaults = (*FOR_NUMBERS, "linear:batch") if "epochs" in given else FOR_NUMBERS
    learners = {spec: _learner(spec, given) for spec in Entry.of(given).candidate or defaults}
    if any(learner.task.labels for learner in learners.values()):
        raise SettingsError("--horizon and --interval are for numbers, so not for a classifier")
    if len({learner.config.horizon for learner in learners.values()}) > 1:
        raise SettingsError("the candidates share their baselines, so give them one --horizon")
    return Contest(learners, protocol)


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
    pipeline: Pipeline, contests: list[Contest], plot: "Plot | None", first: bool
) -> list[Contest]:
    """Run one pass, and return the contests that still fit the stream."""

    def room() -> int:
        rooms = [each.room for contest in contests for each in contest.entrants.values()]
        return min(*rooms, plot.room() if plot else rooms[0])

    for piece in pipeline.pieces(room):
        if piece is None:
            continue
        if first:
            pipeline.faults.record(piece)
        contests = [contest for contest in contests if _fits(contest, piece)] or contests[:1]
        for contest in contests:
            contest.step(piece)
        if not any(contest.sound for contest in contests):
            raise [*contests[-1].failures.values()][-1]
        contests = [contest for contest in contests if contest.sound]
        if plot:
            plot.record([each for contest in contests for each in contest.running.values()], piece)
    return contests


def _fits(contest: Contest, block: Block) -> bool:
    if contest.labels or block.labels is None:
        return (contest.labels is None) == (block.labels is None)
    labels = (block.labels.values[code] for code in set(block.labels.codes.tolist()))
    return not any(label and isinstance(label[0], str) for label in labels)
