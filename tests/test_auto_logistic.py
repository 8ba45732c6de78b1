"""Logistic regression's `auto`, against the truth of made-up streams and scikit-learn."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import datasets, linear_model, naive_bayes, preprocessing
from support import run

from streamlearn import DataError, LateLabels, LogisticRegression

WEIGHTS = np.array([1.5, -1, 0.5, 0, 0])


def rows(x):
    return [{f"x{i}": value for i, value in enumerate(row)} for row in x.tolist()]


def two_labels(events, level=0.0, seed=0):
    """Return the features, the labels, and the true probability of a 1."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(events, len(WEIGHTS)))
    truth = expit(x @ WEIGHTS + level)
    return x, (random.random(events) < truth).astype(int), truth


def many_labels(events, labels, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(events, 8))
    z = x @ random.normal(size=(8, labels))
    return x, (z + random.gumbel(size=z.shape)).argmax(axis=1), softmax(z, axis=1)


def surprises(events, labels, model=None, weights=None):
    """Return each event's log loss from before it was learned."""
    model, found = model or LogisticRegression(), []
    for i, (x, y) in enumerate(zip(events, np.asarray(labels).tolist(), strict=True)):
        found.append(model.predict_proba_one(x).get(y, 0))
        model.learn_one(x, y, 1 if weights is None else weights[i])
    assert np.isfinite(found).all()
    return -np.log(np.maximum(found, 1e-6))


def least_surprise(y, truth):
    return -np.log(np.where(y, truth, 1 - truth))


def trained(x, y, w=1.0):
    model = LogisticRegression()
    model.learn_many(pd.DataFrame(rows(x)), pd.Series(y), w)
    return model


class TestAccuracy:
    def test_it_is_the_default(self):
        x, y, _ = two_labels(50)
        auto = LogisticRegression(solver="auto")
        assert list(surprises(rows(x), y)) == list(surprises(rows(x), y, auto))

    def test_finds_the_weights_of_a_batch_fit(self):
        x, y, _ = two_labels(20_000, level=-1)
        model, batch = trained(x, y), linear_model.LogisticRegression().fit(x, y)
        assert list(model.weights.values()) == pytest.approx(batch.coef_[0], abs=0.15)
        assert model.intercept == pytest.approx(batch.intercept_[0], abs=0.2)

    @pytest.mark.parametrize("level", [0, -6])
    def test_is_calibrated_and_near_the_truth(self, level):
        x, y, truth = two_labels(30_000, level)
        lost = surprises(rows(x), y)[3000:]
        y, truth = y[3000:], truth[3000:]
        said = np.where(y, np.exp(-lost), -np.expm1(-lost))
        assert lost.mean() < 1.03 * least_surprise(y, truth).mean()
        for third in np.array_split(np.argsort(said), 3):
            assert abs(said[third].sum() - y[third].sum()) < 4 * np.sqrt(said[third].sum()) + 1

    @pytest.mark.parametrize("labels", [3, 10, 120])
    def test_many_labels_come_near_the_truth(self, labels):
        x, y, truth = many_labels(12_000, labels)
        model = trained(x[:10_000], y[:10_000])
        least = -np.log(truth[np.arange(len(y)), y])[10_000:].mean()
        assert surprises(rows(x[10_000:]), y[10_000:], model).mean() < 1.06 * least

    @pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_digits])
    def test_one_pass_over_raw_data_is_near_a_batch_fit_of_scaled_data(self, load):
        x, y = load(return_X_y=True)
        order = np.random.default_rng(0).permutation(len(y))
        x, y, half = x[order], y[order], len(y) // 2
        scaled = preprocessing.StandardScaler().fit_transform(x)
        batch = linear_model.LogisticRegression().fit(scaled[:half], y[:half])
        said = trained(x[:half], y[:half]).predict_many(pd.DataFrame(rows(x[half:])))
        assert np.mean(said == y[half:]) > batch.score(scaled[half:], y[half:]) - 0.02

    def test_separable_labels_become_nearly_certain(self):
        x, _, truth = two_labels(5000)
        assert surprises(rows(x), (truth > 0.5).astype(int))[-2000:].mean() < 0.03

    def test_noise_earns_no_confidence(self):
        random = np.random.default_rng(0)
        lost = surprises(rows(random.normal(size=(3000, 30))), random.integers(2, size=3000))
        assert lost[100:].mean() < 1.01 * np.log(2)

    def test_a_short_stream_of_words_does_as_well_as_naive_bayes(self):
        random = np.random.default_rng(0)
        topics, y = random.dirichlet([0.2] * 1000, 8), random.integers(8, size=1500)
        x = np.array([random.multinomial(10, topics[label]) > 0 for label in y])
        events = [dict.fromkeys(np.flatnonzero(row).tolist(), 1) for row in x]
        model = LogisticRegression()
        surprises(events[:500], y[:500], model)
        bayes = naive_bayes.MultinomialNB(alpha=0.2).fit(x[:500], y[:500])
        right = np.mean([model.predict_one(event) for event in events[500:]] == y[500:])
        assert right > bayes.score(x[500:], y[500:]) - 0.02


class TestWeights:
    @pytest.mark.parametrize("labels", [2, 5])
    def test_give_the_probabilities(self, labels):
        x, y, _ = many_labels(2000, labels)
        events = [
            row | {"x0": 1000 + 50 * row["x0"], f"word{(label + i % 3) % 7}": 1}
            for i, (row, label) in enumerate(zip(rows(x), y, strict=True))
        ]
        model = LogisticRegression()
        surprises(events, y, model)
        weights, intercepts = model.weights, model.intercept
        if labels == 2:
            weights, intercepts = {0: dict.fromkeys(weights, 0), 1: weights}, {0: 0, 1: intercepts}
        for event in events[::50]:
            z = [
                intercepts[k] + sum(weights[k][name] * value for name, value in event.items())
                for k in range(labels)
            ]
            expected = dict(enumerate(softmax(z)))
            assert model.predict_proba_one(event) == pytest.approx(expected, rel=1e-8)

    def test_a_far_value_counts_as_the_record(self):
        x, y, _ = two_labels(2000)
        x[1000, 2] = 6
        model = trained(x, y)
        said = [model.predict_proba_one({"x2": value})[1] for value in (5, 6, 9, 1e200)]
        assert said[0] < said[1] == said[2] == said[3]


class TestSurvival:
    @pytest.mark.parametrize("labels", [2, 4])
    @pytest.mark.parametrize("unit", [1e-150, 1e-6, 1e9, 1e150])
    def test_units_do_not_matter(self, unit, labels):
        x, y, _ = many_labels(1500, labels)
        plain, scaled = (surprises(rows(each), y)[100:].mean() for each in (x, (x + 100) * unit))
        assert scaled == pytest.approx(plain, rel=0.02)

    @pytest.mark.parametrize("at", [0, 3, 1000])
    def test_a_spike_does_no_lasting_harm(self, at):
        x, y, _ = two_labels(3000)
        clean = surprises(rows(x), y)[1500:].mean()
        x[at, 0] = 1e12
        assert surprises(rows(x), y)[1500:].mean() < 1.02 * clean

    def test_a_gap_can_be_the_signal(self):
        x, y, _ = two_labels(2000)
        events = [
            {"a": a, "b": None if label else b} for (a, b), label in zip(x[:, 3:], y, strict=True)
        ]
        assert surprises(events, y)[1000:].mean() < 0.02

    def test_follows_a_change_of_units(self):
        x, y, truth = two_labels(6000)
        x[2000:, 0] = 5000 + 1000 * x[2000:, 0]
        assert surprises(rows(x), y)[4000:].mean() < 1.25 * least_surprise(y, truth)[4000:].mean()

    @pytest.mark.parametrize("labels", [2, 5])
    def test_follows_labels_that_change_places(self, labels):
        x, y, _ = many_labels(6000, labels)
        y[5000:] = (y[5000:] + 1) % labels
        lost = surprises(rows(x), y)
        assert lost[5500:].mean() < 1.35 * lost[4000:5000].mean()

    def test_labels_in_runs_are_expected_to_go_on(self):
        random = np.random.default_rng(0)
        y = np.repeat(random.integers(6, size=300), random.geometric(0.1, size=300))
        model, wrong = LogisticRegression(), []
        for x, label in zip(rows(random.normal(size=(len(y), 3))), y.tolist(), strict=True):
            wrong.append(model.predict_one(x) != label)
            model.learn_one(x, label)
        assert np.mean(wrong[500:]) < 1.03 * np.mean(np.diff(y)[499:] != 0)

    @pytest.mark.parametrize("before", [2, 5])
    def test_a_late_label_is_learned_and_spoils_nothing(self, before):
        random = np.random.default_rng(0)
        y = np.r_[random.integers(before, size=5000), random.integers(before + 1, size=600)]
        lost = surprises(rows(random.normal(size=(len(y), 8)) + 4 * np.eye(8)[y]), y)
        assert lost[5000:5200][y[5000:5200] < before].mean() < 0.15
        assert lost[5200:][y[5200:] == before].mean() < 0.1

    def test_one_label_for_long_and_then_another(self):
        x, y, truth = two_labels(103_000)
        model = trained(x[:100_000], np.zeros(100_000, int))
        lost = surprises(rows(x[100_000:]), y[100_000:], model)
        assert lost[-2000:].mean() < 1.15 * least_surprise(y, truth)[-2000:].mean()

    @pytest.mark.parametrize("labels", [2, 4])
    def test_stays_finite_on_wild_input(self, labels):
        random = np.random.default_rng(0)
        x = random.normal(size=(4000, 4)) * 10.0 ** random.choice([-300, 0, 0, 5, 300], (4000, 4))
        x[random.random(x.shape) < 0.2] = np.nan
        model, weights = LogisticRegression(), 10.0 ** random.integers(-70, 70, 4000)
        surprises(rows(x), random.integers(labels, size=4000), model, weights)
        assert sum(model.predict_proba_one({"x0": 1}).values()) == pytest.approx(1)


class TestEventWeights:
    def test_have_no_unit(self):
        x, y, _ = two_labels(500)
        w = np.random.default_rng(0).uniform(0.5, 2, 500)
        small, large = (surprises(rows(x), y, weights=w * unit) for unit in (1, 2.0**40))
        assert small == pytest.approx(large)

    @pytest.mark.parametrize("labels", [2, 3])
    def test_multiply_the_odds(self, labels):
        random = np.random.default_rng(0)
        x, y = random.normal(size=(12_000, 2)), random.integers(labels, size=12_000)
        lost = surprises(rows(x), y, weights=np.where(y == 1, 9, 1))
        assert np.exp(-lost[6000:][y[6000:] == 1]).mean() == pytest.approx(
            9 / (8 + labels), abs=0.02
        )


def test_late_labels_do_not_flatter_the_members_that_follow_runs():
    """The labels come in order, so the last one foretells the next, but not the newest event's."""
    random = np.random.default_rng(0)
    y = np.repeat(random.integers(2, size=400), 20).tolist()
    late, said = LateLabels(LogisticRegression()), []
    for i, x in enumerate(rows(random.normal(size=(len(y), 2)))):
        said.append(late.model.predict_proba_one(x).get(y[i], 0))
        late.predict_one(i, x)
        if i >= 100:
            late.learn_one(i - 100, y[i - 100])
    assert -np.log(said[2000:]).mean() < 1.05 * np.log(2)


def test_a_copy_goes_on_alike_as_labels_and_features_arrive():
    x, y, _ = many_labels(1500, 150)
    events = [row | {"place": f"p{i // 10}"} for i, row in enumerate(rows(x))]
    model, found = LogisticRegression(), []
    for start, end in zip([0, 1, 2, 3, 20, 700], [1, 2, 3, 20, 700, 1500], strict=True):
        found += list(surprises(events[start:end], y[start:end], model))
        model = pickle.loads(pickle.dumps(model))
    assert found == list(surprises(events, y))


class TestLimit:
    def test_of_features_falls_as_labels_come(self):
        model = LogisticRegression()
        for label in range(1000):
            model.learn_one({"a": label}, label)
        with pytest.raises(DataError, match="10,000 features"):
            model.learn_one(dict.fromkeys(range(10_000), 1), 0)
        assert len(model.predict_proba_one({"a": 1})) == 1000


def test_a_steady_rare_class_gets_a_steady_probability():
    random = np.random.default_rng(0)
    x, y = random.normal(size=200_000), (random.random(200_000) < 0.03).astype(int)
    text = pd.DataFrame({"x": x, "y": y}).to_csv(index=False)
    result = run("--model", "logistic", "--predictions", "-", stdin=text)
    probabilities = pd.read_csv(io.StringIO(result.out))["probability"][20_000:]
    assert probabilities.between(0.025, 0.035).mean() > 0.98


def test_a_sensor_that_gains_an_offset_is_followed():
    x, y, truth = two_labels(4000)
    x[2000:, 0] += 5000
    assert surprises(rows(x), y)[2200:].mean() < 1.05 * least_surprise(y, truth)[2200:].mean()


def test_a_certain_prediction_beside_many_new_features_leaves_the_weights_finite():
    model = LogisticRegression()
    for i in range(4000):
        model.learn_one({"a": i % 2 - 0.5}, i % 2)
    model.learn_one({"a": 10} | {f"new {k}": 1 for k in range(20)}, 1)
    assert np.isfinite(list(model.weights.values())).all()
