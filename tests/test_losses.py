"""Each loss against its textbook formula, and that formula's numeric derivatives."""

import numpy as np
import pytest
from scipy.special import expit

from streamlearn._kernel import losses

# The loss, its formula, its ŷ, and some targets.
FORMULAS = {
    "squared": (losses.Squared(), lambda y, z: (y - z) ** 2 / 2, lambda z: z, [-3, 0, 2.5]),
    "logistic": (losses.Logistic(), lambda y, z: np.logaddexp(0, z) - y * z, expit, [0, 1]),
    "perceptron": (
        losses.Perceptron(),
        lambda y, z: max(0, (1 - 2 * y) * z),
        lambda z: z >= 0,
        [0, 1],
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("z", [-4, -0.3, 0.7, 3])
def test_the_residual_and_the_curvature_are_the_derivatives(name, z):
    loss, formula, predict, targets = FORMULAS[name]
    step = 1e-3
    for y in targets:
        below, at, above = (formula(y, z + change) for change in (-step, 0, step))
        expected = predict(z), (below - above) / (2 * step), (below - 2 * at + above) / step**2
        assert loss.evaluate(y, z) == pytest.approx(np.array(expected, float), rel=1e-4, abs=1e-6)
