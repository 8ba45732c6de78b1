"""`streamlearn compare`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from streamlearn._cli import options as shared
from streamlearn._cli.options import Given, option
from streamlearn._cli.pipeline import UNLIMITED, Pipeline, check_usage, open_plot
from streamlearn._errors import SettingsError
from streamlearn._evaluation.contest import Contest
from streamlearn._evaluation.validation import Protocol
from streamlearn._models.saved import MODELS, AnyModel
from streamlearn._output.comparison import comparison
from streamlearn._output.screen import Screen
from streamlearn._sources.block import Block
from streamlearn._sources.cells.interpret import Target
from streamlearn._sources.options import ReadOptions
from streamlearn._sources.reader import Reader

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot

FOR_LABELS = ("perceptron:sgd", "perceptron:auto", "linear:sgd", "linear:auto")
FOR_NUMBERS = ("linear:auto", "linear:sgd", "linear:minibatch", "linear:exact")
SETTINGS = {"learning_rate": float, "batch_size": int, "l2": float, "margin": float}


@click.command(short_help="Run several models on the same events, in one pass.")
@shared.sources
@option(
    "-c",
    "--candidate",
    "candidates",
    metavar="SPEC",
    multiple=True,
    help="MODEL[:SOLVER][,SETTING=VALUE]..., in place of the default set. Repeatable.",
)
@shared.positive
@shared.reading
@shared.validating
def compare(**parameters: Any) -> None:
    """Feed the same events to several models, and print one table.

    On two labels the default set is the perceptron and linear regression, each as the textbook
    rule (sgd) and as auto. On a numeric target it is linear regression's solvers.

    \b
    Examples:
      streamlearn generate phishing | streamlearn compare
      streamlearn compare streams/linear.csv -c linear -c linear,learning-rate=0.1
    """
    options = shared.given(parameters)
    reading = ReadOptions(**shared.fields_of(ReadOptions, options))
    protocol = Protocol(**shared.fields_of(Protocol, options))
    contests = _contests(options, protocol, keyed=reading.by is not None)
    check_usage(options, reading, protocol)
    plot = open_plot(options)
    with ExitStack() as stack:
        screen = stack.enter_context(Screen())
        target = Target.EITHER if len(contests) > 1 else Target.LABEL
        reader = Reader(reading, reading, target, screen.warn, options.get("strict", False))
        pipeline = Pipeline(options, reader, screen, stack)
        for epoch in range(options.get("epochs", 1)):
            if pipeline.interrupted:
                break
            for contest in contests if epoch else ():
                contest.next_epoch()
            contests = _pass(pipeline, contests, plot, first=not epoch)
        # A stream with a single number for a target is not one with two labels.
        labels = next(iter(contests[0].entrants.values())).fleet.labels
        contest = contests[0] if labels and len(labels.sides) == 2 else contests[-1]
        report = contest.report() | {"target": reader.columns.target}
        pipeline.check_events(report)
        if options.get("as_json"):
            screen.json(report)
        else:
            for line in comparison(report):
                screen.line(line)
        if plot:
            plot.draw(contest.sound, reader.columns.target)


def _contests(options: Given, protocol: Protocol, keyed: bool) -> list[Contest]:
    """Return a contest for each kind of target that the stream may turn out to have."""
    positive, specs = options.get("positive"), options.get("candidates")
    models = {spec: _model(spec, positive) for spec in specs or FOR_LABELS}
    contests = [Contest(models, protocol, keyed, True, positive)]
    if positive is None and not (specs and any(spec.startswith("perceptron") for spec in specs)):
        defaults = (*FOR_NUMBERS, "linear:batch") if "epochs" in options else FOR_NUMBERS
        models = {spec: _model(spec, None) for spec in specs or defaults}
        contests.append(Contest(models, protocol, keyed, False))
    return contests


def _model(spec: str, positive: object) -> AnyModel:
    head, *pairs = spec.split(",")
    kind, _, solver = head.partition(":")
    try:
        texts = dict(pair.split("=") for pair in pairs)
        named = {name.strip().replace("-", "_"): text for name, text in texts.items()}
        settings: dict[str, Any] = {name: SETTINGS[name](text) for name, text in named.items()}
        MODELS[kind]
    except (KeyError, ValueError):
        raise SettingsError(
            f"cannot read the candidate {spec!r}; write one like linear:sgd,learning-rate=0.1"
        ) from None
    settings |= {"solver": solver or None, "positive": positive if kind == "perceptron" else None}
    return shared.build_model(shared.given(settings) | {"model": kind})


def _pass(
    pipeline: Pipeline, contests: list[Contest], plot: "Plot | None", first: bool
) -> list[Contest]:
    """Run one pass, and return the contests that still fit the stream."""
    for piece in pipeline.pieces(plot.room if plot else lambda: UNLIMITED):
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
    if contest.classes or block.labels is None:
        return contest.classes == (block.labels is not None)
    labels = (block.labels.values[code] for code in set(block.labels.codes.tolist()))
    return not any(label and isinstance(label[0], str) for label in labels)
