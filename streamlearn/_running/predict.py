"""Scoring events with a saved model, which learns nothing."""

from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import check_can_predict
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.validation import Validation
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.summary import summary
from streamlearn._output.topic import OutagePolicy
from streamlearn._running.callbacks import RowWriter
from streamlearn._running.options import FrozenOptions, RunOptions
from streamlearn._running.outliers import OutlierWarner
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.unseen import UnseenCategories, UnseenKeys
from streamlearn._running.usage import check_files
from streamlearn._settings import Settings, setting
from streamlearn._sources.block import Block
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import files


@frozen_dataclass
class PredictOptions(Settings):
    SECTION = "Predictions"

    explain: bool = setting(False, "Add what moves each row furthest from a typical one.")
    predictions: str | None = setting(None, "Write them here.  [default: stdout]", "PATH")


def predict(
    model_file: Path, own: PredictOptions, frozen: FrozenOptions, options: RunOptions
) -> None:
    overrides, strict = options.overrides, options.input.strict
    with files.opened(model_file) as content:
        check_can_predict(content, model_file)
        learner = Learner.restored(content)
        # The schema carries over from the run, but the dialect of its files does not.
        no_header = (
            "run" in content and ReadOptions.restored(content["run"]["read_options"]).no_header
        )
    # Hashed names no longer show which strings, such as `01234`, Python gave as categories.
    may_lack_codes = learner.config.hash and not learner.schema.parse_strings
    learner.switch_to_files(overrides.schema)
    learner.resume_with(overrides.model, model_file)
    frozen.apply(learner)
    if own.explain and learner.config.horizon:
        raise SettingsError("--explain is not for forecasts; `inspect` shows their terms' weights")
    read_options = overrides.read.apply(ReadOptions(no_header=no_header))
    validation = Validation(learner, ValidationOptions(), learning=False)
    if not strict:
        validation.skip_refused_events(options.input.follow)
    check_files(options, model_file)

    with ExitStack() as stack:
        path = own.predictions or "-"
        console = stack.enter_context(Console(path == "-"))
        console.shows_time = options.input.follow
        if own.explain and not any(m.solver.feature_stats() for m in learner.keys.distinct_models):
            console.note(
                f"the {learner.solver_name} solver keeps no means, so a typical row is all 0"
            )
        needed = {role for role in Role if role.value in overrides.schema} | {Role.KEY}
        known = learner.feature_columns()
        schema, target = learner.schema, learner.task.target
        reader = Reader(
            read_options, schema, target, console.warn, strict, known, needed, keeps_empty_rows=True
        )
        pipeline = Pipeline(options.input, reader, console, stack)
        predictions = PredictionWriter(
            path,
            validation,
            options.output_format,
            options.input.kafka_config,
            explain=own.explain,
            every_row=True,
            outage_policy=OutagePolicy(console.warn) if pipeline.is_live else None,
        )
        stack.callback(predictions.close)
        callbacks = (
            RowWriter(validation, pipeline.bad_rows, predictions),
            UnseenKeys(learner, console),
            UnseenCategories(validation.columns, console),
            OutlierWarner(validation, console),
        )
        for block in pipeline.blocks(lambda: validation.max_events):
            if block is not None:
                if may_lack_codes and len(block) and not validation.events:
                    _warn_of_codes(learner, block, console)
                result = validation.step(block)
                for callback in callbacks:
                    callback.after_step(result)
                if result.error:
                    raise result.error
        report = validation.report(final=True)
        pipeline.check_events(report)
        for callback in callbacks:
            callback.finish()
        if options.reports.json:
            console.json(report)
        elif any(map(report.get, ("labelled", "skipped", "bad_cells", "clipped"))):
            for line in summary(report):
                console.line(line)


def _warn_of_codes(learner: Learner, block: Block, console: Console) -> None:
    numbers = {name for name, value in block.event(0).items() if isinstance(value, float)}
    if not learner.schema.sparse and (unknown := sorted(numbers - set(learner.model.names))):
        console.warn(
            f"the model has no weight for the numbers in {listing(unknown)}; "
            "if it learned them as strings, give --categorical"
        )
