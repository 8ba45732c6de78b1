"""What `auto` promises: no units, no lasting harm from a spike, and change followed."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from river import linear_model
from support import dicts, progressive

from streamlearn import LinearRegression, Perceptron
from streamlearn._estimators.base import learner_of

RANDOM = np.random.default_rng(1)
N = 4000
X = RANDOM.normal(size=(N, 5))
WEIGHTS = np.array([2, -1, 0.5, 0, 3])
NOISE = RANDOM.normal(0, 0.2, N)
Y = X @ WEIGHTS + 10 + NOISE
FLOOR = 0.2**2

both_models = pytest.mark.parametrize("classes", [False, True], ids=["linear", "perceptron"])


def losses(xs, y, classes=False, model=None):
    xs = dicts(xs) if isinstance(xs, np.ndarray) else xs
    if classes:
        return np.array(progressive(model or Perceptron(solver="auto"), xs, y > 10)) != (y > 10)
    with np.errstate(over="ignore"):
        return (np.array(progressive(model or LinearRegression(), xs, y)) - y) ** 2


def after(events, ys, x):
    model = LinearRegression()
    progressive(model, events, ys)
    return model.predict_one(x)


def test_a_few_events_are_enough():
    pressures = [{"pa": pa} for pa in (101_000, 101_001, 101_002)]
    assert after(pressures, [20] * 3, {"pa": 101_001}) == pytest.approx(20)
    assert 40 < after([{"a": a} for a in (1, 2, 3, 4)], [10, 20, 30, 40], {"a": 5}) < 55


def test_weights_are_in_the_inputs_units_and_extrapolate():
    model, values = LinearRegression(), [0, 100, 200] * 1000
    progressive(model, [{"a": a} for a in values], [3 * a + 1 for a in values])
    assert model.weights["a"] == pytest.approx(3, rel=0.01)
    assert model.intercept == pytest.approx(1, abs=0.2)
    assert model.predict_one({"a": 700}) == pytest.approx(2101, rel=0.01)


@both_models
def test_it_is_one_linear_model(classes):
    wide = np.column_stack([X * [1, 1e3, 1e-3, 1, 1] + 50, RANDOM.normal(5, 2, size=(N, 70))])
    xs = [x | {"site": f"s{i % 3}", f"word{i % 17}": 1 + i % 3} for i, x in enumerate(dicts(wide))]
    for x in xs[:500:3]:
        del x["x1"]
    model = Perceptron(solver="auto") if classes else LinearRegression()
    losses(xs[:900], Y[:900] + 5 * np.sin(np.arange(900) / 30), classes, model)
    weights = model.weights
    for x in xs[900:950]:
        terms = (
            weights[f"{k}={v}"] if isinstance(v, str) else weights[k] * v for k, v in x.items()
        )
        score = model.decision_one(x) if classes else model.predict_one(x)
        assert sum(terms) + model.intercept == pytest.approx(score, abs=1e-7)


@both_models
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_a_features_units_do_not_matter(classes, scale, shift):
    x = X.copy()
    x[3::4, 0] = np.nan
    plain = losses(x, Y, classes)[100:].mean()
    x[:, 0] = x[:, 0] * scale + shift
    assert losses(x, Y, classes)[100:].mean() == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 1e9), (1e-6, 5), (-1, 1e9)])
def test_the_targets_units_do_not_matter(scale, shift):
    xs = [x | {"site": f"s{i % 3}"} for i, x in enumerate(dicts(X))]
    moved = losses(xs, Y * scale + shift)[100:].mean() / scale**2
    assert moved == pytest.approx(losses(xs, Y)[100:].mean(), rel=0.02)


@pytest.mark.parametrize("place", ["feature", "label", "perceptron's feature"])
@pytest.mark.parametrize("spike", [1e9, 1e300, -9999])
@pytest.mark.parametrize("at", [0, 1, 5, 12, 300])
def test_one_spike_does_no_lasting_harm(place, spike, at):
    classes, clean_x, clean_y = place.startswith("perceptron"), X[:2300], Y[:2300]
    if classes:  # Enough mistakes that a tenth of them is more than chance.
        clean_y = clean_y + 15 * NOISE[:2300]
    x, y = np.insert(clean_x, at, X[-1], axis=0), np.insert(clean_y, at, Y[-1])
    if place == "label":
        y[at] = spike
    else:
        x[at, 0] = spike
    assert (
        losses(x, y, classes)[-1500:].mean()
        < 1.1 * losses(clean_x, clean_y, classes)[-1500:].mean()
    )


def test_an_outlier_within_the_targets_range_does_no_lasting_harm():
    y = 1000 * (Y - NOISE) + NOISE
    clean = losses(X, y)[-1500:].mean()
    y[2000] = -9999
    assert losses(X, y)[-1500:].mean() < 1.1 * clean


@pytest.mark.parametrize("at", [50, 3000])
@pytest.mark.parametrize(
    "change",
    [1, 1e3, 1e9, X[:, 0] * 0.5, X @ WEIGHTS * -2],
    ids=["level", "far level", "huge level", "one weight", "all weights"],
)
def test_a_lasting_change_is_followed(at, change):
    y = Y + change * (np.arange(N) >= at)
    assert losses(X, y)[at + 300 : at + 800].mean() < 1.5 * FLOOR


def test_a_jump_in_a_random_walk_is_believed_and_an_outlier_is_forgotten():
    walk = 20 * np.cumsum(NOISE)
    jumps, outlier = walk + 300 * (np.arange(N) >= 2000), walk + 300 * (np.arange(N) == 2000)
    assert losses(X, jumps)[2001] < 60**2
    assert losses(X, outlier)[2100:2600].mean() < 1.1 * losses(X, walk)[2100:2600].mean()


def test_each_of_many_categories_may_drift_its_own_way():
    levels = np.cumsum(np.random.default_rng(5).normal(size=(80, 50)), axis=0)
    xs = [x | {"site": f"s{i % 50}"} for i, x in enumerate(dicts(X))]
    # Repeating each site's last level would give 1, and its mean so far about 20.
    assert losses(xs, Y + levels.ravel())[-2000:].mean() < 1.6


def test_a_weight_from_a_narrow_range_is_not_trusted_on_a_wide_one():
    x = X.copy()
    x[3000:, 3] *= 1e4  # This feature has no bearing on the target.
    assert losses(x, Y)[3005:3100].mean() < 2 * FLOOR


@pytest.mark.parametrize(("mean", "std"), [(2000, 10), (-120, 12), (0, 1)])
def test_a_column_that_is_mostly_missing_is_learned_although_its_mean_is_far_from_zero(mean, std):
    is_missing = np.random.default_rng(2).random(N) < 0.9
    x = np.where(is_missing, np.nan, mean + std * X[:, 0])
    model = LinearRegression()
    model.learn_many(np.c_[x, X[:, 1]], np.where(is_missing, 0, 5 * X[:, 0]) + NOISE)
    assert model.weights[0] == pytest.approx(5 / std, rel=0.03)


def test_the_error_returns_to_the_noise_long_after_one_weight_has_changed():
    random = np.random.default_rng(2)
    x, noise = random.normal(size=(12_000, 8)), random.normal(0, 0.5, 12_000)
    y = x.sum(axis=1) + 2 * x[:, 0] * (np.arange(12_000) >= 4000) + noise
    assert losses(x, y)[7000:].mean() < 1.06 * np.mean(noise[7000:] ** 2)


@pytest.mark.parametrize(("offset", "events"), [(20, 10), (100, 10), (1e9, 400)])
def test_a_features_new_level_is_followed(offset, events):
    x = X.copy()
    x[3000:, 0] += offset
    assert losses(x, Y)[3000 + events :].mean() < 1.5 * FLOOR


@both_models
def test_a_change_after_a_long_calm_is_followed(classes):
    model = Perceptron(solver="auto") if classes else LinearRegression()
    frame = pd.DataFrame(dicts(X))
    for _ in range(250):
        model.learn_many(frame, Y > 10 if classes else Y)
    assert losses(X, 20 - Y, classes, model)[400:900].mean() < (0.07 if classes else 1.5 * FLOOR)


@pytest.mark.parametrize("design", ["plain", "collinear", "categories", "rare flag"])
def test_on_steady_data_it_is_close_to_exact(design):
    xs, y = dicts(X), Y
    if design == "collinear":
        xs = dicts(X[:, :1] + 0.01 * X)
    elif design == "categories":
        sites = np.random.default_rng(2).integers(8, size=N)
        xs, y = [x | {"site": f"s{site}"} for x, site in zip(xs, sites, strict=True)], Y + sites
    elif design == "rare flag":
        flags = np.arange(N) % 101 == 50
        xs, y = dicts(np.column_stack([X, flags])), Y + 20 * flags
    exact = losses(xs, y, model=LinearRegression(solver="exact"))[-1000:].mean()
    assert losses(xs, y)[-1000:].mean() < 1.05 * exact


@both_models
def test_constant_duplicate_and_silent_columns(classes):
    model = Perceptron(solver="auto") if classes else LinearRegression()
    x = np.column_stack([X, X[:, 0], np.full(N, 1013.25), X[::-1, 1]])
    early = losses(x, Y, classes, model)[-2000:].mean()
    for silence in np.nan, 0:
        frame = pd.DataFrame(dicts(x)).assign(x7=silence)
        for _ in range(40):
            model.learn_many(frame, Y > 10 if classes else Y)
    assert losses(x, Y, classes, model).mean() < 1.1 * early
    assert np.isfinite([*model.weights.values(), model.intercept]).all()


@both_models
@pytest.mark.parametrize("valued", [False, True], ids=["flags", "values"])
def test_wide_sparse_input_is_learned_as_well_as_by_river(classes, valued):
    random = np.random.default_rng(3)
    odds = 1 / np.arange(1, 100_001)
    names = random.choice(100_000, size=(N, 30), p=odds / odds.sum())
    values = random.uniform(0.5, 1.5, size=(N, 30)) if valued else np.ones((N, 30))
    xs = [
        dict(zip(*pair, strict=True)) for pair in zip(names.tolist(), values.tolist(), strict=True)
    ]
    truth = random.normal(size=100_000)
    y = np.array([sum(truth[name] * value for name, value in x.items()) for x in xs])
    y += 10 - np.median(y)
    peer = linear_model.Perceptron() if classes else linear_model.LinearRegression()
    assert losses(xs, y, classes).mean() < losses(xs, y, classes, peer).mean()


def test_ids_gaps_and_late_features_do_not_wreck_the_fit():
    xs = dicts(X + 1000)
    for i, x in enumerate(xs):
        x["id"] = f"row{i}"
        if i < 1500:
            del x["x4"]
        if i % 5 == 0:
            x["x2"] = None
    complete = np.arange(N) % 5 != 0
    assert losses(xs, Y)[complete][-1000:].mean() < 1.25 * FLOOR
    assert losses(xs, Y)[~complete][-250:].mean() < 1.25 * (FLOOR + 0.5**2)


@both_models
def test_the_state_stays_finite_whatever_the_values(classes):
    random = np.random.default_rng(4)
    extremes = [0, 1, -1, 5e-324, 1e-300, 1e-120, 1e9, 1e120, 1.7e308, -1.7e308, np.nan]
    for _ in range(30):
        model = Perceptron(solver="auto") if classes else LinearRegression()
        pool = random.choice(extremes, size=4)
        for x in dicts(random.choice(pool, size=(300, 3))):
            y = np.nan_to_num(random.choice(pool))
            model.learn_one(x, y > 0 if classes else y, random.choice([1, 1e-300, 1e70]))
        assert all(
            np.isfinite(array).all()
            for array in learner_of(model).model.solver.state()["arrays"].values()
        )


def promotions(noise, spelled=(0, 1), useless=0):
    random, days = np.random.default_rng(6), np.arange(3650)
    promoted = days % 365 == 364
    others = dicts(random.normal(size=(len(days), useless)))
    xs = [x | {"promo": spelled[flag]} for x, flag in zip(others, promoted.tolist(), strict=True)]
    return xs, 103 + 400 * promoted + random.normal(0, noise, len(days)), promoted


@pytest.mark.parametrize("useless", [0, 5])
@pytest.mark.parametrize("spelled", [(0, 1), ("no", "yes"), (None, 1)])
@pytest.mark.parametrize("noise", [0, 2, 10, 20])
def test_a_yearly_promotion_is_known_from_the_third_on(noise, spelled, useless):
    xs, y, promoted = promotions(noise, spelled, useless)
    said = np.array(progressive(LinearRegression(), xs, y))
    assert said[promoted][2:] == pytest.approx(503, abs=10 + 2 * noise)
    assert said[~promoted][1000:] == pytest.approx(103, abs=3 + noise)


@pytest.mark.parametrize(("noise", "rooms"), [(0, 30), (0, 300), (0, -20), (5, 30), (15, 30)])
def test_a_weight_that_is_well_known_is_followed_far_out(noise, rooms):
    seen = np.arange(300) % 4 + 1
    prices = 50 + 50 * seen + 5 * noise * NOISE[:300]
    said = after([{"rooms": n} for n in seen.tolist()], prices, {"rooms": rooms})
    assert said == pytest.approx(50 + 50 * rooms, abs=abs(rooms) + 2 * noise)


def test_a_wild_value_or_a_doubtful_weight_is_not():
    assert abs(after(dicts(X), Y, {"x0": 1e9})) < 100
    assert abs(after(dicts(X), 5 * NOISE + X[:, 0] / 20, {"x0": 500})) < 5


def baseline_streams():
    random, steps = np.random.default_rng(7), np.arange(N)
    noise = random.normal(size=N)
    return {
        "noise": noise,
        "heavy tails": random.standard_t(2.5, N),
        "rare claims": random.exponential(100, N) * (random.random(N) < 0.02),
        "walk": np.cumsum(noise),
        "jumpy walk": np.cumsum(random.standard_t(2, N)),
        "steps": np.repeat(random.normal(0, 10, N // 100), 100),
        "noisy steps": np.repeat(random.normal(0, 10, N // 100), 100) + noise / 10,
        "trend": steps + noise / 10,
        "growth": np.exp(steps / 200),
        "wave": np.sin(steps / 4),
        "sawtooth": steps % 50.0,
        "zigzag": steps % 2.0,
    }


@pytest.mark.parametrize("width", [0, 5, 60])
@pytest.mark.parametrize("name", baseline_streams())
def test_it_keeps_up_with_the_better_baseline_when_the_features_are_useless(name, width):
    y, x = baseline_streams()[name], np.random.default_rng(8).normal(size=(N, width))
    mean, last = np.append(0, np.cumsum(y) / np.arange(1, N + 1))[:-1], np.append(0, y[:-1])
    start = 300 if name == "noisy steps" else 100  # Its first jump cannot be told from a spike.
    better = min(((guess - y)[start:] ** 2).mean() for guess in (mean, last))
    assert losses(x, y)[start:].mean() < 1.03 * better


@pytest.mark.parametrize(
    ("of_x", "of_y"), list(product([1, 1e150, 1e-150, 1e250, 1e-250], repeat=2))
)
def test_extreme_units_give_the_same_fit(of_x, of_y):
    said = progressive(LinearRegression(), dicts(X[:600] * of_x), Y[:600] * of_y)
    errors = (np.array(said) / of_y - Y[:600]) ** 2
    assert errors[100:].mean() == pytest.approx(losses(X[:600], Y[:600])[100:].mean(), rel=0.01)


@pytest.mark.parametrize("scale", [1e150, 1e-150, 1e250, 1e-250])
def test_extreme_units_give_the_same_perceptron(scale):
    assert (losses(X * scale, Y, classes=True) == losses(X, Y, classes=True)).all()


def test_exact_learns_no_slope_from_rounding_but_does_from_tiny_units():
    said = progressive(LinearRegression(solver="exact"), dicts(np.c_[[0, 5.5e-17, 1]]), [1, 2, 3])
    assert said[2] == pytest.approx(1.5)
    tiny = progressive(LinearRegression(solver="exact"), dicts(np.c_[0:3] * 1e-20), [1, 2, 3])
    assert tiny[2] == pytest.approx(3)


@pytest.mark.parametrize("noise", [0.01, 1, 10])
@pytest.mark.parametrize("levels", [(8,), (30, 12, 5), (100, 50)], ids=str)
def test_categories_are_learned_as_soon_as_by_exact(levels, noise):
    random = np.random.default_rng(9)
    xs, y = dicts(X[:2000]), X[:2000] @ WEIGHTS + 5 * noise * NOISE[:2000]
    for column, count in enumerate(levels):
        codes = random.integers(count, size=2000)
        xs = [x | {f"c{column}": f"v{code}"} for x, code in zip(xs, codes, strict=True)]
        y = y + random.normal(0, 3, count)[codes]
    exact = losses(xs, y, model=LinearRegression(solver="exact"))[-500:].mean()
    assert losses(xs, y)[-500:].mean() < 1.05 * exact


def test_the_long_run_is_least_squares_whatever_the_order_and_the_frames():
    """Sorted rows keep moving the frames, and a long stream puts most updates of P off."""
    random = np.random.default_rng(10)
    x = (
        random.normal(size=(6000, 5))
        @ random.normal(size=(5, 5))
        * np.linspace(1, 5, 6000)[:, None]
    )
    x = x[np.argsort(x[:, 0])] + 100
    y = x @ WEIGHTS + random.normal(size=len(x))
    model = LinearRegression()
    model.learn_many(pd.DataFrame(dicts(x)), y)
    model._learner.use_long_run()
    design = np.column_stack([x, np.ones(len(x))])
    apart = design @ np.linalg.lstsq(design, y)[0] - model.predict_many(pd.DataFrame(dicts(x)))
    assert np.sqrt(np.mean(apart**2)) < np.sqrt(6 / len(x))  # Less than least squares itself errs.


def test_a_jump_of_the_level_leaves_the_weights_of_many_categories():
    random = np.random.default_rng(11)
    sites, effects = random.integers(150, size=N), random.normal(0, 3, 150)
    y = effects[sites] + NOISE + 1000 * (np.arange(N) >= 3000)
    assert losses([{"site": f"s{site}"} for site in sites], y)[3010:3300].mean() < 2 * FLOOR


def fitted(table, y):
    model = LinearRegression()
    model.learn_many(table, y)
    return model.frozen()


@pytest.mark.parametrize("kind", ["plain", "noisy", "skewed", "mostly zero", "many categories"])
def test_the_long_run_weights_hardly_depend_on_the_order(kind):
    random = np.random.default_rng(12)
    table, y = pd.DataFrame(dicts(X)), Y
    if kind == "noisy":
        y = Y + 25 * NOISE
    elif kind == "skewed":
        y = np.exp(Y / 4)
    elif kind == "mostly zero":
        y = np.maximum(Y - 13, 0)
    elif kind == "many categories":
        sites = random.integers(300, size=N)
        table["site"], y = [f"s{site}" for site in sites], Y + random.normal(0, 3, 300)[sites]
    errors = [
        np.mean((fitted(table.iloc[order], y[order]).predict_many(table[3000:]) - y[3000:]) ** 2)
        for order in (np.arange(3000), np.argsort(y[:3000]), np.argsort(-y[:3000]))
    ]
    assert max(errors[1:]) < 1.1 * errors[0]


@pytest.mark.parametrize("noise", [0, 1])
def test_rare_large_values_are_part_of_the_mean(noise):
    y = np.where(np.arange(6000) % 1500 == 700, 100_000, 100 + noise * np.resize(NOISE, 6000))
    model = LinearRegression()
    progressive(model, [{}] * len(y), y)
    assert 140 < model.predict_one({}) < 170
    assert 140 < model.frozen().predict_one({}) < 170


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("at", [0, 4, 700])
def test_one_lone_extreme_is_not(at, noise):
    y = np.where(np.arange(N) == at, 1e12, 100 + noise * NOISE)
    predictions = progressive(LinearRegression(), [{}] * N, y)
    assert predictions[max(at + 2, 8) :] == pytest.approx([100] * (N - max(at + 2, 8)), abs=1)


@pytest.mark.parametrize("deviations", [20, 500, 5000, 1e9])
def test_a_sensor_that_gains_an_offset_is_followed(deviations):
    x = X.copy()
    x[2000:, 0] += deviations
    errors = losses(x, Y)
    assert errors[2200:2400].mean() < 2 * errors[1000:2000].mean()
    assert errors[3000:].mean() < 1.5 * errors[1000:2000].mean()
