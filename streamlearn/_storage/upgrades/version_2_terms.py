"""The standardization of version 2's `auto` solvers, as that of version 3."""

from dataclasses import dataclass

import numpy as np

from streamlearn._arrays import Floats, Indices
from streamlearn._storage import State

# The columns of a feature's running statistics in version 2.
CENTRED, MEAN, UNIT, FLOOR, CEILING, SEEN, COUNT, _, VARIANCE, LOW, HIGH = range(11)
ZOOM = 18
GAUGE_WIDTH = 19
NUMERIC, SPARSE = 1, 2  # Kinds of term, in both versions.
NEW = -1  # In place of an old term's index.


@dataclass(frozen=True)
class TermMapping:
    arrays: State  # Those of version 3's standardization.
    old: Indices  # For each term, its index in version 2, or NEW.
    factors: Floats  # What each term's weight is multiplied by.
    kinds: Indices
    room: int  # The length of an array that goes by term.

    def rows(self, old: Floats) -> Floats:
        """Return the rows of an old array by term in the new order, with zeros for new terms."""
        return np.where(self.old[:, None] == NEW, 0.0, old[self.old])

    def stored(self, rows: Floats) -> Floats:
        return np.pad(rows, ((0, self.room - len(rows)), (0, 0))).ravel()


def with_room(count: int, step: int) -> int:
    while 16 * step <= count:
        step *= 2
    return -(-count // step) * step


def terms(arrays: State, frames: Floats, old_kinds: Floats, reach: float = np.inf) -> TermMapping:
    """`frames` has a row for each feature: its term, its indicator, its centre and its unit.

    Values beyond the range were clipped to `reach` scales, if that is tighter than their bounds.
    """
    gauges = arrays["gauges"].reshape(-1, GAUGE_WIDTH)
    own, indicators = frames[:, 0].astype(np.intp), frames[:, 1].astype(np.intp)
    curves = arrays.get("curves", np.empty(0)).reshape(-1, 5)[
        : int(arrays.get("curve count", [0])[0])
    ]
    is_numeric = (own > 0) & (gauges[:, CENTRED] != 0)
    expanded = curves[:, 0].astype(np.intp)  # These must come first, and keep their order.
    numeric = np.concatenate([expanded, np.setdiff1d(np.flatnonzero(is_numeric), expanded)])

    extra = [term for term in indicators[numeric].tolist() if term]
    for j, (hinges, products) in enumerate(curves[:, 3:].astype(int).tolist()):
        extra += [
            *range(hinges, hinges + 3 * bool(hinges)),
            *range(products, products + j * bool(products)),
        ]
    kept = np.array(sorted([0, *own[own > 0].tolist(), *extra]))
    index = np.zeros(len(old_kinds), np.intp)
    index[kept] = np.arange(len(kept))
    # A feature that had only been constant had no term.
    added = np.flatnonzero((own == 0) & (gauges[:, SEEN] > 0))
    term_of = index[own]
    term_of[added] = len(kept) + np.arange(len(added))
    kinds = np.append(old_kinds[kept], np.full(len(added), SPARSE)).astype(np.intp)

    # A sparse feature was divided by its root mean square, and now is by its largest value.
    largest = np.maximum(np.abs(gauges[:, [LOW, HIGH]]).max(axis=1, initial=0), 1e-280)
    units = np.where(is_numeric, frames[:, 3], 1 / largest)
    factors = np.ones(len(kinds))
    factors[term_of[own > 0]] = (frames[:, 3] / units)[own > 0]

    variances = (
        np.sqrt(gauges[:, VARIANCE]) / np.where(gauges[:, ZOOM], gauges[:, ZOOM], 1) * units
    ) ** 2
    features = np.zeros((len(gauges), 7))
    features[:, :6] = np.column_stack(
        [term_of, units, gauges[:, MEAN], variances, gauges[:, SEEN], term_of > 0]
    )
    features[numeric, 6] = 1 + np.arange(len(numeric))
    stats = np.zeros((with_room(len(numeric), 8), 17))
    stats[: len(numeric), :8] = _running_stats(
        gauges[numeric], frames[numeric], index[indicators[numeric]], variances[numeric]
    )
    own_gauges, centres, span = gauges[numeric], frames[numeric, 2], reach / units[numeric]
    stats[: len(numeric), 8] = np.clip(centres - span, own_gauges[:, FLOOR], own_gauges[:, LOW])
    stats[: len(numeric), 9] = np.clip(centres + span, own_gauges[:, HIGH], own_gauges[:, CEILING])
    room = 1 + len(gauges) + with_room(len(extra), 4)
    new = {
        "counts": arrays["counts"],
        "dimensions": np.array([len(kinds), len(extra), len(numeric), 0], float),
        "mean sample weight": arrays["intake"][:1],
        "features": features.ravel(),
        "running stats": stats.ravel(),
        "kinds": np.pad(kinds.astype(float), (0, room - len(kinds))),
    }
    if "curves" in arrays:
        bases = np.zeros((min(len(stats), 64), 4))
        bases[: len(curves)] = np.column_stack(
            [curves[:, 1:3], index[curves[:, 3:].astype(np.intp)]]
        )
        new["bases"] = bases.ravel()
    return TermMapping(new, np.append(kept, np.full(len(added), NEW)), factors, kinds, room)


def _running_stats(gauges: Floats, frames: Floats, indicators: Indices, variance: Floats) -> Floats:
    centres, units = frames[:, 2], frames[:, 3]
    mean = (gauges[:, MEAN] - centres) * units
    count = np.minimum(gauges[:, COUNT], 10_000)
    return np.column_stack(
        [centres, gauges[:, LOW], gauges[:, HIGH], indicators, count, mean, variance, count >= 8]
    )
