"""The Kalman filters that `auto` mixes. Each loss names one of these tables.

Variances are for standardized terms, in units of the noise variance. So a prior of 1 is ridge
regression with a penalty of 1, and a drift of q makes a filter remember about 1/√q events.
Those of a classifier, and those that drift under a log link, are in the units of the score.
"""

from typing import NamedTuple


class Expert(NamedTuple):
    prior: float  # The variance of a weight before any event.
    intercept_prior: float
    drift: float  # The variance that each event adds to a weight. At 0 nothing is forgotten.
    intercept_drift: float
    width: int  # How many terms get a full covariance. It is a multiple of 8, up to 512.
    uses_basis: bool = False  # Whether it also learns the hinges and products of `nonlinear`.


# A table has at most four rows. The first must not drift.
REGRESSION = (
    Expert(1, 1e4, 0, 0, 512, uses_basis=True),  # Bayesian ridge regression on all the events.
    Expert(1, 1e4, 1e-5, 3e-3, 0),  # For weights that change slowly, or have changed once.
    Expert(1, 1e4, 5e-3, 1e-2, 0),  # For weights that change quickly.
    Expert(1, 1e4, 1e-2, 3, 32),  # Its intercept moves so freely that it learns from differences.
)

CLASSIFICATION = (
    Expert(0.1, 5, 0, 0, 112),  # For weak signals and short streams.
    Expert(3, 5, 0, 0, 112, uses_basis=True),  # For classes that are nearly separable.
    Expert(1, 5, 1e-4, 1e-3, 32),  # For weights that change slowly, or have changed once.
    Expert(3, 5, 5e-3, 1, 32),  # For abrupt changes, and labels that come in runs.
)

LOG_LINK = (
    Expert(1, 1, 0, 0, 512, uses_basis=True),  # A Bayesian GLM on all the events.
    Expert(0.1, 1, 1e-6, 1e-4, 0),  # For rates that change slowly.
    Expert(0.1, 1, 1e-4, 1e-2, 32),  # For rates that change quickly.
    Expert(0.1, 1, 1e-3, 0.1, 32),  # For a level that moves with every event.
)
