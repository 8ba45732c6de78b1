"""The textbook rules, against hand-worked values, naive versions and the peers."""

import numpy as np
import pytest
from river import linear_model, optim
from sklearn import linear_model as scikit
from support import dicts, progressive, weight_vector

from streamlearn import DataError, DivergenceError, LinearRegression, Perceptron, SettingsError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4))
Y = X @ [1, -2, 0.5, 3] + 4 + RANDOM.normal(0, 0.5, 300)
W = RANDOM.uniform(0.2, 2, 300)
CLASSES = (Y > 4).astype(int)


def fitted(model, x=X, y=Y, w=None):
    for event, target, weight in zip(dicts(x), y, np.ones(len(y)) if w is None else w, strict=True):
        model.learn_one(event, target, weight)
    return model


def coefficients(model):
    return np.append(weight_vector(model), model.intercept)


def with_ones(x):
    return np.column_stack([x, np.ones(len(x))])


def test_regression_by_hand():
    model = LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 2}, 3)  # The error is 3.
    assert (model.weights, model.intercept) == ({"a": 3}, 1.5)
    model.learn_one({"a": 1, "b": 4}, 2.5)  # The error is -2.
    assert (model.weights, model.intercept) == ({"a": 2, "b": -4}, 0.5)


def test_perceptron_by_hand_with_the_tie():
    model = Perceptron()
    model.learn_one({"a": 2}, 1)  # z = 0 predicts 1, which is right.
    assert (model.weights, model.intercept) == ({"a": 0}, 0)
    model.learn_one({"a": 2}, 0)  # The same prediction, now wrong.
    assert (model.weights, model.intercept) == ({"a": -2}, -1)
    model.learn_one({"a": 3}, 1)
    assert (model.weights, model.intercept) == ({"a": 1}, 0)


def test_a_far_miss_moves_regression_further_and_the_perceptron_no_further():
    def step(model, b):
        model.learn_one({"b": 1}, 0 if isinstance(model, Perceptron) else -1)
        model.learn_one({"a": 1, "b": b}, 1)
        return model.weights["a"]

    # Both models now have weight -1 and intercept -1, so z is -2 for b = 1 and -29 for b = 28.
    assert step(Perceptron(), 1) == step(Perceptron(), 28) == 1
    assert step(LinearRegression(learning_rate=1), 1) == 3
    assert step(LinearRegression(learning_rate=1), 28) == 30


@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("weights", [None, W])
def test_sgd_equals_scikit_learn(l2, weights):
    peer = scikit.SGDRegressor(
        penalty="l2" if l2 else None, alpha=l2, learning_rate="constant", eta0=0.02, shuffle=False
    ).partial_fit(X, Y, sample_weight=weights)
    ours = fitted(LinearRegression(learning_rate=0.02, l2=l2), w=weights)
    np.testing.assert_allclose(coefficients(ours), [*peer.coef_, *peer.intercept_], rtol=1e-9)


def test_sgd_equals_river_at_half_the_rate():
    peer = linear_model.LinearRegression(optim.SGD(0.005), intercept_lr=0.005)
    ours = progressive(LinearRegression(solver="sgd"), dicts(X), Y)
    np.testing.assert_allclose(ours, progressive(peer, dicts(X), Y), rtol=1e-9)


def test_margin_zero_equals_the_peers_perceptrons():
    twin = scikit.SGDClassifier(
        loss="perceptron", learning_rate="constant", eta0=1, penalty=None, shuffle=False
    )
    x, y = np.vstack([X[:1], X]), np.append(1, CLASSES)  # Opens with the tie.
    ours = coefficients(fitted(Perceptron(margin=0), x, y))
    for peer in scikit.Perceptron(shuffle=False), twin:
        peer.partial_fit(x, y, classes=[0, 1])
        np.testing.assert_allclose(ours, [*peer.coef_[0], *peer.intercept_])
    np.testing.assert_allclose(ours, coefficients(fitted(linear_model.Perceptron(), x, y == 1)))
    assert not np.allclose(ours, coefficients(fitted(Perceptron(), x, y)))


@pytest.mark.parametrize("margin", [None, 1.5])
def test_perceptrons_equal_the_naive_ones(margin):
    weights, history = np.zeros(5), []
    for x, y, w in zip(with_ones(X), CLASSES, W, strict=True):
        z, side = weights @ x, 2 * y - 1
        error = y - (z >= 0) if margin is None else side * (side * z <= margin)
        weights = weights + 0.5 * w * error * x
        history.append(weights)
    for solver, expected in ("sgd", weights), ("averaged", np.mean(history, axis=0)):
        model = fitted(Perceptron(0.5, solver, margin), y=CLASSES, w=W)
        np.testing.assert_allclose(coefficients(model), expected)
        assert model.decision_one(dicts(X)[0]) == pytest.approx(with_ones(X)[0] @ expected)


def test_the_mistake_bound():
    direction = np.array([1, -2, 0.5, 3, 0.4])
    scores = with_ones(X) @ direction / np.linalg.norm(direction)
    x, y = X[abs(scores) > 0.3], scores[abs(scores) > 0.3] > 0
    bound = (np.linalg.norm(with_ones(x), axis=1).max() / 0.3) ** 2
    said = np.array(progressive(Perceptron(), dicts(x) * 30, list(y) * 30)).reshape(30, -1)
    assert 0 < (said != y).sum() <= bound
    assert (said[-1] == y).all()


def test_minibatch_equals_the_naive_one():
    weights = np.zeros(5)
    for start in range(0, 300, 32):  # The last batch is short.
        x, y, w = (array[start : start + 32] for array in (with_ones(X), Y, W))
        weights += 0.1 * ((w * (y - x @ weights)) @ x / len(y) - 0.3 * weights * [1, 1, 1, 1, 0])
    model = fitted(LinearRegression(0.1, "minibatch", l2=0.3), w=W)
    model.end_epoch()
    np.testing.assert_allclose(coefficients(model), weights)


@pytest.mark.parametrize("l2", [0, 0.2])
def test_batch_converges_to_exact(l2):
    model = LinearRegression(0.4, "batch", l2=l2)
    for _ in range(80):
        fitted(model, w=W).end_epoch()
    exact = fitted(LinearRegression(solver="exact", l2=l2), w=W)
    np.testing.assert_allclose(coefficients(model), coefficients(exact), rtol=1e-8)


def test_exact_equals_lstsq_after_every_event():
    model = LinearRegression(solver="exact")
    for n, (x, y, w) in enumerate(zip(dicts(X), Y, W, strict=True), 1):
        model.learn_one(x, y, w)
        if n > 5:
            roots = np.sqrt(W[:n])
            expected = np.linalg.lstsq(with_ones(X[:n]) * roots[:, None], Y[:n] * roots)[0]
            np.testing.assert_allclose(coefficients(model), expected, rtol=1e-9)


def test_exact_with_l2_is_ridge_on_the_mean_loss_even_for_a_late_feature():
    x = X.copy()
    x[:100, 3] = 0
    model = LinearRegression(solver="exact", l2=0.1)
    progressive(model, [{k: v for k, v in event.items() if v} for event in dicts(x)], Y)
    peer = scikit.Ridge(alpha=0.1 * len(Y)).fit(x, Y)
    np.testing.assert_allclose(coefficients(model), [*peer.coef_, peer.intercept_])


@pytest.mark.parametrize(
    "awkward",
    [
        X + np.array([1e9, -1e6, 0, 0]),
        X * [1e-9, 1e9, 1, 1],
        np.column_stack([X, np.full(300, 1013.25)]),
        np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2]]),
        np.column_stack([X + 1e6, X[:, 0] + X[:, 1] + 2e6]),
        np.column_stack([X[:, 0], X[:, 0] + 1e-6 * X[:, 1], X[:, 2:]]),
    ],
    ids=["offset", "scaled", "constant", "collinear", "collinear offset", "nearly collinear"],
)
def test_exact_fits_awkward_columns(awkward):
    expected = with_ones(X) @ np.linalg.lstsq(with_ones(X), Y)[0]
    model = fitted(LinearRegression(solver="exact"), awkward)
    np.testing.assert_allclose([model.predict_one(x) for x in dicts(awkward)], expected, atol=1e-4)


def test_exact_refuses_past_its_limit():
    model = LinearRegression(solver="exact")
    with pytest.raises(DataError, match="limit of 1,000 features"):
        model.learn_one(dict.fromkeys(range(1001), 1), 1)
    assert model.weights == {}


@pytest.mark.parametrize("l2", [0, 0.1])
def test_merging_equals_learning_everything(l2):
    events = [x | {"site": "abc"[i // 100]} for i, x in enumerate(dicts(X + 1000))]
    whole, merged = LinearRegression(solver="exact", l2=l2), LinearRegression(solver="exact", l2=l2)
    progressive(whole, events, Y)
    for part in np.split(np.arange(300), [0, 1, 3, 150]):
        model = merged.clone()
        progressive(model, [events[i] for i in part], Y[part])
        merged.merge(model)
    np.testing.assert_allclose(progressive(merged, events, Y), progressive(whole, events, Y))


@pytest.mark.parametrize("seed", range(40))
def test_merging_columns_that_repeat_each_other_gives_the_least_squares(seed):
    random = np.random.default_rng(seed)
    hours = np.sort(random.integers(12, size=120))
    events = [{"hour": f"h{hour}", "shift": f"s{hour // 4}", "age": float(hour)} for hour in hours]
    y = hours + random.normal(size=120)
    merged = LinearRegression(solver="exact")
    for part in np.split(np.arange(120), np.sort(random.integers(120, size=3))):
        model = merged.clone()
        progressive(model, [events[i] for i in part], y[part])
        merged.merge(model)
    means = [y[hours == hour].mean() for hour in hours]
    np.testing.assert_allclose([merged.predict_one(x) for x in events], means, atol=1e-9)
    assert max(map(abs, merged.weights.values())) < 1000


def test_only_exact_merges():
    with pytest.raises(SettingsError, match="exact"):
        LinearRegression(solver="exact").merge(LinearRegression())


@pytest.mark.parametrize("solver", ["sgd", "minibatch"])
def test_divergence_names_the_event_and_leaves_the_model_finite(solver):
    model = LinearRegression(solver=solver)
    with pytest.raises(DivergenceError, match=r"event \d+; use the auto solver, lower the"):
        progressive(model, [{"pa": 101_000 + i, f"new{i}": 1} for i in range(100)], [20] * 100)
    assert np.isfinite([*model.weights.values(), model.intercept]).all()
    assert len(model.weights) == {"sgd": 2, "minibatch": 33}[solver]
