"""`POST /forecast`: the coming steps of one series, or of all."""

import json

from streamlearn._errors import StreamlearnError
from streamlearn._kernel.features import timestamps_of
from streamlearn._learner.future import FutureSteps, latest_time, needed_columns
from streamlearn._learner.known import is_among
from streamlearn._output.forecasts import format_time
from streamlearn._serving.events import RequestError, RequestEvents, check_json
from streamlearn._serving.scorer import PredictionRow, Scorer
from streamlearn._sources.cells.columns import listing

MAX_ROWS = 200_000  # The model learns nothing while they are computed.


def forecast(scorer: Scorer, body: bytes) -> list[PredictionRow]:
    learner, (key, future) = scorer.learner, _parsed(body)
    if not learner.config.horizon:
        raise RequestError(422, "the model was made without --horizon; use /predict")
    if key is not None and not (learner.keyed and key in learner.keys.index):
        raise RequestError(422, f"there is no series with the key {key!r:.80}")
    needed, columns = needed_columns(learner), {name for row in future for name in row}
    if lacking := [name for name in needed if not is_among(name, columns)]:
        raise RequestError(422, f"the model needs {listing(lacking)} in the rows of 'future'")

    now, keys = latest_time(learner), learner.keys.index if key is None else [key]
    series = {each: FutureSteps(learner, learner.model_of(each), now) for each in keys}
    if not (count := sum(each.length for each in series.values())):
        raise RequestError(422, "the series has not had two times, so it has no step")
    if count > MAX_ROWS:
        raise RequestError(413, f"{count:,} rows are past the limit of {MAX_ROWS:,}; name a key")
    if future:
        block = scorer.reader.block(RequestEvents.of(json.dumps(future).encode()), False)
        for i, (time, offset, _) in enumerate(timestamps_of(block.features, block.rows).tolist()):
            own_key = block.keys.at(i) if block.keys else ""
            if steps := series.get(own_key or key or ""):
                steps.add_row(block.features, block.rows[i], time, offset)
    try:
        rows = [
            row._asdict()
            | {
                "time": row.time
                if isinstance(row.time, int)
                else format_time(row.time, own.in_days)
            }
            | ({"key": name} if learner.keyed else {})
            for name, own in series.items()
            for row in own.steps(needs_rows=bool(needed))
        ]
    except StreamlearnError as error:
        raise RequestError(422, error) from None
    if not rows:
        raise RequestError(422, "'future' has no row for any of the coming steps")
    return rows


def _parsed(body: bytes) -> tuple[str | None, list[dict[str, object]]]:
    check_json(body := body.strip() or b"{}")
    try:
        request = json.loads(body.decode("utf-8-sig"))
    except ValueError as error:  # An integer has too many digits.
        raise RequestError(422, error) from None
    if not isinstance(request, dict) or request.keys() - {"key", "future"}:
        raise RequestError(422, "the body is an object with at most 'key' and 'future'")
    key, future = request.get("key"), request.get("future") or []
    if not isinstance(key, str | int | None):
        raise RequestError(422, "'key' is a string")
    if not (isinstance(future, list) and all(isinstance(row, dict) for row in future)):
        raise RequestError(422, "'future' is an array of objects")
    return None if key is None else str(key), future
