"""Models with so many features that most are kept in compact records."""

import pickle
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import reference_auto
from scipy.special import expit
from support import cli, make, progressive, run

from streamlearn import LinearRegression, LogisticRegression, Perceptron, load
from streamlearn._kernel.names import CHUNK, NameList

KINDS = ["linear", "logistic", "perceptron"]
# Only the first 512 features start with the full state. These take all those places.
FILLERS = [{f"filler {i} {j}": 1.0 for j in range(104)} for i in range(5)]


def words(count, vocabulary, seed=0, length=3):
    """Return rows of a few words with values, and a linear score for each."""
    random = np.random.default_rng(seed)
    effects, chosen = (
        random.normal(size=vocabulary),
        random.integers(vocabulary, size=(count, length)),
    )
    rows = [{int(word): round(random.uniform(0.5, 2), 3) for word in row} for row in chosen]
    scores = [sum(effects[word] * value for word, value in row.items()) for row in rows]
    return [{f"w{word}": value for word, value in row.items()} for row in rows], np.array(scores)


def targets(kind, scores):
    noisy = scores + np.random.default_rng(9).logistic(0, 0.3, len(scores))
    return (noisy.round(3) if kind == "linear" else (noisy > 0).astype(int)).tolist()


def as_vw(rows, ys):
    pairs = (" ".join(f"{name}:{value}" for name, value in row.items()) for row in rows)
    return "".join(f"{y} | {row}\n" for y, row in zip(ys, pairs, strict=True))


def score(model, row):
    return (
        model.predict_one(row)
        if isinstance(model, LinearRegression)
        else model.predict_proba_one(row)[1]
    )


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_compact_features_learn_as_in_plain_numpy(kind):
    """One of them turns out to be numeric, and so is promoted."""
    rows, scores = words(150, 40)
    # A record keeps no mean, so only a value that was constant starts just as in numpy.
    for i, number in enumerate([*[0] * 20, *np.random.default_rng(2).normal(size=80)], 50):
        rows[i]["number"] = 10 + number
        scores[i] += number
    rows, ys = FILLERS + rows, [0, 1, 0, 1, 0, *targets(kind, scores)]
    loss, link = (
        (reference_auto.Squared, float) if kind == "linear" else (reference_auto.Logistic, expit)
    )
    model, reference = make(kind, "auto"), reference_auto.Auto(loss())
    for i, (row, y) in enumerate(zip(rows, ys, strict=True)):
        if i >= 2:
            assert score(model, row) == pytest.approx(link(reference.score(row)), abs=1e-3), i
        model.learn_one(row, y)
        reference.learn(row, y)


def test_a_perceptron_learns_compact_features_as_it_does_the_first_ones():
    """Features that are always 0 take places, but change nothing."""
    rows, scores = words(2000, 100)
    wide, narrow = Perceptron(solver="auto"), Perceptron(solver="auto")
    for filler in FILLERS:
        wide.learn_one(dict.fromkeys(filler, 0.0), 1)
        narrow.learn_one({}, 1)
    ys = targets("perceptron", scores)
    assert progressive(wide, rows, ys) == progressive(narrow, rows, ys)
    assert {name: wide.weights[name] for name in narrow.weights} == pytest.approx(
        narrow.weights, abs=1e-4
    )


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_the_weights_reproduce_the_prediction(kind):
    rows, scores = words(3000, 1500)
    model = make(kind, "auto")
    progressive(model, rows, targets(kind, scores))
    weights, link = model.weights, float if kind == "linear" else expit
    for row in rows[-20:]:
        z = model.intercept + sum(weights[name] * value for name, value in row.items())
        assert score(model, row) == pytest.approx(link(z), abs=1e-12)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-20, 1e60), (1e50, 1e-60), (1e-50, 1)])
def test_units_do_not_matter_although_a_record_has_32_bits(x_unit, y_unit):
    rows, scores = words(1000, 100)
    rows, ys = FILLERS + rows, [0, 1, 0, 1, 0, *targets("linear", scores)]
    scaled = [{name: value * x_unit for name, value in row.items()} for row in rows]
    found = progressive(LinearRegression(), scaled, [y * y_unit for y in ys])
    assert np.array(found) / y_unit == pytest.approx(
        progressive(LinearRegression(), rows, ys), abs=1e-3
    )


def test_labels_that_come_after_the_features_are_learned_and_harm_no_other():
    random, model = np.random.default_rng(0), LogisticRegression()

    def text(label):
        return {f"word {label} {i}": 1 for i in random.integers(100, size=8)}

    for n_labels in range(2, 21):
        for label in [n_labels - 1] * 30 + [*range(n_labels)] * 15 * (n_labels == 2):
            model.learn_one(text(label), label)
    for label in random.permutation(100) % 20:
        model.learn_one(text(label), int(label))
    frozen = pickle.loads(pickle.dumps(model)).frozen()
    assert [frozen.predict_one(text(label)) for label in range(20)] == [*range(20)]


@pytest.mark.parametrize("solver", ["auto", "sgd"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_a_resumed_run_and_dicts_give_the_same_model(kind, solver):
    rows, scores = words(3000, 2500, length=6)
    for i, row in enumerate(rows[1200:]):
        row["number"] = i % 7 / 4
    ys, options = targets(kind, scores), ["--model", kind, "--solver", solver]
    Path("whole.vw").write_text(as_vw(rows, ys))
    assert run("whole.vw", *options, "--checkpoint", "whole.json").final
    for end in 700, 1203, 3000:
        Path("grown.vw").write_text(as_vw(rows[:end], ys[:end]))
        assert run("grown.vw", *options, "--checkpoint", "grown.json").final
    model = make(kind, solver)
    progressive(model, rows, ys)
    assert load("whole.json").weights == load("grown.json").weights == model.weights
    assert len(model.weights) > 2 * CHUNK


@pytest.mark.parametrize("kind", KINDS)
def test_a_sparse_feature_takes_at_most_100_bytes(kind):
    def sizes(n_features):
        rows = [{f"w{i + j}": 1.0 for j in range(20)} for i in range(0, n_features, 20)]
        tracemalloc.start()
        model = make(kind, "auto")
        for i, row in enumerate(rows * 2):
            model.learn_one(row, i % 3 % 2)
        in_memory = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        model.save("model.json")
        return np.array([in_memory, Path("model.json").stat().st_size])

    # Otherwise the interpreter's table of interned names might grow during one of the measurements.
    _interned = [sys.intern(f"w{i}") for i in range(CHUNK)]
    in_memory, stored = (sizes(30_000) - sizes(10_000)) / 20_000
    assert in_memory + 64 / 3 <= 100  # The vocabulary's table is not traced. That is its most.
    assert stored <= 100


@pytest.mark.parametrize("vocabulary", [300, 1500])
@pytest.mark.parametrize(("source", "unit"), [("auto", 1), ("auto", 1000), ("sgd", 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_init_goes_on_as_well_as_the_sparse_model_that_it_is_given(kind, source, unit, vocabulary):
    rows, scores = words(30_000, vocabulary, length=6)
    rows = [{name: value * unit for name, value in row.items()} for row in rows]
    ys, model = targets(kind, scores), ["--model", kind]
    Path("earlier.vw").write_text(as_vw(rows[:-500], ys[:-500]))
    Path("later.vw").write_text(as_vw(rows[-500:], ys[-500:]))
    rate = ["--learning-rate", 0.03] * (source == "sgd" and kind != "perceptron")
    assert run("earlier.vw", *model, "--solver", source, *rate, "--checkpoint", "old.json").final
    frozen = cli("predict", "old.json", "later.vw", "--json", "--predictions", "p.csv").final
    started = run("later.vw", *model, "--solver", "auto", "--init", "old.json").final
    assert started["metrics"]["mse"] < 1.25 * frozen["metrics"]["mse"]


def test_a_name_list_behaves_as_a_list():
    random, names, plain = np.random.default_rng(0), NameList(), []
    kinds = [str, int, lambda i: ("×", f"a{i}", i), np.int64, lambda i: frozenset([i])]
    for step in range(30):
        new = [
            *map(kinds[step // 3 % 5], range(len(plain), len(plain) + random.integers(2 * CHUNK)))
        ]
        names.extend(new)
        plain += new
        if step % 4 == 3:
            size = [random.integers(len(plain)), len(plain) // CHUNK * CHUNK][step // 4 % 2]
            names.truncate(size)
            del plain[size:]
        start = random.integers(len(plain) + 1)
        assert len(names) == len(plain)
        assert [(type(name), name) for name in names.starting_at(start)] == [
            (type(name), name) for name in plain[start:]
        ]
