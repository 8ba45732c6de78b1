"""The next steps of a series, from a saved model."""

from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import DataError, SettingsError
from streamlearn._kernel.moments import moments_of
from streamlearn._learner.future import FutureSteps, needed_columns
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.forecasts import ForecastWriter
from streamlearn._output.formatting import counted
from streamlearn._running.options import InputOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.schedule import UNLIMITED
from streamlearn._settings import Given
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._storage import files


def forecast(model_file: Path, given: Given) -> None:
    with files.opened(model_file) as content:
        learner = Learner.restored(content)
    if not learner.config.horizon:
        raise SettingsError(f"{model_file} was made without --horizon; use `streamlearn predict`")
    learner.switch_to_files({})
    keys = learner.keys
    futures = {key: FutureSteps(learner, keys.models[index]) for key, index in keys.index.items()}
    if not any(future.horizon for future in futures.values()):
        raise DataError(f"{model_file} has not seen two times in a series, so it has no step")

    with ExitStack() as stack:
        console = stack.enter_context(Console(stdout_taken=True))
        needed = needed_columns(learner)
        if "sources" in given:
            _read(learner, futures, needed, given, console, stack)
        elif needed:
            raise SettingsError(
                f"the model needs {listing(needed)} at the coming steps; give a file of them after "
                "the model's, or learn with --drop for each"
            )
        output, short = ForecastWriter(learner.keyed), {}
        stack.callback(output.close)
        for key, future in futures.items():
            steps = list(future.steps(needs_rows=bool(needed)))
            output.write(key, steps, future.in_days)
            if len(steps) < max(future.horizon, 1):
                short[key] = future.horizon - len(steps)
        if not output.rows:
            raise DataError(f"{given['sources'][0]} has no row for any of the coming steps")
        if lacking := sum(short.values()):
            console.warn(f"{given['sources'][0]} has no row for {counted(lacking, 'coming step')}")
        if stepless := [key for key in short if not futures[key].horizon]:
            console.warn(
                f"there is no forecast for a key with a single time: {listing(stepless, 5)}"
            )


def _read(
    learner: Learner,
    futures: dict[str, FutureSteps],
    needed: list[str],
    given: Given,
    console: Console,
    stack: ExitStack,
) -> None:
    notes: list[str] = []  # Held back, as a column that is lacking is an error here.
    known, schema = learner.feature_columns(), learner.schema
    read_options, target = ReadOptions.of(given), learner.task.target
    reader = Reader(read_options, schema, target, notes.append, True, known, {Role.KEY})
    for block in Pipeline(InputOptions.of(given), None, reader, console, stack).pieces(
        lambda: UNLIMITED
    ):
        if block is not None:
            for i, (when, offset, _) in enumerate(moments_of(block.features, block.rows).tolist()):
                if future := futures.get(block.keys.at(i) if block.keys else ""):
                    future.add_row(block.features, block.rows[i], when, offset)
    if lacking := [name for name in needed if name not in reader.columns.seen]:
        raise DataError(f"{given['sources'][0]} lacks {listing(lacking)}, which the model needs")
    for note in notes:
        console.warn(note)
