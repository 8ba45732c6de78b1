"""The three `auto` solvers of version 2, as those of version 3.

Each keeps its weights, with the recent correction and without it, so it predicts as it did. The
filters keep their covariances, so learning goes on at the pace that it had reached.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._storage import State
from streamlearn._storage.upgrades import version_2_terms as old
from streamlearn._storage.upgrades.version_2_terms import TermMapping, with_room

PRIOR_BY_KIND = np.array([1, 1, 1, 0.3, 0.1])
# For each of version 3's first seven experts in regression, the one of version 2 that it succeeds.
SUCCEEDS = [3, 0, 1, 2, 6, 5, 4]


@dataclass(frozen=True)
class _Filter:
    """In version 3's order of terms."""

    weights: Floats
    variances: Floats
    block: Floats  # The full covariance of the first terms.


def perceptron(arrays: State) -> State:
    """Each feature had two terms: a centred one, and one for its presence or its sparse value."""
    gauges, (events, _) = arrays["gauges"].reshape(-1, old.GAUGE_WIDTH), arrays["counts"]
    first, has_unit = 1 + 2 * np.arange(len(gauges)), gauges[:, old.UNIT] > 0
    centred, has_gaps = (gauges[:, old.CENTRED] != 0) & has_unit, gauges[:, old.SEEN] < events
    own = np.where(centred, first, (first + 1) * (has_gaps & has_unit))
    frames = np.column_stack(
        [
            own,
            (first + 1) * (centred & has_gaps),
            gauges[:, old.MEAN] * centred,
            gauges[:, old.UNIT],
        ]
    )
    terms = old.terms(arrays, frames, np.array([0, *[old.NUMERIC, old.SPARSE] * len(gauges)]))
    table = terms.rows(np.append(arrays["panel"][:10], arrays["terms"]).reshape(-1, 10))
    table[:, :8] *= terms.factors[:, None]
    own_arrays = {"mistakes": arrays["panel"][10:], "weights": terms.stored(table)}
    return {"tag": "auto-perceptron/3", "arrays": terms.arrays | own_arrays}


def regression_scores(scores: Floats) -> Floats:
    return np.append(scores[SUCCEEDS], [0, 1])


def regression(arrays: State) -> State:
    terms, nonlinear = _terms(arrays), "curves" in arrays
    age, _, last, last_residual, noise, *_, awake, _ = arrays["era"][:11]
    blend, basis_share = arrays["era"][11:71], arrays["era"][72]
    target, (breadth,) = arrays["target"], arrays["breadth"]

    # The long-run variances were in units in which the noise had this variance.
    explained = 0 < noise < target[old.VARIANCE]
    r = max(breadth, 1) * (max(noise / target[old.VARIANCE], 1e-8) if explained else 1)
    priors = np.minimum(np.array([1, 0.5, 1, 0.3, 0.1]) / r, 1e8) if age else PRIOR_BY_KIND
    widest = [0, 0, 64, 384 if nonlinear else 256, 384]
    slow, quick, fast, linear = (_filter(arrays, terms, "filter", k, widest[k]) for k in range(4))
    whole = _filter(arrays, terms, "filter", 4, widest[4]) if nonlinear else linear
    weights = linear.weights + basis_share * (whole.weights - linear.weights)
    filters = [
        _Filter(weights, whole.variances / r, whole.block / r),
        _Filter(weights + bool(awake) * slow.weights, slow.variances, slow.block),
        _Filter(weights + bool(awake) * quick.weights, quick.variances, quick.block),
        _Filter(fast.weights if awake > 2 else weights, fast.variances, fast.block),
    ]
    first_priors = [
        priors[terms.kinds],
        *[PRIOR_BY_KIND[terms.kinds] * (terms.kinds <= old.SPARSE)] * 3,
    ]
    for prior in first_priors:
        prior[0] = 1e4

    shares, errors = np.zeros(8), np.zeros((8, 8))
    shares[:7], loss, judged = blend[SUCCEEDS] if age else np.eye(7)[0], blend[56], blend[59]
    products = blend[7:56].reshape(7, 7)[np.ix_(SUCCEEDS, SUCCEEDS)]
    errors[:7, :7] = np.minimum(products / loss * min(judged / 2, 1000), 1e200) if loss > 0 else 0
    errors[1:, 1:] += 5 * np.eye(7)

    zoom, low, high = target[old.ZOOM] or 1, target[old.LOW], target[old.HIGH]
    noises = [np.sqrt(noise) / zoom] * 2
    losses = np.sqrt([products[0, 0], loss]) / zoom
    first_targets = [min(age, 8), low, low, high, high]
    targets = [
        last,
        last_residual,
        0,
        target[old.MEAN],
        *noises,
        age,
        *[0, 1, 0, 0, 0],  # The scale, the unit, the dispersion and the next estimate.
        *first_targets,
        *[0, 0, 0],  # The largest outlier, and the peak scale.
    ]
    own = _scores([filters], first_priors, [512, 0, 0, 32], terms, 2) | {
        "priors": priors,
        "targets": np.array(targets, float),
        "mixtures": _mixtures(np.array([np.eye(8)[0], shares]), [0 * errors, errors], losses),
    }
    return _auto(terms, own)


def classification(arrays: State, n_classes: int) -> State:
    """Each expert has a successor, which takes over its share of the score.

    The successors differ a little. One filter makes up the difference in the long-run weights, and
    one that drifts makes it up in the recent ones.
    """
    terms, nonlinear, panel = _terms(arrays, 4), "curves" in arrays, arrays["panel"]
    counts = [arrays[f"bayes {label}"] for label in range(n_classes)]
    attenuation, last, is_sparse = panel[162:167], panel[167], terms.kinds == old.SPARSE
    old_shares = panel[81:97:2], panel[0:16:2]  # Naive Bayes, the last label, and then the filters.
    succeeds = [0, 4 if nonlinear else 1, 2, 3]
    new_attenuation = np.array([1, 1, *attenuation[2:4]])

    shares = np.zeros((2, 8))  # The long-run ones, and the recent ones.
    for own, theirs in zip(shares, old_shares, strict=True):
        own[:4] = (theirs[2:7] * attenuation)[succeeds] / new_attenuation
        own[5], own[7] = theirs[1] / 8, theirs[0] / 2
    carriers = int(shares[0, :2].argmax()), 2 + int(shares[1, 2:4].argmax())
    for own, carrier in zip(shares, carriers, strict=True):
        own[carrier] = max(own[carrier], 0.1)
        own[4] = 1 - own.sum()

    def baselines(label: int) -> Floats:
        """Return a class's weights in version 2's first two experts and version 3's last four."""
        log_prior, total, logs = (
            counts[label][1],
            counts[label][2],
            terms.rows(counts[label][3:, None]),
        )
        then, now = (
            (logs[:, 0] - np.log1p(total / (0.1 * n_terms))) * is_sparse
            for n_terms in (arrays["term count"][0], len(terms.old))
        )
        weights = np.zeros((6, len(terms.old)))
        weights[0], weights[5] = 0.15 * then * terms.factors * (terms.old >= 0), 0.3 * now
        is_last = float(label == last)
        weights[:, 0] = 0.15 * log_prior, is_last, log_prior, 8 * is_last - 4, 0, log_prior
        return weights

    def successors(label: int) -> list[_Filter]:
        widest = [min(width, width if label < 100 else 32) for width in (112, 112, 0, 32, 256)]
        members = [
            _filter(arrays, terms, f"label {label}", k, widest[k]) for k in range(4 + nonlinear)
        ]
        own = baselines(label) - (baselines(0) if n_classes == 2 else 0)
        then = np.vstack(
            [own[:2], *(each.weights * attenuation[k] for k, each in enumerate(members))]
        )
        now = np.vstack([*(members[k].weights for k in succeeds), own[2:]])
        for theirs, ours, carrier in zip(old_shares, shares, carriers, strict=True):
            factors = ours * np.append(new_attenuation, np.ones(4))
            now[carrier] += (theirs[: len(then)] @ then - factors @ now) / factors[carrier]
        return [replace(members[k], weights=now[i]) for i, k in enumerate(succeeds)]

    priors = [
        prior * PRIOR_BY_KIND[terms.kinds] * ((terms.kinds <= old.SPARSE) | (k == 1))
        for k, prior in enumerate([0.1, 3, 1, 3])
    ]
    filters = [successors(label) for label in range(n_classes == 2, n_classes)]
    new = _scores(filters, priors, [112, 256 if nonlinear else 112, 32, 32], terms, n_classes)
    for label in range(with_room(n_classes, 1)):
        stored = counts[label] if label < n_classes else np.zeros_like(counts[0])
        new[f"class {label}"] = np.append(stored[:3], terms.stored(terms.rows(stored[3:, None])))

    # Errors for which just these shares are best.
    worth = 5 + min(arrays["counts"][0] / 20, 100)
    errors = [worth * (np.eye(8) - own - own[:, None] + 1 + own @ own) for own in shares]
    new |= {
        "priors": PRIOR_BY_KIND,
        "attenuation": new_attenuation,
        "targets": np.array([last, *[0] * 7, 1, *[0] * 11], float),
        "mixtures": _mixtures(shares, errors, np.zeros(2)),
    }
    return _auto(terms, new)


def _terms(arrays: State, reach: float = np.inf) -> TermMapping:
    return old.terms(arrays, arrays["frames"].reshape(-1, 4), arrays["kinds"], reach)


def _filter(arrays: State, terms: TermMapping, name: str, k: int, widest: int) -> _Filter:
    """The first four filters of a name shared one array."""
    pairs = arrays[name].reshape(-1, 4, 2)[:, k] if k < 4 else arrays[f"{name}.{k}"].reshape(-1, 2)
    width = min(-(-int(arrays["term count"][0]) // 8) * 8, widest)
    block = (
        arrays[f"{name}.{k} covariance"][: width**2].reshape(width, width)
        if width
        else np.empty((0, 0))
    )
    weights, variances = terms.rows(pairs).T
    inside = terms.old[(terms.old >= 0) & (terms.old < width)]
    factors = terms.factors[: len(inside)]
    block = block[np.ix_(inside, inside)] * np.outer(factors, factors)
    variances = variances * terms.factors**2
    variances[: len(inside)] = block.diagonal()
    return _Filter(weights * terms.factors, variances, block)


def _scores(
    filters: list[list[_Filter]],
    priors: list[Floats],
    widths: list[int],
    terms: TermMapping,
    n_classes: int,
) -> State:
    """Return the arrays of each score's filters. A term without a variance gets its prior."""
    room = with_room(n_classes, 1) if n_classes > 2 else 1
    arrays = {
        "deferred": np.zeros(4 * room),
        "skipped": np.zeros(4 * room),
        "attenuation": np.ones(4),
    }
    for score in range(room):
        estimates = np.zeros((len(terms.old), 8))
        for k, widest in enumerate(widths):
            width, stored_width = (
                min(-(-count // 8) * 8, widest) for count in (len(terms.old), terms.room)
            )
            covariance = np.zeros(stored_width**2)
            if score < len(filters):
                each = filters[score][k]
                variances = np.where(each.variances > 0, each.variances, priors[k])
                estimates[:, 2 * k], estimates[:, 2 * k + 1] = each.weights, variances
                estimates[:width, 2 * k + 1] = 0  # Those in the block have their variances there.
                block, kept = (
                    covariance[: width**2].reshape(width, width),
                    min(width, len(each.block)),
                )
                block[:kept, :kept] = each.block[:kept, :kept]
                block[np.diag_indices(min(width, len(variances)))] = variances[:width]
            if widest:
                arrays[f"covariance {score} {k}"] = covariance
        arrays[f"weights {score}"] = terms.stored(estimates)
    return arrays


def _mixtures(shares: Floats, errors: list[Floats], losses: Floats) -> Floats:
    """Each argument has the long-run mixture's first. The recent correction starts in full use."""
    parts = [np.concatenate([shares[k], errors[k].ravel(), [losses[k]]]) for k in range(2)]
    return np.concatenate([*parts, [1], shares[1]])


def _auto(terms: TermMapping, own: State) -> State:
    return {"tag": "auto/1", "arrays": {"bases": np.empty(0)} | terms.arrays | own}
