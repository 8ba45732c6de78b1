"""The `auto` heads of version 1, as the heads of version 2.

Regression's members each have an heir that predicts the same. Its least squares also gives the long
run a covariance, so learning goes on at the pace that it had reached.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn._arrays import Floats, Indices
from streamlearn._storage import State

CENTRED, MEAN, UNIT, SEEN, VARIANCE, LOW, HIGH, WINDOW, ZOOM = 0, 1, 2, 5, 8, 9, 10, 15, 18
SLOW, QUICK, ECHO, AGILE, LONG_RUN, EXPERIENCE = range(6)  # Of an old term, and the old members.
MEASUREMENT, SPARSE = 1.0, 2.0
PRIORS = np.array([1000, 0.5, 1])  # By kind.
OLD_VOTES, NEW_VOTES = 6, 9


def upgraded_perceptron(arrays: State) -> State:
    return arrays | {"gauges": _zoomed(arrays["gauges"]).ravel()}


def upgraded_votes(votes: Sequence[float], score: float) -> Sequence[float]:
    """Regression's new members cast no votes, so all are taken to have agreed."""
    return [score] * NEW_VOTES if len(votes) == OLD_VOTES else votes


@dataclass(frozen=True)
class _Terms:
    frames: Floats  # For each slot: its term, that of its presence, its origin and its unit.
    kinds: Floats
    weights: Floats  # For each term, a column for each old member.
    experience: Floats  # The sum of squares that each weight was learned from, about its mean.
    means: Floats
    shares: Floats  # Of the events, those that each term is in; but at least 1%.


def upgraded_regression(arrays: State) -> State:
    gauges, (target,) = _zoomed(arrays["gauges"]), _zoomed(arrays["target"])
    events, mix = arrays["counts"][0], arrays["mix"]
    columns = np.flatnonzero(arrays["columns"])
    slots = columns[np.argsort(arrays["columns"][columns])]  # Those in the least squares.
    if arrays["ridge"][0] != len(slots) or (arrays["fitted"][1 : len(slots) + 1] != slots).any():
        raise ValueError("the least squares does not fit the features")
    terms = _terms(arrays, gauges, slots)
    gauges[:, WINDOW] = 0  # So each frame is looked at when its feature is next learned.
    count, room = len(terms.kinds), _room(max(len(terms.kinds), len(gauges) + 1))

    breadth = 1 + gauges[:, SEEN].sum() / max(events, 1)
    noise, unit = mix[15] * target[ZOOM] ** 2, target[VARIANCE] / breadth
    r = breadth * (max(noise / target[VARIANCE], 1e-8) if 0 < noise < target[VARIANCE] else 1)
    priors = PRIORS[terms.kinds.astype(int)]
    squares = (terms.weights[:, LONG_RUN] * target[ZOOM]) ** 2
    leeway = np.clip(squares / (priors * unit) - 1, 0, 1e8) if unit else np.zeros(count)
    leeway[0] = 0
    variances, covariance = _doubts(arrays, terms, slots, priors * (1 + leeway), r)
    agile = np.diag(np.append(3, np.full(min(count, 64) - 1, 0.01)))

    def padded(array: Floats, length: int = room) -> Floats:
        return np.pad(array, (0, length - len(array)))

    heirs = {SLOW: 1e-3, QUICK: 1e-2 / terms.shares, AGILE: 0.01, LONG_RUN: variances}
    beliefs: list[Any] = [
        part for old, doubt in heirs.items() for part in (terms.weights[:, old], doubt)
    ]

    def block(name: str, square: Floats, widest: int) -> State:
        width = min(-(-count // 8) * 8, widest)
        flat = padded(np.pad(square, (0, width - len(square))).ravel(), min(room, widest) ** 2)
        return {f"{name} covariance": flat, f"{name} owed": np.zeros(1)}

    return {
        "counts": arrays["counts"],
        "gauges": gauges.ravel(),
        "intake": arrays["intake"],
        "term count": np.array([count], float),
        "frames": terms.frames.ravel(),
        "kinds": padded(terms.kinds),
        "leeway": padded(leeway),
        "era": _era(mix, min(arrays["ridge"][2], events), noise, r),
        "target": target,
        "traces": padded(
            np.outer(np.maximum(events - 1 / terms.shares, 0), [1, 0, 0]).ravel(), 3 * room
        ),
        "breadth": np.array([breadth]),
        "filter": padded(np.stack(np.broadcast_arrays(*beliefs), 1).ravel(), 8 * room),
        **block("filter.2", agile, 64),
        **block("filter.3", covariance, 256),
    }


def _zoomed(old: Floats) -> Floats:
    gauges = np.pad(old.reshape(-1, ZOOM), ((0, 0), (0, 1)))
    size = np.maximum(np.abs(gauges[:, LOW]), np.abs(gauges[:, HIGH]))
    gauges[:, ZOOM] = np.ldexp(
        1.0, -256 * np.clip((np.frexp(size)[1] - 1) / 256, -1, 1).astype(int)
    )
    gauges[:, VARIANCE] *= gauges[:, ZOOM] ** 2
    return gauges


def _room(terms: int) -> int:
    step = max(8, 1 << max(terms.bit_length() - 5, 0))
    return -(-terms // step) * step


def _terms(arrays: State, gauges: Floats, slots: Indices) -> _Terms:
    """Every measurement gets a term for its presence, as the old members differ on its mean."""
    events, old = arrays["counts"][0], arrays["terms"].reshape(len(gauges), 2, 6)
    centred, scaled = gauges[:, CENTRED] != 0, gauges[:, UNIT] > 0
    share, units = gauges[:, SEEN] / max(events, 1), np.where(scaled, gauges[:, UNIT], 1)
    values = np.where(centred[:, None], old[:, 0] * scaled[:, None], old[:, 1])
    presences = old[:, 1].copy()
    slopes, means = (arrays[name][1 : len(slots) + 1] for name in ("weights", "means"))
    values[slots, LONG_RUN] += slopes / units[slots]
    presences[slots, LONG_RUN] += slopes * (gauges[slots, MEAN] - means)

    used = centred | (scaled & (share < 1))
    frames = np.zeros((len(gauges), 4))
    frames[used, 0] = 1 + np.arange(used.sum())
    frames[centred, 1] = 1 + used.sum() + np.arange(centred.sum())
    frames[:, 2], frames[:, 3] = centred * gauges[:, MEAN], used * units
    intercept = np.append(arrays["mix"][:4], [arrays["means"][0], arrays["ridge"][1]])
    weights = np.vstack([intercept, values[used], presences[centred]])

    def by_term(first: float, of_values: Floats, of_presences: Floats) -> Floats:
        return np.concatenate([[first], of_values[used], of_presences[centred]])

    kinds = by_term(0, np.where(centred, MEASUREMENT, SPARSE), np.full(len(gauges), SPARSE))
    # Steps of 2 / n, which those outside the least squares took, learn from half the events.
    varied = by_term(2, np.where(centred, 1, 1 - share), 1 - share) / 2
    term_means = by_term(0, np.where(centred, 0, share * gauges[:, MEAN] * units), share)
    shares = np.maximum(by_term(1, share, share), 0.01)
    return _Terms(frames, kinds, weights, weights[:, EXPERIENCE] * varied, term_means, shares)


def _doubts(
    arrays: State, terms: _Terms, slots: Indices, priors: Floats, r: float
) -> tuple[Floats, Floats]:
    """Return the long run's variance of each weight, and the covariance of its joint block."""
    variances = 1 / (1 / priors + terms.experience / r)
    covariance = np.diag(variances[:256])
    moments = np.zeros((len(slots) + 1,) * 2)
    lower = np.tril_indices(len(moments))
    moments[lower] = moments[lower[::-1]] = arrays["moments"][: len(lower[0])]
    fitted, units = terms.frames[slots, 0].astype(int), terms.frames[slots, 3]
    joint = fitted < len(covariance)
    precision = moments[1:, 1:] * units * units[:, None] / r + np.diag(1 / priors[fitted])
    variances[fitted] = 1 / precision.diagonal()
    inverse = np.linalg.inv(precision[np.ix_(joint, joint)])
    covariance[np.ix_(fitted[joint], fitted[joint])] = inverse
    # So far the terms were taken about their means, which the intercept has to make up for.
    means = terms.means[: len(covariance)]
    shared = covariance @ means
    covariance[0, 0] += means @ shared
    covariance[0, 1:] = covariance[1:, 0] = -shared[1:]
    return variances, (covariance + covariance.T) / 2


def _era(mix: Floats, age: float, noise: float, r: float) -> Floats:
    levels, (slow, quick, echo, agile), judged, calm = mix[:4], mix[9:13], mix[14], mix[18]
    shares = np.array([slow, quick, agile, 1 - (slow + quick + echo + agile), echo, 0, 0])
    # Errors for which just these shares are best, and worth so few events that real ones take over.
    products = noise * (1 + np.eye(7) - shares - shares[:, None] + shares @ shares)
    votes = [*shares, *products.ravel(), noise, noise, 0, min(judged, 100)]
    bends = np.zeros(len(votes))
    bends[0] = 1
    own = [age, np.log(r), levels[AGILE], levels[ECHO], noise, calm, 0, 0, 0, 3, age + 256]
    return np.array([*own, *votes, *bends], float)
