"""Learning a table, whose order means nothing: read it all, reorder it, and learn it as a run."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._output.console import Console
from streamlearn._running.options import CheckpointOptions, FitOptions, RunOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.reorder import ReorderedTable
from streamlearn._running.run import initial_state, lock_checkpoint
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._sources.reader import Reader
from streamlearn._storage import files
from streamlearn._storage.log import check_nothing_is_logged

HOLDOUT_PERCENT = 10  # With several passes, this share of the rows is kept out of them.


def fit(own: FitOptions, options: RunOptions) -> None:
    path = options.saving.checkpoint
    with ExitStack() as stack:
        if path and lock_checkpoint(path, stack):
            _check_replaceable(path)
        if path:
            check_nothing_is_logged(path)
        state = initial_state(None, options.overrides, options.reports.trace)
        validation, learner = state.validation, state.validation.learner
        check_usage(options, validation, spools_input=True)
        initial = options.start.weights_for(learner)

        console = stack.enter_context(Console(options.output.predictions == "-"))
        target, strict = learner.task.target, options.input.strict
        reader = Reader(state.read_options, learner.schema, target, console.warn, strict)
        pipeline = Pipeline(options.input, reader, console, stack)
        unsaved = replace(options, saving=CheckpointOptions())  # Half a shuffle cannot be resumed.
        trainer = Trainer(state, unsaved, console, pipeline.bad_rows, stack)
        table = ReorderedTable(pipeline, trainer, stack)
        pipeline.resume(state.positions)
        table.read(state, own.seed)
        if initial:
            console.note(initial.apply(learner.columns, reader.columns.sparse))

        if options.passes.several:
            training = table.events - max(1, table.events * HOLDOUT_PERCENT // 100)
            counts = validation.skipped, validation.bad_cells
            while True:
                table.learn(0, training)
                validation.end_epoch()
                if validation.epoch == options.passes.epochs or validation.converged:
                    break
                trainer.next_epoch()
            trainer.begin_holdout()
            validation.skipped, validation.bad_cells = counts
            table.learn(training, table.events)
        else:
            table.learn(0, table.events)
        if options.passes.epochs:
            validation.end_epoch()
        if path:
            files.write(path, replace(state, from_fit=True).content())
        trainer.finish()


def _check_replaceable(path: Path) -> None:
    """`fit` starts anew, so it may replace only a model whose loss costs nothing."""
    with files.opened(path) as content:
        if "run" not in content or not (
            content["run"]["from_fit"] or content["run"]["sorted_by_label"]
        ):
            raise SettingsError(
                f"`fit` starts a new model, and would overwrite what {path} has learned; "
                "go on from it with `streamlearn run`, or name a new --checkpoint"
            )
