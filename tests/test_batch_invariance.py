"""Batch invariance: however a stream is split, predictions and state are bit-identical."""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SOLVERS, as_csv, make, mixed_rows, predictions, progressive, replay, replayed

from streamlearn import load

number = st.floats(-2, 2) | st.integers(-2, 2)
event = st.fixed_dictionaries(
    {},
    optional={
        "b": number,
        "a": number | st.none(),
        "mixed": number | st.sampled_from(["x", "y"]),
        "colour": st.sampled_from(["red", "green", "blue"]),
    },
)


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
@settings(max_examples=25)
@given(data=st.data(), random=st.randoms(use_true_random=False))
def test_any_mix_of_dicts_frames_and_restarts(kind, solver, data, random):
    label = number if kind == "linear" else st.sampled_from(["ham", "spam"])
    stream = data.draw(st.lists(st.tuples(event, label), min_size=1, max_size=30))
    if solver == "batch":
        stream.append(({}, 100))  # The others cannot cancel this, so a step moves the model.
    xs, ys = zip(*stream * 4, strict=True)
    whole, epoch = make(kind, solver), 2 * len(stream)
    expected = progressive(whole, xs[:epoch], ys[:epoch])
    whole.end_epoch()
    expected += progressive(whole, xs[epoch:], ys[epoch:])
    assert solver != "batch" or any(expected)

    model = make(kind, solver)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(xs)), max_size=6)) | {0, epoch, len(xs)})
    for start, stop in pairwise(cuts):
        shuffled = [dict(random.sample(list(x.items()), len(x))) for x in xs[start:stop]]
        if random.random() < 0.5:
            assert progressive(model, shuffled, ys[start:stop]) == expected[start:stop]
        else:
            model.learn_many(pd.DataFrame([x | {"gap": None} for x in shuffled]), ys[start:stop])
        if stop == epoch:
            model.end_epoch()
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.json"))
            model = load(Path(folder, "model.json"))
    assert state_of(model) == state_of(whole)


def learned_by(model):
    """Without what the columns mean, which a run knows more of."""
    state = json.loads(state_of(model))["content"]["model"]
    return {name: part for name, part in state.items() if name not in ("schema", "columns")}


def state_of(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.json"))
        return Path(folder, "model.json").read_bytes()


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_the_command_line_equals_learn_one(kind, solver):
    rows = mixed_rows(700, kind)
    model = make(kind, solver)
    expected = replay(model, rows)
    assert len(set(expected)) > 1
    options = *replayed(rows, solver), "--model", kind, "--solver", solver
    predicted = predictions(*options, "--checkpoint", "run.json")
    assert predicted == predictions(*options, "--every", 7)
    if kind == "linear":
        assert list(map(float, predicted)) == expected
    else:
        assert predicted[1:] == [label or "" for label in expected[1:]]
    assert learned_by(load("run.json")) == learned_by(model)


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_no_prediction_depends_on_its_own_label(kind, solver):
    rows = mixed_rows(64, kind)
    changed = [*rows[:-1], rows[-1] | {"y": {"ham": "spam", "spam": "ham"}.get(rows[-1]["y"], 99)}]
    predicted = []
    for stream in rows, changed:
        model = make(kind, solver)
        if solver == "batch":  # It says 0 until a pass has ended, so it has one on other rows.
            replay(model, mixed_rows(64, kind, seed=1))
        model.save("run.json")
        predicted.append(predictions("--checkpoint", "run.json", stdin=as_csv(stream)))
    assert predicted[0] == predicted[1]
    assert len(set(predicted[0])) > 1
