"""Learning from a stream, with progressive validation."""

from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import DataError
from streamlearn._evaluation.checkpoint import Checkpoint, CheckpointOverrides
from streamlearn._output.console import Console
from streamlearn._running.options import RunOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.reexports import NewRowsFilter
from streamlearn._running.time_order import needs_time_order
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._sources.reader import Reader
from streamlearn._storage import files, interpreting
from streamlearn._storage.log import check_nothing_is_logged


def run(options: RunOptions) -> None:
    path, epochs, strict = options.saving.checkpoint, options.passes.epochs, options.input.strict
    with ExitStack() as stack:
        resumed = path if path and lock_checkpoint(path, stack) else None
        if path:
            check_nothing_is_logged(path)
        state = initial_state(resumed, options.overrides, options.reports.trace)
        validation, learner = state.validation, state.validation.learner
        check_usage(options, validation)
        initial = None if resumed else options.start.weights_for(learner)
        if not strict:
            validation.skip_refused_events(options.input.follow)

        with interpreting(path):
            sorts = needs_time_order(state, options.input)

        console = stack.enter_context(Console(options.output.predictions == "-"))
        console.shows_time = options.input.follow
        known = learner.columns if resumed and validation.events else None
        target = learner.task.target
        reader = Reader(state.read_options, learner.schema, target, console.warn, strict, known)
        reader.merging = validation.options.merging
        rejects = state.outputs.get("rejects")
        pipeline = Pipeline(options.input, reader, console, stack, epochs, rejects)
        trainer = Trainer(
            state, options, console, pipeline.bad_rows, stack, pipeline.is_live, autosave=not sorts
        )
        with interpreting(path):
            starts = "; ".join(pipeline.resume(state.positions) if path else [])
        if resumed:
            console.note(f"resuming {resumed} after {validation.events:,} events, {starts}")
            for change in state.changes.values():
                console.note(change)
        has_clock = resumed and learner.config.horizon and learner.schema.time
        if names := [each.name for each in pipeline.transports if has_clock and each.is_rewritten]:
            pipeline.filter = NewRowsFilter(learner, names)
            console.note(f"of {', '.join(names)}, only the rows after the latest time are learned")
        if resumed and options.start.init:
            console.note("--init is not used, as there is a checkpoint to resume")
        if sorts:  # No position in the files stands for half of that, so it is saved at its end.
            from streamlearn._running.reorder import ReorderedTable  # Slow to import.

            console.note("the rows are not in time order, so they are sorted first")
            table = ReorderedTable(pipeline, trainer, stack)
            table.read(state)
            table.learn(0, table.events)
            trainer.finish()
            if trainer.saver:
                trainer.saver.finish()
            return

        try:
            while True:
                for block in pipeline.blocks(trainer.max_events, validation.events):
                    if block is not None:
                        learner.adopt_columns(reader.columns)
                        if initial:  # Only now are the input's columns known.
                            columns = learner.columns if reader.columns.has_header else ()
                            console.note(initial.apply(columns, reader.columns.sparse))
                            initial = None
                        trainer.step(block)
                    validation.lag = pipeline.lag()
                    trainer.tick()
                validation.lag = pipeline.lag()
                pipeline.check_events(validation.report(final=False))
                if not epochs or pipeline.interrupted:
                    break
                validation.end_epoch()
                if validation.epoch >= epochs or validation.converged:
                    break
                trainer.next_epoch()
                if path:
                    pipeline.resume(state.positions)
        except (DataError, BrokenPipeError) as error:  # A model that has diverged is not saved.
            trainer.abort()
            if path and isinstance(error, BrokenPipeError):  # A DataError names its own line.
                pipeline.note_unread_rows()
            raise
        trainer.finish()


def lock_checkpoint(path: Path, stack: ExitStack) -> bool:
    """Lock a checkpoint against other processes, and return whether it exists."""
    stack.enter_context(files.exclusive(path))
    return path.exists()


def initial_state(
    checkpoint: Path | None, overrides: CheckpointOverrides, trace: bool
) -> Checkpoint:
    if checkpoint is None:  # A trace is for following the textbook rule, which auto is not.
        return Checkpoint.new(overrides.with_default_solver("sgd") if trace else overrides)
    with files.opened(checkpoint) as content:
        return Checkpoint.resumed(content, checkpoint, overrides)
