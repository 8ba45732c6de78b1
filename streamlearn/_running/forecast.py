"""The next steps of a series, from a saved model."""

from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import DataError, SettingsError
from streamlearn._kernel.features import timestamps_of
from streamlearn._learner.future import FutureSteps, needed_columns
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.forecasts import ForecastWriter
from streamlearn._output.formatting import counted
from streamlearn._running.options import InputOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.schedule import UNLIMITED
from streamlearn._settings import Overrides
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._storage import files


def forecast(model_file: Path, sources: tuple[str, ...], read_options: ReadOptions) -> None:
    """`sources` hold the other columns' values at the coming steps."""
    with files.opened(model_file) as content:
        learner = Learner.restored(content)
    if not learner.config.horizon:
        raise SettingsError(f"{model_file} was made without --horizon; use `streamlearn predict`")
    learner.switch_to_files(Overrides())
    keys = learner.keys
    futures = {key: FutureSteps(learner, keys.models[index]) for key, index in keys.index.items()}
    if not any(future.horizon for future in futures.values()):
        raise DataError(f"{model_file} has not seen two times in a series, so it has no step")

    with ExitStack() as stack:
        console = stack.enter_context(Console(stdout_taken=True))
        needed = needed_columns(learner)
        if sources:
            _read_future(learner, futures, InputOptions(sources), read_options, console, stack)
        elif needed:
            raise SettingsError(
                f"the model needs {listing(needed)} at the coming steps; give a file of them after "
                "the model's, or learn with --drop for each"
            )
        output, lacking = ForecastWriter(learner.keyed), 0
        stack.callback(output.close)
        for key, future in futures.items():
            steps = list(future.steps(needs_rows=bool(needed)))
            output.write(key, steps, future.in_days)
            lacking += future.horizon - len(steps)
        if not output.rows:
            raise DataError(f"{sources[0]} has no row for any of the coming steps")
        if lacking:
            console.warn(f"{sources[0]} has no row for {counted(lacking, 'coming step')}")
        if stepless := [key for key, future in futures.items() if not future.horizon]:
            console.warn(
                f"there is no forecast for a key with a single time: {listing(stepless, 5)}"
            )


def _read_future(
    learner: Learner,
    futures: dict[str, FutureSteps],
    options: InputOptions,
    read_options: ReadOptions,
    console: Console,
    stack: ExitStack,
) -> None:
    warnings: list[str] = []  # They are held back, as a missing column is an error here.
    known, schema, target = learner.feature_columns(), learner.schema, learner.task.target
    reader = Reader(read_options, schema, target, warnings.append, True, known, {Role.KEY})
    for block in Pipeline(options, reader, console, stack).blocks(lambda: UNLIMITED):
        if block is not None:
            for i, (when, offset, _) in enumerate(
                timestamps_of(block.features, block.rows).tolist()
            ):
                if future := futures.get(block.keys.at(i) if block.keys else ""):
                    future.add_row(block.features, block.rows[i], when, offset)
    if lacking := [name for name in needed_columns(learner) if name not in reader.columns.seen]:
        raise DataError(f"{options.sources[0]} lacks {listing(lacking)}, which the model needs")
    for warning in warnings:
        console.warn(warning)
