"""The next steps of a series, from a saved model."""

import re
from calendar import monthrange
from contextlib import ExitStack, suppress
from datetime import MAXYEAR, MINYEAR, date, datetime, time
from pathlib import Path
from typing import cast

from streamlearn._errors import DataError, SettingsError
from streamlearn._kernel.features import feature_of, timestamps_of
from streamlearn._learner.future import (
    FutureSteps,
    keys_of_unsure_step,
    latest_time,
    needed_columns,
)
from streamlearn._learner.known import is_among
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.forecasts import ForecastWriter
from streamlearn._output.formatting import counted
from streamlearn._running.options import InputOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.schedule import UNLIMITED
from streamlearn._settings import Overrides, Settings, setting
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import files


def _time_or_row(text: str) -> datetime | int:
    """A date stands for the whole of that day, and a month for the whole of that month."""
    with suppress(ValueError):
        if text.isdecimal():
            return int(text)
        if month := re.fullmatch(r"(\d{4})-(\d\d)", text):
            text += f"-{monthrange(*map(int, month.groups()))[1]}"
        if len(text) == len("2025-03-31"):
            return datetime.combine(date.fromisoformat(text), time.max)
        return datetime.fromisoformat(text)
    raise SettingsError(f"{text!r:.60} is not an ISO time such as 2025-03-31, or a row's number")


@frozen_dataclass
class ForecastOptions(Settings):
    SECTION = "Forecasts and bands"

    until: object = setting(
        None, "Forecast up to this time, and not for one horizon.", "TIME", parse=_time_or_row
    )


def _last_step(until: object, learner: Learner) -> datetime | int | None:
    if isinstance(until, int) and learner.schema.time:
        if not MINYEAR <= until <= MAXYEAR:
            raise SettingsError(f"--until {until} is no year; give a time such as 2025-03-31")
        return datetime.max.replace(year=until)
    if isinstance(until, datetime) and not learner.schema.time:
        raise SettingsError("the model was made without --time, so --until takes a row's number")
    return cast(datetime | int | None, until)


def forecast(
    model_file: Path, sources: tuple[str, ...], own: ForecastOptions, read_options: ReadOptions
) -> None:
    """`sources` hold the known columns' values at the coming steps."""
    with files.opened(model_file) as content:
        learner = Learner.restored(content)
    if not learner.config.horizon:
        raise SettingsError(f"{model_file} was made without --horizon; use `streamlearn predict`")
    learner.switch_to_files(Overrides())
    now, until = latest_time(learner), _last_step(own.until, learner)
    futures = {
        key: FutureSteps(learner, learner.model_of(key), now, until) for key in learner.keys.index
    }
    if unsure := keys_of_unsure_step(learner):
        futures = {key: future for key, future in futures.items() if key not in unsure}
    if not any(future.horizon for future in futures.values()):
        raise DataError(f"{model_file} has not seen two times in a series, so it has no step")
    if not any(future.length for future in futures.values()):
        raise SettingsError("--until is before the first of the coming steps")

    with ExitStack() as stack:
        console = stack.enter_context(Console(stdout_taken=True))
        needed = needed_columns(learner)
        if sources:
            _read_future(learner, futures, InputOptions(sources), read_options, console, stack)
        elif needed:
            raise SettingsError(
                f"the model needs {listing(needed)} at the coming steps; give a file of them after "
                "the model's, or learn anew without --known"
            )
        output, lacking = ForecastWriter(learner.keyed), 0
        stack.callback(output.close)
        for key, future in futures.items():
            steps = list(future.steps(needs_rows=bool(needed)))
            output.write(key, steps, future.in_days)
            lacking += future.length - len(steps)
        if not output.rows:
            raise DataError(f"{sources[0]} has no row for any of the coming steps")
        if lacking:
            console.warn(f"{sources[0]} has no row for {counted(lacking, 'coming step')}")
        if unsure:
            console.warn(
                f"there is no forecast for a key whose few times suggest another step than the "
                f"rest have: {listing([*unsure], 5)}; learn anew with --step"
            )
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
    schema, target = learner.schema, learner.task.target
    known = [name for name in learner.feature_columns() if is_among(name, schema.time)]
    known += (needed := needed_columns(learner))
    reader = Reader(read_options, schema, target, warnings.append, True, known, {Role.KEY})
    categories: set[str] = set()
    for block in Pipeline(options, reader, console, stack).blocks(lambda: UNLIMITED):
        if block is not None:
            pairs = (pair for cell in block.features.cells or () for pair in cell)
            categories |= {
                name
                for column, name, _ in map(feature_of, pairs)
                if isinstance(name, str) and name != column and column in needed
            }
            for i, (when, offset, _) in enumerate(
                timestamps_of(block.features, block.rows).tolist()
            ):
                if future := futures.get(block.keys.at(i) if block.keys else ""):
                    future.add_row(block.features, block.rows[i], when, offset)
    if lacking := [name for name in needed if name not in reader.columns.seen]:
        raise DataError(f"{options.sources[0]} lacks {listing(lacking)}, which the model needs")
    for model in learner.keys.models if categories else ():
        categories.difference_update(model.iter_names())
    if categories:
        warnings.append(f"the model has no weight for {listing(sorted(categories), 5)}")
    for warning in warnings:
        console.warn(warning)
