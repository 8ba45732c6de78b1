"""The `auto` solver in plain numpy, for regression and for two classes. Read this first.

An event is standardized into terms, as reference_standardization.py shows. A few experts score the
terms: Kalman filters that expect more or less drift, and simple baselines. The prediction is

    the long-run mixture + share · (the recent mixture − the long-run mixture)

The compiled solver gives the same numbers. Left out here are its shortcuts for long or wide
streams, sample weights, `nonlinear`, a feature that moves for good, and an outlier at the start.
"""

import numpy as np
from reference_standardization import (
    NUMERIC,
    OUTLIER,
    SPARSE,
    SURPRISING,
    WINDOW,
    LargestOutlier,
    Standardized,
)
from scipy.special import expit

from streamlearn._kernel import experts

MEAN, LAST, LAST_RESIDUAL, NAIVE_BAYES = range(4, 8)  # The experts after the four filters.


class Squared:
    table = experts.REGRESSION

    def derivatives(self, y, z):
        """Return the residual y − ŷ, and the curvature."""
        return y - z, 1

    def kalman_step(self, y, z, v):
        return (y - z) / (1 + v), 1 / (1 + v)


class Logistic:
    table = experts.CLASSIFICATION

    def derivatives(self, y, z):
        return y - expit(z), expit(z) * expit(-z)

    def kalman_step(self, y, z, v):
        """Solve a = residual(y, z + v·a) by Newton's method, within a bracket."""
        a, low, high, limit = 0, -np.inf, np.inf, 2
        while True:
            residual, curvature = self.derivatives(y, z + v * a)
            low, high = (a, high) if residual > a else (low, a)
            move = (residual - a) / (1 + curvature * v)
            if abs(move * v) < 0.05:
                return a + move, curvature / (1 + curvature * v)
            a, limit = a + np.clip(move, -limit / v, limit / v), 2 * limit
            a = a if low < a < high else (low + high) / 2


class KalmanFilter:
    """The weights are normal, with mean w and covariance P. Only the first terms may covary."""

    def __init__(self, expert):
        self.expert, self.w, self.P = (
            expert,
            np.zeros(1),
            np.full((1, 1), 1.0 * expert.intercept_prior),
        )

    def update(self, g, a, b):
        self.w += a * g
        self.P -= b * np.outer(g, g)
        self.drop_covariances()

    def drop_covariances(self):
        inside = np.arange(len(self.w)) < self.expert.width
        self.P *= np.outer(inside, inside) | np.eye(len(self.w), dtype=bool)

    def reset(self, j, variance):
        if j == len(self.w):
            self.w, self.P = np.pad(self.w, (0, 1)), np.pad(self.P, (0, 1))
        self.w[j] = self.P[j] = self.P[:, j] = 0
        self.P[j, j] = variance

    def change_variables(self, j, onto, shift, factor):
        """Term j becomes (term j − shift · term `onto`) / factor. No prediction changes."""
        self.w[onto] += shift * self.w[j]
        self.w[j] *= factor
        for P in self.P, self.P.T:
            P[onto] += shift * P[j] * (max(j, onto) < self.expert.width)
            P[j] *= factor

    def change_prior(self, j, old, new):
        """A prior is an observation of a weight at 0. Return what it adds to the squared errors."""
        weight, b = self.w[j], 1 / (new / (1 - new / old) + self.P[j, j])
        self.update(self.P[j].copy(), -weight * b, b)
        return weight**2 * b


class Mixture:
    """The weights m ≥ `floors` that add up to 1, with the least mᵀ·E·m. E sums the errors e·eᵀ."""

    def __init__(self, members, may_sharpen):
        self.members, self.m, self.E = members, np.eye(8)[0], np.diag([0.0] + [5] * 7)
        self.floors, self.loss = -1.0 * may_sharpen * np.eye(8)[MEAN], 0

    def learn(self, errors, surprise, events):
        self.E = self.E / (1 + min(surprise**2, 200) / min(events, 1000)) + np.outer(errors, errors)
        leader = self.m.argmax()
        for k in self.members:  # One sweep of coordinate descent.
            move = np.eye(8)[k] - np.eye(8)[leader]
            if (curvature := move @ self.E @ move) > 1e-12 * self.E[k, k]:
                best = -(move @ self.E @ self.m) / curvature
                self.m = self.m + move * np.clip(best, self.floors[k] - self.m[k], self.m[leader])


class Auto(Standardized):
    def __init__(self, loss):
        super().__init__()
        self.loss, self.classifies = loss, isinstance(loss, Logistic)
        self.filters = [KalmanFilter(expert) for expert in loss.table]
        self.priors, self.share = np.ones(3), 0
        steady = [k for k, expert in enumerate(loss.table) if not expert.drift]
        baselines = [MEAN, NAIVE_BAYES] if self.classifies else []
        own = NAIVE_BAYES if self.classifies else LAST_RESIDUAL
        self.long_run = Mixture(steady + baselines, self.classifies)
        self.recent = Mixture([0, 1, 2, 3, MEAN, LAST, own], self.classifies)
        self.attenuation, self.counts, self.class_events = np.ones(4), np.zeros((2, 1)), np.zeros(2)
        self.mean = self.last = self.last_residual = self.noise = self.squares = self.learned = 0
        self.largest_outlier, self.next_estimate, self.skipped = (
            LargestOutlier(10_000),
            WINDOW,
            False,
        )

    # Predicting

    def score(self, row, long_run=False):
        weights = self.long_run.m if long_run else self.mixed_weights()
        return weights @ self.expert_scores(self.terms(row, True))

    def mixed_weights(self):
        return self.long_run.m + self.share * (self.recent.m - self.long_run.m)

    def is_well_known(self, feature):
        if self.classifies or feature.kind == SPARSE or self.learned < WINDOW:
            return False
        first, j = self.filters[0], feature.term
        return abs(first.w[j]) > 20 * np.sqrt(first.P[j, j] * self.squares / self.learned)

    def expert_scores(self, x):
        z = self.attenuation * [each.w @ x for each in self.filters]
        if not self.classifies:
            return np.array([*z, self.mean, self.last, z[0] + self.last_residual, 0])
        prior = np.log1p(self.class_events) @ [-1, 1]
        shares = (self.counts + 0.1) / (self.counts + 0.1).sum(axis=1, keepdims=True)
        evidence = np.log(shares[1] / shares[0]) @ (x * np.equal(self.kinds, SPARSE))
        return np.array([*z, prior, 8 * (2 * self.last - 1), 0, prior + 0.3 * evidence])

    # Learning

    def learn(self, row, y):
        x = self.terms(row, True)
        scores, trains_mixtures = self.expert_scores(x), self.events >= WINDOW and not self.skipped
        self.events += 1
        if not all([self.observe(name, value) for name, value in sorted(row.items())]):  # noqa: C419
            return
        if not self.classifies and self.learned and self.is_outlier(x, y, scores):
            return
        if trains_mixtures and (not self.classifies or self.class_events[y]):
            self.update_mixture(self.long_run, y, scores)
            self.update_mixture(self.recent, y, scores)
            self.update_share()
        for each in self.filters if not (self.classifies or self.learned) else ():
            each.w[0] = y
        x, self.learned = self.terms(row), self.learned + 1
        for k in range(len(self.filters)):
            self.update_filter(k, row, x, y)
        if self.classifies:
            self.last, self.class_events[y] = y, self.class_events[y] + 1
            self.counts[y] += np.maximum(x, 0) * np.equal(self.kinds, SPARSE)
            return
        self.mean += (y - self.mean) / self.learned
        self.follow(y, self.filters[0].w @ x)
        if self.events >= self.next_estimate:
            self.next_estimate = 1.5 * self.events
            if self.estimate_priors():
                self.estimate_priors()

    def update_filter(self, k, row, x, y):
        own, z = self.filters[k], self.filters[k].w @ x
        speed = max((y - z) / self.noise, (z - y) / self.noise, 1) ** 2 if self.noise else 1
        own.P[0, 0] += min(own.expert.intercept_drift * speed, 1e8)
        for feature in map(self.features.get, row):
            absences = (self.events + 1 - feature.first_event) / feature.count - 1
            own.P[feature.term, feature.term] += (
                own.expert.drift * min(speed, 200) * min(1 + 4 * absences, 400)
            )
        g = own.P @ x
        a, b = self.loss.kalman_step(y, z, x @ g)
        own.update(g, a, b)
        if self.classifies and own.expert.drift:
            self.attenuation[k] = 1 / np.sqrt(1 + np.pi / 8 * (x @ g))
        if k == 0:
            self.squares += (y - z) * a

    def update_mixture(self, mixture, y, scores):
        """The errors are from the working response, as in iteratively reweighted least squares."""
        z = mixture.m @ scores
        residual, curvature = self.loss.derivatives(y, z)
        deviance = -2 * np.log(max(1 - abs(residual), 1e-12)) if self.classifies else residual**2
        mixture.loss += (deviance - mixture.loss) / min(self.events, 1000)
        if self.classifies:
            curvature, noise, surprise = max(curvature, 0.1 * residual**2), 1, 2 * residual
        else:
            noise = max(self.noise, abs(residual) / OUTLIER)
            surprise = residual / noise
        mixture.learn(
            (residual / curvature + z - scores) * np.sqrt(curvature) / noise, surprise, self.events
        )

    def update_share(self):
        """The recent correction is used as far as it has lowered the loss by more than chance."""
        self.recent.loss = min(self.recent.loss, self.long_run.loss)
        gain = min(self.events, 1000) * (self.long_run.loss - self.recent.loss)
        gain /= 1 if self.classifies else self.recent.loss
        self.share = np.clip(max(gain / 2 - 1, self.share - 0.02), 0, 1)

    # A regression's noise level, outliers and prior

    def is_outlier(self, x, y, scores):
        size, is_warmed_up = abs(y - self.mixed_weights() @ scores), self.learned >= WINDOW
        is_new = (
            is_warmed_up
            and size > SURPRISING * self.noise
            and self.largest_outlier.is_new(size, self.events)
        )
        if is_warmed_up and size > OUTLIER * self.noise:
            self.next_estimate = min(self.next_estimate, self.events + len(self.kinds) // WINDOW)
        v = x @ self.filters[0].P[: len(x), : len(x)] @ x
        self.skipped = is_new and size > OUTLIER * self.noise * np.sqrt(1 + v)
        size = min(size, SURPRISING * self.noise) if is_warmed_up and self.noise else size
        rate = 1 / np.clip((self.events - 1) / 4, 1, 200)
        self.noise = np.sqrt((1 - rate) * self.noise**2 + rate * size**2)
        if self.skipped:
            self.follow(y, scores[0])
        return self.skipped

    def follow(self, y, fitted):
        bound = OUTLIER * np.sqrt(self.squares / self.learned)
        self.last_residual = np.clip(y - fitted, -bound, bound)
        self.last = fitted + self.last_residual

    def estimate_priors(self):
        """MacKay's update of the first filter's prior, for each kind of term."""
        first, before, noise_variance = (
            self.filters[0],
            self.priors.copy(),
            self.squares / self.learned,
        )
        kinds = np.array(self.kinds)
        effective = 1 - first.P.diagonal() / before[kinds]
        squares = first.w**2 / noise_variance
        for kind in NUMERIC, SPARSE:
            new = (2 + squares[kinds == kind].sum()) / (2 + effective[kinds == kind].sum())
            if not 0.8 <= new / before[kind] <= 1.25:
                for j in np.flatnonzero(kinds == kind):
                    self.squares += first.change_prior(j, before[kind], new)
                self.priors[kind] = new
        return (self.priors != before).any()

    # Keeping the filters in step with the standardization

    def change_variables(self, term, onto, shift, factor):
        for k, each in enumerate(self.filters):
            each.change_variables(term, onto, shift, factor)
            if factor != 1 and not each.expert.drift and (factor > 1 or term < each.expert.width):
                self.squares += each.change_prior(
                    term, self.prior(k, term) * factor**2, self.prior(k, term)
                )

    def add_term(self):
        self.kinds.append(SPARSE)
        self.counts = np.pad(self.counts, ((0, 0), (0, 1)))
        self.reset(len(self.kinds) - 1)
        return len(self.kinds) - 1

    def reset(self, term):
        for k, each in enumerate(self.filters):
            each.reset(term, self.prior(k, term))

    def prior(self, k, term):
        return self.filters[k].expert.prior * (self.priors[self.kinds[term]] if k == 0 else 1)
