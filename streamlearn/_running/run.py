"""Learning from a stream, with progressive validation."""

from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import DataError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._running.options import (
    CheckpointOptions,
    EpochOptions,
    InputOptions,
    PredictionOptions,
)
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._settings import Given
from streamlearn._sources.reader import Reader
from streamlearn._storage import files, interpreting
from streamlearn._storage.log import check_nothing_is_logged


def run(given: Given) -> None:
    path, epochs = CheckpointOptions.of(given).checkpoint, EpochOptions.of(given).epochs
    with ExitStack() as stack:
        resumed = path if path and take_checkpoint(path, stack) else None
        if path:
            check_nothing_is_logged(path)
        state = starting_state(given, resumed)
        validation, learner = state.validation, state.validation.learner
        check_usage(given, learner.schema, validation.protocol)

        intake = InputOptions.of(given)
        console = stack.enter_context(Console(PredictionOptions.of(given).predictions == "-"))
        known = learner.columns if resumed and validation.events else None
        target = learner.task.target
        reader = Reader(
            state.read_options, learner.schema, target, console.warn, intake.strict, known
        )
        pipeline = Pipeline(intake, epochs, reader, console, stack, state.outputs.get("rejects"))
        watched = Trainer(state, given, console, pipeline.faults, pipeline.is_live, stack)
        if learner.solver_spec.steps_each_pass and not epochs:
            console.warn(
                f"the {learner.solver_name} solver steps at the end of each pass; give --epochs"
            )
        with interpreting(path):
            starts = "; ".join(pipeline.resume(state.positions) if path else [])
        if resumed:
            console.note(f"resuming {resumed} after {validation.events:,} events, {starts}")

        try:
            while True:
                for piece in pipeline.pieces(watched.room, validation.events):
                    if piece is not None:
                        learner.adopt_columns(reader.columns)
                        watched.step(piece)
                    watched.tick()
                pipeline.check_events(validation.report(final=False))
                if not epochs or pipeline.interrupted:
                    break
                validation.end_epoch()
                if validation.epoch >= epochs or validation.converged:
                    break
                watched.next_pass()
                if path:
                    pipeline.resume(state.positions)
        except (DataError, BrokenPipeError) as error:  # After a divergence, the model is not sound.
            watched.fail()
            if path and isinstance(error, BrokenPipeError):  # An error names its own line.
                pipeline.say_what_is_unread()
            raise
        watched.finish()


def take_checkpoint(path: Path, stack: ExitStack) -> bool:
    """Keep other processes off it, and return whether it exists."""
    stack.enter_context(files.exclusive(path))
    return path.exists()


def starting_state(given: Given, checkpoint: Path | None) -> Checkpoint:
    if checkpoint is None:
        return Checkpoint.begun(Learner.for_files(given), given)
    with files.opened(checkpoint) as content:
        return Checkpoint.resumed(content, given, checkpoint)
